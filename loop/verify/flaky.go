package verify

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/testrun"
	"ralph/loop/workspace"
)

// retry runs the gates that a claim has broken once more, in case they are flaky, and returns the results by which the
// claim is judged. A gate counts as flaky only if it then passes in full on a clean checkout. It is not enough that its
// failed tests pass on their own.
func (c candidateCheck) retry(ctx context.Context, first []loop.GateResult) ([]loop.GateResult, error) {
	broken := c.Job.Broken(first)
	if slices.ContainsFunc(broken, c.isExpectedFailure) {
		return first, nil
	}
	left, err := c.checkout.ws.Capture(ctx)
	// If a gate has rewritten files, no retry is needed here. The gates run again anyway once those changes have been
	// added to the candidate.
	if err != nil || !c.checkout.isInProject() && left.Tree != c.Candidate.Tree {
		return first, err
	}
	// ralph normally asks a test runner to print the name of every test, and that alone can make a new test fail. So
	// the retry does not ask for the names.
	c.checkout.state.NoTestNames = true
	second := slices.Clone(first)
	isCutShort, err := c.checkout.isCutShort(first)
	if err != nil {
		return nil, err
	}
	// Retrying only the red gates is not enough if some checks have not run yet, or if the first run has left files
	// that could make the retry pass. All the gates must then run again.
	mustRunAll := isCutShort || len(c.State.Provisional()) > 0 || len(left.Untracked) > 0 && !c.checkout.isInProject()
	for _, red := range broken {
		again, narrowed, err := c.tryAgain(ctx, red)
		if err != nil || c.failsAgain(again, narrowed) {
			return first, err
		}
		second[slices.IndexFunc(second, isOf(red.Command))] = again
		mustRunAll = mustRunAll || narrowed
	}
	if mustRunAll {
		if second, err = c.runAllAfresh(ctx); err != nil {
			return nil, err
		}
	}
	return c.markFlaky(second, broken), nil
}

// isExpectedFailure reports whether a red result needs no second try. That is so for a failure of the command that
// installs the dependencies, and for a gate that was red in the same way before the task.
func (c candidateCheck) isExpectedFailure(red loop.GateResult) bool {
	before, known := c.Job.Before(red.Command)
	isSetup := red.Own && !slices.Contains(c.State.OwnChecks(c.Task), red.Command)
	return isSetup || known && !before.Passed && len(red.Regressed) == 0
}

// tryAgain runs a red gate again, if possible with only the files whose tests failed. It reports whether it left other
// tests out.
func (c candidateCheck) tryAgain(ctx context.Context, red loop.GateResult) (loop.GateResult, bool, error) {
	var concerned, allTests []string
	if failed := reportsOf(c.checkout.loop).read(red); failed.namesTests() && !c.checkout.isInProject() {
		var err error
		if allTests, err = testFiles(ctx, c.checkout.loop, c.Candidate, c.State.Contract); err != nil {
			return red, false, err
		}
		concerned, _ = testrun.FilesOf(failed.tests.Failures(), allTests)
	}
	g := gateOf(c.State.Contract, red.Command)
	again, narrowed, err := c.checkout.runOnly(ctx, g, "gate-again.log", concerned, allTests)
	again.Own, again.Regressed = red.Own, firstNames(c.regressions(again))
	return again, narrowed, err
}

// failsAgain reports whether a second run shows that the first failure was real.
func (c candidateCheck) failsAgain(again loop.GateResult, narrowed bool) bool {
	// If only some test files ran and none of their tests failed, the run is treated as passed even if the gate is red.
	// With so few tests, the gate may merely have missed a coverage target.
	tests := reportsOf(c.checkout.loop).read(again)
	if narrowed && tests.ranTests() && len(tests.tests.Failures()) == 0 {
		return false
	}
	return len(c.Job.Broken([]loop.GateResult{again})) > 0
}

func (c candidateCheck) runAllAfresh(ctx context.Context) ([]loop.GateResult, error) {
	if r := c.checkout; !r.isInProject() {
		if err := r.ws.Reset(ctx, c.Candidate); err != nil {
			return nil, err
		}
		if err := r.trusted.CopyTo(c.State, r.ws.Files()); err != nil {
			return nil, err
		}
	}
	return c.runAll(ctx, workspace.ForWork, greens{})
}

// markFlaky marks a gate in `results` as flaky if it kept the task from landing on the first run, but does not on this
// second run. The parameter brokenAtFirst holds the gates that kept the task from landing on the first run.
func (c candidateCheck) markFlaky(results, brokenAtFirst []loop.GateResult) []loop.GateResult {
	stillBroken := c.Job.Broken(results)
	for _, red := range brokenAtFirst {
		i := slices.IndexFunc(results, isOf(red.Command))
		if i < 0 || slices.ContainsFunc(stillBroken, isOf(red.Command)) {
			continue
		}
		c.verifier.Crowd.distrust()
		results[i].Flaky, results[i].FailedOnce = true, red.Regressed
		if len(red.Regressed) == 0 {
			results[i].FailedOnce = firstNames(reportsOf(c.checkout.loop).read(red).tests.With(testrun.Failed))
		}
	}
	return results
}
