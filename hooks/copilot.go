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
	// transcriptWait is how long the stop hook waits for Copilot to record the end of a turn.
	transcriptWait = 20 * time.Second
	// pollInterval is how often a hook looks again at a transcript or a lock that it is waiting for.
	pollInterval = 20 * time.Millisecond
)

func copilot() dialect {
	return dialect{
		name: "copilot",
		bindings: []Binding{
			{Start, "sessionStart"}, {Prompt, "userPromptSubmitted"}, {PreTool, "preToolUse"},
			{Stop, "agentStop"}, {End, "sessionEnd"},
		},
		decode:          decodeCopilot,
		encode:          encodeCopilot,
		noticeLine:      func(notice string) copilotProgress { return copilotProgress{"progress", notice} },
		finalMessage:    copilotFinalMessage,
		maxBlocks:       func(func(string) string) int { return 8 },
		maxText:         9500,
		commandPrefixes: []string{"/ralph:"},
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
		conversation: in.Session, workDir: in.Dir, subagent: in.Agent != "", prompt: in.Prompt,
		tool: toolCall{in.Tool, string(in.Args)}, transcript: in.Transcript,
		timestamp: gjson.ParseBytes(in.Timestamp).Int(),
	}, err
}

// copilotProgress is a line of a hook's output that Copilot shows to the person in its timeline.
type copilotProgress struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func encodeCopilot(b Binding, a answer) output {
	switch {
	case a.block != "" && b.Event == PreTool:
		return output{commonFields: denial(a.block)}
	case a.block != "":
		return output{Decision: "block", Reason: a.block}
	}
	return output{commonFields: commonFields{Context: a.context}}
}

// copilotFinalMessage reads the agent's final message from Copilot's transcript, because the hook's payload lacks it.
// Copilot writes the transcript late. Until the transcript records this very hook call, it may still end with the
// previous turn's message, so the function waits for that record.
func copilotFinalMessage(ctx context.Context, c call, _ *session) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, transcriptWait)
	defer cancel()
	for {
		tail, err := readTail(c.transcript)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if message, ok := messageBefore(tail, c.timestamp); ok {
			return message, nil
		}
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("the transcript %s did not record this turn within %s", c.transcript, transcriptWait)
		case <-time.After(pollInterval):
		}
	}
}

// messageBefore searches a Copilot transcript for the stop hook call with the given timestamp, and reports whether it
// is there. It returns the main agent's last message before that call. It returns "" instead if that message called a
// tool, or if the user wrote after it.
func messageBefore(transcript []byte, timestamp int64) (message string, found bool) {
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
			if event.Get("data.hookType").Str == "agentStop" && event.Get("data.input.timestamp").Int() >= timestamp {
				return message, true
			}
		}
	}
	return "", false
}
