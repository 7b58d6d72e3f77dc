package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// Needs are what the containers of a loop need from the program that drives it.
type Needs struct {
	// Executable is ralph's own program on this machine.
	Executable string
	// AgentEnv returns extra variables for a loop's agents. It may be nil.
	AgentEnv func(loop.State) []string
	// Services run in each container, and write to ServiceLog.
	Services   []config.Service
	ServiceLog io.Writer
}

// Run is the [workspace.Sandbox] of a loop. It lasts from when a ralph process starts or resumes the loop until that
// process stops driving it.
type Run struct {
	sandbox *Sandbox
	loop    *control.Loop
	git     *repo.Repo
	needs   Needs
	// name is the prefix of the names of the loop's containers.
	name    string
	present presence
	// stop ends the loop when the sandbox itself has failed, so that no agent and no gate is blamed.
	stop context.CancelCauseFunc
	// shared is the container that mounts the project's own folder. It is nil unless the loop runs with --bind.
	shared *sharedBox
	// sidecars lists the services that run beside each container.
	sidecars []devcontainer.Service
	setUps   *setUps
	warm     warmth
	// isDisposable says that the containers may vanish at any time, as pods do. room decides which machines get such
	// containers when there are too few.
	isDisposable bool
	room         room
	toldOfRoom   sync.Once

	withheldBySum sync.Map

	mu       sync.Mutex
	machines map[string]*machine
}

// Attach gives a loop its sandbox. Drive the loop with the returned context, which ends if a container fails and cannot
// be replaced. Close the returned Run after the loop has ended, even if Attach returns an error.
func (s *Sandbox) Attach(ctx context.Context, l *control.Loop, needs Needs) (context.Context, *Run, error) {
	r := &Run{
		sandbox: s, loop: l, needs: needs, name: s.loopName(l.ID), present: s.state.presenceIn(roleLoop),
		machines: map[string]*machine{},
	}
	r.setUps = &setUps{run: r}
	ctx, r.stop = context.WithCancelCause(ctx)
	// The sandbox is started with a context that ends if the user cancels the loop or its time limit is reached. That
	// interrupts any image build in progress.
	starting, started := l.Interruptible(ctx)
	defer started()
	if err := r.start(starting); err != nil {
		return ctx, r, cmp.Or(context.Cause(starting), err)
	}
	return ctx, r, nil
}

func (r *Run) start(ctx context.Context) error {
	s := r.sandbox
	state, err := r.loop.State()
	if err != nil {
		return err
	}
	last, found := s.leases().get(r.loop.ID)
	if !found {
		return loop.Problemf("the settings of this loop's sandbox are lost").Fix("start afresh with --new")
	}
	s.keepTo(last)
	if err := s.configure(state.Contract.Agents); err != nil {
		return err
	}
	if r.git, err = r.loop.Repo(ctx); err != nil {
		return err
	}
	for event := range r.loop.Events() {
		if event.Noted != nil {
			s.ledger.Continue(event.Noted.Traffic)
		}
	}
	if err := r.present.RLock(); err != nil {
		return err
	}
	if state.Contract.Workspace == "" && last.Running && !s.settings.Bind {
		s.user.note(
			"What the last agent wrote after its last judged turn is in the volume %s, until `ralph sandbox clean`.",
			r.name+cloneSuffix)
	}
	if err := r.updateLease(func(l *lease) { l.Running = true }); err != nil {
		return err
	}
	prepared, err := s.driver.Prepare(ctx)
	if err != nil {
		return err
	}
	r.setUps.imageKey, r.sidecars, r.isDisposable = prepared.Key, prepared.Sidecars, prepared.AreDisposable
	if err := r.removeSpareContainers(ctx); err != nil {
		return err
	}
	if s.settings.Bind {
		r.shared = newSharedBox(r)
		// The container is started before git runs on the host. If an earlier ralph was killed, its container may have
		// left a dangerous change in the project's folder, such as a new git hook. Starting the container undoes that.
		if err := r.shared.start(ctx); err != nil {
			return err
		}
	}
	return r.loop.UseSandbox(ctx, r, last.Running)
}

// noteTraffic writes to the journal which hosts the containers have reached, and which the proxy has refused, since the
// last call.
func (r *Run) noteTraffic() {
	if traffic := r.sandbox.ledger.Take(); len(traffic) > 0 {
		r.loop.Note(loop.Note{Traffic: traffic})
	}
}

// lease returns what the host has saved about this loop's sandbox, or the zero value if that record is missing.
func (r *Run) lease() lease {
	l, _ := r.sandbox.leases().get(r.loop.ID)
	return l
}

func (r *Run) updateLease(change func(*lease)) error {
	return r.sandbox.leases().update(r.loop.ID, change)
}

// SetUp makes or reuses the snapshot that the loop's containers start from. That snapshot has the dependencies of the
// checkpoint `origin` installed.
func (r *Run) SetUp(ctx context.Context, origin loop.Checkpoint) error {
	return r.setUps.forOrigin(ctx, origin)
}

// Machine returns the container of a copy of the project.
func (r *Run) Machine(guest workspace.Guest) workspace.Machine { return r.machine(guest) }

func (r *Run) machine(guest workspace.Guest) *machine {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.machines[guest.Name] == nil {
		name := guest.Name
		if !guest.ForChecks && guest.HasAgent {
			name = "worker-" + name
		}
		r.machines[guest.Name] = &machine{run: r, box: box{run: r, name: r.name + "-" + name}}
	}
	m := r.machines[guest.Name]
	m.guest = guest
	m.box.hasAgent = guest.HasAgent
	m.git.box, m.git.branch = &m.box, guest.Branch
	return m
}

// Shared returns the container that mounts the project's own folder, or nil if the loop runs without --bind.
func (r *Run) Shared() workspace.Runner {
	if r.shared == nil {
		return nil
	}
	return r.shared
}

// Doubts returns a doubt for each sidecar whose image has an old version of one of the changed files. ralph does not
// build the image again from an agent's files, because a build can use the engine's network and so would be a way out
// of the sandbox.
func (r *Run) Doubts(changed []string) []string {
	const format = "%s changed, but the gates ran against the old version in the image of the service %s"
	var doubts []string
	for _, service := range r.sidecars {
		if stale := service.OnlyInImage(changed); len(stale) > 0 {
			doubts = append(doubts, fmt.Sprintf(format, loop.Abbreviate(stale), service.Name))
		}
	}
	return doubts
}

// Getenv returns the value that an environment variable has in the loop's containers, or "" if it is not set there.
func (r *Run) Getenv(name string) string {
	for _, entry := range slices.Backward(r.environ()) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

func (r *Run) environ() []string {
	return slices.Concat(r.lease().SetUp.Env, r.sandbox.host().namedVariables())
}

// Close removes the loop's containers. A container that holds unfetched work is stopped instead of removed.
func (r *Run) Close(ctx context.Context) error {
	defer r.stop(nil)
	defer func() { _ = r.present.Unlock() }()
	ctx = context.WithoutCancel(ctx)
	r.warm.wait()
	var errs []error
	for _, m := range r.machines {
		errs = append(errs, m.box.leave())
	}
	if r.shared != nil {
		errs = append(errs, r.shared.box.leave())
	}
	r.noteTraffic()
	if r.git == nil {
		return errors.Join(errs...)
	}
	errs = append(errs, r.removeSpareContainers(ctx))
	r.setUps.forgetUnused(ctx)
	if s, err := r.loop.State(); err == nil && !s.MayHaveIllegalEdits && r.loop.HasSandbox() {
		errs = append(errs, r.updateLease(func(l *lease) { l.Running = false }))
	}
	return errors.Join(errs...)
}

// removeSpareContainers removes this loop's containers, and those of any loop that no process drives. A container that
// may hold files which the host lacks is only stopped.
func (r *Run) removeSpareContainers(ctx context.Context) error {
	s := r.sandbox
	names, err := s.driver.List(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, id := range r.loop.Project.IDs() {
		for _, name := range names {
			switch {
			case !strings.HasPrefix(name, s.loopName(id)+"-"):
			case id != r.loop.ID && r.loop.Project.Unshared(id).DriveLock().IsHeld():
			case s.state.holdsWork(name):
				errs = append(errs, s.driver.Stop(ctx, name))
			default:
				errs = append(errs, s.driver.Down(ctx, name))
			}
		}
	}
	return errors.Join(errs...)
}
