package mcpserver

import (
	"context"
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/mark3labs/mcp-go/mcp"

	"ralph/loop"
	"ralph/loop/agent"
)

// tool is a row of the table.
type tool struct {
	name, title, description string
	// adds says, for the reference, what the result holds beyond the loop's summary.
	adds string
	// The annotations. mcp-go's defaults are wrong for most tools, so all four are always sent.
	readOnly, destructive, idempotent, openWorld bool
	// forSpawned tools are also offered to an agent that ralph spawned.
	forSpawned bool
	verb
}

func tools() []tool {
	return []tool{{
		name: "ralph_start", title: "Start a loop", destructive: true, openWorld: true,
		description: "Start a loop on a prompt or a task list. In self mode you do the work: the result has your first prompt. " +
			"In background mode ralph runs its own agents, which costs money and goes on after you disconnect. " +
			"Runs the project's gates (its build, lint and test commands) and commits accepted work.",
		adds: "`prompt` in self mode; `warnings`", verb: typed(call.start),
	}, {
		name: "ralph_status", title: "Show the loop", readOnly: true, idempotent: true, forSpawned: true,
		description: "Show a loop: its state, iteration, cost, tasks and gates. Follow a background loop with wait_seconds.",
		adds:        "`activity`, the last lines of a build or of the agent's tool calls; `red_gates`, each with its `output`",
		verb:        typed(call.status),
	}, {
		name: "ralph_iterate", title: "End the iteration", openWorld: true,
		description: "End your iteration of a self-mode loop without claiming that the task is done. " +
			"Runs the gates and returns the next prompt, with what failed, the guardrails and any notes.",
		adds: "`prompt`; `judgement`", verb: typed(call.iterate),
	}, {
		name: "ralph_complete", title: "Claim the task", openWorld: true, forSpawned: true,
		description: "Claim that the current task is done. ralph checks the claim against the gates, and commits the work if it holds. " +
			"If accepted is false, the prompt says why. Only the state completed means that the whole loop is done.",
		adds: "`accepted`; `judgement`; `prompt` when there is more to do", verb: typed(call.complete),
	}, {
		name: "ralph_cancel", title: "Cancel the loop", destructive: true, idempotent: true,
		description: "End the loop at once, stopping its agents and gates. Its work stays in place, and ralph_resume can continue it.",
		verb:        typed(call.cancel),
	}, {
		name: "ralph_record_guardrail", title: "Record a lesson", idempotent: true, forSpawned: true,
		description: "Record a lesson from a mistake. Later prompts of this loop, and of later loops in the project, will carry it.",
		verb:        typed(call.recordGuardrail),
	}, {
		name: "ralph_pause", title: "Pause the loop", idempotent: true,
		description: "Pause the loop after its current iteration. Once the state is paused, the plan and the protected files may be edited.",
		verb:        typed(call.pause),
	}, {
		name: "ralph_resume", title: "Resume the loop", openWorld: true,
		description: "Continue a paused, interrupted or ended loop, or cut a wait short. Only the user can raise a limit. " +
			"In self mode it returns the current prompt, so use it too if you have lost that.",
		adds: "`prompt` in self mode", verb: typed(call.resume),
	}, {
		name: "ralph_steer", title: "Steer the loop",
		description: "Add a note to the loop's next prompt, without interrupting the current iteration.",
		verb:        typed(call.steer),
	}, {
		name: "ralph_log", title: "Read the history", readOnly: true, idempotent: true,
		description: "Read the loop's history, oldest first, one line for each event. Pass the returned cursor to get what follows.",
		adds:        "`events`, each with `at`, `text`, `trouble` and any `red_gates`; `cursor`; `more` if another page is ready; `activity` on the last", verb: typed(call.log),
	}, {
		name: "ralph_loops", title: "List the loops", readOnly: true, idempotent: true,
		description: "List the project's loops, live and ended.",
		adds:        "`loops`, each with `id`, `goal`, `state`, `tasks`, `branch` and `merged`; `more` if older ones are left out",
		verb:        typed(call.loops),
	}, {
		name: "ralph_diff", title: "Show the changes", readOnly: true, idempotent: true,
		description: "Show what a loop or one task changed, merged or not. Without path: the files, and the tasks' proof.",
		adds:        "`files`, with `work` for the loop or `details` for a task; `diff` if there is a path; `cursor`; `more`",
		verb:        typed(call.diff),
	}, {
		name: "ralph_task", title: "Decide on a task", destructive: true, openWorld: true,
		description: "Carry out the user's decision on one task. drop and redo take its commit back; redo and answer open it again.",
		adds:        "`outcome`", verb: typed(call.task),
	}, {
		name: "ralph_finish", title: "Merge, publish or discard", destructive: true, openWorld: true,
		description: "Only when the user asks: merge the loop's branch into theirs, open its pull request, or delete its branch.",
		adds:        "`outcome`", verb: typed(call.finish),
	}, {
		name: "ralph_sandbox", title: "Manage the sandbox", destructive: true, idempotent: true, openWorld: true,
		description: "Manage the project's Docker sandbox. A background loop builds its own as needed, so up only saves it time. " +
			"clean refuses while the sandbox is in use or holds work that has not come back.",
		adds: "`sandbox`, with `containers`, `removed` and `notes`", verb: typed(call.sandbox),
	}}
}

type projectArg struct {
	Project string `json:"project,omitempty" jsonschema:"Absolute path. Default: the workspace."`
}

type loopArgs struct {
	Loop string `json:"loop,omitempty" jsonschema:"An id. Default: the live or latest loop."`
	projectArg
}

type startArgs struct {
	Prompt        string   `json:"prompt,omitempty" jsonschema:"The task, and how to tell that it is done. Give this or tasks."`
	Tasks         string   `json:"tasks,omitempty" jsonschema:"Path of a task list in the project. With no prompt either: the project's own list."`
	Issues        []int    `json:"issues,omitempty" jsonschema:"GitHub issues to do."`
	IssueLabel    string   `json:"issue_label,omitempty" jsonschema:"Do the open GitHub issues with this label."`
	Mode          string   `json:"mode,omitempty" jsonschema:"Who does the work: you (self, the default) or ralph's agents (background)."`
	Gates         []string `json:"gates,omitempty" jsonschema:"Shell commands that must exit 0, added to the project's own."`
	MaxIterations *int     `json:"max_iterations,omitempty" jsonschema:"Default: 20 for a prompt, 50 for a list. 0 is unlimited."`
	Promise       string   `json:"completion_promise,omitempty" jsonschema:"The text in a promise tag that claims a task. Default: DONE."`
	backgroundArgs
	projectArg
}

type backgroundArgs struct {
	Backend    string  `json:"backend,omitempty" jsonschema:"Background only. The agent CLI. Default: configured, else the first installed."`
	Model      string  `json:"model,omitempty" jsonschema:"Background only. Default: the CLI's own."`
	Sandbox    *bool   `json:"sandbox,omitempty" jsonschema:"Background only. True, the default: in a container, with commits coming back as a branch. False: in a copy of the project on this machine, with the access that the user configured."`
	Parallel   int     `json:"parallel,omitempty" jsonschema:"Background only. How many tasks of a list run at once."`
	MaxCostUSD float64 `json:"max_cost_usd,omitempty" jsonschema:"Background only. Spending cap in US dollars; at most the configured one."`
}

type statusArgs struct {
	WaitSeconds int `json:"wait_seconds,omitempty" jsonschema:"Return at the loop's next change, or after this long (22 at most). An ended loop returns at once."`
	loopArgs
}

type turnArgs struct {
	Summary string `json:"summary,omitempty" jsonschema:"What you did. Make the first line a Conventional Commits subject."`
	loopArgs
}

type iterateArgs struct {
	turnArgs
	Blocked string `json:"blocked,omitempty" jsonschema:"Only if the task cannot be done: why, or your question for the user. The task is set aside."`
}

type cancelArgs struct {
	Reason string `json:"reason,omitempty" jsonschema:"Why, in one line."`
	loopArgs
}

type guardrailArgs struct {
	Title       string `json:"title" jsonschema:"A few words that name the lesson."`
	Trigger     string `json:"trigger,omitempty" jsonschema:"The situation in which it applies."`
	Instruction string `json:"instruction" jsonschema:"What to do then."`
	loopArgs
}

type steerArgs struct {
	Note string `json:"note" jsonschema:"What the agent should know."`
	loopArgs
}

type logArgs struct {
	Cursor int64 `json:"cursor,omitempty" jsonschema:"From an earlier result for the same loop. Default: the beginning."`
	Limit  int   `json:"limit,omitempty" jsonschema:"Most events to return. Default: 50. A page may be shorter."`
	loopArgs
}

type sandboxArgs struct {
	Action SandboxAction `json:"action" jsonschema:"status lists its containers; up builds and starts it; clean removes its containers, volumes and images."`
	loopArgs
}

func (sandboxArgs) actions() []any { return []any{SandboxStatus, SandboxUp, SandboxClean} }

type diffArgs struct {
	Task   string `json:"task,omitempty" jsonschema:"A task's id. Default: all."`
	Path   string `json:"path,omitempty" jsonschema:"A file or folder."`
	Cursor int64  `json:"cursor,omitempty" jsonschema:"From the page before."`
	loopArgs
}

type taskArgs struct {
	ID     string `json:"id,omitempty" jsonschema:"The task's id. A plain prompt needs none."`
	Action string `json:"action" jsonschema:"What to do."`
	Text   string `json:"text,omitempty" jsonschema:"The answer, or the reason for redo."`
	loopArgs
}

func (taskArgs) actions() []any {
	return []any{loop.AcceptTask, loop.DropTask, loop.RedoTask, actionAnswer, actionSkip, actionRetry}
}

type finishArgs struct {
	Action string `json:"action" jsonschema:"What to do."`
	loopArgs
}

func (finishArgs) actions() []any { return []any{loop.MergeWork, actionPR, actionDiscard} }

// bound adds to an argument's schema what its Go type cannot say.
func bound(name string, schema *jsonschema.Schema) {
	if schema.Type == "string" {
		schema.MaxLength = new(loop.MaxMessage)
	}
	switch name {
	case "prompt", "summary":
		schema.MaxLength = new(100_000)
	case "title", "instruction", "note":
		schema.MinLength = new(1)
	case "gates":
		schema.MaxItems, schema.Items.MaxLength = new(20), new(loop.MaxMessage)
	case "max_iterations", "wait_seconds", "cursor":
		schema.Minimum, schema.Maximum = new(0.0), new(1e15)
	case "limit":
		schema.Minimum, schema.Maximum = new(1.0), new(1e15)
	case "parallel":
		schema.Minimum, schema.Maximum = new(1.0), new(float64(loop.MaxWorkers))
	case "max_cost_usd":
		schema.Minimum = new(0.01)
	case "mode":
		schema.Enum, schema.MaxLength = []any{modeSelf, modeBackground}, nil
	case "backend":
		schema.MaxLength = nil
		for _, backend := range agent.Backends() {
			schema.Enum = append(schema.Enum, backend.Name)
		}
	}
}

// call is one call of a tool, on the project that it named.
type call struct {
	server  *Server
	project *project
	tool    string
	// loop is the start or the end of a loop's id, if the call named one.
	loop   string
	person person
}

// verb is a tool's arguments and what it does with them.
type verb struct {
	schema func() *jsonschema.Schema
	call   func(context.Context, call, mcp.CallToolRequest) (result, error)
}

// typed makes a verb of a method, and derives its schema from the method's arguments.
func typed[Args any](method func(call, context.Context, Args) (result, error)) verb {
	return verb{schema: schemaFor[Args], call: func(ctx context.Context, c call, request mcp.CallToolRequest) (result, error) {
		// Going through the decoded form turns 3.0, which is an integer to JSON Schema, into 3.
		var args Args
		if err := json.Unmarshal(marshal(request.Params.Arguments), &args); err != nil {
			return result{}, err
		}
		return method(c, ctx, args)
	}}
}

func schemaFor[Args any]() *jsonschema.Schema {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(err) // the types are those above
	}
	for name, property := range schema.Properties {
		// Pointers and slices come as ["null", TYPE], which some model APIs reject.
		if types := property.Types; len(types) > 0 {
			property.Type, property.Types = types[len(types)-1], nil
		}
		bound(name, property)
	}
	if args, ok := any(new(Args)).(interface{ actions() []any }); ok {
		schema.Properties["action"].Enum, schema.Properties["action"].MaxLength = args.actions(), nil
	}
	return schema
}

// describe gives the tool as tools/list shows it. There is no output schema: fifteen
// copies of the summary's would double what every conversation pays for the list.
func (t tool) describe() mcp.Tool {
	schema, err := json.Marshal(t.schema())
	if err != nil {
		panic(err)
	}
	described := mcp.NewToolWithRawSchema(t.name, t.description, schema)
	described.Annotations = mcp.ToolAnnotation{
		Title: t.title, ReadOnlyHint: &t.readOnly, DestructiveHint: &t.destructive, IdempotentHint: &t.idempotent, OpenWorldHint: &t.openWorld,
	}
	return described
}
