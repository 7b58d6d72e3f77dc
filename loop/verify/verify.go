// Package verify finds out whether a commit is good. It runs the gates on a clean checkout of it, measures whether the
// change has done its task, and asks the critic. It also takes the baseline, which shows whether a copy of the project
// can judge it at all.
package verify

import (
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/protect"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Verifier checks the work of one loop. It is safe for concurrent use.
type Verifier struct {
	Loop      *store.Loop
	Trusted   *protect.Trusted
	Checkouts workspace.Checkouts
	Crowd     *Crowd
}

// Base checks a tree that no agent is answerable for, outside any iteration.
func (v Verifier) Base(ctx context.Context, at loop.Checkpoint) ([]loop.GateResult, error) {
	s, err := v.Loop.State()
	if err != nil {
		return nil, err
	}
	return v.BaseOf(ctx, s, at)
}

// BaseOf is Base for a loop in state s.
func (v Verifier) BaseOf(ctx context.Context, s loop.State, at loop.Checkpoint) ([]loop.GateResult, error) {
	if len(s.Contract.Gates)+len(s.Provisional()) == 0 {
		return nil, nil
	}
	r, release, err := v.takeAlone(ctx, s, outsideTurn(s), at)
	if err != nil {
		return nil, err
	}
	defer release()
	return r.installAndRun(ctx, workspace.ForBase)
}

func outsideTurn(s loop.State) loop.Turn { return loop.Turn{Seq: s.Turns, Iteration: s.Iteration} }

// runner runs gates in one workspace, on behalf of one turn.
type runner struct {
	loop    *store.Loop
	trusted *protect.Trusted
	state   loop.State
	turn    loop.Turn
	ws      workspace.Workspace
	// crowd is nil while the runner has the machine to itself.
	crowd *Crowd
	// place is set for a check that is of use only while its claim keeps that place.
	place Place
}

func (v Verifier) in(ws workspace.Workspace, s loop.State, t loop.Turn) runner {
	return runner{loop: v.Loop, trusted: v.Trusted, state: s, turn: t, ws: ws, crowd: v.Crowd}
}

// take returns a runner in a checkout of at, and what gives that checkout back.
func (v Verifier) take(ctx context.Context, s loop.State, t loop.Turn, at loop.Checkpoint) (runner, func(), error) {
	ws, release, err := v.Checkouts.Take(ctx, t.Worker, at)
	return v.in(ws, s, t), release, err
}

// takeAlone is take for runs that no other may disturb, because a red result is taken at its word.
func (v Verifier) takeAlone(ctx context.Context, s loop.State, t loop.Turn, at loop.Checkpoint) (runner, func(), error) {
	r, release, err := v.take(ctx, s, t, at)
	if err != nil {
		return r, nil, err
	}
	leave, err := r.clearCrowd(ctx)
	if err != nil {
		release()
		return r, nil, err
	}
	return r, func() {
		leave()
		release()
	}, nil
}

// clearCrowd gives the runner the machine to itself, until leave is called.
func (r *runner) clearCrowd(ctx context.Context) (leave func(), err error) {
	ctx, stop := r.watch(ctx)
	defer stop()
	crowd := r.crowd
	r.crowd = nil
	return crowd.Clear(ctx)
}

// watch returns a context that ends once the runner's results are of no use.
func (r runner) watch(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.place == nil {
		return ctx, func() {}
	}
	return r.place.Watch(ctx)
}

// isInProject reports whether the workspace is the user's own folder, whose files are not the runner's to change.
func (r runner) isInProject() bool { return r.ws.Files() == r.loop.Project.Files() }

// install installs the dependencies of files that no agent is answerable for.
func (r runner) install(ctx context.Context, occasion workspace.Occasion) error {
	failure, err := r.ws.Install(ctx, occasion)
	if err != nil || failure == nil {
		return err
	}
	return workspace.SetupFailed(r.loop, *failure)
}

func (r runner) installAndRun(ctx context.Context, occasion workspace.Occasion) ([]loop.GateResult, error) {
	if err := r.install(ctx, occasion); err != nil {
		return nil, err
	}
	return r.runAll(ctx)
}

// runAll runs the contract's gates and then the task's own. If all are green
// it runs those of the provisional tasks too, because a tick is at stake.
func (r runner) runAll(ctx context.Context) ([]loop.GateResult, error) {
	s := r.state
	list, err := r.trusted.List(s)
	if err != nil {
		return nil, err
	}
	var provisional []string
	for _, task := range s.Provisional() {
		provisional = append(provisional, s.Task(list.Tasks, task).Verify...)
	}
	own := slices.Clone(s.Task(list.Tasks, r.turn.Task).Verify)

	var results []loop.GateResult
	runEach := func(gates []loop.Gate) error {
		for _, g := range gates {
			if slices.ContainsFunc(results, isOf(g.Command)) {
				continue
			}
			result, err := r.run(ctx, g, fmt.Sprintf("gate-%d.log", len(results)+1))
			if err != nil {
				return err
			}
			result.Own = slices.Contains(own, g.Command)
			results = append(results, result)
		}
		return nil
	}
	if err := runEach(slices.Concat(s.Contract.Gates, loop.GatesOf(own))); err != nil || !loop.AllGreen(results) {
		return results, err
	}
	err = runEach(loop.GatesOf(provisional))
	return results, err
}

func isOf(command string) func(loop.GateResult) bool {
	return func(result loop.GateResult) bool { return result.Command == command }
}

func gateOf(c loop.Contract, command string) loop.Gate {
	if i := slices.IndexFunc(c.Gates, func(g loop.Gate) bool { return g.Command == command }); i >= 0 {
		return c.Gates[i]
	}
	return loop.Gate{Command: command}
}

// run runs one gate, and keeps its output in the log with that name.
func (r runner) run(ctx context.Context, g loop.Gate, logName string) (loop.GateResult, error) {
	return r.runWith(ctx, g, logName, gate.Options{})
}

// runWith is run with options beyond those that the loop decides.
func (r runner) runWith(ctx context.Context, g loop.Gate, logName string, o gate.Options) (loop.GateResult, error) {
	ctx, stop := r.watch(ctx)
	defer stop()
	leave, err := r.crowd.join(ctx)
	if err != nil {
		return loop.GateResult{}, err
	}
	l, c := r.loop, r.state.Contract
	log := l.Runs.TurnLog(r.turn.Seq, logName)
	o.Run, o.Dir, o.Owner, o.Log, o.OutputChars = r.ws.Run, c.Goal.Dir, l.ID, log, c.Style.OutputChars
	o.Env = append(r.state.Env(r.turn, r.turn.Role()), o.Env...)
	o.Files, o.Inherited = workFS(r.ws.Files(), c), r.ws.Environ
	if !r.state.Unasked {
		o.Text = gate.Text(o.Files, g)
	}
	result, report := gate.Run(ctx, g, o)
	leave()
	r.crowd.observe(result)
	result.Log = log.Close()
	if !c.InWorktrees() && c.Goal.Dir == "" {
		result.Log = l.Project.Shown(result.Log)
	}
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	if result.Report, err = reportsOf(l).save(report); err != nil {
		return result, err
	}
	// The user's own folder is guarded only if an agent works in it.
	if c.InWorktrees() && r.isInProject() {
		return result, nil
	}
	// A gate runs the agent's code, which must not get to change the next gate or the commit.
	guard := protect.Guard{Trusted: r.trusted, Tree: r.ws.Files(), Worker: r.turn.Worker}
	return result, l.WithFilesLock(guard.ProtectedOnly)
}
