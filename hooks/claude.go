package hooks

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
)

// ClaudeCapVariable sets how many stops in a row Claude Code lets a hook block; 0 lifts the cap.
const ClaudeCapVariable = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"

func claude() dialect {
	return dialect{
		name: "claude",
		bindings: []Binding{
			{Start, "SessionStart"}, {Prompt, "UserPromptSubmit"}, {PreTool, "PreToolUse"}, {Stop, "Stop"}, {End, "SessionEnd"},
		},
		decode: decodeClaude,
		encode: encodeClaude,
		final:  func(_ context.Context, c call, _ *session) (string, error) { return c.message, nil },
		blockCap: func(getenv func(string) string) int {
			if limit, err := strconv.Atoi(getenv(ClaudeCapVariable)); err == nil {
				return limit
			}
			return 8
		},
		// Longer context is moved to a file, of which the model sees only the start.
		maxText: 9500,
		sigils:  []string{"/ralph:"},
	}
}

func decodeClaude(payload []byte, getenv func(string) string) (call, error) {
	var in struct {
		Session    string                  `json:"session_id"`
		Dir        string                  `json:"cwd"`
		Agent      string                  `json:"agent_id"`
		Prompt     string                  `json:"prompt"`
		Tool       string                  `json:"tool_name"`
		Args       json.RawMessage         `json:"tool_input"`
		Message    string                  `json:"last_assistant_message"`
		Background []struct{ Type string } `json:"background_tasks"`
		Timestamp  json.RawMessage         `json:"timestamp"`
		Cursor     string                  `json:"cursor_version"`
	}
	if err := json.Unmarshal(payload, &in); err != nil {
		return call{}, err
	}
	// Copilot and Cursor run Claude's hooks beside their own. The variable alone
	// proves nothing: a Claude started from Copilot's shell inherits it.
	if in.Cursor != "" || in.Timestamp != nil && getenv("COPILOT_CLI") != "" {
		return call{foreign: true}, nil
	}
	// A shell in the background may be a server that never ends, so only agents are waited for.
	waiting := slices.ContainsFunc(in.Background, func(task struct{ Type string }) bool { return task.Type == "subagent" })
	return call{
		conversation: in.Session, dir: in.Dir, subagent: in.Agent != "", prompt: in.Prompt,
		tool: toolCall{in.Tool, string(in.Args)}, message: in.Message, waiting: waiting,
	}, nil
}

func encodeClaude(b Binding, a answer) output {
	out := output{SystemMessage: a.notice}
	switch {
	case a.block != "" && b.Event == PreTool:
		out.Specific = specific{Event: b.Name, verdict: verdict{Permission: "deny", PermissionReason: a.block}}
	case a.block != "":
		out.Decision, out.Reason = "block", a.block
	case a.context != "":
		out.Specific = specific{Event: b.Name, verdict: verdict{Context: a.context}}
	}
	return out
}
