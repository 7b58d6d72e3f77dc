package turn_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/draft"
	"ralph/loop/store/storetest"
	"ralph/loop/turn"
	"ralph/loop/workspace"
	"ralph/loop/workspace/inplace"
)

func TestATasksModelIsOnlyForTheFirstAgent(t *testing.T) {
	s := loop.State{Contract: loop.Contract{Agents: []loop.Agent{{Model: "usual"}, {Model: "fallback"}}}}
	for _, test := range []struct {
		agent        int
		tasks, model string
	}{{0, "", "usual"}, {0, "large", "large"}, {1, "large", "fallback"}} {
		request := turn.Request(s, loop.Turn{Agent: test.agent}, loop.Task{Model: test.tasks}, "")
		storetest.Equal(t, "the model", request.Agent.Model, test.model)
	}
}

func TestAnAgentMayRunEveryGateAndHasTimeForTheSlowest(t *testing.T) {
	s := loop.State{
		Contract: loop.Contract{Agents: []loop.Agent{{}}, Gates: loop.GatesOf([]string{"make test", "make lint"})},
		Gates:    []loop.GateResult{{Wall: time.Hour}, {Wall: time.Second}},
	}
	request := turn.Request(s, loop.Turn{}, loop.Task{Verify: []string{"./smoke"}}, "")
	storetest.Equal(t, "the gates", request.Gates, []string{"make test", "make lint", "./smoke"})
	storetest.Equal(t, "their time", request.GateTime, time.Hour)
}

func TestThePromptHasTheTaskAndTheProjectsRules(t *testing.T) {
	p := storetest.New(t, `mkdir -p .ralph-rules/go; echo 'Be brief.' > .ralph-rules/a.md
		echo 'Wrap errors.' > .ralph-rules/go/b.md
echo 'Not a rule.' > .ralph-rules/.swap; printf -- '- [x] Dig\n- [ ] Plant a tree\n' > tasks.md; commit first`)
	l := p.Start(draft.Request{List: "tasks.md"})
	begun := l.BeginTurn()
	s, files, err := l.Trusted.Current()
	storetest.Must(t, err)
	task, text, err := turn.Prompt(t.Context(), l.Project, s, begun, files)
	storetest.Must(t, err)
	storetest.Equal(t, "the task", task.Title, "Plant a tree")
	storetest.Says(t, text, "Plant a tree", "Be brief.\n\nWrap errors.")
	storetest.Equal(t, "whether a hidden file is a rule", strings.Contains(text, "Not a rule."), false)
}

func TestACallIsLoggedAndItsEndingRecorded(t *testing.T) {
	for _, test := range []struct {
		name, command, output string
		ending                loop.EndingKind
	}{
		{"it finishes", `echo "$(cat) as $RALPH_ROLE of turn $RALPH_ITERATION in $(basename "$PWD")"`,
			"Work as worker of turn 1 in app", loop.Finished},
		{"it fails", "echo broken; exit 7", "broken", loop.Crashed},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := storetest.New(t, `mkdir app; printf '[project]\nworkingDirectory = "app"\n' > ralph.toml
				commit first`)
			p.Env["RALPH_AGENT_COMMAND"] = test.command
			l := p.Start(draft.Request{})
			begun := l.BeginTurn()
			tree, err := inplace.Open(t.Context(), l.Loop.Loop, l.Trusted)
			storetest.Must(t, err)

			caller, s := turn.Caller{Loop: l.Loop.Loop}, l.Now()
			run, _ := caller.Call(t.Context(), s, tree, begun, loop.RoleWorker,
				turn.Request(s, begun, loop.Task{}, "Work"))
			storetest.Equal(t, "the run before it is recorded", l.Now().Workers[0].Run, nil)
			storetest.Must(t, caller.Record(run))
			storetest.Equal(t, "the ending", l.Now().Workers[0].Run.Ending.Kind, test.ending)
			storetest.Equal(t, "the saved prompt", p.Sh("find .ralph/runs -name '*worker-prompt.md' -exec cat {} +"),
				"Work")
			storetest.Equal(t, "the log", p.Sh("find .ralph/runs -name '*worker-output.log' -exec cat {} +"),
				test.output)
		})
	}
}

func TestAToolCallShowsPathsFromTheWorkspace(t *testing.T) {
	p := storetest.New(t, `echo hello > notes; commit first`)
	l := p.Start(draft.Request{})
	begun := l.BeginTurn()
	tree, err := inplace.Open(t.Context(), l.Loop.Loop, l.Trusted)
	storetest.Must(t, err)

	var shown string
	caller := turn.Caller{Loop: l.Loop.Loop, OnAgent: func(_ int, event agent.Event) { shown = event.Text }}
	call := agent.Event{Kind: agent.EventToolCall, Text: "diff " + string(tree.Files()) + "/notes /etc/hosts"}
	caller.Call(t.Context(), l.Now(), replaying{tree, call}, begun, loop.RoleWorker, agent.Request{})
	storetest.Equal(t, "the call", shown, "diff notes /etc/hosts")
}

// replaying is a workspace whose agent reports one event and ends.
type replaying struct {
	workspace.Workspace
	event agent.Event
}

func (r replaying) RunAgent(_ context.Context, request agent.Request) agent.Result {
	request.OnEvent(r.event)
	return agent.Result{}
}
