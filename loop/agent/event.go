package agent

// Event is something that an agent did, for display. Its texts are excerpts of
// at most a few kilobytes, and may hold control characters.
type Event struct {
	Kind EventKind `json:"kind"`
	// Text is the agent's words, a call's main argument, a result's output, or a notice.
	Text string `json:"text,omitempty"`
	// Tool names the tool of a call or result, and ID pairs the two.
	Tool   string `json:"tool,omitempty"`
	ID     string `json:"id,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	// Todos is the whole list as it now stands.
	Todos    []Todo `json:"todos,omitempty"`
	Subagent bool   `json:"subagent,omitempty"`
}

// EventKind says which fields of an [Event] are set.
type EventKind string

// The kinds of event. A notice comes from the CLI, not from the model.
const (
	EventText       EventKind = "text"
	EventToolCall   EventKind = "tool_call"
	EventToolResult EventKind = "tool_result"
	EventTodos      EventKind = "todos"
	EventNotice     EventKind = "notice"
)

// Todo is an item of the agent's own to-do list.
type Todo struct {
	Text   string `json:"text"`
	Done   bool   `json:"done,omitempty"`
	Active bool   `json:"active,omitempty"`
}
