package hooks

import (
	"context"
	"encoding/json"
)

func cursor() dialect {
	return dialect{
		name: "cursor",
		bindings: []Binding{
			{Start, "sessionStart"}, {Prompt, "beforeSubmitPrompt"}, {PreTool, "preToolUse"},
			{Response, "afterAgentResponse"}, {Stop, "stop"}, {End, "sessionEnd"},
		},
		decode:       decodeCursor,
		encode:       encodeCursor,
		finalMessage: func(_ context.Context, _ call, s *session) (string, error) { return s.Response, nil },
		maxBlocks:    noBlockLimit, // `ralph install` lifts Cursor's own limit by setting "loop_limit" to null.
		maxText:      9500,
		// A reply is always printed, because some versions of Cursor block a tool whose hook prints no JSON. The reply
		// {} is valid, and approves nothing.
		needsReply: true,
		// In Cursor, ralph's slash commands are usually typed as /ralph-NAME, because Cursor allows no colon in their
		// names.
		commandPrefixes: []string{"/ralph-", "/ralph:"},
	}
}

func decodeCursor(payload []byte, _ func(string) string) (call, error) {
	var in struct {
		Conversation string          `json:"conversation_id"`
		Dir          string          `json:"cwd"`
		Roots        []string        `json:"workspace_roots"`
		Prompt       string          `json:"prompt"`
		Tool         string          `json:"tool_name"`
		Args         json.RawMessage `json:"tool_input"`
		Text         string          `json:"text"`
		Status       string          `json:"status"`
	}
	err := json.Unmarshal(payload, &in)
	if in.Dir == "" && len(in.Roots) > 0 {
		in.Dir = in.Roots[0]
	}
	return call{
		conversation: in.Conversation, workDir: in.Dir, prompt: in.Prompt, tool: toolCall{in.Tool, string(in.Args)},
		message: in.Text, aborted: in.Status == "aborted" || in.Status == "error",
	}, err
}

type cursorOutput struct {
	Continue         *bool  `json:"continue,omitempty"`
	CursorPermission string `json:"permission,omitempty"`
	UserMessage      string `json:"user_message,omitempty"`
	AgentMessage     string `json:"agent_message,omitempty"`
	CursorContext    string `json:"additional_context,omitempty"`
	Followup         string `json:"followup_message,omitempty"`
}

func encodeCursor(b Binding, a answer) output {
	out := cursorOutput{CursorContext: a.context}
	switch {
	case b.Event == Prompt:
		out.Continue = new(a.block == "")
		out.UserMessage = a.block
	case b.Event == Stop:
		out.Followup = a.block
	case a.block != "":
		out.CursorPermission = "deny"
		out.UserMessage = a.block
		out.AgentMessage = a.block
	}
	return output{cursorOutput: out}
}
