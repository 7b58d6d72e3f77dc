package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/repo"
)

// lease is what the host remembers of a loop's sandbox between runs.
type lease struct {
	// Settings are those of the last run. The loop's kept flags would not do for `resume`:
	// a network that a variable or a file had narrowed must not widen.
	Settings config.Sandbox
	// HasUnfetchedWork is true from the moment that a run may make something until all of it is back.
	HasUnfetchedWork bool `json:"Away"`
}

func (s *Sandbox) loopContainer(id string) string { return s.name + "-" + id }

func (s *Sandbox) lease(container string) (l lease, found bool) {
	err := s.load(container+".json", &l)
	return l, err == nil && l.Settings.Network != ""
}

// keepLease is durable, unlike save: it decides whether a clone may be dropped.
func (s *Sandbox) keepLease(container string, l lease) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return maybe.WriteFile(s.statePath(container+".json"), data, 0o600)
}

// returned reports whether all the work of the loop in that container has come back.
func (s *Sandbox) returned(container string) bool {
	l, found := s.lease(container)
	return found && !l.HasUnfetchedWork
}

// Take starts a sandboxed loop on the host, or continues the one that the same
// request started. It builds nothing, and so returns at once.
func (s *Sandbox) Take(ctx context.Context, p *control.Project, d draft.Draft, fresh bool) (*control.Loop, error) {
	if err := s.check(ctx, d.Contract.SCM.Branch); err != nil {
		return nil, err
	}
	// The host does nothing outside the sandbox on the project's word.
	scm, refused := &d.Contract.SCM, false
	for key, asked := range map[config.Key]*bool{config.KeyPush: &scm.Push, config.KeyPullRequest: &scm.PullRequest} {
		if *asked && d.Settings.FromProject(key) {
			*asked, refused = false, true
		}
	}
	previous, continues := p.Continues(d)
	if was, found := s.lease(s.loopContainer(previous.ID)); found && was.Settings.Bind != s.settings.Bind {
		fresh = fresh || !previous.Status.Live() // the same request in the other kind of work tree is another loop
	}
	if !fresh && !continues && s.lacksWork(ctx, previous, d.Contract.Goal) {
		return nil, loop.Problemf("loop %s did tasks of %s on the branch %s, which this checkout lacks",
			previous.ID, d.Contract.Goal.List, previous.Branch).
			Fix("merge that, go on with `ralph resume`, or start without it with --new")
	}
	l, err := p.Start(ctx, d, fresh)
	if err != nil {
		return nil, err
	}
	if refused || !scm.Push && scm.Pushes() {
		l.Warn("A project's own files cannot make the host push for a sandboxed loop; add --push or --pr.")
	}
	remembered, _ := s.lease(s.loopContainer(l.ID))
	remembered.Settings = s.settings
	if err := s.keepLease(s.loopContainer(l.ID), remembered); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// lacksWork reports whether the checkout is without the commits that an ended loop made for the same list.
// A new loop would do those tasks again or, as an untracked list has their ticks, take them for done.
func (s *Sandbox) lacksWork(ctx context.Context, ended loop.State, goal loop.Goal) bool {
	return ended.Contract.Sandboxed && !ended.Status.Live() && goal.List != "" && ended.Contract.Goal.List == goal.List &&
		ended.Tree.Head != ended.Origin.Head && !repo.Open(s.options.Project, s.name).History().Descends(ctx, "HEAD", ended.Tree.Head)
}

// check finds what it can of the reasons why a loop could not run, without making a container.
func (s *Sandbox) check(ctx context.Context, branch string) error {
	if !s.settings.Bind && !repo.IsRoot(s.options.Project) {
		return loop.Problemf("a sandboxed loop brings its work back as a branch, and this is no git repository").
			Fix("run `git init`, or add --bind")
	}
	if branch != "" {
		if name, err := s.ask(ctx, "check-ref-format", "--branch", branch); err != nil || name != branch {
			return loop.Problemf("%q is not a valid branch name", branch).Fix("choose another")
		}
	}
	definition, err := (&container{Sandbox: s, bind: s.settings.Bind}).define(ctx, true)
	if err != nil {
		return err
	}
	return s.approve(definition.Requests)
}

// Drive runs a loop in its container until it ends, and records that end. The
// ralph inside gets job from [Inside.TakeOver]. Drive fails only if the end could not be recorded.
func (s *Sandbox) Drive(ctx context.Context, l *control.Loop, job []byte) (loop.State, error) {
	state, err := l.State()
	if err != nil {
		return state, err
	}
	return l.End(ctx, control.EndOf(s.drive(ctx, l, state, job)))
}

// drive returns why the loop ends, which is never nil.
func (s *Sandbox) drive(ctx context.Context, l *control.Loop, state loop.State, job []byte) error {
	b := &container{Sandbox: s, role: roleLoop, containerName: s.loopContainer(l.ID)}
	remembered, found := s.lease(b.containerName)
	if !found {
		return loop.Problemf("the settings of this loop's sandbox are lost").Fix("start afresh with --new")
	}
	s.settings, b.bind = remembered.Settings, remembered.Settings.Bind
	if err := errors.Join(s.allow(), s.use(state.Contract.Agents)); err != nil {
		return err
	}
	s.dropEarlierLoops(ctx, b.containerName)
	r := &run{box: b, loop: l, mirror: l.Mirror(!b.bind)}
	if !b.bind {
		b.fill = func(ctx context.Context, session *session) error {
			r.clone = &clone{session: session, containerName: b.containerName, host: repo.Open(s.options.Project, l.ID), id: l.ID}
			return r.clone.seed(ctx, state)
		}
	}
	// A cancel, or the time limit, also ends a build.
	starting, started := l.Interruptible(ctx)
	defer started()
	var err error
	if r.session, err = b.enter(starting); err != nil {
		return cmp.Or(context.Cause(starting), err)
	}
	defer func() {
		if err := r.finish(context.WithoutCancel(ctx)); err != nil {
			s.note("%v", err)
		}
	}()
	r.allowCalls()
	secrets, missing, err := r.credentials(starting)
	if err != nil {
		return cmp.Or(context.Cause(starting), err)
	}
	for _, backend := range missing {
		s.note("%s has no credentials in the sandbox: set %s, or run `ralph sandbox login --backend %s`",
			backend.Title, backend.Credentials()[0], backend.Name)
	}
	if err := s.keepLease(b.containerName, lease{remembered.Settings, true}); err != nil {
		return err
	}
	return r.relay(ctx, handover{Job: job, Clone: !b.bind, Crashed: remembered.HasUnfetchedWork}, secrets)
}

// finish leaves the container, and only then lets the host's git near a shared work tree.
func (r *run) finish(ctx context.Context) error {
	state, err := r.loop.State()
	if err = errors.Join(err, r.leave()); err != nil || r.end == nil {
		return err
	}
	if r.box.bind && r.landed && state.Contract.SCM.Push {
		r.push(ctx, state.Branch)
	}
	if r.end.Untidy || r.clone != nil && r.clone.holdsMore {
		return nil // the lease goes on saying that work is left
	}
	if err = r.keepLease(r.box.containerName, lease{Settings: r.settings}); err == nil && r.end.Status == loop.StatusCompleted {
		_, err = r.remove(ctx, func(name string) bool { return strings.HasPrefix(name, r.box.containerName) })
	}
	return err
}

// dropEarlierLoops removes the containers and volumes of the project's other loops whose work has all come back.
func (s *Sandbox) dropEarlierLoops(ctx context.Context, current string) {
	entries, _ := os.ReadDir(s.statePath(""))
	var done []string
	for _, entry := range entries {
		if container := strings.TrimSuffix(entry.Name(), ".json"); strings.HasPrefix(container, s.name) && container != current && s.returned(container) {
			done = append(done, container)
		}
	}
	if len(done) == 0 {
		return
	}
	_, err := s.remove(ctx, func(name string) bool {
		return slices.ContainsFunc(done, func(container string) bool { return strings.HasPrefix(name, container) })
	})
	for _, container := range done {
		if err == nil {
			_ = os.Remove(s.statePath(container + ".json"))
		}
	}
}
