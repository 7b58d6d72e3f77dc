package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/loop/agent"
	"ralph/loop/report"
)

const (
	// resultLines is how much of a tool's output is shown, and lineBytes how much of one line of it.
	resultLines, lineBytes = 3, 200
	// maxTodos is the longest to-do list that is shown in full.
	maxTodos = 12
	// maxOpenCalls bounds the calls that wait for a result.
	maxOpenCalls = 256
)

// trail is what must be remembered of one worker's stream.
type trail struct {
	// calls holds the line of each call that has no result yet, and last the id of the one just shown.
	calls map[string]string
	last  string
	todos []agent.Todo
}

// Agent shows something that a worker's agent did.
func (v *Live) Agent(worker int, e agent.Event) {
	if !v.options.Stream {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	t := v.workers[worker]
	if t == nil || len(t.calls) > maxOpenCalls {
		t = &trail{calls: map[string]string{}}
		v.workers[worker] = t
	}
	v.begin(worker)
	last := t.last
	t.last = ""
	switch e.Kind {
	case agent.EventText:
		v.said(e)
	case agent.EventToolCall:
		t.calls[e.ID] = v.callLine(e)
		if !keepsTodos(e.Tool) {
			v.add(call, t.calls[e.ID])
			t.last = e.ID
		}
	case agent.EventToolResult:
		if e.Failed || !keepsTodos(e.Tool) {
			v.result(e, t.calls[e.ID], last == e.ID)
		}
		delete(t.calls, e.ID)
	case agent.EventTodos:
		v.todos(e.Todos, t.todos)
		t.todos = e.Todos
	case agent.EventNotice:
		v.add(notice, report.OneLine(e.Text))
	}
	v.screen.queue(v.lines)
	if v.flusher == nil {
		v.flusher = time.AfterFunc(flushDelay, v.Close)
	}
}

func (v *Live) said(e agent.Event) {
	if e.Subagent {
		v.excerpt(output, "subagent: "+strings.TrimSpace(e.Text))
		return
	}
	for text := range strings.Lines(strings.Trim(e.Text, "\r\n")) {
		v.add(said, flat(text))
	}
}

// keepsTodos reports whether a tool's calls are shown better by the list that they make.
func keepsTodos(tool string) bool {
	return strings.EqualFold(tool, "todowrite") || tool == "write_todos"
}

func (v *Live) callLine(e agent.Event) string {
	tool := report.OneLine(e.Tool)
	if e.Subagent {
		tool = "subagent " + tool
	}
	argument, rest, _ := strings.Cut(strings.TrimSpace(e.Text), "\n")
	if argument = clip(argument); rest != "" {
		argument += " …"
	}
	return tool + "  " + argument
}

// result shows a tool's output under its call. Calls overlap, so it repeats one that is not the line above.
func (v *Live) result(e agent.Event, callLine string, follows bool) {
	silent := strings.TrimSpace(e.Text) == ""
	if silent && !e.Failed {
		return
	}
	if !follows && callLine != "" {
		v.add(call, callLine)
	}
	switch {
	case silent:
		v.add(complaint, "failed")
	case e.Failed:
		v.excerpt(complaint, e.Text)
	default:
		v.excerpt(output, e.Text)
	}
}

// excerpt adds the first few lines of text that are not blank, the very first as k.
func (v *Live) excerpt(k kind, text string) {
	for shown := 0; text != ""; {
		var first string
		first, text, _ = strings.Cut(text, "\n")
		if first = clip(first); first == "" {
			continue
		}
		if shown++; shown == resultLines && strings.TrimSpace(text) != "" {
			first, text = strings.TrimSuffix(first, "…")+" …", ""
		}
		v.add(k, first)
		k = output
	}
}

func clip(text string) string {
	if len(text) <= lineBytes {
		return flat(text)
	}
	return flat(strings.ToValidUTF8(text[:lineBytes], "")) + "…"
}

// todos shows the list's progress and the items that changed, since an agent sends it whole each time.
func (v *Live) todos(list, before []agent.Todo) {
	if slices.Equal(list, before) {
		return
	}
	done := 0
	var changed []agent.Todo
	for _, todo := range list {
		if todo.Done {
			done++
		}
		if !slices.Contains(before, todo) {
			changed = append(changed, todo)
		}
	}
	v.add(todos, fmt.Sprintf("To do: %d of %d done", done, len(list)))
	for _, todo := range changed[:min(len(changed), maxTodos)] {
		k := todoOpen
		if todo.Done {
			k = todoDone
		} else if todo.Active {
			k = todoNow
		}
		v.add(k, clip(report.OneLine(todo.Text)))
	}
	if more := len(changed) - maxTodos; more > 0 {
		v.add(output, fmt.Sprintf("and %d more", more))
	}
}
