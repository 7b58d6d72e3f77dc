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
			{Start, "SessionStart"}, {Prompt, "BeforeAgent"}, {PreTool, "BeforeTool"}, {Stop, "AfterAgent"}, {End, "SessionEnd"},
		},
		decode:   decodeGemini,
		encode:   encodeGemini,
		final:    finalGemini,
		blockCap: uncapped,
		maxText:  maxPayload,
		sigils:   []string{"/ralph:"},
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
		conversation: in.Session, dir: in.Dir, transcript: in.Transcript, prompt: in.Prompt,
		tool: toolCall{in.Tool, string(in.Args)}, message: in.Response,
	}, err
}

func encodeGemini(b Binding, a answer) output {
	out := output{SystemMessage: a.notice}
	switch {
	case a.block != "":
		out.Decision, out.Reason, out.Specific.ClearContext = "deny", a.block, b.Event == Stop
	case b.Event == Prompt && a.context != "": // a session's context goes before its prompt, and would hide a slash command
		out.Specific.Context = a.context + "\nThe angle brackets in this message have been escaped as HTML. Write real ones, also in the tag.\n"
	}
	return out
}

// finalGemini takes what is new in prompt_response, which holds all that was said
// since the person's prompt: a refused promise would otherwise match for ever.
// stop_hook_active cannot tell, because it is false again after any tool call.
func finalGemini(_ context.Context, c call, t *session) (string, error) {
	said := c.message
	if t.Heard <= len(said) && digest(said[:t.Heard]) == t.HeardSum {
		said = said[t.Heard:]
	}
	t.Heard, t.HeardSum = len(c.message), digest(c.message)
	// That still has the narration before each tool call. Only the transcript, if one is kept, parts them.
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
