// Package verify finds out whether a commit is good. It runs the gates on a clean checkout of it, and asks the critic.
// It also takes the baseline, which shows whether a copy of the project can judge it at all.
package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/protect"
	"ralph/loop/store"
	"ralph/loop/turn"
	"ralph/loop/workspace"
)

// Verifier checks the work of one loop. It is safe for concurrent use.
type Verifier struct {
	Loop      *store.Loop
	Trusted   *protect.Trusted
	Checkouts workspace.Checkouts
	Caller    turn.Caller
}

// Result is what the gates made of a checkpoint.
type Result struct {
	Gates []loop.GateResult
	// After is the checkout as the gates left it.
	After workspace.Snapshot
}

// Base checks a tree that no agent is answerable for, outside any iteration.
func (v Verifier) Base(ctx context.Context, at loop.Checkpoint) ([]loop.GateResult, error) {
	s, err := v.Loop.State()
	if err != nil || len(s.Contract.Gates)+len(s.Provisional) == 0 {
		return nil, err
	}
	ws, release, err := v.Checkouts.Take(ctx, 0, at)
	if err != nil {
		return nil, err
	}
	defer release()
	return v.installAndRun(ctx, s, ws, workspace.ForBase)
}

func (v Verifier) installAndRun(ctx context.Context, s loop.State, ws workspace.Workspace, occasion workspace.Occasion) ([]loop.GateResult, error) {
	failure, err := ws.Install(ctx, occasion)
	if err != nil {
		return nil, err
	}
	if failure != nil {
		return nil, workspace.SetupFailed(v.Loop, *failure)
	}
	return v.runAll(ctx, s, ws, outsideTurn(s))
}

func outsideTurn(s loop.State) loop.Turn { return loop.Turn{Seq: s.Turns, Iteration: s.Iteration} }

// Work checks the candidate that a turn has yielded. Agents is the workspace in which the agent made it.
func (v Verifier) Work(ctx context.Context, t loop.Turn, candidate loop.Checkpoint, agents workspace.Workspace) (Result, error) {
	s, err := v.Loop.State()
	if err != nil {
		return Result{}, err
	}
	list, err := v.Trusted.List(s)
	if err != nil {
		return Result{}, err
	}
	if len(s.Contract.Gates)+len(s.Provisional)+len(s.Task(list.Tasks, t.Task).Verify) == 0 {
		return Result{After: workspace.Snapshot{Checkpoint: candidate}}, nil
	}
	ws, release, err := v.Checkouts.Take(ctx, t.Worker, candidate)
	if err != nil {
		return Result{}, err
	}
	defer release()
	var result Result
	if result.Gates, err = v.runOnWork(ctx, s, ws, t, workspace.ForWork); err != nil {
		return result, err
	}
	if w := s.Workers[t.Worker]; w.MayLand() && ws != agents && len(w.Job.Broken(result.Gates)) > 0 {
		if result.Gates, err = v.explainRed(ctx, s, t, ws, agents, result.Gates); err != nil {
			return result, err
		}
	}
	// The agent must not be led to edit the checkout, and knows its files by its own folder.
	for i := range result.Gates {
		g := &result.Gates[i]
		g.Output = strings.ReplaceAll(g.Output, string(ws.Files()), string(agents.Files()))
	}
	result.After, err = ws.Capture(ctx)
	return result, err
}

func (v Verifier) runOnWork(ctx context.Context, s loop.State, ws workspace.Workspace, t loop.Turn, occasion workspace.Occasion) ([]loop.GateResult, error) {
	failure, err := ws.Install(ctx, occasion)
	if err != nil {
		return nil, err
	}
	if failure != nil {
		return []loop.GateResult{*failure}, nil
	}
	return v.runAll(ctx, s, ws, t)
}

// explainRed deals with a claim that is red on the checkout and may be green for the agent. That can only be so if
// the agent has written ignored files. They may be generated ones, so the set-up runs once more. If the claim is
// still red, the results name the files that made the difference.
func (v Verifier) explainRed(ctx context.Context, s loop.State, t loop.Turn, checkout, agents workspace.Workspace, gates []loop.GateResult) ([]loop.GateResult, error) {
	job := s.Workers[t.Worker].Job
	// In place the agent also sees what the agents of earlier tasks have left.
	since := s.StartedAt
	if job.Since.Before(since) {
		since = job.Since
	}
	ignored, err := agents.IgnoredChanges(ctx, since)
	if err != nil || len(ignored) == 0 {
		return gates, err
	}
	red := job.Broken(gates)[0]
	theirs, err := v.run(ctx, s, agents, t, gateOf(s.Contract, red.Command), "gate-in-workspace.log")
	if err != nil || !theirs.Passed {
		return gates, err
	}
	if gates, err = v.runOnWork(ctx, s, checkout, t, workspace.Again); err != nil {
		return nil, err
	}
	for i := range gates {
		if !gates[i].Passed && gates[i].Command == red.Command {
			gates[i].Output = fmt.Sprintf(ignoredFilesDiffer, nameIgnored(ignored)) + gates[i].Output
		}
	}
	return gates, nil
}

const ignoredFilesDiffer = "This gate passes in your folder, but fails on a clean checkout of your work. Git ignores these files, " +
	"so no commit holds them: %s. Make the gate pass without them or, if they are source files, have git track them.\n\n"

// nameIgnored names many files, and puts last those that an install or a build has probably written.
func nameIgnored(names []string) string {
	const most = 20
	isMade := func(name string) bool { return workspace.Inside("", name, workspace.IsDisposable) != "" }
	names = slices.Concat(slices.DeleteFunc(slices.Clone(names), isMade),
		slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isMade(name) }))
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

func gateOf(c loop.Contract, command string) loop.Gate {
	if i := slices.IndexFunc(c.Gates, func(g loop.Gate) bool { return g.Command == command }); i >= 0 {
		return c.Gates[i]
	}
	return loop.Gate{Command: command}
}

// runAll runs the contract's gates and then the task's own. If all are green
// it runs those of the provisional tasks too, because a tick is at stake.
func (v Verifier) runAll(ctx context.Context, s loop.State, ws workspace.Workspace, t loop.Turn) ([]loop.GateResult, error) {
	list, err := v.Trusted.List(s)
	if err != nil {
		return nil, err
	}
	var provisional []string
	for _, task := range s.Provisional {
		provisional = append(provisional, s.Task(list.Tasks, task).Verify...)
	}
	own := slices.Clone(s.Task(list.Tasks, t.Task).Verify)

	var results []loop.GateResult
	runEach := func(gates []loop.Gate) error {
		for _, g := range gates {
			if slices.ContainsFunc(results, func(r loop.GateResult) bool { return r.Command == g.Command }) {
				continue
			}
			result, err := v.run(ctx, s, ws, t, g, fmt.Sprintf("gate-%d.log", len(results)+1))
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

// run runs one gate, and keeps its output in the log with that name.
func (v Verifier) run(ctx context.Context, s loop.State, ws workspace.Workspace, t loop.Turn, g loop.Gate, logName string) (loop.GateResult, error) {
	l := v.Loop
	log := l.Runs.TurnLog(t.Seq, logName)
	result := gate.Run(ctx, g, gate.Options{
		Run: ws.Run, Dir: s.Contract.Goal.Dir, Env: s.Env(t, t.Role()), Owner: l.ID, Log: log,
		OutputChars: s.Contract.Style.OutputChars,
	})
	result.Log = log.Close()
	if !s.Contract.InWorktrees() && s.Contract.Goal.Dir == "" {
		result.Log = l.Project.Shown(result.Log)
	}
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	// The user's own folder is guarded only if an agent works in it.
	if s.Contract.InWorktrees() && ws.Files() == l.Project.Files() {
		return result, nil
	}
	// A gate runs the agent's code, which must not get to change the next gate or the commit.
	guard := protect.Guard{Trusted: v.Trusted, Tree: ws.Files(), Worker: t.Worker}
	return result, l.WithFilesLock(guard.ProtectedOnly)
}

// IgnoredConcerns returns what to doubt about a task whose gates run in the folder that the agent works in.
func IgnoredConcerns(ctx context.Context, agents workspace.Workspace, since time.Time) ([]string, error) {
	ignored, err := agents.IgnoredChanges(ctx, since)
	if err != nil || len(ignored) == 0 {
		return nil, err
	}
	return []string{"the gates can see these ignored files, which have changed and are in no commit: " + nameIgnored(ignored)}, nil
}
