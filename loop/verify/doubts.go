package verify

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/tamper"
	"ralph/loop/testrun"
)

// otherDoubts returns the doubts that can be found without running a gate again.
func (p *prover) otherDoubts() []string {
	var doubts []string
	for _, check := range p.checks {
		before, known := p.trials.done[trialKey{p.Base.Tree, check.Command}]
		if !known || p.Base.Tree == p.Candidate.Tree {
			before, _ = p.recorded(check)
		}
		doubts = append(doubts, lostTests(before, check, p.tests)...)
		if ignored := ignoredFailures(before, check); len(ignored) > 0 {
			const format = "%s passed, although %s failed"
			doubts = append(doubts, fmt.Sprintf(format, check.name(), loop.Abbreviate(ignored)))
		}
		if silent := p.silentFiles(before, check); len(silent) > 0 {
			doubts = append(doubts, loop.Abbreviate(firstNames(silent))+" no longer fails, but runs no test either")
		}
	}
	for _, inspected := range p.trials.after.Inspected {
		if !inspected.Passed {
			doubts = append(doubts, "the task's check "+inspected.String())
		}
	}
	for _, name := range p.Touched.Only(protect.Matcher(p.State.Contract)).Paths() {
		doubts = append(doubts, name+" is protected, and was changed because the task names it")
	}
	if strays := outsideFiles(p.Work, p.code); len(strays) > 0 {
		doubts = append(doubts, "the task's Files do not have "+loop.Abbreviate(strays))
	}
	if untried := p.untriedTests(); len(untried) > 0 {
		doubts = append(doubts, loop.Abbreviate(untried)+" changed, and the gates cannot be tried without that change")
	}
	if len(p.sources) == 0 {
		return doubts
	}
	if !slices.ContainsFunc(p.checks, run.ranTests) {
		doubts = append(doubts, tamper.NewSkips(p.sources)...)
	}
	return append(doubts, tamper.Concerns(p.sources, p.State.Contract.Gates, p.gateText())...)
}

// proofByComments returns a doubt if a check has turned green although the task has changed only comments in the code.
func (p *prover) proofByComments() []string {
	if p.Proof.Grade != loop.Proven {
		return nil
	}
	var commented []string
	for _, source := range p.sources {
		if tamper.OnlyComments(source) {
			commented = append(commented, source.Path)
		}
	}
	if len(p.code.Without(repo.Among(commented))) == 0 {
		return []string{loop.Abbreviate(p.Proof.Fixed) + " turned green, although only comments were changed"}
	}
	return nil
}

// untriedTests lists the changed test files that might weaken the old tests, if ralph could not check that by running
// the old tests. It cannot when the gates run in the user's own folder. In any other loop the list is empty.
func (p *prover) untriedTests() []string {
	if p.State.WhyGatesInPlace == "" {
		return nil
	}
	isHarmless := func(c repo.Change) bool {
		return !c.From.Exists() && !slices.Contains(p.scripts, c.Path) && !p.reachesOldTests()
	}
	return slices.DeleteFunc(slices.Clone(p.tests), isHarmless).Paths()
}

// ignoredFailures names the tests that fail in the run `after` although the gate as a whole passes. It leaves out the
// tests whose failure the gate already ignored in the run `before`.
func ignoredFailures(before, after run) []string {
	if !after.Passed {
		return nil
	}
	failed := after.tests.With(testrun.Failed)
	if before.Passed {
		failed = slices.DeleteFunc(failed, repo.Among(before.tests.With(testrun.Failed)))
	}
	// Tests that have also passed are left out, because a test runner that retries a test may report both results.
	return firstNames(slices.DeleteFunc(failed, repo.Among(after.tests.With(testrun.Passed))))
}

// maxSources is how many changed files of code are read for one claim.
const maxSources = 2000

// readSources fills p.sources with the old and new versions of the changed files that could weaken a gate.
func (p *prover) readSources(ctx context.Context) error {
	watched := p.Touched.Only(tamper.MayConcern)
	if len(watched) > maxSources {
		p.doubt("%d files of code have changed, which is too many to compare", len(watched))
		watched = watched.Only(tamper.Configures)
	}
	var err error
	p.sources, err = readChanges(ctx, p.git, p.Base.Tree, p.Candidate.Tree, watched)
	return err
}

// readChanges reads both versions of changed files.
func readChanges(ctx context.Context, git *repo.Repo, from, to string, changes repo.Changes) ([]tamper.Change, error) {
	paths := slices.Compact(slices.Sorted(slices.Values(changes.Paths())))
	if len(paths) == 0 {
		return nil, nil
	}
	before, err := git.Trees().Read(ctx, from, paths)
	if err != nil {
		return nil, err
	}
	after, err := git.Trees().Read(ctx, to, paths)
	if err != nil {
		return nil, err
	}
	sources := make([]tamper.Change, len(paths))
	for i, name := range paths {
		sources[i] = tamper.Change{Path: name, Before: before[i], After: after[i]}
	}
	return sources, nil
}

// lostTests returns a doubt if a gate runs fewer tests in the run `after` than in the run `before`. The parameter
// `tests` holds the task's changes to test files.
func lostTests(before, after run, tests repo.Changes) []string {
	if gone := goneTests(before, after, tests); len(gone) > 0 {
		return []string{fmt.Sprintf("%s no longer runs %s", after.name(), loop.Abbreviate(firstNames(gone)))}
	}
	switch {
	case after.Unproven() && !before.Unproven():
		return []string{after.name() + " passed, but ran no tests"}
	case !after.Passed:
	case after.Tests == nil && before.namesTests() && (!after.tests.NamesFailures || before.tests.NamesPasses):
		return []string{after.name() + " passed, but no longer says that it ran any test"}
	case !before.ranTests():
	case after.Tests != nil && *after.Tests < *before.Tests:
		return []string{fmt.Sprintf("%s ran %d tests, down from %d", after.name(), *after.Tests, *before.Tests)}
	case after.tests.Skipped > before.tests.Skipped && !before.tests.NamesPasses:
		const format = "%s skipped %d tests, up from %d"
		return []string{fmt.Sprintf(format, after.name(), after.tests.Skipped, before.tests.Skipped)}
	}
	return nil
}

// goneTests names the tests that ran in the run `before`, and are skipped or missing in the run `after`. A missing test
// is usually assumed to be renamed if its file still runs as many tests as before. If the task has deleted lines from
// test files, tests may have moved between files, so the tests of the whole suite are counted instead.
func goneTests(before, after run, tests repo.Changes) []string {
	if !before.tests.NamesPasses || !after.tests.NamesPasses || !after.Passed && !after.ranTests() {
		return nil
	}
	mayHaveMoved := slices.ContainsFunc(tests, func(c repo.Change) bool { return c.Deletions > 0 })
	place := func(test testrun.Test) string {
		if mayHaveMoved {
			return ""
		}
		return test.Place
	}
	hasRun := func(test testrun.Test) bool { return test.Outcome == testrun.Passed || test.Outcome == testrun.Failed }
	growth, now := map[string]int{}, map[string]testrun.Outcome{}
	for _, test := range after.tests.Tests {
		if hasRun(test) {
			growth[place(test)]++
		}
		if hasRun(test) || now[test.Name] == "" {
			now[test.Name] = test.Outcome
		}
	}
	ran := slices.DeleteFunc(slices.Clone(before.tests.Tests), func(test testrun.Test) bool { return !hasRun(test) })
	for _, test := range ran {
		growth[place(test)]--
	}
	var gone []string
	for _, test := range ran {
		// A missing test may only have been renamed, so it counts as gone only if fewer tests ran than before. The
		// exception is a test that used to fail, if no test file has lost a line. That test cannot have been renamed,
		// so it always counts.
		isMissed := growth[place(test)] < 0 || test.Outcome == testrun.Failed && !mayHaveMoved
		if outcome, present := now[test.Name]; outcome == testrun.Skipped || !present && isMissed {
			gone = append(gone, test.Name)
		}
	}
	return slices.Compact(gone)
}

// silentFiles names the test files or packages that failed to load before the task, and now pass without running any
// test. That happens if the code under test exits the process.
//
// Node reports such a file as one passing test, but does the same for a plain script. So with Node, only files that use
// node:test are named.
func (p *prover) silentFiles(before, after run) []string {
	if !after.tests.NamesPasses {
		return nil
	}
	files := workFS(p.Agents.Files(), p.State.Contract)
	var silent []string
	for _, failure := range before.tests.Failures() {
		isWholeFile := failure.Place != "" && (failure.Outcome == testrun.Unbuilt || failure.Name == failure.Place)
		if _, err := fs.Stat(files, failure.Place); !isWholeFile || err != nil && failure.Runner != testrun.Go {
			continue
		}
		var isSilent bool
		switch failure.Runner {
		case testrun.Node:
			source, _ := fs.ReadFile(files, failure.Place)
			hasPassed := slices.Contains(after.tests.With(testrun.Passed), failure.Name)
			isSilent = hasPassed && bytes.Contains(source, []byte("node:test"))
		case testrun.Go, testrun.Pytest:
			isSilent = !slices.ContainsFunc(after.tests.Tests, func(t testrun.Test) bool {
				return t.Place == failure.Place && t.Outcome != testrun.Skipped
			})
		default:
		}
		if isSilent {
			silent = append(silent, failure.Place)
		}
	}
	return silent
}
