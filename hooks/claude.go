package hooks

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
)

// ClaudeCapVariable names the variable that sets how many stops in a row Claude Code lets a hook block. The value 0
// means any number.
const ClaudeCapVariable = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"

func claude() dialect {
	return dialect{
		name: "claude",
		bindings: []Binding{
			{Start, "SessionStart"}, {Prompt, "UserPromptSubmit"}, {PreTool, "PreToolUse"},
			{Stop, "Stop"}, {End, "SessionEnd"},
		},
		decode:       decodeClaude,
		encode:       encodeClaude,
		finalMessage: func(_ context.Context, c call, _ *session) (string, error) { return c.message, nil },
		maxBlocks: func(getenv func(string) string) int {
			if limit, err := strconv.Atoi(getenv(ClaudeCapVariable)); err == nil {
				return limit
			}
			return 8
		},
		// The length of a hook's text is limited, because Claude Code moves a longer text to a file, and shows the
		// model only the start of that text.
		maxText:         9500,
		commandPrefixes: []string{"/ralph:"},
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

	// A call from Copilot or Cursor is ignored, because those CLIs run Claude Code's hooks as well as their own.
	// COPILOT_CLI alone does not show that the caller is Copilot, because a Claude Code that was started from Copilot's
	// shell inherits that variable.
	if in.Cursor != "" || in.Timestamp != nil && getenv("COPILOT_CLI") != "" {
		return call{fromOtherCLI: true}, nil
	}
	// The stop hook waits only for those background tasks that are subagents. It does not wait for a shell command,
	// which could be a server that never ends.
	isSubagent := func(task struct{ Type string }) bool { return task.Type == "subagent" }
	return call{
		conversation: in.Session, workDir: in.Dir, subagent: in.Agent != "", prompt: in.Prompt,
		tool: toolCall{in.Tool, string(in.Args)}, message: in.Message,
		awaitsSubagent: slices.ContainsFunc(in.Background, isSubagent),
	}, nil
}

func encodeClaude(b Binding, a answer) output {
	out := output{SystemMessage: a.notice}
	switch {
	case a.block != "" && b.Event == PreTool:
		out.Specific = hookSpecific{Event: b.Name, commonFields: denial(a.block)}
	case a.block != "":
		out.Decision = "block"
		out.Reason = a.block
	case a.context != "":
		out.Specific = hookSpecific{Event: b.Name, commonFields: commonFields{Context: a.context}}
	}
	return out
}
