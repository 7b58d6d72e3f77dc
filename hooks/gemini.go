package hooks

import (
	"context"
	"encoding/json"
)

func gemini() dialect {
	return dialect{
		name:     "gemini",
		bindings: []Binding{{Start, "SessionStart"}, {Prompt, "BeforeAgent"}, {PreTool, "BeforeTool"}, {Stop, "AfterAgent"}},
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
		Continued  bool            `json:"stop_hook_active"`
	}
	err := json.Unmarshal(payload, &in)
	return call{
		conversation: in.Session, dir: in.Dir, transcript: in.Transcript, prompt: in.Prompt,
		tool: toolCall{in.Tool, string(in.Args)}, message: in.Response, continued: in.Continued,
	}, err
}

func encodeGemini(b Binding, a answer) output {
	out := output{SystemMessage: a.notice}
	switch {
	case a.block != "":
		out.Decision, out.Reason, out.Specific.ClearContext = "deny", a.block, b.Event == Stop
	case b.Event != Start: // Gemini puts that context before the prompt, where it hides a slash command.
		out.Specific.Context = a.context
	}
	return out
}

// finalGemini takes what is new in prompt_response, which holds all that was said
// since the person's prompt: a refused promise would otherwise match for ever.
func finalGemini(_ context.Context, c call, t *tie) (string, error) {
	heard := t.Heard
	t.Heard = len(c.message)
	if !c.continued || heard > len(c.message) {
		heard = 0
	}
	return c.message[heard:], nil
}
