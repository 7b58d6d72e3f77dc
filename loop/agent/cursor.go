package agent

import (
	"cmp"
	"strings"
	"time"

	"ralph/loop"
)

// cursor follows Cursor's manual; it has not been run against a model.
func cursor() Backend {
	return Backend{
		Name: "cursor", Title: "Cursor CLI", Program: "cursor-agent",
		APIKeys: []string{"CURSOR_API_KEY"},
		Login: Login{
			Command: []string{"cursor-agent", "login"}, Dir: ".config/cursor", File: "auth.json",
			TokenFields: []string{"accessToken", "refreshToken"},
		},
		Hosts:        []string{"api2.cursor.sh"},
		CustomAgents: CustomAgents{Dir: ".cursor/agents", Suffix: ".md", Format: frontMatter},
		Stall:        30 * time.Minute,
		can:          setsModel,
		accessFlags:  []string{"--force", "-f", "--yolo", "--sandbox="},
		launch:       launchCursor, parse: parseCursor, endpoint: endpointFrom("CURSOR_API_ENDPOINT", "https://api2.cursor.sh"),
	}
}

func launchCursor(l *launch) {
	l.add("-p", "--output-format", "stream-json", "--trust", "--workspace", l.Dir)
	l.option("--model", l.Agent.Model)
	if l.access == loop.AccessFull {
		l.add("--force", "--sandbox", "disabled", "--approve-mcps")
	} else {
		l.add("--mode", "ask")
	}
}

func parseCursor(t *transcript) func(value) {
	return func(e value) {
		switch e.get("type").text() {
		case "thinking":
			t.progress()
		case "assistant":
			t.message = textBlocks(e.get("message", "content"))
			t.said(t.message)
		case "tool_call":
			t.message = ""
			for key, call := range e.get("tool_call").fields() {
				tool, isCall := strings.CutSuffix(key, "ToolCall")
				if id := e.get("call_id").text(); isCall && e.get("subtype").is("started") {
					t.called(id, tool, call.get("args"))
				} else if result := call.get("result"); isCall {
					success := result.get("success")
					t.returned(id, cmp.Or(success.get("stdout"), success.get("content"), result), success == "")
				}
			}
		case "result":
			// Its text joins all that the agent said, so it is not the final message.
			if e.get("is_error").isTrue() {
				t.failed(0, cmp.Or(e.get("error"), e.get("subtype")).text())
			} else {
				t.finished()
			}
		}
	}
}
