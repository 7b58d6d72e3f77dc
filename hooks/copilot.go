package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/tidwall/gjson"
)

const (
	transcriptWait = 20 * time.Second
	pollInterval   = 20 * time.Millisecond
)

func copilot() dialect {
	return dialect{
		name: "copilot",
		bindings: []Binding{
			{Start, "sessionStart"}, {Prompt, "userPromptSubmitted"}, {PreTool, "preToolUse"}, {Stop, "agentStop"}, {End, "sessionEnd"},
		},
		decode:   decodeCopilot,
		encode:   encodeCopilot,
		notify:   func(notice string) progress { return progress{"progress", notice} },
		final:    finalCopilot,
		blockCap: func(func(string) string) int { return 8 },
		maxText:  9500,
		sigils:   []string{"/ralph:"},
	}
}

func decodeCopilot(payload []byte, _ func(string) string) (call, error) {
	var in struct {
		Session    string          `json:"sessionId"`
		Dir        string          `json:"cwd"`
		Agent      string          `json:"agentId"`
		Prompt     string          `json:"prompt"`
		Tool       string          `json:"toolName"`
		Args       json.RawMessage `json:"toolArgs"`
		Transcript string          `json:"transcriptPath"`
		Timestamp  json.RawMessage `json:"timestamp"`
	}
	err := json.Unmarshal(payload, &in)
	return call{
		conversation: in.Session, dir: in.Dir, subagent: in.Agent != "", prompt: in.Prompt,
		tool: toolCall{in.Tool, string(in.Args)}, transcript: in.Transcript, stamp: gjson.ParseBytes(in.Timestamp).Int(),
	}, err
}

// progress is a line for Copilot's timeline.
type progress struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func encodeCopilot(b Binding, a answer) output {
	switch {
	case a.block != "" && b.Event == PreTool:
		return output{verdict: verdict{Permission: "deny", PermissionReason: a.block}}
	case a.block != "":
		return output{Decision: "block", Reason: a.block}
	}
	return output{verdict: verdict{Context: a.context}}
}

// finalCopilot reads the final message from the transcript, as the payload has
// none. The file lags: until it records this very call, it may end with the
// previous turn's answer.
func finalCopilot(ctx context.Context, c call, _ *session) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, transcriptWait)
	defer cancel()
	for {
		tail, err := readTail(c.transcript)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if message, ok := messageBefore(tail, c.stamp); ok {
			return message, nil
		}
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("the transcript %s did not record this turn within %s", c.transcript, transcriptWait)
		case <-time.After(pollInterval):
		}
	}
}

// messageBefore returns what the main agent said last before the stop that has the given stamp.
func messageBefore(transcript []byte, stamp int64) (message string, found bool) {
	for line := range bytes.Lines(transcript) {
		event := gjson.ParseBytes(line)
		if event.Get("agentId").Exists() {
			continue
		}
		switch event.Get("type").Str {
		case "user.message":
			message = ""
		case "assistant.message":
			message = event.Get("data.content").Str
			if event.Get("data.toolRequests.0").Exists() {
				message = ""
			}
		case "hook.start":
			if event.Get("data.hookType").Str == "agentStop" && event.Get("data.input.timestamp").Int() >= stamp {
				return message, true
			}
		}
	}
	return "", false
}
