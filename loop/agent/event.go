package agent

// Event is something that an agent did, in a form for display. Its texts are excerpts of at most a few kilobytes, and
// may hold control characters.
type Event struct {
	Kind EventKind `json:"kind"`
	// Text is the agent's words, the main argument of a tool call, the output of a tool, or a notice.
	Text string `json:"text,omitempty"`
	// Tool names the tool of a call or of a result.
	Tool string `json:"tool,omitempty"`
	// ID is the same for a tool call and its result.
	ID     string `json:"id,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	// Todos is the agent's whole to-do list as it now stands.
	Todos    []Todo `json:"todos,omitempty"`
	Subagent bool   `json:"subagent,omitempty"`
}

// EventKind says which fields of an [Event] are set.
type EventKind string

// These are the kinds of event. A notice comes from the CLI or from ralph, not from the model.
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

func newTodo(text string, status jsonValue) Todo {
	return Todo{Text: text, Done: status.is("completed"), Active: status.is("in_progress")}
}
