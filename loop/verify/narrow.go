package verify

import (
	"context"
	"path"
	"slices"

	"ralph/loop/repo"
	"ralph/loop/testrun"
)

// testChecks returns the checks that may run the tests which the task has changed. If ralph recognises any check as a
// test runner, it assumes that the others are linters or builds, and leaves them out. It returns all the checks if a
// changed test is a script, which any of them might run.
func (p *prover) testChecks() []run {
	isScript := func(name string) bool { return slices.Contains(p.scripts, name) || path.Ext(name) == ".sh" }
	if !slices.ContainsFunc(p.checks, run.namesTests) || len(p.tests.Only(isScript)) > 0 {
		return p.checks
	}
	return slices.DeleteFunc(slices.Clone(p.checks), func(check run) bool { return !check.namesTests() })
}

// failingOn runs `check` on the tree `on`, and returns the tests that fail there but not on the candidate, together
// with that run. To save time, it first runs only the test files in `concerned`. It runs all the tests if a failure
// might be due to leaving the other files out.
func (p *prover) failingOn(ctx context.Context, on trial, check run, concerned []string) ([]string, run, error) {
	result, narrowed, err := p.trials.runOnly(ctx, on, check.Command, concerned)
	failing := failingOnlyIn(result, check)
	if err != nil || !narrowed {
		return failing, result, err
	}
	if len(failing) == 0 && result.ranTests() {
		p.narrowable[check.Command] = true
		return nil, result, nil
	}
	if len(failing) > 0 && !p.narrowable[check.Command] {
		narrowedCandidate := trial{"narrowed", p.Candidate}
		control, _, err := p.trials.runOnly(ctx, narrowedCandidate, check.Command, p.concerned(check, p.tests))
		if err != nil {
			return nil, result, err
		}
		p.narrowable[check.Command] = len(failingOnlyIn(control, check)) == 0
	}
	if len(failing) > 0 && p.narrowable[check.Command] {
		return failing, result, nil
	}
	result, err = p.trials.run(ctx, on, check.Command)
	return failingOnlyIn(result, check), result, err
}

// concerned lists the test files that `changes` adds or edits, so that `check` can save time by running only those. It
// returns nil if the check must run all its tests. That is so, for example, if the check reports no test names, or if a
// shared file such as an existing fixture has changed.
func (p *prover) concerned(check run, changes repo.Changes) []string {
	isLikeCheck := func(other run) bool { return other.Command == check.Command && !other.Own }
	if !check.namesTests() || slices.ContainsFunc(p.turned, isLikeCheck) {
		return nil
	}
	// A changed helper or fixture normally means that all the tests must run. One that the task has newly added does
	// not, because only tests that the task has changed can use it.
	isOld := func(c repo.Change) bool { return c.From.Exists() }
	added := repo.Among(slices.DeleteFunc(slices.Clone(p.tests), isOld).Paths())
	var files []string
	for _, change := range changes {
		name, inside := inWorkDir(p.State.Contract, change.Path)
		switch role := testrun.RoleOf(change.Path); {
		case !inside:
			return nil
		case role == testrun.Case && change.To.Exists():
			files = append(files, name)
		case role != testrun.Case && (role != testrun.Support || !added(change.Path)):
			return nil
		}
	}
	return files
}
