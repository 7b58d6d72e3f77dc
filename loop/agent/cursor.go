package agent

import (
	"cmp"
	"strings"
	"time"

	"ralph/loop"
)

const cursorService = "https://api2.cursor.sh"

// cursor returns the backend of Cursor's CLI. The backend follows Cursor's manual, and has never been run with a model.
func cursor() Backend {
	return Backend{
		Name:    "cursor",
		Title:   "Cursor CLI",
		Program: "cursor-agent",
		APIKeys: []string{"CURSOR_API_KEY"},
		Login: Login{
			Command:     []string{"cursor-agent", "login"},
			Dir:         ".config/cursor",
			File:        "auth.json",
			TokenFields: []string{"accessToken", "refreshToken"},
		},
		Hosts:           []string{"api2.cursor.sh"},
		CustomAgents:    CustomAgents{Dir: ".cursor/agents", Suffix: ".md", Format: frontMatterFormat},
		ProjectSettings: []string{".cursor/hooks.json", ".cursor/mcp.json", ".cursor/cli.json"},
		Stall:           30 * time.Minute,

		abilities: setsModel,
		// Newer releases of Cursor call the program "agent". That name is too common to show that Cursor is installed,
		// so ralph looks for it only when the user has asked for this backend.
		programAlias: "agent",
		accessFlags:  []string{"--force", "-f", "--yolo", "--sandbox="},
		launch:       launchCursor,
		newParser:    newCursorParser,
		pieces:       pieces{match: isCursorPiece, textKey: "text"},
		endpoint:     endpointFrom("CURSOR_API_ENDPOINT", cursorService),
		route:        routeCursor,
	}
}

func launchCursor(l *launch) {
	l.add("-p", "--output-format", "stream-json", "--trust", "--workspace", l.Dir)
	l.addOption("--model", l.Agent.Model)
	if l.access == loop.AccessFull {
		l.add("--force", "--sandbox", "disabled", "--approve-mcps")
	} else {
		l.add("--mode", "ask")
	}
}

func isCursorPiece(e jsonValue) bool {
	return e.get("type").is("thinking") && e.get("subtype").is("delta")
}

func newCursorParser(t *transcript) func(jsonValue) {
	return func(e jsonValue) {
		switch e.get("type").text() {
		case "thinking":
			t.onProgress()
		case "assistant":
			t.message = joinTextBlocks(e.get("message", "content"))
			t.onText(t.message)
		case "tool_call":
			t.message = ""
			readCursorTool(t, e)
		case "result":
			// The text of Cursor's result joins everything that the agent said, so it is not used as the final message.
			if e.get("is_error").isTrue() {
				t.onFailure(0, cmp.Or(e.get("error"), e.get("subtype")).text())
			} else {
				t.onFinish()
			}
		}
	}
}

// readCursorTool reads the start or the end of a tool call. The tool is named by a key such as "shellToolCall".
func readCursorTool(t *transcript, e jsonValue) {
	id := e.get("call_id").text()
	for key, call := range e.get("tool_call").fields() {
		tool, isCall := strings.CutSuffix(key, "ToolCall")
		if !isCall {
			continue
		}
		if e.get("subtype").is("started") {
			t.onToolCall(id, tool, call.get("args"))
			continue
		}
		result := call.get("result")
		success := result.get("success")
		t.onToolResult(id, cmp.Or(success.get("stdout"), success.get("content"), result), success == "")
	}
}

func routeCursor(r *router) {
	service := r.serviceURL("CURSOR_API_ENDPOINT", cursorService)
	if hasKey := r.hideKeyVariables(service, r.backend.APIKeys...); !hasKey {
		r.useSubscription(r.backend.Hosts, r.backend.Login.TokenFields...)
	}
	r.markKeysOpaque()
}
