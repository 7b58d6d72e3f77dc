package mcpserver

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"ralph/loop"
	"ralph/loop/jsontext"
	"ralph/loop/report"
)

const (
	// maxResult is the most bytes that a result may take. With the JSON-RPC envelope, it stays within 10 kB.
	maxResult = 9600
	// maxBrief is the most bytes that a tool result may take without its prompt. It is less than half of maxResult,
	// because everything but the prompt is sent twice: as structured content and as text.
	maxBrief = 4000
	// maxError is the most bytes of an error's text, or of the outcome of a decision.
	maxError = 1500
)

// result is what every tool returns. Some clients show the model only the structured content, and others only the
// text, so the result is sent in both forms.
type result struct {
	loop.Summary
	// Checking is true if the requested work was still running when the tool call had to return. The caller should then
	// repeat the call.
	Checking  bool          `json:"checking,omitempty"`
	Accepted  *bool         `json:"accepted,omitempty"`
	Judgement string        `json:"judgement,omitempty"`
	Warnings  []string      `json:"warnings,omitempty"`
	Events    []event       `json:"events,omitzero"`
	Cursor    *int64        `json:"cursor,omitempty"`
	More      bool          `json:"more,omitempty"`
	Sandbox   *SandboxState `json:"sandbox,omitempty"`
	// Questions holds the questions of tasks that wait for the user's answer.
	Questions []taskQuestion `json:"questions,omitempty"`
	Activity  []string       `json:"activity,omitempty"`
	RedGates  []redGate      `json:"red_gates,omitempty"`
	// Outcome says what ralph did to carry out the user's decision in ralph_task or ralph_finish.
	Outcome string        `json:"outcome,omitempty"`
	Loops   []loopLine    `json:"loops,omitzero"`
	Work    []workLine    `json:"work,omitempty"`
	Details string        `json:"details,omitempty"`
	Files   []report.File `json:"files,omitzero"`
	Diff    string        `json:"diff,omitempty"`
	// Next tells the model what to do now.
	Next string `json:"next,omitempty"`
	// PromptFile names a file with the whole prompt, and ResultFile a file with the whole result. They are set only
	// if the result was too large to send whole.
	PromptFile string `json:"prompt_file,omitempty"`
	ResultFile string `json:"result_file,omitempty"`
	Prompt     string `json:"prompt,omitempty"`

	// state is the state of the loop that Summary was made from.
	state loop.State
	// promptCopy is the path of a file that holds Prompt, or "" if there is no such file.
	promptCopy string
}

// event is one entry in the result of ralph_log.
type event struct {
	At       time.Time `json:"at"`
	Text     string    `json:"text"`
	Trouble  bool      `json:"trouble,omitempty"`
	RedGates []redGate `json:"red_gates,omitempty"`
}

// taskQuestion is a question that an agent has asked about a task.
type taskQuestion struct {
	Task     string `json:"task"`
	Question string `json:"question"`
}

// encode returns r as a tool result of at most maxResult bytes. If r is too large, encode shortens its prompt, and its
// other fields too if necessary. The caller of the tool can read the full text from a file. Unless an existing copy of
// the prompt is enough for that, encode calls `save`, which stores the whole result and returns the file's path.
func (r result) encode(save func([]byte) string) *mcp.CallToolResult {
	if r.fits() {
		return toolResult(r, r)
	}

	brief := r
	brief.Prompt = ""
	brief.PromptFile = r.promptCopy
	promptHasNoFile := r.Prompt != "" && r.promptCopy == ""
	if quotedSize(brief) > maxBrief || promptHasNoFile {
		// The saved result's file is named after a hash of its content. The elapsed time changes with every call, so it
		// is cleared to let a repeated call reuse the same file.
		r.ElapsedSeconds = 0
		brief.ResultFile = save([]byte(jsontext.Of(r)))
		brief.shorten()
	}
	if r.Prompt == "" {
		return toolResult(brief, brief)
	}

	// A result is sent both as structured content and as text. Only the structured content gets the prompt, or as much
	// of it as fits. The text form names the file that holds the whole prompt instead.
	text := brief
	text.Next = "Read the whole prompt in " + cmp.Or(brief.PromptFile, brief.ResultFile) + ". " + brief.Next
	structured := brief
	structured.Prompt = r.Prompt
	for limit := min(len(r.Prompt), maxResult); size(toolResult(structured, text)) > maxResult && limit > 0; {
		limit = limit * 9 / 10
		structured.Next = text.Next
		structured.Prompt = loop.Excerpt(r.Prompt, limit)
	}
	return toolResult(structured, text)
}

// fits reports whether the result can be sent whole.
func (r result) fits() bool { return size(toolResult(r, r)) <= maxResult }

// shorten cuts the texts and lists of r in passes, until r takes at most maxBrief bytes or cannot be cut further. Each
// pass allows half the length that the pass before allowed.
func (r *result) shorten() {
	// r is a shallow copy of the full result. The slices and the struct that will be edited in place are cloned first,
	// so that the full result stays unchanged.
	r.Gates = slices.Clone(r.Gates)
	r.Events = slices.Clone(r.Events)
	if r.Sandbox != nil {
		r.Sandbox = new(*r.Sandbox)
	}
	for limit := 512; limit > 0 && quotedSize(*r) > maxBrief; limit /= 2 {
		r.cutLists(limit / 8)
		r.cutTexts(limit)
	}
}

// cutLists shortens the lists in r to at most `most` items each. Lists whose items are large are cut to fewer. If there
// are too many gates, those that passed are dropped first.
func (r *result) cutLists(most int) {
	if len(r.Gates) > most {
		r.Gates = slices.DeleteFunc(r.Gates, func(g loop.GateSummary) bool { return g.Passed })
	}
	r.Gates = first(r.Gates, most)
	r.Workers = first(r.Workers, most)
	r.Warnings = first(r.Warnings, most)
	r.Activity = first(r.Activity, most/8)
	r.Questions = first(r.Questions, most/16)
	r.RedGates = first(r.RedGates, most/32)
	if s := r.Sandbox; s != nil {
		s.Containers = first(s.Containers, most)
		s.Removed = first(s.Removed, most)
		s.Notes = first(s.Notes, most)
	}
}

// cutTexts cuts each text in r that can be long to `limit` bytes, and marks the cut with an ellipsis.
func (r *result) cutTexts(limit int) {
	cut := func(text *string) {
		if len(*text) > limit {
			*text = strings.ToValidUTF8((*text)[:limit], "") + "…"
		}
	}
	cut(&r.Reason)
	cut(&r.Judgement)
	for i := range r.Gates {
		cut(&r.Gates[i].Command)
	}
	for i := range r.Events {
		cut(&r.Events[i].Text)
	}
}

func first[T any](items []T, most int) []T { return items[:min(len(items), most)] }

func toolResult(structured, text result) *mcp.CallToolResult {
	return mcp.NewToolResultStructured(structured, jsontext.Of(text))
}

// size returns how many bytes value takes in a JSON-RPC message.
func size(value any) int {
	data, _ := json.Marshal(value)
	return len(data)
}

// quotedSize returns how many bytes r takes as a tool result's text, where its JSON is quoted inside a JSON string.
// That is never less than r takes as structured content.
func quotedSize(r result) int { return size(jsontext.Of(r)) }
