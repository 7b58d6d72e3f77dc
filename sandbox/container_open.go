package sandbox

import (
	"context"
	"errors"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"ralph/loop"
	"ralph/sandbox/engine"
	"ralph/sandbox/internal/link"
)

// dial starts ralph in a container, and links to it.
func (s *Sandbox) dial(ctx context.Context, id, user string) (*link.Link, error) {
	process, err := s.engine.Exec(ctx, id, user, []string{insideBinary, "sandbox", ServeCommand})
	var l *link.Link
	if err == nil {
		defer context.AfterFunc(ctx, func() { _ = process.Close() })()
		l, err = link.Open(process)
	}
	if err == nil || ctx.Err() != nil {
		return l, errors.Join(err, ctx.Err())
	}
	if now, _ := s.engine.Container(ctx, id); now.ID != "" && !now.Running {
		return nil, loop.Problemf("the container stopped as soon as it started (%q): its command must keep running",
			strings.TrimSpace(s.engine.LastWords(ctx, id))).
			Fix("see overrideCommand")
	}
	return nil, loop.Problemf("start ralph in the container as user %q: %v", user, err).
		Fix("the image must have that user, and ralph must be built with CGO_ENABLED=0")
}

// instance describes the container, which is running. Its new sidecars start from the snapshot, if one is named.
func (b *container) instance(running engine.Container, snapshot string) Instance {
	return Instance{
		Config: b.record.Image.Container, Env: running.Env, User: b.user(), HasRoot: true, Binary: insideBinary, StateDir: insideState,
		Dial:     func(ctx context.Context, user string) (*link.Link, error) { return b.dial(ctx, running.ID, user) },
		Sidecars: dockerSidecars{owner: b, running: running, from: snapshot},
	}
}

// dialEarly starts the exec in the container as it was last seen. That is the
// slow part of a warm start, and so it overlaps the checks that mostly find nothing changed.
func (b *container) dialEarly(ctx context.Context, s *session) {
	if b.role != roleShell || !b.record.Started {
		return
	}
	id, user := b.record.ID, b.user()
	b.early = sync.OnceValue(func() *link.Link {
		l, _ := b.dial(ctx, id, user) // open tries again, and reports
		return l
	})
	go b.early()
	s.atEnd(func() error {
		if l := b.early(); l != nil {
			l.Close()
		}
		return nil
	})
}

// open links a session to the container, and runs the lifecycle commands that are due.
func (b *container) open(ctx context.Context, s *session, running engine.Container) error {
	r := &b.record
	var early *link.Link
	if b.early != nil && running.StartedAt == r.StartedAt {
		early = b.early()
	}
	s.probed, s.trusted.shared = r.Probed, b.role == roleShell
	if err := s.join(ctx, b.instance(running, ""), early, r.Packages); err != nil {
		return err
	}
	if r.StartedAt != running.StartedAt || !r.Started {
		r.StartedAt, r.Started = running.StartedAt, false
		if err := b.setUp(ctx, s); err != nil {
			return err
		}
	} else {
		s.sidecars.assumeReady()
		if err := s.sidecars.ensure(ctx, b.files(ctx)); err != nil {
			return err
		}
	}
	if b.role != roleShell {
		return nil // Nobody attaches to a loop's container.
	}
	return s.runHooks(ctx, attachHooks)
}

// files are those of the real work tree.
func (b *container) files(ctx context.Context) projectFiles {
	return projectFiles{dir: b.options.Project, withhold: b.outsideClone(ctx)}
}

// setUp does what is due once in a container's life and once after each start.
// Success is recorded afterwards, so whatever fails is tried again.
func (b *container) setUp(ctx context.Context, s *session) error {
	var group errgroup.Group
	group.Go(func() error { return s.configureHome(ctx) })
	group.Go(func() error { return s.sidecars.ensure(ctx, b.files(ctx)) })
	if err := group.Wait(); err != nil {
		return err
	}
	if err := s.lendAgentHomes(ctx); err != nil {
		return err
	}
	if err := s.startOwnCommand(ctx); err != nil {
		return err
	}
	if err := s.probe(ctx); err != nil {
		return err
	}
	r := &b.record
	if !r.Created {
		var err error
		if r.Packages, err = s.learnHosts(ctx, func() error { return s.runCreateHooks(ctx) }); err != nil {
			return err
		}
		r.Created = true
		if err := b.remember(); err != nil {
			return err
		}
	}
	if err := s.runHooks(ctx, startHooks); err != nil {
		return err
	}
	r.Started, r.Probed = true, s.probed
	return b.remember()
}
