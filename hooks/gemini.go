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
		// Only the prompt hook adds context. Gemini CLI would put the context from the start of a session in front of
		// the first prompt, which would keep a slash command in that prompt from being recognised.
		out.Specific.Context = a.context + "\nThe angle brackets in this message have been escaped as HTML. " +
			"Write real ones, also in the tag.\n"
	}
	return out
}

// geminiFinalMessage returns the agent's last message. The payload holds everything that the agent has said since the
// person's prompt, so the part that has been judged already is cut off. Otherwise a promise that was refused once would
// count again at every stop. The payload's stop_hook_active is no help, because any tool call resets it to false.
func geminiFinalMessage(_ context.Context, c call, s *session) (string, error) {
	said := c.message
	if s.JudgedBytes <= len(said) && digest(said[:s.JudgedBytes]) == s.JudgedDigest {
		said = said[s.JudgedBytes:]
	}
	s.JudgedBytes = len(c.message)
	s.JudgedDigest = digest(c.message)

	// The last message is taken from the transcript if possible. The part of the payload that has not been judged yet
	// also holds what the agent said before each tool call. Only the transcript, if Gemini CLI keeps one, shows where
	// the last message begins.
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
