package script

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/config"
)

type fixture struct {
	*Scripts
	dir      string
	log      strings.Builder
	warnings []string
}

func write(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func newFixture(t *testing.T, hooks config.Hooks, files map[string]string) *fixture {
	f := &fixture{dir: t.TempDir()}
	write(t, f.dir, files)
	hooks.Timeout = cmp.Or(hooks.Timeout, time.Minute)
	f.Scripts = New(Options{
		Dir: f.dir, Hooks: hooks, Log: &f.log, Warn: func(text string) { f.warnings = append(f.warnings, text) },
		ExitCode: func(s loop.Status) int {
			return map[loop.Status]int{loop.StatusBlocked: 3, loop.StatusInterrupted: 130}[s]
		},
	})
	return f
}

func (f *fixture) play(ctx context.Context, events ...loop.Event) {
	contract := loop.Contract{
		Goal:    loop.Goal{List: "prd.json"},
		Promise: loop.Promise{Text: "DONE"},
		Limits:  loop.Limits{Iterations: 9, Retries: 5},
	}
	observe := f.Observer(ctx)
	var state loop.State
	for _, e := range append([]loop.Event{{Started: &loop.Start{ID: "L", Contract: contract}}}, events...) {
		e.At = now
		state = state.Apply(e)
		observe(state, e)
	}
}

var (
	now  = time.Date(2030, 1, 1, 3, 0, 0, 0, time.UTC)
	turn = loop.Turn{Seq: 1, Iteration: 1, Task: "T1"}
)

func ended(status loop.Status, reason string) loop.Event {
	return loop.Event{Ended: &loop.End{Status: status, Reason: reason}}
}

func TestEventsRunTheirScripts(t *testing.T) {
	hooks := config.Hooks{
		PreIteration: `echo pre $RALPH_LOOP_ID $RALPH_ITERATION/$RALPH_MAX_ITERATIONS ` +
			`$RALPH_TASK_ID $RALPH_MODE $RALPH_ROLE`,
		PostIteration: `echo post $RALPH_ITERATION $RALPH_EXIT_CODE $RALPH_OUTCOME`,
		OnNetworkWait: `echo wait $RALPH_TASK_ID $RALPH_WAIT_SECONDS "$RALPH_REASON"`,
		OnCompletion:  `echo complete $RALPH_PROMISE`,
		OnBlocked:     `echo blocked "$RALPH_REASON"`,
		OnExit:        `echo exit $RALPH_STATE $RALPH_EXIT_CODE`,
	}
	f := newFixture(t, hooks, nil)
	f.play(t.Context(),
		loop.Event{Began: &turn},
		loop.Event{Ran: &loop.Run{
			Role: loop.RoleWorker, Ending: loop.Ending{Kind: loop.Outage, Detail: "503"},
			HoldUntil: now.Add(time.Minute),
		}},
		loop.Event{Began: &turn},
		loop.Event{Ran: &loop.Run{Role: loop.RoleWorker, Ending: loop.Ending{Kind: loop.Crashed, ExitCode: 7}}},
		loop.Event{Ran: &loop.Run{Role: loop.RoleCritic, Ending: loop.Ending{Kind: loop.Finished}}},
		loop.Event{Judged: &loop.Judgement{Turn: turn, Outcome: loop.Failed}},
		ended(loop.StatusBlocked, "$(touch x); `y`\x00"),
		ended(loop.StatusCompleted, ""),
	)
	want := "pre L 1/9 T1 batch worker\nwait T1 60 model service unreachable: 503\n" +
		"pre L 1/9 T1 batch worker\npost 1 7 failed\n" +
		"blocked $(touch x); `y`\nexit blocked 3\ncomplete DONE\nexit completed 0\n"
	if f.log.String() != want || f.warnings != nil {
		t.Errorf("warnings %q, log:\n%s", f.warnings, &f.log)
	}
}

func TestOnlyTheExitScriptRunsAfterASignal(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f := newFixture(t, config.Hooks{PreIteration: "echo pre", OnExit: "echo exit $RALPH_EXIT_CODE"}, nil)
	f.play(ctx, loop.Event{Began: &turn}, ended(loop.StatusInterrupted, ""))
	if f.log.String() != "exit 130\n" || f.warnings != nil {
		t.Errorf("warnings %q, log %q", f.warnings, &f.log)
	}
}

func TestFiles(t *testing.T) {
	f := newFixture(t, config.Hooks{OnExit: "sh tools/bye.sh"}, map[string]string{
		preIteration.file(): "#!/usr/bin/env cat\r\n",
		onBlocked.file():    "echo no first line",
		onExit.file():       "echo overridden",
		"tools/bye.sh":      "echo bye",
	})
	write(t, f.dir, map[string]string{postIteration.file(): "echo planted"})
	f.play(t.Context(), loop.Event{Began: &turn}, loop.Event{Judged: &loop.Judgement{Turn: turn}},
		ended(loop.StatusBlocked, ""))
	if got := f.log.String(); got != "#!/usr/bin/env cat\r\nno first line\nbye\n" {
		t.Errorf("log = %q", got)
	}
}

func TestFailureIsAWarning(t *testing.T) {
	f := newFixture(t, config.Hooks{PreIteration: `echo one; printf 'no \033[2Jdisk\n' >&2; exit 4`}, nil)
	f.play(t.Context(), loop.Event{Began: &turn})
	if want := []string{"the pre-iteration script exited with code 4: no [2Jdisk"}; !slices.Equal(f.warnings, want) {
		t.Errorf("warnings = %q", f.warnings)
	}
}

func TestPreTool(t *testing.T) {
	guard := config.Hooks{PreTool: `[ "$(cat)" = "$RALPH_TOOL_ARGS" ] || exit 9; ` +
		`case $RALPH_TOOL_ARGS in *rm*) echo "$WORD $RALPH_TOOL_NAME $RALPH_TOOL_ARGS"; exit 1; esac`}
	for _, c := range []struct {
		hooks     config.Hooks
		args, why string
	}{
		{config.Hooks{}, strings.Repeat("x", maxToolArgs+1), ""},
		{guard, `{"command":"ls"}`, ""},
		{guard, strings.Repeat("x", maxToolArgs), ""},
		{
			guard, `{"command":"$(rm x)"}`,
			`Denied: the pre-tool script exited with code 1: no Bash {"command":"$(rm x)"}`,
		},
		{
			guard, strings.Repeat("x", maxToolArgs+1),
			"The pre-tool script can check calls of up to 120 KiB. Split this one into smaller calls.",
		},
		{
			config.Hooks{PreTool: "exec sleep 600", Timeout: 50 * time.Millisecond}, "{}",
			"Denied: the pre-tool script was stopped; hooks.timeout allows it 50ms",
		},
	} {
		allowed, why := newFixture(t, c.hooks, nil).PreTool(t.Context(), "Bash", c.args, "WORD=no")
		if why != c.why || allowed != (c.why == "") {
			t.Errorf("%.30s: allowed %v, why %q", c.args, allowed, why)
		}
	}
}
