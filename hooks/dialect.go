package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/textfile"
)

// Event is a moment at which an agent calls ralph: the EVENT of `ralph hook AGENT EVENT`.
type Event string

// These are the events for which ralph has hooks.
const (
	Start   Event = "start"
	Prompt  Event = "prompt"
	PreTool Event = "pre-tool"
	// Response carries the agent's latest message, for a CLI that leaves the message out of its Stop event.
	Response Event = "response"
	Stop     Event = "stop"
	End      Event = "end"
)

// Timeout returns how long an agent should wait for the event's hook. The hooks that start a loop and judge an
// iteration get hours, because they run the gates. The pre-tool hook gets minutes, because it runs the user's script.
func (e Event) Timeout() time.Duration {
	switch e {
	case Prompt, Stop:
		return 2 * time.Hour
	case PreTool:
		return 10 * time.Minute
	case End:
		return 3 * time.Second // Codex allows no longer time-out here, and would warn of one in every session.
	default:
		return 30 * time.Second
	}
}

// Binding maps one of ralph's hook events to the name that an agent CLI uses for that event.
type Binding struct {
	Event Event
	Name  string
}

// Bindings lists the hooks that the named agent CLI must call for its loops to work.
func Bindings(name string) []Binding {
	d, _ := lookup(name)
	return d.bindings
}

// maxPayload is the most bytes that are read of a hook's input, which can hold a whole file or a whole conversation.
const maxPayload = 32 << 20

// dialect describes how one agent CLI talks to its hooks.
type dialect struct {
	name     string
	bindings []Binding
	decode   func(payload []byte, getenv func(string) string) (call, error)
	encode   func(Binding, answer) output
	// needsReply says that the CLI may take an empty output for a refusal, so the hook must always print a reply.
	needsReply bool
	// noticeLine is set if the CLI needs a notice for the user on a line of its own. It returns that line, which the
	// hook prints before its JSON reply.
	noticeLine func(notice string) copilotProgress
	// finalMessage returns the agent's last message in the turn that has just stopped.
	finalMessage func(context.Context, call, *session) (string, error)
	// maxBlocks returns how many stops in a row the CLI lets a hook block. Zero means any number.
	maxBlocks func(getenv func(string) string) int
	// maxText is the length of the longest text from a hook that the CLI passes on to the model whole.
	maxText int
	// commandPrefixes are the prefixes, such as "/ralph:", that a user may type before the name of one of ralph's slash
	// commands. The first is the usual form.
	commandPrefixes []string
}

func dialects() []dialect {
	return []dialect{claude(), codex(), gemini(), copilot(), cursor()}
}

func lookup(name string) (dialect, error) {
	var names []string
	for _, d := range dialects() {
		if d.name == name {
			return d, nil
		}
		names = append(names, d.name)
	}
	// Some agent CLIs, such as pi and OpenCode, have no hook format of their own. ralph's runner gives them a plugin
	// that calls the pre-tool hook in Claude Code's format.
	if backend, err := agent.Lookup(name); err == nil && backend.RunsPreTool() {
		return claude(), nil
	}
	return dialect{}, loop.Problemf("no hooks for agent %q", name).Fix("name one of %s", strings.Join(names, ", "))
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

// call is a hook's input, in a form that is the same for every CLI.
type call struct {
	// fromOtherCLI says that the hook was installed for one agent CLI, but was called by a different one. ralph ignores
	// such a call.
	fromOtherCLI bool
	conversation string
	// workDir is the folder that the agent is working in.
	workDir  string
	subagent bool
	prompt   string
	tool     toolCall
	// message is the agent's reply. It is empty if the hook's payload does not include the reply.
	message string
	// aborted says that the turn was cut short.
	aborted bool
	// awaitsSubagent says that the agent has stopped only to wait for a subagent, and that its turn will go on.
	awaitsSubagent bool
	// transcript is the path of the CLI's own record of the conversation.
	transcript string
	// timestamp is the time that the CLI gave to this hook call. It is used to find the call in the CLI's transcript.
	timestamp int64
}

// answer is a hook's decision. The zero answer changes nothing about what the CLI does.
type answer struct {
	// block, if set, refuses the prompt or the tool call, and gives the reason. In the stop hook, it keeps the agent
	// from stopping and becomes the agent's next prompt.
	block string
	// context is a text to add to the model's context.
	context string
	// notice is a text to show to the user.
	notice string
}

// output is the JSON that a hook prints. It has the fields of every agent CLI, and the encoder for each CLI sets only
// the fields that this CLI reads.
type output struct {
	Decision      string       `json:"decision,omitempty"`
	Reason        string       `json:"reason,omitempty"`
	SystemMessage string       `json:"systemMessage,omitempty"`
	Specific      hookSpecific `json:"hookSpecificOutput,omitzero"`
	commonFields
	cursorOutput
}

type hookSpecific struct {
	Event        string `json:"hookEventName,omitempty"`
	ClearContext bool   `json:"clearContext,omitempty"`
	commonFields
}

// commonFields are the fields of a hook's JSON reply that Copilot expects at the top level. Other CLIs expect the same
// fields in the nested object [hookSpecific].
type commonFields struct {
	Permission       string `json:"permissionDecision,omitempty"`
	PermissionReason string `json:"permissionDecisionReason,omitempty"`
	Context          string `json:"additionalContext,omitempty"`
}

// denial returns the fields that deny a tool call.
func denial(reason string) commonFields {
	return commonFields{Permission: "deny", PermissionReason: reason}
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
		return call{}, fmt.Errorf("the input is not a hook payload of %s, "+
			"which must pipe one JSON object to this command: %w", d.name, err)
	}
	return c, nil
}

func (d dialect) write(out io.Writer, b Binding, a answer) error {
	if a == (answer{}) && !d.needsReply {
		return nil
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if d.noticeLine != nil && a.notice != "" {
		if err := encoder.Encode(d.noticeLine(a.notice)); err != nil {
			return err
		}
	}
	return encoder.Encode(d.encode(b, a))
}

func noBlockLimit(func(string) string) int { return 0 }
