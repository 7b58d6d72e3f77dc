package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/textfile"
)

// Event is a moment at which an agent calls ralph: the EVENT of `ralph hook AGENT EVENT`.
type Event string

// The events.
const (
	Start   Event = "start"
	Prompt  Event = "prompt"
	PreTool Event = "pre-tool"
	// Response carries the agent's words, for a CLI whose Stop does not.
	Response Event = "response"
	Stop     Event = "stop"
	End      Event = "end"
)

// Timeout is how long an agent should wait for the event's hook. Starting a loop
// and judging an iteration run the gates; a pre-tool hook runs the user's script.
func (e Event) Timeout() time.Duration {
	switch e {
	case Prompt, Stop:
		return 2 * time.Hour
	case PreTool:
		return 10 * time.Minute
	case End:
		return 3 * time.Second // Codex allows no more, and says so in every session
	default:
		return 30 * time.Second
	}
}

// Binding ties an event to an agent's own name for it.
type Binding struct {
	Event Event
	Name  string
}

// Bindings lists the hooks that an agent must call for its loops to work.
func Bindings(agent string) []Binding {
	d, _ := lookup(agent)
	return d.bindings
}

// maxPayload bounds a hook's input, which can hold a whole file or a whole conversation.
const maxPayload = 32 << 20

// dialect is one agent CLI's side of the hook protocol.
type dialect struct {
	name     string
	bindings []Binding
	decode   func(payload []byte, getenv func(string) string) (call, error)
	encode   func(Binding, answer) output
	// needsReply is set for a CLI that may take silence for a refusal.
	needsReply bool
	// notify, if set, makes the line that goes before a reply to show its notice.
	notify func(notice string) progress
	// final returns the last message of the turn that has just stopped.
	final func(context.Context, call, *session) (string, error)
	// blockCap is how many stops in a row the CLI lets a hook block; 0 is any number.
	blockCap func(getenv func(string) string) int
	// maxText is how many bytes of a hook's text reach the model whole.
	maxText int
	// sigils are the ways to write what precedes a command's name.
	sigils []string
}

func dialects() []dialect {
	return []dialect{claude(), codex(), gemini(), copilot(), cursor()}
}

func lookup(agent string) (dialect, error) {
	// These have no command hooks. The plugin that a runner gives them asks about tools in Claude's words.
	if agent == "pi" || agent == "opencode" {
		return claude(), nil
	}
	var names []string
	for _, d := range dialects() {
		if d.name == agent {
			return d, nil
		}
		names = append(names, d.name)
	}
	return dialect{}, loop.Problemf("no hooks for agent %q", agent).Fix("name one of %s", strings.Join(names, ", "))
}

func (d dialect) binding(event Event) (Binding, error) {
	var names []string
	for _, b := range d.bindings {
		if b.Event == event {
			return b, nil
		}
		names = append(names, string(b.Event))
	}
	return Binding{}, loop.Problemf("%s has no hook event %q", d.name, event).
		Fix("name one of %s", strings.Join(names, ", "))
}

// call is a hook's input, in the same words for every agent.
type call struct {
	// foreign marks a call from another CLI than the hook was installed for.
	foreign      bool
	conversation string
	dir          string
	subagent     bool
	prompt       string
	tool         toolCall
	// message is the agent's words, as far as the payload has them.
	message string
	// aborted marks a turn that was cut short, and waiting one that goes on when a subagent reports.
	aborted, waiting bool
	// transcript is the CLI's own record, in which stamp finds this call.
	transcript string
	stamp      int64
}

// answer is a hook's decision. The zero answer lets everything go its way.
type answer struct {
	// block refuses the prompt or the tool and says why; at a stop it is the next prompt.
	block string
	// context is for the model, and notice for the person.
	context, notice string
}

// output has the fields of every dialect's reply; each sets its own.
type output struct {
	Decision      string   `json:"decision,omitempty"`
	Reason        string   `json:"reason,omitempty"`
	SystemMessage string   `json:"systemMessage,omitempty"`
	Specific      specific `json:"hookSpecificOutput,omitzero"`
	verdict
	cursorOutput
}

type specific struct {
	Event        string `json:"hookEventName,omitempty"`
	ClearContext bool   `json:"clearContext,omitempty"`
	verdict
}

type verdict struct {
	Permission       string `json:"permissionDecision,omitempty"`
	PermissionReason string `json:"permissionDecisionReason,omitempty"`
	Context          string `json:"additionalContext,omitempty"`
}

func (d dialect) read(in io.Reader, getenv func(string) string) (call, error) {
	payload, err := io.ReadAll(io.LimitReader(in, maxPayload+1))
	if err != nil {
		return call{}, fmt.Errorf("read the hook's input: %w", err)
	}
	if len(payload) > maxPayload {
		return call{}, loop.Problemf("the hook's input is over %d MiB", maxPayload>>20).Fix("start a new conversation")
	}
	c, err := d.decode([]byte(textfile.Decode(payload)), getenv)
	if err != nil {
		return call{}, fmt.Errorf("the input is not a hook payload of %s, which must pipe one JSON object to this command: %w", d.name, err)
	}
	return c, nil
}

func (d dialect) write(out io.Writer, b Binding, a answer) error {
	if a == (answer{}) && !d.needsReply {
		return nil
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if d.notify != nil && a.notice != "" {
		if err := encoder.Encode(d.notify(a.notice)); err != nil {
			return err
		}
	}
	return encoder.Encode(d.encode(b, a))
}

func uncapped(func(string) string) int { return 0 }
