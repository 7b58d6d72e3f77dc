package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/tail"
)

const (
	// maxRetries is how often in a row a CLI may try again by itself. A few quick
	// tries save the agent's context from a blip; longer waits are ralph's.
	maxRetries = 2
	// maxReconnections is more than any CLI allows itself, unless it is set up to go on for ever.
	maxReconnections = 20
	// maxText bounds the agent's words in an event, and maxDetail any other text.
	maxText, maxDetail = 4000, 600
	// maxTracked bounds each list that a stream can make grow.
	maxTracked = 256
)

// transcript is what is known about a run so far. Parsers report to it in
// common terms; it counts, enforces the budget, and decides the ending.
type transcript struct {
	watchdog
	backend Backend
	req     Request
	now     func() time.Time

	mu      sync.Mutex // Held while either stream is being read.
	out     lines
	log     lines
	logTail tail.Buffer
	// plain is the output of a CLI that prints no events.
	plain *message

	// verdict is how the CLI says that the run ended; its Kind is empty until it does.
	verdict loop.Ending
	// retried is the error that the CLI is trying to get past, for the retries-th time.
	retried loop.Ending
	retries int
	worked  bool
	message string
	usage   loop.Usage
	meter   replyMeter
	tools   []loop.ToolCount
	denials []Denial
	// calls are those in progress, by id.
	calls map[string]call
	// subagent is set while the line being read is a subagent's.
	subagent bool
}

// call is a use of a tool. Its subject is the argument that says most about it.
type call struct{ tool, subject string }

func newCall(tool string, input value) call { return call{excerpt(tool, maxDetail), subject(input)} }

func newTranscript(b Backend, req Request, stop context.CancelFunc) *transcript {
	t := &transcript{backend: b, req: req, now: time.Now, calls: make(map[string]call)}
	t.stop = stop
	return t
}

// progress notes that the model or a tool did something, so the run is neither failing nor over.
func (t *transcript) progress() {
	t.worked, t.retries, t.retried.Kind, t.verdict.Kind = true, 0, "", ""
	t.expect(0)
}

func (t *transcript) emit(e Event) {
	if t.req.OnEvent != nil {
		e.Subagent = t.subagent
		t.req.OnEvent(e)
	}
}

// said reports words of the agent, final or not.
func (t *transcript) said(text string) {
	t.progress()
	if strings.TrimSpace(text) != "" {
		t.emit(Event{Kind: EventText, Text: excerpt(text, maxText)})
	}
}

func (t *transcript) notice(text string) {
	t.emit(Event{Kind: EventNotice, Text: excerpt(text, maxDetail)})
}

// called reports a tool call. Its input is a string, or an object of arguments.
func (t *transcript) called(id, tool string, input value) {
	t.progress()
	id, c := excerpt(id, maxDetail), newCall(tool, input)
	if len(t.calls) == maxTracked {
		clear(t.calls)
	}
	t.calls[id] = c
	t.count(c.tool).Calls++
	t.emit(Event{Kind: EventToolCall, ID: id, Tool: c.tool, Text: c.subject})
}

// returned reports a tool's result. Its output is a string, or an array of content blocks.
func (t *transcript) returned(id string, output value, failed bool) {
	t.progress()
	c, known := t.calls[id]
	if !known {
		return
	}
	delete(t.calls, id)
	if failed {
		t.count(c.tool).Errors++
	}
	if t.req.OnEvent == nil {
		return
	}
	for block := range output.items() {
		if output = block.get("text"); output != "" {
			break
		}
	}
	text := output.start(maxDetail)
	t.emit(Event{Kind: EventToolResult, ID: strings.Clone(id), Tool: c.tool, Text: text, Failed: failed})
}

func (t *transcript) count(tool string) *loop.ToolCount {
	i := slices.IndexFunc(t.tools, func(c loop.ToolCount) bool { return c.Name == tool })
	if i >= 0 {
		return &t.tools[i]
	}
	if len(t.tools) == maxTracked {
		return new(loop.ToolCount)
	}
	t.tools = append(t.tools, loop.ToolCount{Name: tool})
	return &t.tools[len(t.tools)-1]
}

// subject is the argument that says most about a call.
func subject(input value) string {
	for _, key := range []string{"command", "file_path", "filePath", "pattern", "path", "url", "query", "description"} {
		if argument := input.get(key); argument != "" {
			return argument.start(maxDetail)
		}
	}
	if input == "{}" {
		return ""
	}
	return input.start(maxDetail)
}

// planned reports a to-do list, if items is one. The CLIs differ only in their field names.
func (t *transcript) planned(items value) {
	var todos []Todo
	for item := range items.items() {
		text := cmp.Or(item.get("content"), item.get("text"), item.get("description"))
		todo := newTodo(text.start(maxDetail), item.get("status"))
		todo.Done = todo.Done || item.get("completed").isTrue()
		if todos = append(todos, todo); len(todos) == maxTracked {
			break
		}
	}
	if len(todos) > 0 {
		t.emit(Event{Kind: EventTodos, Todos: todos})
	}
}

func newTodo(text string, status value) Todo {
	return Todo{Text: text, Done: status.is("completed"), Active: status.is("in_progress")}
}

// spent adds to the usage, and stops a run that has used up its budget.
func (t *transcript) spent(more loop.Usage) {
	t.usage = t.usage.Plus(more)
	t.meter.add(more)
	switch budget := t.req.Budget; {
	case budget.CostUSD > 0 && t.usage.Cost() >= budget.CostUSD:
		t.halt(loop.Ending{Kind: loop.Capped, Detail: fmt.Sprintf("the agent spent the $%.2f that was left", budget.CostUSD)})
	case budget.Tokens > 0 && t.usage.Tokens() >= budget.Tokens:
		t.halt(loop.Ending{Kind: loop.Capped, Detail: fmt.Sprintf("the agent used the %d tokens that were left", budget.Tokens)})
	}
}

// goesOn notes that the agent wants another turn, for a CLI that cannot cap them itself.
func (t *transcript) goesOn() {
	if limit := t.req.Agent.MaxTurns; limit > 0 && t.usage.Turns >= limit {
		t.halt(loop.Ending{Kind: loop.Capped, Detail: fmt.Sprintf("the agent used its %d turns", limit)})
	}
}

// retrying reports an error that the CLI might try without end to get past. That is not progress.
func (t *transcript) retrying(words string) { t.retry(t.failure(0, words), maxRetries) }

// reconnecting reports an error that the CLI tries a few times to get past, by its own count. A lost connection is
// left to it, since it keeps the agent's context and may change to another transport.
func (t *transcript) reconnecting(status int64, words string) {
	if failure := t.failure(status, words); failure.Kind == loop.Limited || failure.Kind == loop.Denied {
		t.retry(failure, maxRetries)
	} else {
		t.retry(failure, maxReconnections)
	}
}

// retry stops the run once the CLI has failed more than limit times in a row.
func (t *transcript) retry(failure loop.Ending, limit int) {
	t.retried = failure
	t.retries++
	t.notice("retrying: " + failure.Detail)
	if t.retries > limit {
		t.halt(failure)
	} else if failure.Kind == loop.Limited {
		t.expect(limitPatience)
	}
}

// ended reports the CLI's last word. Only progress reopens the run.
func (t *transcript) ended(verdict loop.Ending) {
	t.verdict = verdict
	t.expect(linger)
}

func (t *transcript) finished() { t.ended(loop.Ending{Kind: loop.Finished}) }

func (t *transcript) failed(status int64, words string) { t.ended(t.failure(status, words)) }

// result is called once, after the process has exited.
func (t *transcript) result(exit proc.Exit) Result {
	t.flush(exit)
	t.worked = t.worked || t.verdict.Kind == loop.Finished || t.usage.Tokens() > 0 || t.usage.Cost() > 0
	r := Result{Ending: t.ending(exit), Usage: t.usage, Tools: t.tools, Denials: t.denials, Worked: t.worked}
	if t.plain != nil {
		r.Worked = t.message != "" // The shell's complaint about a missing command is not work.
	}
	r.Ending.ExitCode = exit.Code
	r.Dearest = t.meter.dearestOf(t.usage)
	if r.Ending.Kind == loop.Finished {
		r.Message = t.message
	}
	return r
}

// excerpt does not keep the rest of text in memory.
func excerpt(text string, limit int) string { return strings.Clone(loop.Excerpt(text, limit)) }
