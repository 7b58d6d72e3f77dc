package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/tail"
)

const (
	// maxRetries is the usual limit on how many times in a row a CLI may retry a failed request before ralph stops it.
	// A few quick retries let the agent keep its context through a short fault. After a longer fault, the loop does the
	// waiting.
	maxRetries = 2
	// maxReconnections is how many times in a row a CLI may reconnect. It is above every CLI's own limit, so it stops
	// only a CLI that has been set up to retry for ever.
	maxReconnections = 20
	// maxText is the most bytes of the agent's words that an event holds.
	maxText = 4000
	// maxDetail is the most bytes that are kept of a tool's name, argument or output, or of an error message.
	maxDetail = 600
	// maxTracked is the most entries in a list that grows with a CLI's output or with a project's files, such as the
	// agent's to-do list.
	maxTracked = 256
)

// transcript holds what is known about a run so far. A backend's parser reports each event through the methods whose
// names begin with "on". The transcript passes events on for display, enforces the budget, and decides the ending.
type transcript struct {
	backend    Backend
	req        Request
	watchdog   watchdog
	classifier classifier

	// log is the end of the CLI's standard error, with any plain text that it printed before the model answered.
	log tail.Buffer
	// reported is the ending that the CLI itself has reported. Its Kind is empty until the CLI reports an ending.
	reported loop.Ending
	// retrying is the error after which the CLI is retrying its request. Its Kind is empty while the CLI makes
	// progress.
	retrying loop.Ending
	// retries counts the CLI's failures since it last made progress.
	retries int
	// worked says that the model or a tool has done something.
	worked bool
	// message is the main agent's latest message, which is its final message if the run finishes now.
	message string
	usage   loop.Usage
	replies replyMeter
	tools   toolLog
	// inSubagent says that the event which is being read comes from a subagent.
	inSubagent bool
}

// newTranscript returns an empty transcript. The transcript calls stop when the run must be ended.
func newTranscript(b Backend, req Request, stop context.CancelFunc) *transcript {
	return &transcript{
		backend:    b,
		req:        req,
		watchdog:   watchdog{stop: stop},
		classifier: classifier{backend: b, now: time.Now},
		tools:      toolLog{running: make(map[string]toolCall)},
	}
}

// onProgress notes that the model or a tool did something. It clears any retry and any ending that the CLI has
// reported, and restarts the watchdog's count of silence.
func (t *transcript) onProgress() {
	t.worked = true
	t.retries = 0
	t.retrying.Kind = ""
	t.reported.Kind = ""
	t.watchdog.restart(0)
}

func (t *transcript) emit(e Event) {
	if t.req.OnEvent != nil {
		e.Subagent = t.inSubagent
		t.req.OnEvent(e)
	}
}

// onText passes text that the agent has written on for display. The text need not be the agent's final message.
func (t *transcript) onText(text string) {
	t.onProgress()
	if strings.TrimSpace(text) != "" {
		t.emit(Event{Kind: EventText, Text: excerpt(text, maxText)})
	}
}

func (t *transcript) onNotice(text string) {
	t.emit(Event{Kind: EventNotice, Text: excerpt(text, maxDetail)})
}

// onToolCall reports the start of a tool call. The input is a string, or an object that holds the arguments.
func (t *transcript) onToolCall(id, tool string, input jsonValue) {
	t.onProgress()
	id = excerpt(id, maxDetail)
	call := newToolCall(tool, input)
	t.tools.begin(id, call)
	t.emit(Event{Kind: EventToolCall, ID: id, Tool: call.tool, Text: call.argument})
}

// onToolResult reports the end of a tool call. The output is a string, or an array of content blocks.
func (t *transcript) onToolResult(id string, output jsonValue, failed bool) {
	t.onProgress()
	call, known := t.tools.end(id, failed)
	if !known || t.req.OnEvent == nil {
		return
	}
	// If the output is an array of content blocks, only the first block that has text is shown.
	for block := range output.items() {
		output = block.get("text")
		if output != "" {
			break
		}
	}
	text := output.shortText(maxDetail)
	t.emit(Event{Kind: EventToolResult, ID: strings.Clone(id), Tool: call.tool, Text: text, Failed: failed})
}

// onDenial reports a tool call that the CLI's permissions refused.
func (t *transcript) onDenial(call toolCall) {
	denial := Denial{Tool: call.tool, Text: call.argument}
	if isNew := t.tools.addDenial(denial); isNew {
		t.onNotice("not allowed: " + denial.String())
	}
}

// onTodos reports the agent's to-do list. It understands the field names that any of the CLIs use for an item. It does
// nothing if `items` is empty or is not an array.
func (t *transcript) onTodos(items jsonValue) {
	var todos []Todo
	for item := range items.items() {
		text := cmp.Or(item.get("content"), item.get("text"), item.get("description"))
		todo := newTodo(text.shortText(maxDetail), item.get("status"))
		todo.Done = todo.Done || item.get("completed").isTrue()
		todos = append(todos, todo)
		if len(todos) == maxTracked {
			break
		}
	}
	if len(todos) > 0 {
		t.emit(Event{Kind: EventTodos, Todos: todos})
	}
}

// onUsage adds to the usage of the run, and stops the run if it has used up its budget.
func (t *transcript) onUsage(more loop.Usage) {
	t.usage = t.usage.Plus(more)
	t.replies.add(more)
	switch budget := t.req.Budget; {
	case budget.CostUSD > 0 && t.usage.Cost() >= budget.CostUSD:
		t.haltAtCap(fmt.Sprintf("the agent spent the $%.2f that was left", budget.CostUSD))
	case budget.Tokens > 0 && t.usage.Tokens() >= budget.Tokens:
		t.haltAtCap(fmt.Sprintf("the agent used the %d tokens that were left", budget.Tokens))
	}
}

// onNextTurn reports that the agent is about to call its model again. It stops the run if the agent has already made as
// many model calls as --max-turns allows. It is for a CLI that cannot enforce that limit by itself.
func (t *transcript) onNextTurn() {
	if limit := t.req.Agent.MaxTurns; limit > 0 && t.usage.Turns >= limit {
		t.haltAtCap(fmt.Sprintf("the agent used its %d turns", limit))
	}
}

func (t *transcript) haltAtCap(detail string) {
	t.watchdog.halt(loop.Ending{Kind: loop.Capped, Detail: detail})
}

// onEndlessRetry reports an error that the CLI might go on retrying for ever. The run is stopped after a few retries.
func (t *transcript) onEndlessRetry(message string) {
	t.onRetry(t.classifier.classify(0, message), maxRetries)
}

// onBoundedRetry reports an error that the CLI will retry a limited number of times. If the error is [loop.Limited] or
// [loop.Denied], ralph stops the run after maxRetries. For any other error, such as a lost connection, it allows
// maxReconnections, because the CLI may recover without losing the agent's context.
func (t *transcript) onBoundedRetry(status int64, message string) {
	failure := t.classifier.classify(status, message)
	if failure.Kind == loop.Limited || failure.Kind == loop.Denied {
		t.onRetry(failure, maxRetries)
	} else {
		t.onRetry(failure, maxReconnections)
	}
}

// onRetry reports an error that the CLI will retry. It stops the run once the number of such errors in a row exceeds
// `limit`.
func (t *transcript) onRetry(failure loop.Ending, limit int) {
	t.retrying = failure
	t.retries++
	t.onNotice("retrying: " + failure.Detail)
	if t.retries > limit {
		t.watchdog.halt(failure)
	} else if failure.Kind == loop.Limited {
		t.watchdog.restart(rateLimitWait)
	}
}

// onEnd records the outcome that the CLI has reported for its run. ralph then stops the CLI if it neither exits nor
// makes new progress within exitWait.
func (t *transcript) onEnd(ending loop.Ending) {
	t.reported = ending
	t.watchdog.restart(exitWait)
}

// onFinish reports that the run ended normally.
func (t *transcript) onFinish() { t.onEnd(loop.Ending{Kind: loop.Finished}) }

// onFailure reports that the run ended with an error. The status is an HTTP status, or zero if that is unknown.
func (t *transcript) onFailure(status int64, message string) {
	t.onEnd(t.classifier.classify(status, message))
}

// result returns the result of the run. Call it after the CLI has exited and all its output has been read.
func (t *transcript) result(exit proc.Exit) Result {
	t.worked = t.worked || t.reported.Kind == loop.Finished || t.usage.Tokens() > 0 || t.usage.Cost() > 0
	r := Result{
		Ending:    t.ending(exit),
		Usage:     t.usage,
		Costliest: t.replies.costliestOf(t.usage),
		Tools:     t.tools.counts,
		Denials:   t.tools.denials,
		Worked:    t.worked,
	}
	r.Ending.ExitCode = exit.Code
	if t.backend.printsPlainText() {
		// A plain-text agent has worked only if it printed something on standard output. Standard error may hold just
		// the shell's complaint about a missing program.
		r.Worked = t.message != ""
	}
	if r.Ending.Kind == loop.Finished {
		r.Message = t.message
	}
	return r
}

// excerpt shortens text to about limit bytes. The result is a copy, so it does not keep the whole text in memory.
func excerpt(text string, limit int) string { return strings.Clone(loop.Excerpt(text, limit)) }
