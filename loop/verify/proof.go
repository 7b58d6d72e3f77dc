package verify

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/repo"
	"ralph/loop/tamper"
	"ralph/loop/testrun"
	"ralph/loop/workspace"
)

// Findings are what ralph can tell about a claim without asking a model.
type Findings struct {
	Proof  loop.Proof
	Doubts []string
}

// Prove looks for proof that a claim's change has done its task, and for doubts about the claim. The parameter `after`
// is the gates' result on the candidate, which has the new code and the new tests.
//
// Prove runs the checks on up to four other combinations of code and tests, and skips those that could show nothing.
// The user's tests are the tests that the loop began with.
//
//	old code, old tests              Does a check go from red to green?
//	new code, old tests              Did an old test have to be changed?
//	old and new code, user's tests   Does the check turn green with these tests too?
//	old code, new tests              Can the new tests fail?
func (v Verifier) Prove(ctx context.Context, w Work, after Result) (Findings, error) {
	git, err := v.Loop.Repo(ctx)
	if err != nil {
		return Findings{}, err
	}
	p := newProver(git, v.newTrials(w, after))
	if err := p.readSources(ctx); err != nil {
		return Findings{}, err
	}
	// The runs on other trees are skipped if the gates run in the user's own folder, which cannot be switched to
	// another tree.
	if w.State.WhyGatesInPlace == "" {
		for _, step := range []func(context.Context) error{p.runBefore, p.runOldTests, p.runUsersTests, p.runNewTests} {
			if err := step(ctx); err != nil {
				return Findings{}, err
			}
		}
	}
	list, err := v.Trusted.List(w.State)
	if err != nil {
		return Findings{}, err
	}
	unrelated, err := p.unrelatedProof(ctx, list.Tasks)
	if err != nil {
		return Findings{}, err
	}
	p.Proof.Unmentioned = p.Proof.Grade == loop.Proven && !p.isAboutTask(list.Tasks)
	doubts := slices.Compact(slices.Concat(p.Doubts, p.proofByComments(), unrelated, p.otherDoubts()))
	return Findings{p.Proof, doubts[:min(len(doubts), maxDoubts)]}, nil
}

const maxDoubts = 50

// prover runs the gates on other versions of the code and the tests, to find proof and doubts for one claim.
type prover struct {
	Findings
	Work
	git    *repo.Repo
	trials trials
	// checks holds the runs of the loop's gates and the task's own checks on the candidate.
	checks []run
	// scripts lists the script files that the gates run.
	scripts []string
	// tests holds the task's changes to tests and to the gates' scripts. The field `code` holds the task's other
	// changes.
	tests, code repo.Changes
	// sources has the old and the new version of each changed file that could weaken a gate.
	sources []tamper.Change

	// turned holds the checks that the task has turned from red to green, either as a whole or in at least one test.
	turned []run
	// narrowable records, for a gate's command, that running only the changed test files is known to cause no failures
	// of its own.
	narrowable map[string]bool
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
	p.tests, p.code = w.Touched.Only(p.isTest), w.Touched.Without(p.isTest)
	return p
}

func (p *prover) isTest(name string) bool {
	return testrun.IsTestFile(name) || slices.Contains(p.scripts, name)
}

// gateText returns the text of every command and script that the checks run, as far as it can be read.
func (p *prover) gateText() string {
	var texts []string
	for _, check := range p.checks {
		texts = append(texts, gate.Text(workFS(p.Agents.Files(), p.State.Contract), loop.Gate{Command: check.Command}))
	}
	return strings.Join(texts, "\n")
}

func (p *prover) doubt(format string, args ...any) {
	p.Doubts = append(p.Doubts, fmt.Sprintf(format, args...))
}

// recorded returns the result that a check had on the tree that the task started from, and reports whether that result
// is known.
func (p *prover) recorded(check run) (run, bool) {
	result, known := p.Job.Before(check.Command)
	return reportsOf(p.trials.verifier.Loop).read(result), known
}

// runBefore finds the checks that the task has turned from red to green, and stores them in p.turned. It runs each such
// check again on the old code, because an earlier red result may have had another cause, such as a service that was
// down.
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

// reachesOldTests reports whether the task has added something that can affect the old tests. That is a file which
// configures the test runner, or which patches something as it is loaded.
func (p *prover) reachesOldTests() bool {
	isNewSetting := func(c repo.Change) bool { return !c.From.Exists() && testrun.RoleOf(c.Path) == testrun.Setting }
	return slices.ContainsFunc(p.tests, isNewSetting) || slices.ContainsFunc(p.sources, tamper.ReachesOtherTests)
}

// runOldTests runs the tests as they were before the task on the new code, and adds a doubt if any of them fail.
func (p *prover) runOldTests(ctx context.Context) error {
	// Run the old tests only if the task's changes to tests could hide a failure. That is so if the task has edited old
	// tests, or added a file that affects them. If a gate has gone from red to green, any change to tests is suspect.
	mayHide := p.changesOldTests() || p.reachesOldTests() || len(p.tests) > 0 && p.hasGateTurned()
	if len(p.code) == 0 || !mayHide {
		return nil
	}
	undone := p.tests.Reversed()
	at, err := p.trials.tree(ctx, p.Candidate, undone)
	if err != nil {
		return err
	}
	for _, check := range p.testChecks() {
		// A check with no result from before the task is the task's own check. It might consist only of tests that the
		// task has added, and those are missing from the tree `at`. So skip it, unless the task has changed old tests.
		_, known := p.recorded(check)
		if !known && !p.changesOldTests() {
			continue
		}
		var concerned []string
		if !p.reachesOldTests() {
			concerned = p.concerned(check, undone)
		}
		failing, _, err := p.failingOn(ctx, trial{"old-tests", at}, check, concerned)
		if err != nil {
			return err
		}
		foundNoTests := !known && check.namesTests() && slices.Equal(failing, []string{check.name()})
		if len(failing) > 0 && !foundNoTests {
			p.doubt("with the tests as they were, the new code fails %s", loop.Abbreviate(firstNames(failing)))
		}
	}
	return nil
}

// hasGateTurned reports whether the task has turned one of the loop's gates, or a test in such a gate, from red to
// green. The task's own checks do not count.
func (p *prover) hasGateTurned() bool {
	return slices.ContainsFunc(p.turned, func(check run) bool { return !check.Own })
}

// runNewTests runs the task's new tests on the old code, unless the claim already has a grade. If a test fails there
// and passes on the new code, the claim's grade is Tested.
func (p *prover) runNewTests(ctx context.Context) error {
	// The task's changes to manifests and build targets are applied to the old code too, because a test that fails for
	// lack of them proves nothing.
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
		failing, onOldCode, err := p.failingOn(ctx, trial{"new-tests", at}, check, p.concerned(check, p.tests))
		if err != nil {
			return err
		}
		if fixed := fixedBetween(onOldCode, check); len(failing) > 0 && len(fixed) > 0 {
			reallyFailed := repo.Among(onOldCode.tests.With(testrun.Failed))
			unbuilt := check.namesTests() && !slices.ContainsFunc(failing, reallyFailed)
			if unbuilt {
				fixed = failing
			}
			p.Proof = loop.Proof{Grade: loop.Tested, Fixed: firstNames(fixed), Unbuilt: unbuilt}
			return nil
		}
	}
	return nil
}
