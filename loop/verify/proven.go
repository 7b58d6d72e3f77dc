package verify

import (
	"context"
	"path"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/tamper"
	"ralph/loop/testrun"
)

// runUsersTests finds out whether a check that has turned green also does so with the tests that the loop began with,
// which no agent of the loop has written. If so, the claim's grade is Proven.
func (p *prover) runUsersTests(ctx context.Context) error {
	if len(p.turned) == 0 {
		return nil
	}
	earlier, err := p.earlierChanges(ctx)
	if err != nil {
		return err
	}
	altering := slices.Concat(earlier, p.code).Without(p.isTest).Only(tamper.MayAlterGate)
	sources, err := readChanges(ctx, p.git, p.origin().Tree, p.Candidate.Tree, altering)
	if err != nil {
		return err
	}
	for _, check := range p.turned {
		if tamper.AltersGate(sources, gateOf(p.State.Contract, check.Command), p.gateText()) {
			continue
		}
		fixed, err := p.fixedWithUsersTests(ctx, check, earlier.Only(p.isTest))
		if err != nil {
			return err
		}
		if len(fixed) > 0 {
			p.Proof = loop.Proof{Grade: loop.Proven, Fixed: firstNames(fixed)}
			return nil
		}
		// If this task has changed no tests, but an earlier task has, then the tests that turned green were written by
		// an agent. That earns the grade Tested instead of Proven.
		if len(p.tests) == 0 && len(earlier.Only(p.isTest)) > 0 {
			before := p.trials.done[trialKey{p.Base.Tree, check.Command}]
			p.Proof = loop.Proof{Grade: loop.Tested, Fixed: firstNames(p.withoutDoctests(before, check))}
		}
	}
	if len(p.Proof.Fixed) == 0 {
		p.Proof = loop.Proof{}
	}
	return nil
}

// origin returns the tree whose tests are taken to be the user's. That is the tree that the loop started from, or the
// job's base if an earlier loop began the job.
func (p *prover) origin() loop.Checkpoint {
	if p.Job.Since.Before(p.State.StartedAt) {
		return p.Base
	}
	return p.State.Origin
}

// earlierChanges returns the changes that were made between the loop's start and the task's start.
func (p *prover) earlierChanges(ctx context.Context) (repo.Changes, error) {
	return p.git.Diff(ctx, p.origin().Tree, p.Base.Tree)
}

// fixedWithUsersTests runs a check with the tests as they were when the loop began, and names those that fail on the
// old code and pass on the new code. The parameter `earlier` holds the changes that earlier tasks have made to the
// tests. They are undone for these runs, as are this task's.
func (p *prover) fixedWithUsersTests(ctx context.Context, check run, earlier repo.Changes) ([]string, error) {
	// Return no tests if an earlier task has changed a protected test file. The user's original version of that file
	// cannot be run, because every checkout gets its current trusted copy.
	if len(earlier.Only(protect.Matcher(p.State.Contract))) > 0 {
		return nil, nil
	}
	isEarlier := repo.Among(earlier.Paths())
	oldCode, err := p.trials.tree(ctx, p.Base, earlier.Reversed())
	if err != nil {
		return nil, err
	}
	newCode, err := p.trials.tree(ctx, p.Candidate, slices.Concat(earlier, p.tests.Without(isEarlier)).Reversed())
	if err != nil {
		return nil, err
	}
	after, err := p.trials.run(ctx, trial{"users-tests", newCode}, check.Command)
	if err != nil || !after.Passed && !after.namesTests() {
		return nil, err
	}
	before, err := p.trials.run(ctx, trial{"users-tests-before", oldCode}, check.Command)
	return p.withoutDoctests(before, after), err
}

// withoutDoctests names the tests that fail in the run `before` and pass in the run `after`. It leaves out the tests,
// such as doctests, that are written inside a source file which the task has changed.
func (p *prover) withoutDoctests(before, after run) []string {
	var edited []string
	isCode := repo.Among(p.code.Paths())
	for _, test := range before.tests.With(testrun.Failed) {
		i := slices.IndexFunc(before.tests.Tests, func(t testrun.Test) bool { return t.Name == test })
		if isCode(path.Join(p.State.Contract.Goal.Dir, before.tests.Tests[i].Place)) {
			edited = append(edited, test)
		}
	}
	return slices.DeleteFunc(fixedBetween(before, after), repo.Among(edited))
}
