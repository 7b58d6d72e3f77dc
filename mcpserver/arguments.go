package mcpserver

import "ralph/loop"

// Each type in this file holds the arguments of one tool, or arguments that several tools share. The document method
// of a type gives each argument its description and its limits in the schema that clients see.

type projectArg struct {
	Project string `json:"project,omitempty"`
}

func (projectArg) document(args properties) {
	args.describe("project", "Absolute path. Default: the workspace.")
}

type loopArgs struct {
	Loop string `json:"loop,omitempty"`
	projectArg
}

func (a loopArgs) document(args properties) {
	args.describe("loop", "An id. Default: the live or latest loop.")
	a.projectArg.document(args)
}

type startArgs struct {
	Prompt        string   `json:"prompt,omitempty"`
	Tasks         string   `json:"tasks,omitempty"`
	Issues        []int    `json:"issues,omitempty"`
	IssueLabel    string   `json:"issue_label,omitempty"`
	Mode          string   `json:"mode,omitempty"`
	Gates         []string `json:"gates,omitempty"`
	MaxIterations *int     `json:"max_iterations,omitempty"`
	Promise       string   `json:"completion_promise,omitempty"`
	backgroundArgs
	projectArg
}

func (a startArgs) document(args properties) {
	args.describe("prompt", "The task, and how to tell that it is done. Give this or tasks.", longText)
	args.describe("tasks", "Path of a task list in the project. With no prompt either: the project's own list.")
	args.describe("issues", "GitHub issues to do.")
	args.describe("issue_label", "Do the open GitHub issues with this label.")
	args.describe("mode", "Who does the work: you (self, the default) or ralph's agents (background).",
		oneOf(modeSelf, modeBackground))
	args.describe("gates", "Shell commands that must exit 0, added to the project's own.",
		atMostItems(maxGates))
	args.describe("max_iterations", "Default: 20 for a prompt, 50 for a list. 0 is unlimited.",
		between(0, maxInteger))
	args.describe("completion_promise", "The text in a promise tag that claims a task. Default: DONE.")
	a.backgroundArgs.document(args)
	a.projectArg.document(args)
}

type backgroundArgs struct {
	Backend    string  `json:"backend,omitempty"`
	Model      string  `json:"model,omitempty"`
	Sandbox    *bool   `json:"sandbox,omitempty"`
	Parallel   int     `json:"parallel,omitempty"`
	MaxCostUSD float64 `json:"max_cost_usd,omitempty"`
}

func (backgroundArgs) document(args properties) {
	args.describe("backend", "Background only. The agent CLI. Default: configured, else the first installed.",
		oneOf(backendNames()...))
	args.describe("model", "Background only. Default: the CLI's own.")
	args.describe("sandbox",
		"Background only. True, the default: in a container, with commits coming back as a branch. False: "+
			"in a copy of the project on this machine, with the access that the user configured.")
	args.describe("parallel", "Background only. How many tasks of a list run at once.",
		between(1, loop.MaxWorkers))
	args.describe("max_cost_usd", "Background only. Spending cap in US dollars; at most the configured one.",
		atLeast(0.01))
}

type statusArgs struct {
	WaitSeconds int `json:"wait_seconds,omitempty"`
	loopArgs
}

func (a statusArgs) document(args properties) {
	args.describe("wait_seconds",
		"Return at the loop's next change, or after this long (22 at most). An ended loop returns at once.",
		between(0, maxInteger))
	a.loopArgs.document(args)
}

type turnArgs struct {
	Summary string `json:"summary,omitempty"`
	loopArgs
}

func (a turnArgs) document(args properties) {
	args.describe("summary", "What you did. Make the first line a Conventional Commits subject.", longText)
	a.loopArgs.document(args)
}

type iterateArgs struct {
	turnArgs
	Blocked string `json:"blocked,omitempty"`
}

func (a iterateArgs) document(args properties) {
	args.describe("blocked",
		"Only if the task cannot be done: why, or your question for the user. The task is set aside.")
	a.turnArgs.document(args)
}

type cancelArgs struct {
	Reason string `json:"reason,omitempty"`
	loopArgs
}

func (a cancelArgs) document(args properties) {
	args.describe("reason", "Why, in one line.")
	a.loopArgs.document(args)
}

type guardrailArgs struct {
	Title       string `json:"title"`
	Trigger     string `json:"trigger,omitempty"`
	Instruction string `json:"instruction"`
	loopArgs
}

func (a guardrailArgs) document(args properties) {
	args.describe("title", "A few words that name the lesson.", notEmpty)
	args.describe("trigger", "The situation in which it applies.")
	args.describe("instruction", "What to do then.", notEmpty)
	a.loopArgs.document(args)
}

type steerArgs struct {
	Note string `json:"note"`
	loopArgs
}

func (a steerArgs) document(args properties) {
	args.describe("note", "What the agent should know.", notEmpty)
	a.loopArgs.document(args)
}

type logArgs struct {
	Cursor int64 `json:"cursor,omitempty"`
	Limit  int   `json:"limit,omitempty"`
	loopArgs
}

func (a logArgs) document(args properties) {
	args.describe("cursor", "From an earlier result for the same loop. Default: the beginning.",
		between(0, maxInteger))
	args.describe("limit", "Most events to return. Default: 50. A page may be shorter.",
		between(1, maxInteger))
	a.loopArgs.document(args)
}

type sandboxArgs struct {
	Action SandboxAction `json:"action"`
	loopArgs
}

func (a sandboxArgs) document(args properties) {
	args.describe("action",
		"status lists its containers; up builds and starts it; clean removes its containers, volumes and images.",
		oneOf(SandboxStatus, SandboxUp, SandboxClean))
	a.loopArgs.document(args)
}

type diffArgs struct {
	Task   string `json:"task,omitempty"`
	Path   string `json:"path,omitempty"`
	Cursor int64  `json:"cursor,omitempty"`
	loopArgs
}

func (a diffArgs) document(args properties) {
	args.describe("task", "A task's id. Default: all.")
	args.describe("path", "A file or folder.")
	args.describe("cursor", "From the page before.", between(0, maxInteger))
	a.loopArgs.document(args)
}

type taskArgs struct {
	ID     string `json:"id,omitempty"`
	Action string `json:"action"`
	Text   string `json:"text,omitempty"`
	loopArgs
}

func (a taskArgs) document(args properties) {
	args.describe("id", "The task's id. A plain prompt needs none.")
	args.describe("action", "What to do.",
		oneOf(loop.AcceptTask, loop.DropTask, loop.RedoTask, actionAnswer, actionSkip, actionRetry))
	args.describe("text", "The answer, or the reason for redo.")
	a.loopArgs.document(args)
}

type finishArgs struct {
	Action string `json:"action"`
	loopArgs
}

func (a finishArgs) document(args properties) {
	args.describe("action", "What to do.", oneOf(loop.MergeWork, actionPR, actionDiscard))
	a.loopArgs.document(args)
}
