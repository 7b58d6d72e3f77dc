package verify

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/gate"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/testrun"
	"ralph/loop/workspace"
)

// trial is a tree on which a gate is run for comparison with its result on the candidate. One example is the new code
// with the old tests.
type trial struct {
	// name goes into the names of the trial's logs.
	name string
	at   loop.Checkpoint
}

// trials runs gates on trees other than the candidate's. It remembers the result of each full run, so that asking for
// the same gate on the same tree again costs nothing.
type trials struct {
	verifier Verifier
	work     Work
	// after is the gates' result on the candidate.
	after Result
	done  map[trialKey]run
}

type trialKey struct{ tree, command string }

func (v Verifier) newTrials(w Work, after Result) trials {
	t := trials{verifier: v, work: w, after: after, done: map[trialKey]run{}}
	for _, result := range after.Gates {
		t.done[trialKey{w.Candidate.Tree, result.Command}] = reportsOf(v.Loop).read(result)
	}
	return t
}

// tree applies changes to the checkpoint `from`, and returns the result. The changes are committed, because a gate may
// insist on a clean work tree.
func (t trials) tree(ctx context.Context, from loop.Checkpoint, changes repo.Changes) (loop.Checkpoint, error) {
	if len(changes) == 0 {
		return from, nil
	}
	git, err := t.verifier.Loop.Repo(ctx)
	if err != nil {
		return from, err
	}
	tree, err := git.Trees().Apply(ctx, from.Tree, changes)
	if err != nil {
		return from, err
	}
	changed := loop.Checkpoint{Head: from.Head, Tree: tree}
	commit, err := git.Commits().FromCheckpoint(ctx, changed, "wip: a tree on which a claim is tried")
	return loop.Checkpoint{Head: commit, Tree: tree, Submodules: from.Submodules}, err
}

// run runs a gate with all its tests on a trial's tree.
func (t trials) run(ctx context.Context, on trial, command string) (run, error) {
	result, _, err := t.runOnly(ctx, on, command, nil)
	return result, err
}

// runOnly runs a gate on a trial's tree, with only the test files in `concerned`, or with all tests if that list is
// empty. It reports whether it has left any tests out.
func (t trials) runOnly(ctx context.Context, on trial, command string, concerned []string) (run, bool, error) {
	key, l := trialKey{on.at.Tree, command}, t.verifier.Loop
	if known, ok := t.done[key]; ok && len(concerned) == 0 {
		return known, false, nil
	}
	var allTests []string
	var err error
	if len(concerned) > 0 {
		if allTests, err = testFiles(ctx, l, on.at, t.work.State.Contract); err != nil {
			return run{}, false, err
		}
	}
	// This run looks for failing tests as proof, so a failure caused by a collision with another worker's gate would be
	// false proof. It therefore waits until no other gate runs, unless the gates are known not to collide.
	take := t.verifier.takeAlone
	if t.verifier.Crowd.areSafeTogether(t.work.Job.BaselineGates) {
		take = t.verifier.take
	}
	r, release, err := take(ctx, t.work.State, t.work.Turn, on.at)
	if err != nil {
		return run{}, false, err
	}
	defer release()
	r.isTrial = true
	if err := t.prepare(ctx, r, on, command); err != nil {
		return run{}, false, err
	}
	g := gateOf(r.state.Contract, command)
	result, narrowed, err := r.runOnly(ctx, g, t.logName(on, command), concerned, allTests)
	if err == nil && !narrowed {
		t.done[key] = reportsOf(l).read(result)
	}
	return reportsOf(l).read(result), narrowed, err
}

func (t trials) logName(on trial, command string) string {
	return fmt.Sprintf("gate-%d-%s.log", slices.IndexFunc(t.after.Gates, isOf(command))+1, on.name)
}

// prepare gets a checkout of the tree `on` ready to run the check with the given command. It installs the dependencies,
// and runs earlier gates that may build something which the check needs.
//
// If the gates left untracked files when they ran on the candidate, all earlier gates run. Otherwise only those that
// run no tests do, and none if the command is a task's own check.
func (t trials) prepare(ctx context.Context, r runner, on trial, command string) error {
	// A failure to install an old tree's dependencies is ignored. The gates still run, and show whether it matters.
	if _, err := r.ws.Install(ctx, workspace.ForBase); err != nil {
		return err
	}
	gates := r.state.Contract.GatesAt(r.state.WhenOf(r.turn.Task, true))
	own := slices.IndexFunc(gates, func(g loop.Gate) bool { return g.Command == command })
	if own >= 0 {
		gates = gates[:own]
	}
	for _, g := range gates {
		runsTests := t.done[trialKey{t.work.Candidate.Tree, g.Command}].namesTests()
		if len(t.after.After.Untracked) == 0 && (own < 0 || runsTests) {
			continue
		}
		result, err := r.run(ctx, g, t.logName(on, g.Command))
		if err != nil {
			return err
		}
		if key := (trialKey{on.at.Tree, g.Command}); t.done[key].Command == "" {
			t.done[key] = reportsOf(r.loop).read(result)
		}
	}
	return nil
}

// inWorkDir converts a path in the project to a path relative to the folder that the gates run in. It returns false if
// the file is outside that folder.
func inWorkDir(c loop.Contract, name string) (string, bool) {
	if c.Goal.Dir == "" {
		return name, true
	}
	return strings.CutPrefix(name, c.Goal.Dir+"/")
}

// testFiles lists a tree's tests and their supporting files, relative to the folder that the gates run in.
func testFiles(ctx context.Context, l *store.Loop, at loop.Checkpoint, c loop.Contract) ([]string, error) {
	git, err := l.Repo(ctx)
	if err != nil {
		return nil, err
	}
	files, err := git.Trees().Files(ctx, at.Tree)
	var names []string
	for _, file := range files {
		if name, inside := inWorkDir(c, file.Path); inside && !file.IsSubmodule() && testrun.IsTestFile(file.Path) {
			names = append(names, name)
		}
	}
	return names, err
}

// runOnly runs a gate with only the test files in `concerned`, or with all tests if that list is empty. It reports
// whether it left any tests out. It removes the other test files while the gate runs, and does not change the command.
// So this also works if make or npm starts the tests.
func (r runner) runOnly(
	ctx context.Context, g loop.Gate, logName string, concerned, allTests []string,
) (loop.GateResult, bool, error) {
	c := r.state.Contract
	files, isProtected := folder.Folder(r.ws.Files().Path(c.Goal.Dir)), protect.Matcher(c)
	var selection testrun.Selection
	if len(concerned) > 0 {
		selection = testrun.Select(files, allTests, concerned, gate.Text(files, g), os.Environ())
	}
	away, err := takeAway(files, slices.DeleteFunc(selection.Remove, func(name string) bool {
		return isProtected(path.Join(c.Goal.Dir, name))
	}))
	if err != nil {
		return loop.GateResult{}, false, err
	}
	result, err := r.runWith(ctx, g, logName, gate.Options{Env: selection.Env})
	if err != nil {
		return result, false, err
	}
	for name, file := range away {
		if err := files.Write(name, file); err != nil {
			return result, false, err
		}
	}
	return result, len(away)+len(selection.Env) > 0, nil
}

// takeAway removes files from a checkout, and returns their contents. A file that cannot be read stays.
func takeAway(files folder.Folder, names []string) (map[string]folder.File, error) {
	away := make(map[string]folder.File, len(names))
	for _, name := range names {
		file, err := files.Read(name)
		if err != nil {
			continue
		}
		if err := files.Remove(name); err != nil {
			return nil, err
		}
		away[name] = file
	}
	return away, nil
}
