package mcpserver

import (
	"context"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"ralph/loop/plan"
)

// instructions tells the client's model how to use the server. It must stay under 2 kB, because Claude Code reads no
// more.
const instructions = "ralph keeps an agent working until a task is provably done. It takes \"done\" as a claim, " +
	"and checks it with the project's gates: build, lint and test commands.\n\n" +
	"To do the work yourself:\n" +
	"1. Call ralph_start with a prompt or a task list. Add gates if the project has none.\n" +
	"2. Do what the result's prompt says.\n" +
	"3. Call ralph_complete if the task is done, or ralph_iterate if it is not. Each returns the next prompt.\n" +
	"4. Go on, without waiting for the user, for as long as the state is running. " +
	"Only the state completed means success; report any other ending as it is.\n\n" +
	"A refused claim is normal: fix what the prompt names. Never weaken a test or a gate; " +
	"edits to protected files and to other tasks are undone. ralph commits accepted work. " +
	"After a mistake that could recur, call ralph_record_guardrail.\n\n" +
	"For long or unattended work, call ralph_start with mode \"background\". ralph then runs its own agents, " +
	"by default in a Docker sandbox, and goes on when you are gone. That spends the user's money, " +
	"so agree on max_cost_usd first. Follow it with ralph_status (wait_seconds) and ralph_log, " +
	"and correct it with ralph_steer. Afterwards, show the user its work with ralph_diff, " +
	"and carry out their decisions with ralph_task and ralph_finish.\n\n" +
	"In any result, next says what to do. If checking is true, change nothing and repeat the call: " +
	"it joins the check. If project is not the one you mean, pass its absolute path as project."

// spawnedInstructions replaces the usual instructions for an agent that ralph itself has started.
const spawnedInstructions = "You are one iteration of a ralph loop. When your task is done, " +
	"call ralph_complete and end your turn: ralph then runs the gates. If it is not done, " +
	"end your turn with an account of where it stands. After a mistake that could recur, call ralph_record_guardrail."

// prompt is a ready-made request that a user can pick in the client. It has one argument, whose value is appended to
// its text.
type prompt struct {
	name, description string
	argument, meaning string
	text              string
}

func prompts() []prompt {
	return []prompt{{
		name: "start_loop", description: "Work on a task in a ralph loop until the gates prove it done.",
		argument: "task", meaning: "What to do, or the path of a task list.",
		text: "Work on the task below in a ralph loop. Call ralph_start with it as the prompt, " +
			"or as tasks if it is the path of a list. Do what each prompt says, " +
			"and end each iteration with ralph_complete or ralph_iterate. Go on for as long as the state is running, " +
			"then tell me how the loop ended.",
	}, {
		name: "write_plan", description: "Write a task list that a ralph loop can work through.",
		argument: "goal", meaning: "What the plan should achieve.",
		text: "Plan the goal below for a ralph loop. Read the code and any specs first, and change no code. " +
			"Make each task small enough for one commit, give it a command that proves it, " +
			"and put it after the tasks that it needs.\n\n" +
			"Write " + plan.Index + " with one line for each task:\n\n" + plan.ExampleLine + "\n\n" +
			"Write the file that each line links to in this form:\n\n```markdown\n" + plan.Example + "```\n\n" +
			"Read ralph://plan to check that ralph sees every task. Show me the plan, and start no loop until I agree.",
	}}
}

func (s *Server) addPrompts() {
	for _, p := range prompts() {
		described := mcp.NewPrompt(p.name, mcp.WithPromptDescription(p.description),
			mcp.WithArgument(p.argument, mcp.ArgumentDescription(p.meaning), mcp.RequiredArgument()))
		s.mcp.AddPrompt(described, p.get)
	}
}

// get returns the prompt's text, followed by the argument that the user gave.
func (p prompt) get(_ context.Context, request mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	// The argument is checked here, because mcp-go does not check that a required argument of a prompt is present.
	value := strings.TrimSpace(request.Params.Arguments[p.argument])
	if value == "" {
		return nil, fmt.Errorf("%w: %s needs the argument %s", mcp.ErrInvalidParams, p.name, p.argument)
	}
	text := mcp.NewTextContent(p.text + "\n\nThe " + p.argument + ":\n\n" + value)
	messages := []mcp.PromptMessage{mcp.NewPromptMessage(mcp.RoleUser, text)}
	return mcp.NewGetPromptResult(p.description, messages), nil
}
