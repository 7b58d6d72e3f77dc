package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/testrun"
	"ralph/loop/workspace"
)

// Work is what a turn has produced.
type Work struct {
	// State is the loop's state, and Job is the worker's job. If the work has been moved on top of a newer tree, Job is
	// adjusted as if the task had started from that tree.
	State loop.State
	Job   loop.Job
	Turn  loop.Turn
	Task  loop.Task
	// Base is the tree that the task started from. Candidate is the checkpoint on which the gates run. Touched lists
	// the files that the task has changed.
	Base, Candidate loop.Checkpoint
	Touched         repo.Changes
	// Files is the id of the Candidate's tree. Unlike a commit's id, it is the same whenever the files are the same.
	Files string
	// Agents is the workspace in which the agent worked.
	Agents workspace.Workspace
	// IsClaim says that the work will land if it is accepted. That is so if the agent has claimed its task, or if the
	// turn needs no claim, as with a repair of red gates.
	IsClaim bool
}

// others lists the files that differ between the base and the candidate, but that do not count as the task's work
// because they are not in w.Touched.
func (w Work) others(ctx context.Context, git *repo.Repo) ([]string, error) {
	changes, err := git.Diff(ctx, w.Base.Tree, w.Candidate.Tree)
	return changes.Without(repo.Among(w.Touched.Paths())).Paths(), err
}

// SameDiff reports whether two versions of a task's work add and remove the same lines.
func SameDiff(ctx context.Context, git *repo.Repo, a, b Work) (bool, error) {
	if slices.Equal(a.Touched, b.Touched) {
		return true, nil
	}
	var sums [2]string
	for i, w := range []Work{a, b} {
		others, err := w.others(ctx, git)
		if err != nil {
			return false, err
		}
		if sums[i], err = git.Patches().Sum(ctx, w.Base.Tree, w.Candidate.Tree, others); err != nil {
			return false, err
		}
	}
	return sums[0] == sums[1], nil
}

// Result is the result of the gates on a candidate.
type Result struct {
	Gates     []loop.GateResult
	Inspected []loop.Inspected
	// After is the checkout as the gates left it.
	After workspace.Snapshot
	// Provisional lists the pending tasks that were waiting for green gates, and whose own checks were therefore part
	// of this run.
	Provisional []string
	// greens is the name of the file that stores which gates have passed on the candidate's tree.
	greens string
}

// Place is the place of a claim in the merge queue.
type Place interface {
	// Watch returns a context that ends if the claim loses its place.
	Watch(ctx context.Context) (context.Context, context.CancelFunc)
	// AwaitBaseline waits until the gates' result on the claim's base is known, and returns the job with that baseline.
	// It reports whether the baseline has changed since the check began.
	AwaitBaseline(ctx context.Context) (job loop.Job, hasChanged bool, err error)
	// Retry tells the queue that one of the claim's gates has failed, and will run again while no other gate runs.
	Retry()
}

// Check runs the gates on a clean checkout of the candidate. `place` is the work's place in the queue, or nil if it has
// none. The gates start without waiting for the claim ahead.
func (v Verifier) Check(ctx context.Context, w Work, place Place) (Result, error) {
	c := &candidateCheck{Work: w, verifier: v, place: place}
	result, err := c.check(ctx)
	if err == nil && w.IsClaim && len(c.Job.Broken(result.Gates)) == 0 {
		result.Gates, err = v.judgeByOldGates(ctx, c.Work, result.Gates)
	}
	result.Provisional = w.State.Provisional()
	return result, err
}

// check runs the gates on the candidate. If all of them are already known to pass on that tree, it returns their stored
// results instead. It cannot take that shortcut for a claim whose task lists inspections, which are further commands
// that need a checkout.
func (c *candidateCheck) check(ctx context.Context) (result Result, err error) {
	v, w := c.verifier, &c.Work
	c.checkout = v.in(nil, w.State, w.Turn)
	c.checkout.when, c.checkout.place, c.checkout.job = w.State.WhenOf(w.Turn.Task, w.IsClaim), c.place, &w.Job
	due, err := c.checkout.due()
	if err != nil {
		return result, err
	}
	files := w.Candidate
	files.Tree = cmp.Or(w.Files, files.Tree)
	known := greensOn(v.Loop, w.State, files)
	if gates, ok := known.recall(due); ok && (!w.IsClaim || len(w.Task.Inspections) == 0) {
		after := workspace.Snapshot{Checkpoint: w.Candidate, Untracked: known.Untracked}
		return Result{Gates: gates, After: after, greens: known.name}, c.awaitBaseline(ctx)
	}
	if c.before, err = v.redBefore(ctx, *w); err != nil {
		return result, err
	}
	ws, release, err := v.Checkouts.Take(ctx, w.Turn.Worker, w.Candidate)
	if err != nil {
		return result, err
	}
	defer release()
	c.checkout.ws, result.greens = ws, known.name
	if result.Gates, err = c.judge(ctx, known); err != nil {
		return result, err
	}
	if result.After, err = ws.Capture(ctx); err != nil {
		return result, err
	}
	c.checkout.remember(known, w.Candidate, result.Gates, result.After)
	if w.IsClaim && len(w.Job.Broken(result.Gates)) == 0 {
		result.Inspected, err = c.inspect(ctx)
	}
	// Replace the checkout's path in the output with the path of the agent's own folder, so that the agent is not led
	// to edit the checkout.
	for i := range result.Gates {
		g := &result.Gates[i]
		g.Output = strings.ReplaceAll(g.Output, string(ws.Files()), string(w.Agents.Files()))
	}
	return result, err
}

// judge runs the gates in the checkout, and returns their final results. If the work is a claim and breaks a gate,
// judge runs that gate again in case the work is not at fault.
func (c *candidateCheck) judge(ctx context.Context, known greens) ([]loop.GateResult, error) {
	gates, err := c.runAll(ctx, workspace.ForWork, known)
	if err != nil {
		return nil, err
	}
	if err := c.awaitBaseline(ctx); err != nil {
		return nil, err
	}
	c.markRegressions(gates)
	if c.IsClaim && len(c.Job.Broken(gates)) > 0 {
		if gates, err = c.secondChance(ctx, gates); err != nil {
			return nil, err
		}
	}
	if len(c.Job.Broken(gates)) > 0 {
		return gates, nil
	}
	// A red gate may have stopped the run early, and then turned out not to keep the work from landing. Some gates then
	// have no result, so run them all again without stopping early.
	if isCutShort, err := c.checkout.isCutShort(gates); err != nil || !isCutShort {
		return gates, err
	}
	c.checkout.job = nil
	return c.judge(ctx, greens{})
}

// awaitBaseline waits until the claim ahead in the queue has passed its gates, and updates c.Job with their results.
// Those results say which gates this work must keep green.
func (c *candidateCheck) awaitBaseline(ctx context.Context) error {
	if c.place == nil {
		return nil
	}
	job, hasChanged, err := c.place.AwaitBaseline(ctx)
	if err != nil || !hasChanged {
		return err
	}
	c.Job = job
	c.before, err = c.verifier.redBefore(ctx, c.Work)
	return err
}

// redBefore returns the runs of the gates that were red on the task's base. For a claim, it runs such a gate again if
// the stored report of its tests is gone.
func (v Verifier) redBefore(ctx context.Context, w Work) ([]run, error) {
	var red []run
	for _, result := range w.Job.BaselineGates {
		if result.Passed {
			continue
		}
		before := reportsOf(v.Loop).read(result)
		hadTests := result.Report != "" || before.ranTests()
		if w.IsClaim && hadTests && !before.tests.NamesFailures && w.State.WhyGatesInPlace == "" {
			var err error
			if before, err = v.newTrials(w, Result{}).run(ctx, trial{"before", w.Base}, result.Command); err != nil {
				return nil, err
			}
		}
		red = append(red, before)
	}
	return red, nil
}

// judgeByOldGates handles a task that was allowed to change protected files, such as a gate's script. It runs the gates
// once more with the old versions of those files. If the work breaks a gate in that run, it returns the failed results.
// Otherwise it returns `gates` unchanged.
func (v Verifier) judgeByOldGates(ctx context.Context, w Work, gates []loop.GateResult) ([]loop.GateResult, error) {
	changed := w.Touched.Only(protect.Matcher(w.State.Contract))
	if len(changed) == 0 {
		return gates, nil
	}
	var err error
	old := w
	if old.Candidate, err = v.newTrials(w, Result{}).tree(ctx, w.Candidate, changed.Reversed()); err != nil {
		return nil, err
	}
	// Leave out the task's own checks. This run uses the old versions of the protected files, and those checks may need
	// the new ones.
	old.Turn.Task, old.Task, old.Files = "", loop.Task{}, old.Candidate.Tree
	result, err := (&candidateCheck{Work: old, verifier: v}).check(ctx)
	broken := w.Job.Broken(result.Gates)
	if err != nil || len(broken) == 0 {
		return gates, err
	}
	for i := range broken {
		broken[i].Output = fmt.Sprintf("(This is with %s as before the task. The old gate still judges your work.)\n%s",
			loop.Abbreviate(changed.Paths()), broken[i].Output)
	}
	return broken, nil
}

// candidateCheck runs the gates in one checkout of a candidate. Some of its methods have a value receiver on purpose.
// They change the field `checkout`, and the change must not outlast the call.
type candidateCheck struct {
	Work
	verifier Verifier
	place    Place
	checkout runner
	// before holds the earlier results of the gates that were already red on the tree that the task started from.
	before []run
}

// runAll installs the dependencies and runs the gates. It skips a gate that has already passed on this tree, if that
// gate's build output is still in the checkout.
func (c candidateCheck) runAll(
	ctx context.Context, occasion workspace.Occasion, known greens,
) ([]loop.GateResult, error) {
	failure, err := c.checkout.ws.Install(ctx, occasion)
	if err != nil {
		return nil, err
	}
	if failure != nil {
		work := loop.Span{From: c.Base.Tree, To: c.Candidate.Tree}
		return []loop.GateResult{*failure}, c.checkout.outage(ctx, *failure, work)
	}
	c.checkout.known = c.checkout.stillBuilt(known)
	results, err := c.checkout.runAll(ctx)
	c.markRegressions(results)
	return results, err
}

func (c candidateCheck) markRegressions(results []loop.GateResult) {
	for i := range results {
		results[i].Regressed = firstNames(c.regressions(results[i]))
	}
}

// regressions names the tests that passed before the task and fail in `result`, for a gate that was already red before
// the task.
func (c candidateCheck) regressions(result loop.GateResult) []string {
	i := slices.IndexFunc(c.before, func(r run) bool { return r.Command == result.Command })
	if result.Passed || i < 0 || !c.before[i].namesTests() {
		return nil
	}
	before, after := c.before[i], reportsOf(c.checkout.loop).read(result)
	if !after.namesTests() {
		if before.ranTests() && *before.Tests > len(before.tests.Failures()) {
			return []string{"every test, since none runs any more"}
		}
		return nil
	}
	broken := testrun.Compare(before.tests, after.tests).Broken
	if !before.tests.NamesPasses {
		return broken
	}
	// A failure is a regression only if the test passed before the task, or if a whole file or package now fails to
	// build. A test that is new, or that did not run before, does not count.
	counts := repo.Among(before.tests.With(testrun.Passed), after.tests.With(testrun.Unbuilt))
	return slices.DeleteFunc(broken, func(name string) bool { return !counts(name) })
}

// secondChance runs a claim's red gates again, in case the work is not at fault. The cause may be a flaky test, a
// collision with another gate, or generated files that git ignores. No other gate runs in the meantime.
func (c candidateCheck) secondChance(ctx context.Context, gates []loop.GateResult) ([]loop.GateResult, error) {
	if c.place != nil {
		c.place.Retry()
	}
	leave, err := c.checkout.clearCrowd(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	agents := c.checkout
	agents.ws = c.Agents
	if agents.ws != c.checkout.ws {
		explained, differs, err := c.explainRed(ctx, agents, gates)
		if err != nil || differs {
			return explained, err
		}
	}
	return c.retry(ctx, gates)
}

// inspectionTimeout is the time limit for each of a task's inspections, which are commands whose output someone must
// read. It is short, because a task may list a command that never ends, such as one that starts a server.
const inspectionTimeout = 2 * time.Minute

// inspect runs the task's inspections, which are commands whose output a reader must judge.
func (c candidateCheck) inspect(ctx context.Context) ([]loop.Inspected, error) {
	var inspected []loop.Inspected
	for i, inspection := range c.Task.Inspections[:min(len(c.Task.Inspections), maxNamed)] {
		g := loop.Gate{Command: inspection.Command, Timeout: inspectionTimeout}
		logName := fmt.Sprintf("inspection-%d.log", i+1)
		result, err := c.checkout.runWith(ctx, g, logName, gate.Options{KeepsOutput: true})
		if err != nil {
			return nil, err
		}
		inspected = append(inspected, loop.Inspected{GateResult: result, Expect: inspection.Expect})
	}
	return inspected, nil
}
