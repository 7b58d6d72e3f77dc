package verify

import (
	"context"
	"path"
	"slices"

	"ralph/loop/repo"
	"ralph/loop/testrun"
)

// testChecks returns the checks that may run the changed tests. If some check is a known test runner, the other checks
// are assumed to be linters or builds, unless one of the changed tests is a script.
func (p *prover) testChecks() []run {
	isScript := func(name string) bool { return slices.Contains(p.scripts, name) || path.Ext(name) == ".sh" }
	if !slices.ContainsFunc(p.checks, run.namesTests) || len(p.tests.Only(isScript)) > 0 {
		return p.checks
	}
	return slices.DeleteFunc(slices.Clone(p.checks), func(check run) bool { return !check.namesTests() })
}

// failingOn names the tests that fail when `check` runs on the tree of the trial `on`, but not on the candidate. It
// also returns the run on the trial's tree. If it can, it runs only the test files in `concerned`. It makes sure that
// no test fails merely because the other files were left out.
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

// concerned lists the files of test cases that `changes` adds or edits, so that a check can run only those files. It
// returns nil if the whole check must run, for example because it reports no test names, or because something has
// changed that any test may depend on.
func (p *prover) concerned(check run, changes repo.Changes) []string {
	isLikeCheck := func(other run) bool { return other.Command == check.Command && !other.Own }
	if !check.namesTests() || slices.ContainsFunc(p.turned, isLikeCheck) {
		return nil
	}
	// A helper or a fixture that the task has added does not make the whole check run, because only tests that the task
	// has changed can use it.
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
