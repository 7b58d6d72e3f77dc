package mcpserver

import (
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"
)

// tool is one row of the tool table, from which the server, the schemas and docs/mcp-tools.md are all made.
type tool struct {
	name, title, description string
	// adds lists the fields that the tool's result has besides the loop's summary. Only docs/mcp-tools.md uses it.
	adds string
	// readOnly, destructive, idempotent and openWorld are the tool's MCP annotations. All four are always sent to the
	// client, because mcp-go's defaults are wrong for most of ralph's tools.
	readOnly, destructive, idempotent, openWorld bool
	// forSpawned offers the tool also to an agent that ralph itself has started.
	forSpawned bool
	handler
}

func tools() []tool {
	return []tool{{
		name:        "ralph_start",
		title:       "Start a loop",
		destructive: true,
		openWorld:   true,
		description: "Start a loop on a prompt or a task list. In self mode you do the work: " +
			"the result has your first prompt. In background mode ralph runs its own agents, " +
			"which costs money and goes on after you disconnect. Runs the project's gates (its build, " +
			"lint and test commands) and commits accepted work.",
		adds:    "`prompt` in self mode; `warnings`",
		handler: newHandler(startLoop),
	}, {
		name:       "ralph_status",
		title:      "Show the loop",
		readOnly:   true,
		idempotent: true,
		forSpawned: true,
		description: "Show a loop: its state, iteration, cost, tasks and gates. " +
			"Follow a background loop with wait_seconds.",
		adds: "`activity`, the last lines of a build or of the agent's tool calls; `red_gates`, " +
			"each with its `output`",
		handler: newHandler(showStatus),
	}, {
		name:      "ralph_iterate",
		title:     "End the iteration",
		openWorld: true,
		description: "End your iteration of a self-mode loop without claiming that the task is done. " +
			"Runs the gates and returns the next prompt, with what failed, the guardrails and any notes.",
		adds:    "`prompt`; `judgement`",
		handler: newHandler(iterate),
	}, {
		name:       "ralph_complete",
		title:      "Claim the task",
		openWorld:  true,
		forSpawned: true,
		description: "Claim that the current task is done. ralph checks the claim against the gates, " +
			"and commits the work if it holds. If accepted is false, the prompt says why. " +
			"Only the state completed means that the whole loop is done.",
		adds:    "`accepted`; `judgement`; `prompt` when there is more to do",
		handler: newHandler(complete),
	}, {
		name:        "ralph_cancel",
		title:       "Cancel the loop",
		destructive: true,
		idempotent:  true,
		description: "End the loop at once, stopping its agents and gates. Its work stays in place, " +
			"and ralph_resume can continue it.",
		handler: newHandler(cancelLoop),
	}, {
		name:       "ralph_record_guardrail",
		title:      "Record a lesson",
		idempotent: true,
		forSpawned: true,
		description: "Record a lesson from a mistake. Later prompts of this loop, and of later loops in the project, " +
			"will carry it.",
		handler: newHandler(recordGuardrail),
	}, {
		name:       "ralph_pause",
		title:      "Pause the loop",
		idempotent: true,
		description: "Pause the loop after its current iteration. Once the state is paused, " +
			"the plan and the protected files may be edited.",
		handler: newHandler(pauseLoop),
	}, {
		name:      "ralph_resume",
		title:     "Resume the loop",
		openWorld: true,
		description: "Continue a paused, interrupted or ended loop, or cut a wait short. " +
			"Only the user can raise a limit. In self mode it returns the current prompt, " +
			"so use it too if you have lost that.",
		adds:    "`prompt` in self mode",
		handler: newHandler(resumeLoop),
	}, {
		name:        "ralph_steer",
		title:       "Steer the loop",
		description: "Add a note to the loop's next prompt, without interrupting the current iteration.",
		handler:     newHandler(steerLoop),
	}, {
		name:       "ralph_log",
		title:      "Read the history",
		readOnly:   true,
		idempotent: true,
		description: "Read the loop's history, oldest first, one line for each event. " +
			"Pass the returned cursor to get what follows.",
		adds: "`events`, each with `at`, `text`, `trouble` and any `red_gates`; `cursor`; " +
			"`more` if another page is ready; `activity` on the last",
		handler: newHandler(readLog),
	}, {
		name:        "ralph_loops",
		title:       "List the loops",
		readOnly:    true,
		idempotent:  true,
		description: "List the project's loops, live and ended.",
		adds: "`loops`, each with `id`, `goal`, `state`, `tasks`, `branch` and `merged`; " +
			"`more` if older ones are left out",
		handler: newHandler(listLoops),
	}, {
		name:       "ralph_diff",
		title:      "Show the changes",
		readOnly:   true,
		idempotent: true,
		description: "Show what a loop or one task changed, merged or not. Without path: the files, " +
			"and the tasks' proof.",
		adds: "`files`, with `work` for the loop or `details` for a task; `diff` if there is a path; " +
			"`cursor`; `more`",
		handler: newHandler(showDiff),
	}, {
		name:        "ralph_task",
		title:       "Decide on a task",
		destructive: true,
		openWorld:   true,
		description: "Carry out the user's decision on one task. drop and redo take its commit back; " +
			"redo and answer open it again.",
		adds:    "`outcome`",
		handler: newHandler(decideTask),
	}, {
		name:        "ralph_finish",
		title:       "Merge, publish or discard",
		destructive: true,
		openWorld:   true,
		description: "Only when the user asks: merge the loop's branch into theirs, open its pull request, " +
			"or delete its branch.",
		adds:    "`outcome`",
		handler: newHandler(finishLoop),
	}, {
		name:        "ralph_sandbox",
		title:       "Manage the sandbox",
		destructive: true,
		idempotent:  true,
		openWorld:   true,
		description: "Manage the project's Docker sandbox. A background loop builds its own as needed, " +
			"so up only saves it time. clean refuses while the sandbox is in use or holds work that has not come back.",
		adds:    "`sandbox`, with `containers`, `removed` and `notes`",
		handler: newHandler(manageSandbox),
	}}
}

// describe returns the tool's entry in the answer to MCP's tools/list request. It leaves out the output schema to save
// tokens. Every tool's output includes the loop's summary, and repeating that schema for each tool would double the
// size of the list.
func (t tool) describe() mcp.Tool {
	schema, err := json.Marshal(t.schema())
	if err != nil {
		panic(err)
	}
	described := mcp.NewToolWithRawSchema(t.name, t.description, schema)
	described.Annotations = mcp.ToolAnnotation{
		Title:           t.title,
		ReadOnlyHint:    &t.readOnly,
		DestructiveHint: &t.destructive,
		IdempotentHint:  &t.idempotent,
		OpenWorldHint:   &t.openWorld,
	}
	return described
}
