// Package verify finds out whether a commit is good. It runs the gates on a clean checkout of the commit, measures
// whether the change has done its task, and asks the critic. It also takes the baseline, which shows whether the gates
// work in a copy of the project at all.
package verify

import (
	"context"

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
	// Crowd coordinates the gates of different workers, and is nil for a loop with one worker. Tally adds up the time
	// that the gates take, and may be nil.
	Crowd *Crowd
	Tally *Tally
}

// Base runs the gates on the checkpoint `at`. Any agent's work in that checkpoint must have been judged already.
func (v Verifier) Base(ctx context.Context, at loop.Checkpoint) ([]loop.GateResult, error) {
	s, err := v.Loop.State()
	if err != nil {
		return nil, err
	}
	return v.BaseOf(ctx, s, at)
}

// BaseOf is like Base, but takes the loop's state instead of reading it.
func (v Verifier) BaseOf(ctx context.Context, s loop.State, at loop.Checkpoint) ([]loop.GateResult, error) {
	return v.measure(ctx, s, at, loop.WhenClaim)
}

// measure runs the gates that apply at `when` on the checkpoint `at`. If all of them are known to pass there, it
// returns their stored results instead.
func (v Verifier) measure(
	ctx context.Context, s loop.State, at loop.Checkpoint, when loop.When,
) ([]loop.GateResult, error) {
	r := v.in(nil, s, outsideTurn(s))
	r.when = when
	due, err := r.due()
	if err != nil {
		return nil, err
	}
	known := greensOn(v.Loop, s, at)
	if results, ok := known.recall(due); ok {
		return results, nil
	}
	r, release, err := v.takeAlone(ctx, s, outsideTurn(s), at)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := r.install(ctx, workspace.ForBase); err != nil {
		return nil, err
	}
	r.when, r.known = when, r.stillBuilt(known)
	results, err := r.runAll(ctx)
	if err != nil || known.name == "" {
		return results, err
	}
	after, err := r.ws.Capture(ctx)
	if err == nil {
		r.remember(known, at, results, after)
	}
	return results, err
}

func outsideTurn(s loop.State) loop.Turn { return loop.Turn{Seq: s.Turns, Iteration: s.Iteration} }

// runner runs gates in one workspace, on behalf of one turn.
type runner struct {
	loop    *store.Loop
	trusted *protect.Trusted
	state   loop.State
	turn    loop.Turn
	ws      workspace.Workspace
	// when is the occasion of the run, such as a claim, and decides which gates must run. The field `known` holds the
	// gates that have already passed on this tree and are not run again.
	when  loop.When
	known greens
	// job is the job whose work is being checked, or nil. If it is set, the run may stop early once a red gate keeps
	// that work from landing.
	job *loop.Job
	// isTrial says that these gates run to look for proof, so their time is recorded as time spent on proof.
	isTrial bool
	tally   *Tally
	// crowd coordinates this runner's gates with those of other workers. It is nil if no other gate can run at the same
	// time.
	crowd *Crowd
	// place is the claim's place in the merge queue, or nil. If the claim loses that place, the running gate is
	// stopped.
	place Place
}

func (v Verifier) in(ws workspace.Workspace, s loop.State, t loop.Turn) runner {
	return runner{
		loop: v.Loop, trusted: v.Trusted, state: s, turn: t, ws: ws,
		when: loop.WhenClaim, tally: v.Tally, crowd: v.Crowd,
	}
}

// take gets a checkout of the checkpoint `at`. It returns a runner for gates in that checkout, and a function that
// releases the checkout.
func (v Verifier) take(ctx context.Context, s loop.State, t loop.Turn, at loop.Checkpoint) (runner, func(), error) {
	ws, release, err := v.Checkouts.Take(ctx, t.Worker, at)
	return v.in(ws, s, t), release, err
}

// isInProject reports whether the workspace is the user's own folder. In that folder, ralph must not remove or replace
// files to run a gate.
func (r runner) isInProject() bool { return r.ws.Files() == r.loop.Project.Files() }

// install installs the dependencies in the workspace, and returns an error if that fails. The error blames no agent, so
// use install only if all the work in the tree has been judged already.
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

func isOf(command string) func(loop.GateResult) bool {
	return func(result loop.GateResult) bool { return result.Command == command }
}

func gateOf(c loop.Contract, command string) loop.Gate {
	g, _ := c.Gate(command)
	return g
}

// run runs one gate, and keeps its output in the log with that name.
func (r runner) run(ctx context.Context, g loop.Gate, logName string) (loop.GateResult, error) {
	return r.runWith(ctx, g, logName, gate.Options{})
}

// runWith is like run, with further options for the gate.
func (r runner) runWith(ctx context.Context, g loop.Gate, logName string, o gate.Options) (loop.GateResult, error) {
	ctx, stop := r.watch(ctx)
	defer stop()
	leave, err := r.joinCrowd(ctx)
	if err != nil {
		return loop.GateResult{}, err
	}
	l, c := r.loop, r.state.Contract
	log := l.Runs.TurnLog(r.turn.Seq, logName)
	o.Run, o.Dir, o.Owner, o.Log, o.OutputChars = r.ws.Run, c.Goal.Dir, l.ID, log, c.Style.OutputChars
	o.Env = append(r.state.Env(r.turn, r.turn.Role()), o.Env...)
	o.Files, o.Inherited = workFS(r.ws.Files(), c), r.ws.Environ
	if !r.state.NoTestNames {
		o.Text = gate.Text(o.Files, g)
	}
	result, report := gate.Run(ctx, g, o)
	leave()
	r.crowd.observe(result)
	r.countRun(result)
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
	// A loop in worktrees never lets an agent work in the user's own folder. So after a gate has run there, any edits
	// to protected files are left alone.
	if c.InWorktrees() && r.isInProject() {
		return result, nil
	}
	// Undo any edits to protected files. The gate has run the agent's code, which must not be able to change the next
	// gate or the commit.
	guard := protect.Guard{Trusted: r.trusted, Tree: r.ws.Files(), Worker: r.turn.Worker}
	return result, l.WithFilesLock(guard.ProtectedOnly)
}
