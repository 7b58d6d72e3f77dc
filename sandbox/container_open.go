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

// dial starts ralph in a container as the given user, and returns a [link.Link] through which the host can run commands
// there.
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

// instance returns the Instance for a running container. New sidecars of the container start from the given snapshot,
// unless that is "".
func (c *container) instance(running engine.Container, snapshot string) Instance {
	return Instance{
		Config: c.record.Image.Container, Env: running.Env, User: c.user(), HasRoot: true,
		Binary: insideBinary, StateDir: insideState,
		Dial: func(ctx context.Context, user string) (*link.Link, error) {
			return c.sandbox.dial(ctx, running.ID, user)
		},
		Sidecars: dockerSidecars{owner: c, running: running, from: snapshot},
	}
}

// dialEarly starts opening a link, in the background, to the shell container that the record names. Linking is the slow
// part of entering a running container. So it overlaps with the checks of the container's settings, which usually find
// nothing changed.
func (c *container) dialEarly(ctx context.Context, s *session) {
	if c.role != roleShell || !c.record.Started {
		return
	}
	id, user := c.record.ID, c.user()
	c.early = sync.OnceValue(func() *link.Link {
		// If this fails, open tries again and reports the error.
		l, _ := c.sandbox.dial(ctx, id, user)
		return l
	})
	go c.early()
	s.atEnd(func() error {
		if l := c.early(); l != nil {
			l.Close()
		}
		return nil
	})
}

// open links a session to the container, and runs the lifecycle commands that are due.
func (c *container) open(ctx context.Context, s *session, running engine.Container) error {
	r := &c.record
	var early *link.Link
	if c.early != nil && running.StartedAt == r.StartedAt {
		early = c.early()
	}
	s.probed, s.trust.shared = r.Probed, c.role == roleShell
	if err := s.join(ctx, c.instance(running, ""), early, r.Packages); err != nil {
		return err
	}
	if r.StartedAt != running.StartedAt || !r.Started {
		r.StartedAt, r.Started = running.StartedAt, false
		if err := c.setUp(ctx, s); err != nil {
			return err
		}
	} else {
		s.sidecars.assumeReady()
		if err := s.sidecars.ensure(ctx, c.files(ctx)); err != nil {
			return err
		}
	}
	if c.role != roleShell {
		return nil // Nobody attaches to a loop's container.
	}
	return s.runHooks(ctx, attachHooks)
}

// files returns the project's work tree as the source of the files that sidecars get. Files that a git clone of the
// project would lack, such as ignored files, are withheld.
func (c *container) files(ctx context.Context) projectFiles {
	return projectFiles{dir: c.sandbox.options.Project, withhold: c.sandbox.git().outsideClone(ctx)}
}

// setUp prepares a container that has just started. It configures the home folder, starts the sidecars, and runs the
// lifecycle commands for this start. In a new container it first runs the commands for its creation. It records success
// only afterwards, so a step that fails is tried again next time.
func (c *container) setUp(ctx context.Context, s *session) error {
	var group errgroup.Group
	group.Go(func() error { return s.configureHome(ctx) })
	group.Go(func() error { return s.sidecars.ensure(ctx, c.files(ctx)) })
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
	r := &c.record
	if !r.Created {
		var err error
		if r.Packages, err = s.learnHosts(ctx, func() error { return s.runCreateHooks(ctx) }); err != nil {
			return err
		}
		r.Created = true
		if err := c.remember(); err != nil {
			return err
		}
	}
	if err := s.runHooks(ctx, startHooks); err != nil {
		return err
	}
	r.Started, r.Probed = true, s.probed
	return c.remember()
}
