package verify

import (
	"context"
	"path"
	"slices"

	"ralph/loop/repo"
	"ralph/loop/testrun"
)

// testChecks returns the checks that may run the changed tests. Beside a known test runner, a black box is taken for a
// linter or a build, unless a script is among those tests.
func (p *prover) testChecks() []run {
	isScript := func(name string) bool { return slices.Contains(p.scripts, name) || path.Ext(name) == ".sh" }
	if !slices.ContainsFunc(p.checks, run.namesTests) || len(p.tests.Only(isScript)) > 0 {
		return p.checks
	}
	return slices.DeleteFunc(slices.Clone(p.checks), func(check run) bool { return !check.namesTests() })
}

// failingOn names the tests that fail on a trial's tree and not on the candidate. Where it can, it runs only the
// concerned files, but it blames no test for what leaving out the others has caused.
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
		control, _, err := p.trials.runOnly(ctx, trial{"narrowed", p.Candidate}, check.Command, p.concerned(check, p.tests))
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

// concerned lists the files of tests that changes put into a tree. It returns nil if all of a check must run: it is a
// black box, or something has changed that any test may rest on.
func (p *prover) concerned(check run, changes repo.Changes) []string {
	isLikeCheck := func(other run) bool { return other.Command == check.Command && !other.Own }
	if !check.namesTests() || slices.ContainsFunc(p.turned, isLikeCheck) {
		return nil
	}
	// A helper or a fixture that the task has added is there for the tests that it has changed.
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
