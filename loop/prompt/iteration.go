package prompt

import (
	"cmp"
	"slices"
	"strings"

	"ralph/loop"
)

// These are the largest sizes of a prompt's parts, in bytes.
const (
	maxRules    = 32 << 10
	maxContext  = 4000
	maxRejected = 24 << 10
	// briefShare is the number by which the size limits of a prompt's parts are divided after the model's context has
	// overflowed.
	briefShare = 8
)

// Iteration is what a turn's prompt is made from.
type Iteration struct {
	State loop.State
	Turn  loop.Turn
	Task  loop.Task
	// List holds all the tasks. Context is the text in the list that applies to all of them.
	List    []loop.Task
	Context string
	Shell   Shell
	// Material is the text that a preset adds to its prompt, such as an example of a task file or the diff to review.
	Material   string
	Rules      string
	Guardrails []loop.Guardrail
	// Feedback is what a person has said about the task. Rejected is the latest change for this task that a person has
	// rejected.
	Feedback []loop.Feedback
	Rejected string
	// Progress is the whole progress file.
	Progress string
	// HelperFormat tells the agent where and in what format it may write custom agents. It is set only with
	// --auto-agents.
	HelperFormat string
}

// Text returns the prompt.
func (it Iteration) Text() string {
	s, w := it.State, it.State.Workers[it.Turn.Worker]
	v := view{
		Iteration: it, Contract: s.Contract, Goal: s.Contract.Goal, Job: w.Job, Last: w.Job.Last,
		Notes: slices.Concat(it.Turn.Notes, w.Notes), Undone: w.Undone,
		Promise: s.Contract.PromiseFor(it.Task), Helpers: strings.Join(s.Helpers, ", "),
		Listed: !loop.IsSynthetic(it.Task.ID), OfList: it.Task.ID != loop.PromptTask,
		Reviewing: it.Task.ID == loop.ReviewTask,
		Self:      s.Contract.Driver == loop.DriverSelf, Fresh: s.Contract.Driver == loop.DriverRunner,
	}
	v.Relapse, v.Unlocked = s.RelapseOf(it.Task.ID), strings.Join(w.Job.Unlocked, ", ")
	v.Only, v.Forbidden = strings.Join(it.Task.Only, ", "), strings.Join(it.Task.Forbidden, ", ")
	v.Building = !v.Goal.Preset.WritesDocument()
	if !strings.Contains(v.Goal.Prompt, v.Goal.Aim) {
		v.Aim = v.Goal.Aim
	}
	if !v.Listed {
		v.Goal.Prompt = ""
	}
	if v.Last != nil {
		v.Undone = slices.Concat(v.Last.Undone, v.Undone)
	}
	if len(w.Job.Tried) > 1 {
		v.Tried = w.Job.Tried
	}
	v.Rules = loop.Excerpt(it.Rules, v.bound(maxRules))
	v.Context = loop.Excerpt(it.Context, v.bound(maxContext))
	v.Patterns = patterns(it.Progress, v.bound(maxPatterns))
	v.Rejected = loop.Excerpt(it.Rejected, v.bound(maxRejected))
	v.Progress = lastEntry(it.Progress, v.bound(maxProgress))
	if it.Turn.Brief {
		v.Material, v.Tried = loop.Excerpt(it.Material, v.bound(maxDiff)), nil
	}
	return render("iteration.md", v)
}

// view is the data that the template of a turn's prompt reads. It is an [Iteration] with some values worked out from
// it.
type view struct {
	Iteration
	Contract loop.Contract
	Goal     loop.Goal
	Job      loop.Job
	Last     *loop.Judgement
	Notes    []string
	Undone   []loop.Undo
	Tried    []loop.Attempt
	Promise  loop.Promise
	Aim      string
	Helpers  string
	Patterns string
	// Relapse is set if the task was closed earlier and the final check has opened it again.
	Relapse *loop.Relapse
	// Unlocked lists the protected files that the task may change. Only lists the files to which the task is limited,
	// and Forbidden lists the files that it must not change.
	Unlocked, Only, Forbidden string

	Listed, OfList, Reviewing, Building, Self, Fresh bool
}

func (v view) bound(size int) int {
	if v.Turn.Brief {
		return size / briefShare
	}
	return size
}

// redGate is a gate that the prompt reports.
type redGate struct {
	loop.GateResult
	Hint string
	// Before says that the gate was already red before the task began.
	Before bool
}

// Red returns the red gates whose output belongs at one place in the prompt. The parameter `action` names the place,
// such as [loop.Append] for the end.
func (v view) Red(action loop.FailAction) []redGate {
	results := v.Job.BaselineGates
	if v.Last != nil && len(v.Last.Gates) > 0 {
		results = v.Last.Gates
	}
	var red []redGate
	for _, result := range results {
		gate, _ := v.Contract.Gate(result.Command)
		atBase, isKnown := v.Job.Before(result.Command)
		before := v.Listed && isKnown && !atBase.Passed
		// In two cases a gate's output goes at the end of the prompt, against the gate's FailAction. One is a gate that
		// was already red before this task of the list began. The other is a Replace gate in the task's first prompt,
		// because the task cannot have broken it yet.
		if before || v.Last == nil && gate.FailAction == loop.Replace {
			gate.FailAction = loop.Append
		}
		if !result.Passed && cmp.Or(gate.FailAction, loop.Append) == action {
			result.Output = loop.Excerpt(result.Output, v.bound(len(result.Output)))
			red = append(red, redGate{result, gate.Hint, before})
		}
	}
	return red
}

// BrokeEndGate reports whether the task was opened again because it broke a gate that runs only at the end of the loop.
func (v view) BrokeEndGate() bool {
	gate, _ := v.Contract.Gate(v.Relapse.Gate.Command)
	return gate.When == loop.WhenEnd
}

// Commands returns the commands that a claim on the task must pass, in backquotes and joined with "and".
func (v view) Commands() string {
	var commands []string
	for _, gate := range v.Contract.GatesAt(v.State.WhenOf(v.Task.ID, true)) {
		commands = append(commands, "`"+gate.Command+"`")
	}
	for _, command := range v.State.OwnChecks(v.Task) {
		commands = append(commands, "`"+command+"`")
	}
	return strings.Join(commands, " and ")
}
