package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/repo"
	"ralph/loop/report"
	"ralph/loop/store"
)

// Options holds what the caller of [Open] supplies: the store's options, a callback for the agents' events, and the
// functions that open a loop's sandbox and containers.
type Options struct {
	store.Options
	// OnAgent is called for each event of a running agent. It should return quickly, because the agent waits for it.
	OnAgent     func(worker int, event agent.Event)
	OpenSandbox SandboxOpener
	// OpenContainers gives access to the containers that a sandboxed loop has left. It may be nil, and
	// [Loop.DiscardWork] then leaves those containers alone.
	OpenContainers func(ctx context.Context, l *Loop) (Containers, error)
}

// Containers gives access to the containers that a project's ended loops have left.
type Containers interface {
	// LeftBy returns the names of a loop's containers. Those in `spare` can be removed without losing work. Those in
	// `others` may hold work that has not been copied back to the host.
	LeftBy(ctx context.Context, loopID string) (spare, others []string, err error)
	Remove(ctx context.Context, name string) error
	Close()
}

// SandboxOpener opens the sandbox of an ended loop, so that an errand can run in it. The context that it returns ends
// if a container is lost.
type SandboxOpener func(ctx context.Context, l *Loop) (_ context.Context, release func(), _ error)

// Project is a work tree with its loops. It is safe for concurrent use.
type Project struct {
	*store.Project
	onAgent        func(worker int, event agent.Event)
	openSandbox    SandboxOpener
	openContainers func(ctx context.Context, l *Loop) (Containers, error)

	mu sync.Mutex
	// loops caches one Loop for each id. Callers share it, so that each trusted copy is read only once.
	loops map[string]*Loop
}

// Open returns the project that holds dir. It runs no program and writes nothing.
func Open(dir string, options Options) (*Project, error) {
	stored, err := store.Open(dir, options.Options)
	if err != nil {
		return nil, err
	}
	return &Project{
		Project: stored, onAgent: options.OnAgent, openSandbox: options.OpenSandbox,
		openContainers: options.OpenContainers, loops: map[string]*Loop{},
	}, nil
}

func (p *Project) shared(stored *store.Loop) *Loop {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.loops[stored.ID] == nil {
		p.loops[stored.ID] = p.newLoop(stored)
	}
	return p.loops[stored.ID]
}

// Loop returns the named loop, for a command that only reads. The name may be an id, or a unique prefix or suffix of an
// id. If it is "", [store.Project.Choose] picks the loop.
func (p *Project) Loop(name string) (*Loop, error) {
	chosen, _, err := p.Choose(name)
	if err != nil {
		return nil, err
	}
	return p.shared(chosen), nil
}

// LoopToChange returns the named loop, for a command that changes a loop. If no name is given and several loops are
// live, it returns an error instead of guessing.
func (p *Project) LoopToChange(name string) (*Loop, error) {
	chosen, rivals, err := p.Choose(name)
	if err != nil {
		return nil, err
	}
	if len(rivals) == 0 {
		return p.shared(chosen), nil
	}
	var named []string
	for _, s := range rivals {
		named = append(named, fmt.Sprintf("%s (%s)", s.ID, report.Goal(s.Contract.Goal)))
	}
	return nil, loop.Problemf("several loops are live: %s", strings.Join(named, ", ")).
		Fix("name one with %s", loop.TermLoop)
}

// LoopToDrive returns the named loop, for an agent that drives its own loop. Unlike [Project.LoopToChange], it can
// choose among several live loops when no name is given. It takes the loop that has no runner, of which there is at
// most one.
func (p *Project) LoopToDrive(name string) (*Loop, error) {
	_, rivals, _ := p.Choose(name)
	hasNoRunner := func(s loop.State) bool { return s.Contract.Driver != loop.DriverRunner }
	if i := slices.IndexFunc(rivals, hasNoRunner); i >= 0 {
		name = rivals[i].ID
	}
	return p.LoopToChange(name)
}

// LoopToResume returns the loop to resume, which is normally the one that [Project.LoopToChange] chooses. If no name is
// given and that loop is completed, it returns the loop that was most recently started or resumed, such as an
// unfinished `ralph review`.
func (p *Project) LoopToResume(name string) (*Loop, error) {
	l, err := p.LoopToChange(name)
	if err != nil || name != "" {
		return l, err
	}
	if s, _ := l.State(); s.Status != loop.StatusCompleted {
		return l, nil
	}
	last, err := p.Last()
	if err != nil {
		return nil, err
	}
	return p.shared(last), nil
}

// Status returns the state of the loop that [Project.Loop] chooses for the name. If there is no loop, only the state's
// Project field is set.
func (p *Project) Status(name string) (loop.State, error) {
	l, err := p.Loop(name)
	if errors.Is(err, store.ErrNoLoop) {
		return loop.State{Project: p.Root}, nil
	} else if err != nil {
		return loop.State{}, err
	}
	return l.Status()
}

// Loops returns the state of every loop of the project, the newest first.
func (p *Project) Loops() []loop.State {
	states := []loop.State{}
	for _, id := range p.IDs() {
		s, err := p.newLoop(p.Unshared(id)).Status()
		states = append(states, orFailure(s, id, p.Root, err))
	}
	return states
}

// LoopOfTask returns the id of the newest loop that has worked on a task, or "" if no recent loop has.
func (p *Project) LoopOfTask(task string) string {
	ids := p.IDs()
	for _, id := range ids[:min(len(ids), maxLookBack)] {
		ledger, err := loop.ReadLedger(p.Unshared(id).Events())
		if err == nil && ledger.HasWorkedOn(task) {
			return id
		}
	}
	return ""
}

// orFailure returns s if err is nil. Otherwise it returns the state of a failed loop, with err as the reason, so that a
// loop with an unreadable journal can still be listed.
func orFailure(s loop.State, id, root string, err error) loop.State {
	if err == nil {
		return s
	}
	return loop.State{ID: id, Project: root, End: loop.End{Status: loop.StatusFailed, Reason: err.Error()}}
}

// All returns the live loops of every project that still exists. For a project with none, it returns the latest loop.
func All(options store.Options) ([]loop.State, error) {
	projects, err := store.All(options)
	var all []loop.State
	for _, stored := range projects {
		if live := stored.Live(); len(live) > 0 {
			all = append(all, live...)
			continue
		}
		s, err := (&Project{Project: stored, loops: map[string]*Loop{}}).Status("")
		if s = orFailure(s, "?", stored.Root, err); s.ID != "" {
			all = append(all, s)
		}
	}
	return all, err
}

// Await waits until the function `done` returns true for the named loop's state, and returns that state. If ctx ends
// first, it returns the latest state with the context's error.
func (p *Project) Await(ctx context.Context, name string, done func(loop.State) bool) (loop.State, error) {
	for {
		changed := p.Changed()
		s, err := p.Status(name)
		if err != nil || done(s) {
			return s, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return s, ctx.Err()
		}
	}
}

// Learn saves a guardrail for all later iterations and loops, and records it in the named loop if that is live. It
// returns false if the lesson was already known.
func (p *Project) Learn(name string, g loop.Guardrail) (bool, error) {
	l, _, err := p.Choose(name)
	if err != nil && name != "" {
		return false, err
	}
	return learn(p.Project, l, g)
}

// Lessons returns the guardrails that are kept beside the named loop's list, followed by the project's own.
func (p *Project) Lessons(name string) ([]loop.Guardrail, error) {
	s, _ := p.Status(name)
	return p.Guardrails().All(s.Contract.Goal)
}

// Uncommitted returns the branch that is checked out, and the files that the user has changed. It reports false if the
// project is not a repository.
func (p *Project) Uncommitted(ctx context.Context) (branch string, files []string, inRepo bool) {
	if !repo.IsRoot(p.Root) {
		return "", nil, false
	}
	// The error is ignored, because the loop reports a failure of git when it starts.
	scan, _ := repo.Open(p.Root, "").WorkTree().Scan(ctx)
	scan = scan.Without(func(d repo.Dirty) bool { return store.IsOwnFile(d.Path) })
	return scan.Branch, append(scan.Paths(), scan.Submodules...), true
}
