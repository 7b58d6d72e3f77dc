package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

const (
	// maxResult leaves room, within 10 kB, for the JSON-RPC envelope.
	maxResult = 9600
	// maxBrief bounds a result without its prompt, which is sent twice.
	maxBrief = 4000
	maxError = 1500
)

// result is what every tool returns. Some clients show the model only the
// structured content and others only the text, so both hold all of it.
type result struct {
	loop.Summary
	Checking  bool          `json:"checking,omitempty"`
	Accepted  *bool         `json:"accepted,omitempty"`
	Judgement string        `json:"judgement,omitempty"`
	Warnings  []string      `json:"warnings,omitempty"`
	Events    []event       `json:"events,omitzero"`
	Cursor    *int64        `json:"cursor,omitempty"`
	More      bool          `json:"more,omitempty"`
	Sandbox   *SandboxState `json:"sandbox,omitempty"`
	// Questions are those that wait for the user's answer.
	Questions []asked   `json:"questions,omitempty"`
	Activity  []string  `json:"activity,omitempty"`
	RedGates  []redGate `json:"red_gates,omitempty"`
	// Outcome says what has come of a decision.
	Outcome string        `json:"outcome,omitempty"`
	Loops   []loopLine    `json:"loops,omitzero"`
	Work    []workLine    `json:"work,omitempty"`
	Details string        `json:"details,omitempty"`
	Files   []report.File `json:"files,omitzero"`
	Diff    string        `json:"diff,omitempty"`
	// Next says what to do now.
	Next string `json:"next,omitempty"`
	// PromptFile and ResultFile are set when they hold what had to be left out.
	PromptFile string `json:"prompt_file,omitempty"`
	ResultFile string `json:"result_file,omitempty"`
	Prompt     string `json:"prompt,omitempty"`

	state      loop.State
	promptCopy string
}

// event is a line of the log.
type event struct {
	At       time.Time `json:"at"`
	Text     string    `json:"text"`
	Trouble  bool      `json:"trouble,omitempty"`
	RedGates []redGate `json:"red_gates,omitempty"`
}

// asked is a task's question.
type asked struct {
	Task     string `json:"task"`
	Question string `json:"question"`
}

// maxQuestions is how many one result shows. The next come as these are answered.
const maxQuestions = 5

// now is the result that tells where the loop stands.
func (c call) now() (result, error) { return c.shown(c.project.Status(c.loop)) }

func (c call) shown(s loop.State, err error) (result, error) {
	return c.replied(control.Reply{State: s}, err)
}

func (c call) replied(reply control.Reply, err error) (result, error) {
	if err != nil {
		return result{}, err
	}
	s := reply.State
	r := result{Summary: s.Summary(time.Now()), Prompt: reply.Prompt, state: s, promptCopy: reply.PromptFile}
	if c.server.spawnedBy == "" {
		r.Next = next(s, reply.Prompt != "")
		for _, aside := range first(s.Questions(), maxQuestions) {
			r.Questions = append(r.Questions, asked{aside.Task, aside.Question})
		}
	}
	if reply.Judged != nil {
		r.Judgement = report.Describe(loop.Event{Judged: reply.Judged})
	}
	return r, nil
}

func next(s loop.State, prompted bool) string {
	switch {
	case prompted:
		return "Do what the prompt says. Then call ralph_complete if its task is done, or else ralph_iterate."
	case s.ID == "":
		return "Start a loop with ralph_start."
	case s.Discarded:
		return "The loop was discarded."
	case len(s.Questions()) > 0 && s.Blocker == "":
		return "Put the questions to the user, and pass each answer on with ralph_task. Do not answer for them."
	case s.Status == loop.StatusCompleted && s.Unmerged != "":
		return "The loop is done, but the user's checkout is unchanged: the work is on the branch " + s.WorkBranch() +
			". Show it with ralph_diff. If the user wants it, call ralph_finish."
	case s.Status == loop.StatusCompleted:
		return "The loop is done. Tell the user; ralph_diff shows the work and its proof."
	case s.Status == loop.StatusLimit:
		return "The work is not done. Tell the user, who can raise the limit with `ralph resume` at a terminal. " +
			"If they ask you to go on, ralph_resume puts that to them where the client can."
	case s.Status == loop.StatusBlocked && len(s.Awaiting()) > 0:
		return "No check proves the work, and no critic is installed. Tell the user to look at it, and to run `" +
			report.AcceptCommand(s) + "` if it is good. That is their decision, so do not run it yourself. " +
			"ralph_task asks them where the client can."
	case s.Status == loop.StatusStopped && s.Unfinished:
		return "The loop has work to do again. Call ralph_resume when the user has made all their decisions."
	case !s.Status.Live():
		return "The work is not done. Tell the user why (ralph_log has the history), and call ralph_resume only if they ask."
	case s.WaitsForTasks():
		return "The loop has no task left, and waits for new ones in its list. ralph_cancel ends it."
	case s.Status == loop.StatusPaused:
		return "Stop working. Call ralph_resume when the user says so."
	case s.Contract.Driver == loop.DriverSelf:
		return "If you drive this loop, go on with its prompt. If you have none, ralph_resume gives it."
	case s.Contract.Driver == loop.DriverHook:
		return "The conversation that started the loop drives it. If its prompt came to you, go on with that."
	}
	return "The loop runs by itself. Follow it with ralph_status and wait_seconds."
}

// encode fits r into maxResult. What does not fit goes to save, which returns the path of a file.
func (r result) encode(save func([]byte) string) *mcp.CallToolResult {
	if whole := toolResult(r, r); size(whole) <= maxResult {
		return whole
	}
	brief := r
	brief.Prompt, brief.PromptFile = "", r.promptCopy
	if quotedSize(brief) > maxBrief || r.Prompt != "" && r.promptCopy == "" {
		r.ElapsedSeconds = 0 // so that asking again writes no new file
		brief.ResultFile = save(marshal(r))
		brief.shorten()
	}
	if r.Prompt == "" {
		return toolResult(brief, brief)
	}
	// The prompt goes into the structured content alone, whole if it can.
	text := brief
	text.Next = "Read the whole prompt in " + cmp.Or(brief.PromptFile, brief.ResultFile) + ". " + brief.Next
	structured := brief
	structured.Prompt = r.Prompt
	for limit := min(len(r.Prompt), maxResult); size(toolResult(structured, text)) > maxResult && limit > 0; {
		limit = limit * 9 / 10
		structured.Next, structured.Prompt = text.Next, loop.Excerpt(r.Prompt, limit)
	}
	return toolResult(structured, text)
}

// shorten cuts every text and list of r, ever more, until it fits. Red gates go last.
func (r *result) shorten() {
	r.Gates, r.Workers, r.Warnings, r.Events = slices.Clone(r.Gates), slices.Clone(r.Workers), slices.Clone(r.Warnings), slices.Clone(r.Events)
	if r.Sandbox != nil {
		r.Sandbox = new(*r.Sandbox)
	}
	for limit := 512; limit > 0 && quotedSize(*r) > maxBrief; limit /= 2 {
		cut := func(text *string) {
			if len(*text) > limit {
				*text = strings.ToValidUTF8((*text)[:limit], "") + "…"
			}
		}
		most := limit / 8
		if len(r.Gates) > most {
			r.Gates = slices.DeleteFunc(r.Gates, func(g loop.GateSummary) bool { return g.Passed })
		}
		r.Gates, r.Workers, r.Warnings = first(r.Gates, most), first(r.Workers, most), first(r.Warnings, most)
		if s := r.Sandbox; s != nil {
			s.Containers, s.Removed, s.Notes = first(s.Containers, most), first(s.Removed, most), first(s.Notes, most)
		}
		r.Questions, r.Activity, r.RedGates = first(r.Questions, most/16), first(r.Activity, most/8), first(r.RedGates, most/32)
		cut(&r.Reason)
		cut(&r.Judgement)
		for i := range r.Gates {
			cut(&r.Gates[i].Command)
		}
		for i := range r.Events {
			cut(&r.Events[i].Text)
		}
	}
}

func first[T any](items []T, most int) []T { return items[:min(len(items), most)] }

func toolResult(structured, text result) *mcp.CallToolResult {
	return mcp.NewToolResultStructured(structured, string(marshal(text)))
}

// marshal is JSON as a model should read it, with < and > left alone.
func marshal(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // this package's values always encode
	return bytes.TrimSpace(out.Bytes())
}

// size is how many bytes value takes on the wire.
func size(value any) int {
	data, _ := json.Marshal(value)
	return len(data)
}

// quotedSize is the size of r as text, which is never less than its size as structured content.
func quotedSize(r result) int { return size(string(marshal(r))) }

// Words are this server's words for the commands and settings that an error names.
func Words() map[loop.Term]string {
	return map[loop.Term]string{
		loop.TermStart: "ralph_start", loop.TermStatus: "ralph_status", loop.TermWatch: "ralph_status",
		loop.TermCancel: "ralph_cancel", loop.TermResume: "ralph_resume", loop.TermPrompt: "ralph_resume",
		loop.TermTasks: "`tasks`", loop.TermProject: "`project`", loop.TermLoop: "`loop`",
		loop.TermParallel: "`parallel`", loop.TermSandbox: "`sandbox`",
		loop.TermBackend: "`backend`", loop.TermModel: "`model`", loop.TermIterations: "`max_iterations`",
		loop.TermMaxCost: "`max_cost_usd`", loop.TermPromise: "`completion_promise`",
	}
}

// failure words an error for a caller that has tools, not a command line.
func failure(err error) *mcp.CallToolResult {
	wording := loop.Word(control.Explain(err), Words())
	text := wording.Error()
	if wording.NamesFlag {
		text += " (only the user can give a flag, at a terminal)"
	}
	return mcp.NewToolResultError(text)
}

// boundFailure shortens every error result, because those of mcp-go's validation quote the caller at any length.
func boundFailure(_ context.Context, _ any, _ *mcp.CallToolRequest, answer any) {
	if r, ok := answer.(*mcp.CallToolResult); ok && r.IsError && len(r.Content) > 0 {
		r.Content = []mcp.Content{mcp.NewTextContent(loop.Excerpt(report.Clean(mcp.GetTextFromContent(r.Content[0])), maxError))}
	}
}
