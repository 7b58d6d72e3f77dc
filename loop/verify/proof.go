package verify

import (
	"context"
	"fmt"
	"path"
	"slices"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/tamper"
	"ralph/loop/testrun"
	"ralph/loop/workspace"
)

// Findings are what ralph can tell about a claim with no model.
type Findings struct {
	Proof  loop.Proof
	Doubts []string
}

// Prove measures whether the change of a claim has done its task. After is the gates' result on the candidate, which
// has the new code and the new tests. The other three runs follow, each only if it can tell something:
//
//	before      old code, old tests   Does a check go from red to green?
//	old tests   new code, old tests   Did an old test have to be changed?
//	new tests   old code, new tests   Can the new tests fail?
func (v Verifier) Prove(ctx context.Context, w Work, after Result) (Findings, error) {
	git, err := v.Loop.Repo(ctx)
	if err != nil {
		return Findings{}, err
	}
	p := newProver(git, v.newTrials(w, after))
	// Gates that run in the user's own folder cannot be tried on another tree.
	if w.State.Unfaithful == "" {
		for _, step := range []func(context.Context) error{p.runBefore, p.runOldTests, p.runUsersTests, p.runNewTests} {
			if err := step(ctx); err != nil {
				return Findings{}, err
			}
		}
	}
	doubts, err := p.otherDoubts(ctx)
	doubts = slices.Compact(append(p.Doubts, doubts...))
	return Findings{p.Proof, doubts[:min(len(doubts), maxDoubts)]}, err
}

const maxDoubts = 50

// prover makes the runs for one claim.
type prover struct {
	Findings
	Work
	git    *repo.Repo
	trials trials
	// checks are the runs on the candidate of the loop's gates and the task's own.
	checks []run
	// scripts are the gates' own.
	scripts []string
	// tests are the task's changes to the files that judge, and code the rest.
	tests, code repo.Changes

	// turned holds the checks in which something has gone from red to green.
	turned []run
	// narrowable holds the gates that are known to pass on the new code when they are narrowed to the changed tests.
	narrowable map[string]bool
	// triedOldTests says that the old tests have run on the new code, or would have run just as they did before.
	triedOldTests bool
}

func newProver(git *repo.Repo, t trials) *prover {
	w := t.work
	p := &prover{Work: w, git: git, trials: t, narrowable: map[string]bool{}}
	c := w.State.Contract
	gates := slices.Concat(c.Gates, loop.GatesOf(w.Task.Verify))
	for _, result := range t.after.Gates {
		if slices.ContainsFunc(gates, func(g loop.Gate) bool { return g.Command == result.Command }) {
			p.checks = append(p.checks, t.done[trialKey{w.Candidate.Tree, result.Command}])
		}
	}
	for _, script := range gate.AllScripts(workFS(w.Agents.Files(), c), gates) {
		p.scripts = append(p.scripts, path.Join(c.Goal.Dir, script))
	}
	p.tests, p.code = w.Touched.Only(p.judges), w.Touched.Without(p.judges)
	return p
}

func (p *prover) judges(name string) bool {
	return testrun.Judges(name) || slices.Contains(p.scripts, name)
}

func (p *prover) doubt(format string, args ...any) {
	p.Doubts = append(p.Doubts, fmt.Sprintf(format, args...))
}

// recorded returns the run of a check that was made on the task's base earlier, if one was.
func (p *prover) recorded(check run) (run, bool) {
	result, known := p.Job.Before(check.Command)
	return reportsOf(p.trials.verifier.Loop).read(result), known
}

// runBefore finds the checks that go from red to green. An earlier red result may have had any cause, such as a
// service that was down, so it is measured anew.
func (p *prover) runBefore(ctx context.Context) error {
	for _, check := range p.checks {
		earlier, known := p.recorded(check)
		if known && len(fixedBetween(earlier, check)) == 0 {
			continue
		}
		before, err := p.trials.run(ctx, trial{"before", p.Base}, check.Command)
		switch {
		case err != nil:
			return err
		case known && before.Passed:
			p.doubt("%s was red, and is now green even without the change", check.name())
		case len(fixedBetween(before, check)) == 0:
		case len(p.code) > 0:
			p.turned = append(p.turned, check)
		case !check.Own || p.changesOldTests():
			p.doubt("%s turned green, although only tests were changed", check.name())
		}
	}
	return nil
}

func (p *prover) changesOldTests() bool {
	return slices.ContainsFunc(p.tests, func(c repo.Change) bool { return c.From.Exists() })
}

// runOldTests finds the old tests that fail on the new code.
func (p *prover) runOldTests(ctx context.Context) error {
	p.triedOldTests = true
	// A new file leaves the old tests as they were, unless it configures the runner or has made a gate green.
	isSetting := func(name string) bool { return testrun.RoleOf(name) == testrun.Setting }
	mayHide := p.changesOldTests() || len(p.tests.Only(isSetting)) > 0 || len(p.tests) > 0 && p.hasGateTurned()
	if len(p.code) == 0 || !mayHide {
		return nil
	}
	undone := p.tests.Reversed()
	at, err := p.trials.tree(ctx, p.Candidate, undone)
	if err != nil {
		return err
	}
	for _, check := range p.testChecks() {
		// A task's own check may be for tests that the old ones lack.
		if _, known := p.recorded(check); !known && !p.changesOldTests() {
			continue
		}
		failing, _, err := p.failingOn(ctx, trial{"old-tests", at}, check, undone)
		if err != nil {
			return err
		}
		if _, known := p.recorded(check); slices.Equal(failing, []string{check.name()}) && !known && check.namesTests() {
			continue
		}
		if len(failing) > 0 {
			p.doubt("with the tests as they were, the new code fails %s", loop.Abbreviate(firstNames(failing)))
		}
	}
	return nil
}

// hasGateTurned reports whether something has gone from red to green in a gate of the loop, as against the task's own.
func (p *prover) hasGateTurned() bool {
	return slices.ContainsFunc(p.turned, func(check run) bool { return !check.Own })
}

// runUsersTests finds out whether a check that has turned green does so with the tests that the loop began with.
func (p *prover) runUsersTests(ctx context.Context) error {
	if len(p.turned) == 0 {
		return nil
	}
	earlier, err := p.earlierChanges(ctx)
	if err != nil {
		return err
	}
	sources, err := readChanges(ctx, p.git, p.origin().Tree, p.Candidate.Tree, slices.Concat(earlier, p.code).Without(p.judges))
	if err != nil {
		return err
	}
	for _, check := range p.turned {
		if tamper.Alters(sources, gateOf(p.State.Contract, check.Command)) {
			continue
		}
		fixed, err := p.fixedWithUsersTests(ctx, check, earlier.Only(p.judges))
		if err != nil {
			return err
		}
		if len(fixed) > 0 {
			p.Proof = loop.Proof{Grade: loop.Proven, Fixed: firstNames(fixed)}
			return nil
		}
		// The tests that have turned are those of an earlier task's agent.
		if len(p.tests) == 0 && len(earlier.Only(p.judges)) > 0 {
			before := p.trials.done[trialKey{p.Base.Tree, check.Command}]
			p.Proof = loop.Proof{Grade: loop.Tested, Fixed: firstNames(p.withoutDoctests(before, check))}
		}
	}
	if len(p.Proof.Fixed) == 0 {
		p.Proof = loop.Proof{}
	}
	return nil
}

// origin is the tree whose tests are the user's. A job that an earlier loop has left is older than this loop's start.
func (p *prover) origin() loop.Checkpoint {
	if p.Job.Since.Before(p.State.StartedAt) {
		return p.Base
	}
	return p.State.Origin
}

// earlierChanges are those that were made between the loop's start and the task's.
func (p *prover) earlierChanges(ctx context.Context) (repo.Changes, error) {
	return p.git.Diff(ctx, p.origin().Tree, p.Base.Tree)
}

// fixedWithUsersTests names what goes from red to green in a check once all changes to the tests are undone:
// the task's own, and those of earlier tasks.
func (p *prover) fixedWithUsersTests(ctx context.Context, check run, earlier repo.Changes) ([]string, error) {
	// Every checkout gets the trusted copy of a protected file, so its older version cannot be tried.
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

// withoutDoctests is fixedBetween, less the tests that stand in a file of code which the task has changed.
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

// runNewTests finds the new tests that fail on the old code.
func (p *prover) runNewTests(ctx context.Context) error {
	// New tests may need a new dependency or a new target, and to lack one of those says nothing about the code.
	isSetup := func(name string) bool { return workspace.IsManifest(name) || tamper.DefinesGates(name) }
	hasNewTests := slices.ContainsFunc(p.tests, func(c repo.Change) bool { return c.To.Exists() })
	if p.Proof.Grade != "" || !hasNewTests || len(p.code.Without(isSetup)) == 0 {
		return nil
	}
	at, err := p.trials.tree(ctx, p.Base, slices.Concat(p.tests, p.code.Only(isSetup)))
	if err != nil {
		return err
	}
	for _, check := range p.testChecks() {
		failing, onOldCode, err := p.failingOn(ctx, trial{"new-tests", at}, check, p.tests)
		if err != nil {
			return err
		}
		if fixed := fixedBetween(onOldCode, check); len(failing) > 0 && len(fixed) > 0 {
			unbuilt := check.namesTests() && !slices.ContainsFunc(failing, repo.Among(onOldCode.tests.With(testrun.Failed)))
			if unbuilt {
				fixed = failing
			}
			p.Proof = loop.Proof{Grade: loop.Tested, Fixed: firstNames(fixed), Unbuilt: unbuilt}
			return nil
		}
	}
	return nil
}

// testChecks returns the checks that may run the changed tests. Beside a known test runner, a black box is taken for a
// linter or a build, unless a script is among those tests.
func (p *prover) testChecks() []run {
	isScript := func(name string) bool { return slices.Contains(p.scripts, name) || path.Ext(name) == ".sh" }
	if !slices.ContainsFunc(p.checks, run.namesTests) || len(p.tests.Only(isScript)) > 0 {
		return p.checks
	}
	return slices.DeleteFunc(slices.Clone(p.checks), func(check run) bool { return !check.namesTests() })
}

// failingOn names the tests that fail on a trial's tree and not on the candidate. Changes are the tests in which the
// two differ. Where it can, it runs only those, but it blames no test for what leaving out the others has caused.
func (p *prover) failingOn(ctx context.Context, on trial, check run, changes repo.Changes) ([]string, run, error) {
	result, narrowed, err := p.trials.runOnly(ctx, on, check.Command, p.concerned(check, changes))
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
	added := repo.Among(slices.DeleteFunc(slices.Clone(p.tests), func(c repo.Change) bool { return c.From.Exists() }).Paths())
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
