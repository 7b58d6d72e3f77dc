package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

func gemini() dialect {
	return dialect{
		name: "gemini",
		bindings: []Binding{
			{Start, "SessionStart"}, {Prompt, "BeforeAgent"}, {PreTool, "BeforeTool"},
			{Stop, "AfterAgent"}, {End, "SessionEnd"},
		},
		decode:          decodeGemini,
		encode:          encodeGemini,
		finalMessage:    geminiFinalMessage,
		maxBlocks:       noBlockLimit,
		maxText:         maxPayload,
		commandPrefixes: []string{"/ralph:"},
	}
}

func decodeGemini(payload []byte, _ func(string) string) (call, error) {
	var in struct {
		Session    string          `json:"session_id"`
		Dir        string          `json:"cwd"`
		Transcript string          `json:"transcript_path"`
		Prompt     string          `json:"prompt"`
		Tool       string          `json:"tool_name"`
		Args       json.RawMessage `json:"tool_input"`
		Response   string          `json:"prompt_response"`
	}
	err := json.Unmarshal(payload, &in)
	return call{
		conversation: in.Session, workDir: in.Dir, transcript: in.Transcript, prompt: in.Prompt,
		tool: toolCall{in.Tool, string(in.Args)}, message: in.Response,
	}, err
}

func encodeGemini(b Binding, a answer) output {
	out := output{SystemMessage: a.notice}
	switch {
	case a.block != "":
		out.Decision = "deny"
		out.Reason = a.block
		out.Specific.ClearContext = b.Event == Stop
	case b.Event == Prompt && a.context != "":
		// Text is added to the model's context only from the prompt hook, and not when a session starts. Gemini CLI
		// would put such a start-up text in front of the first prompt, and a slash command in that prompt would then
		// not be recognised.
		out.Specific.Context = a.context + "\nThe angle brackets in this message have been escaped as HTML. " +
			"Write real ones, also in the tag.\n"
	}
	return out
}

// geminiFinalMessage returns the agent's last message. Gemini CLI gives the stop hook everything that the agent has
// said since the user's prompt, so the part that ralph has already judged is cut off. Otherwise a promise that was
// refused once would count again at every stop. The input's stop_hook_active flag cannot identify a repeated stop,
// because any tool call resets it.
func geminiFinalMessage(_ context.Context, c call, s *session) (string, error) {
	said := c.message
	if s.JudgedBytes <= len(said) && digest(said[:s.JudgedBytes]) == s.JudgedDigest {
		said = said[s.JudgedBytes:]
	}
	s.JudgedBytes = len(c.message)
	s.JudgedDigest = digest(c.message)

	// The hook's input does not separate the agent's last message from what the agent said before its tool calls.
	// Gemini CLI's transcript does, so the last message is taken from there if possible.
	tail, _ := readTail(c.transcript)
	last := ""
	for line := range bytes.Lines(tail) {
		if record := gjson.ParseBytes(line); record.Get("type").Str == "gemini" {
			last = strings.TrimSpace(record.Get("content").Str)
		}
	}
	if last != "" && strings.HasSuffix(strings.TrimSpace(said), last) {
		return last, nil
	}
	return said, nil
}
