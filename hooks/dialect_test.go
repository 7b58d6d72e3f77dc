package hooks

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func noEnv(string) string { return "" }

// captured returns the payloads that the real CLI sent to its hooks.
func captured(t testing.TB, agent string) []string {
	data, err := os.ReadFile(filepath.Join("testdata", agent+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(string(data)))
}

func TestCapturedPayloads(t *testing.T) {
	for agent, want := range map[string][]string{
		"claude":  {"First try.", "Second try.", "All done."},
		"codex":   {"First try.", "Second try.", "All done."},
		"gemini":  {"Pushing. \nFirst answer.", "Second answer.", "Third answer. <promise>DONE</promise>"},
		"copilot": nil,
	} {
		d, _ := lookup(agent)
		var said []string
		var memory session
		pushes := 0
		for _, payload := range captured(t, agent) {
			c, err := d.read(strings.NewReader("\ufeff"+payload), noEnv)
			if err != nil || len(c.conversation) != 36 || c.workDir != "/project" || c.subagent {
				t.Fatalf("%s: %+v, %v", agent, c, err)
			}
			if c.tool.deniedBy("shell(git push)") {
				pushes++
			}
			if c.message != "" {
				message, _ := d.finalMessage(t.Context(), c, &memory)
				said = append(said, strings.TrimSpace(message))
			}
		}
		if pushes != 1 || !slices.Equal(said, want) {
			t.Errorf("%s: %d pushes, said %q", agent, pushes, said)
		}
	}
}

func TestABackendWithoutCommandHooksUsesClaudesDialect(t *testing.T) {
	for name, want := range map[string]string{"pi": "claude", "opencode": "claude", "amp": "", "command": ""} {
		if d, err := lookup(name); d.name != want || (err != nil) != (want == "") {
			t.Errorf("%s has the dialect %q and the error %v, want %q", name, d.name, err, want)
		}
	}
}

func TestCallsThatAreNotTheMainAgents(t *testing.T) {
	underCopilot := func(name string) string { return map[string]string{"COPILOT_CLI": "1"}[name] }
	for _, test := range []struct {
		d       dialect
		payload string
		main    bool
	}{
		{claude(), `{"session_id":"a"}`, true},
		{claude(), `{"session_id":"a","timestamp":"2027-01-02T07:39:51Z"}`, false},
		{claude(), `{"session_id":"a","cursor_version":"3"}`, false},
		{claude(), `{"session_id":"a","agent_id":"b"}`, false},
		{copilot(), `{"sessionId":"a","agentId":"b"}`, false},
		{copilot(), `{"session_id":"a","timestamp":"2027-01-02T07:39:51Z"}`, false},
	} {
		c, err := test.d.read(strings.NewReader(test.payload), underCopilot)
		if main := c.conversation != "" && !c.subagent; err != nil || main != test.main {
			t.Errorf("%s %s: %+v, %v", test.d.name, test.payload, c, err)
		}
	}
}

func TestReplies(t *testing.T) {
	block, told := answer{block: "<b>"}, answer{context: "c"}
	for _, test := range []struct {
		d     dialect
		event Event
		a     answer
		want  string
	}{
		{claude(), Stop, answer{}, ``},
		{claude(), Stop, answer{block: "b", notice: "n"}, `{"decision":"block","reason":"b","systemMessage":"n"}`},
		{codex(), PreTool, block, `{"hookSpecificOutput":{"hookEventName":"PreToolUse",` +
			`"permissionDecision":"deny","permissionDecisionReason":"<b>"}}`},
		{codex(), Start, told, `{"hookSpecificOutput":{"hookEventName":"SessionStart","additionalContext":"c"}}`},
		{gemini(), Stop, block, `{"decision":"deny","reason":"<b>","hookSpecificOutput":{"clearContext":true}}`},
		{gemini(), PreTool, block, `{"decision":"deny","reason":"<b>"}`},
		{gemini(), Start, answer{context: "c", notice: "n"}, `{"systemMessage":"n"}`},
		{copilot(), PreTool, block, `{"permissionDecision":"deny","permissionDecisionReason":"<b>"}`},
		{copilot(), Prompt, told, `{"additionalContext":"c"}`},
		{copilot(), Stop, answer{notice: "n"}, `{"type":"progress","message":"n"}` + "\n{}"},
		{cursor(), PreTool, answer{}, `{}`},
		{cursor(), Stop, answer{}, `{}`},
		{cursor(), Prompt, answer{}, `{"continue":true}`},
		{cursor(), Stop, block, `{"followup_message":"<b>"}`},
		{cursor(), Prompt, block, `{"continue":false,"user_message":"<b>"}`},
		{cursor(), Prompt, told, `{"continue":true,"additional_context":"c"}`},
		{cursor(), PreTool, block, `{"permission":"deny","user_message":"<b>","agent_message":"<b>"}`},
	} {
		var out strings.Builder
		b, _ := test.d.binding(test.event)
		if err := test.d.write(&out, b, test.a); err != nil || strings.TrimSpace(out.String()) != test.want {
			t.Errorf("%s %s: got %s, %v; want %s", test.d.name, test.event, out.String(), err, test.want)
		}
	}
}

func TestTheManualNamesEveryHook(t *testing.T) {
	page, err := os.ReadFile("../docs/hooks.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range dialects() {
		for _, b := range d.bindings {
			_, row, _ := strings.Cut(string(page), "\n| `"+string(b.Event)+"` |")
			row, _, _ = strings.Cut(row, "\n")
			if !strings.Contains(row, "`"+b.Name+"`") {
				t.Errorf("the row of %s lacks %s's %s", b.Event, d.name, b.Name)
			}
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestBadInput(t *testing.T) {
	for want, in := range map[string]io.Reader{"over 32 MiB": endless{}, "one JSON object": strings.NewReader("[1]")} {
		if _, err := claude().read(in, noEnv); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCopilotWaitsForItsTranscript(t *testing.T) {
	const earlier = `{"type":"assistant.message","data":{"content":"<promise>DONE</promise>"}}
{"type":"hook.start","data":{"hookType":"agentStop","input":{"timestamp":1}}}
`
	const later = `{"type":"user.message"}
{"type":"assistant.message","data":{"content":"Not yet.","toolRequests":[]}}
{"type":"assistant.message","agentId":"sub","data":{"content":"<promise>DONE</promise>"}}
{"type":"hook.start","data":{"hookType":"agentStop","input":{"timestamp":2}}}
`
	c := call{transcript: filepath.Join(t.TempDir(), "events.jsonl"), timestamp: 2}
	synctest.Test(t, func(t *testing.T) {
		go func() {
			for _, text := range []string{earlier, earlier + later} {
				time.Sleep(time.Second)
				_ = os.WriteFile(c.transcript, []byte(text), 0o600)
			}
		}()
		message, err := copilotFinalMessage(context.Background(), c, nil)
		if message != "Not yet." || err != nil {
			t.Errorf("got %q, %v", message, err)
		}
		c.timestamp = 3
		if message, err := copilotFinalMessage(context.Background(), c, nil); err == nil {
			t.Errorf("a turn that was never recorded said %q", message)
		}
	})
}

func TestGeminisNarrationIsNotItsFinalMessage(t *testing.T) {
	c := call{transcript: filepath.Join(t.TempDir(), "chat.jsonl"), message: "<promise>DONE</promise>\nThe tests fail."}
	records := `{"type":"gemini","content":"<promise>DONE</promise>","toolCalls":[{}]}
{"type":"gemini","content":"The tests fail."}
{"$set":{}}`
	if err := os.WriteFile(c.transcript, []byte(records), 0o600); err != nil {
		t.Fatal(err)
	}
	if message, err := geminiFinalMessage(t.Context(), c, &session{}); message != "The tests fail." || err != nil {
		t.Errorf("got %q, %v", message, err)
	}
}

func FuzzPayload(f *testing.F) {
	for _, agent := range []string{"claude", "codex", "gemini", "copilot"} {
		for _, payload := range captured(f, agent) {
			f.Add(payload)
		}
	}
	f.Fuzz(func(t *testing.T, payload string) {
		messageBefore([]byte(payload), 0)
		for _, d := range dialects() {
			c, err := d.read(strings.NewReader(payload), noEnv)
			if err != nil {
				continue
			}
			c.tool.writes()
			if name, arguments := d.command(c.prompt); name == "" && arguments != "" {
				t.Errorf("%q has arguments but no command", c.prompt)
			}
		}
	})
}
