package verify

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/gate"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// greens is the set of gates that have passed on one tree. ralph uses the set to avoid running those gates on the same
// tree again, even after a restart. It is stored in the loop's folder of test reports, which is a cache and may be
// deleted.
type greens struct {
	// name is the name of the file that stores this set. It is empty, and nothing is stored, if the gates run in the
	// project's own folder or may read it. Their results then depend on files outside the tree.
	name  string
	Gates []loop.GateResult `json:"gates"`
	// Unticked is set for the tree of a task that has landed. It names the file with the gates that passed on the
	// task's candidate, which is the same tree without the tick.
	Unticked string `json:"unticked,omitempty"`
	// Untracked lists the untracked files that the gates have left in the checkout.
	Untracked []string `json:"untracked,omitempty"`
}

// greensOn returns the gates that are known to pass on the checkpoint `at`, with the trusted copies that the loop has
// in state s.
func greensOn(l *store.Loop, s loop.State, at loop.Checkpoint) greens {
	if s.WhyGatesInPlace != "" || s.GatesReadProject {
		return greens{}
	}
	sum := sha256.Sum256([]byte(strings.Join([]string{at.Tree, at.Submodules, s.Pins.Protected, s.Pins.List}, "\n")))
	known := greens{name: "green-" + hex.EncodeToString(sum[:12])}
	file, err := folder.Folder(l.ReportsDir()).Read(known.name)
	if err == nil && json.Unmarshal(file.Data, &known) != nil {
		return greens{name: known.name}
	}
	return known
}

// recall returns the stored results of the gates in `due`. It returns false unless all of them are known to pass.
func (known greens) recall(due []dueGate) ([]loop.GateResult, bool) {
	var results []loop.GateResult
	for _, g := range due {
		i := slices.IndexFunc(known.Gates, isOf(g.Command))
		if i < 0 {
			return nil, false
		}
		results = append(results, known.Gates[i])
		results[len(results)-1].Own = g.isOwn
	}
	return results, true
}

// add returns a copy of the set, with the gates that passed in `results` added. It leaves out a gate that reads a
// variable such as RALPH_TASK_ID, because that gate's result may differ from turn to turn.
func (known greens) add(l *store.Loop, c loop.Contract, results []loop.GateResult) greens {
	known.Gates = slices.Clone(known.Gates)
	for _, result := range results {
		isNew := result.Passed && !slices.ContainsFunc(known.Gates, isOf(result.Command))
		if isNew && !asksForTurn(l.Project.Files(), c, result.Command) {
			result.Recalled, result.Flaky, result.FailedOnce = true, false, nil
			known.Gates = append(known.Gates, result)
		}
	}
	return known
}

// asksForTurn reports whether a gate reads an environment variable that describes the turn, such as RALPH_TASK_ID. Its
// result then depends on more than the tree.
func asksForTurn(project folder.Folder, c loop.Contract, command string) bool {
	text := gate.Text(workFS(project, c), gateOf(c, command))
	return slices.ContainsFunc([]string{"RALPH_TASK_ID", "RALPH_ITERATION", "RALPH_ROLE"}, func(name string) bool {
		return strings.Contains(text, name)
	})
}

// save writes the set of passed gates to its file. A failure is ignored, because the only cost is that the gates run
// again.
func (known greens) save(l *store.Loop) {
	if data, err := json.Marshal(known); err == nil && known.name != "" && len(known.Gates) > 0 {
		_ = reportsOf(l).write(known.name, data)
	}
}

// remember stores which gates have passed in a run on the checkpoint `at`. The parameter `after` is the state of the
// checkout once the gates have run. If they have rewritten files, nothing is stored, because the results may belong to
// another tree.
func (r runner) remember(known greens, at loop.Checkpoint, results []loop.GateResult, after workspace.Snapshot) {
	if after.Tree != at.Tree || known.name == "" {
		return
	}
	known = known.add(r.loop, r.state.Contract, results)
	known.Untracked = after.Untracked
	known.save(r.loop)
	if checkout, ok := r.ws.(workspace.Builder); ok && len(after.Untracked) == 0 {
		checkout.SetBuilt(workspace.Built{For: known.name, By: greens{}.add(r.loop, r.state.Contract, results).Gates})
	}
}

// stillBuilt returns the gates that have already passed on this tree in this very checkout. Their build output is still
// there for later gates to use, so they need not run again.
func (r runner) stillBuilt(known greens) greens {
	checkout, ok := r.ws.(workspace.Builder)
	if !ok {
		return greens{}
	}
	if built := checkout.Built(); built.For == known.name || built.For == known.Unticked {
		return greens{Gates: built.By}
	}
	return greens{}
}

// Landed records that the gates which passed on a claim's candidate also count as passed on the loop's new tree, so
// that they need not run again. Call it only if the two trees differ in nothing but the task files.
func (v Verifier) Landed(s loop.State, result Result) {
	known := greensOn(v.Loop, s, s.Tree).add(v.Loop, s.Contract, result.Gates)
	known.Unticked, known.Untracked = result.greens, result.After.Untracked
	known.save(v.Loop)
}
