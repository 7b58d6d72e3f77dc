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
	// resultLines is how many lines of a tool's output are shown.
	resultLines = 3
	// lineBytes is how many bytes are shown of one line of a tool's argument or output.
	lineBytes = 200
	// maxTodos is the most items of an agent's to-do list that are shown for one update of the list.
	maxTodos = 12
	// maxOpenCalls is how many tool calls without a result are remembered for one worker.
	maxOpenCalls = 256
)

// agentStream holds what [Live] needs to remember about the earlier events from one worker's agent.
type agentStream struct {
	// calls maps the id of each tool call that has no result yet to the line of output that describes the call.
	calls map[string]string
	// lastCall is the id of the tool call that the previous event showed, or "" if that event showed none.
	lastCall string
	// todos is the agent's to-do list as it was last shown.
	todos []agent.Todo
}

// Agent shows one event from a worker's agent, such as a message or a tool call. It shows nothing unless the option
// Stream is set.
func (v *Live) Agent(worker int, e agent.Event) {
	if !v.options.Stream {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	stream := v.workers[worker]
	if stream == nil || len(stream.calls) > maxOpenCalls {
		stream = &agentStream{calls: map[string]string{}}
		v.workers[worker] = stream
	}

	v.startEvent(worker)
	lastCall := stream.lastCall
	stream.lastCall = ""
	switch e.Kind {
	case agent.EventText:
		v.showText(e)
	case agent.EventToolCall:
		stream.calls[e.ID] = v.callLine(e)
		if !isTodoTool(e.Tool) {
			v.add(lineToolCall, stream.calls[e.ID])
			stream.lastCall = e.ID
		}
	case agent.EventToolResult:
		if e.Failed || !isTodoTool(e.Tool) {
			v.showResult(e, stream.calls[e.ID], lastCall == e.ID)
		}
		delete(stream.calls, e.ID)
	case agent.EventTodos:
		v.showTodos(e.Todos, stream.todos)
		stream.todos = e.Todos
	case agent.EventNotice:
		v.add(lineNotice, report.OneLine(e.Text))
	}

	v.screen.queue(v.lines)
	if v.flusher == nil {
		v.flusher = time.AfterFunc(flushDelay, v.Close)
	}
}

func (v *Live) showText(e agent.Event) {
	if e.Subagent {
		v.addExcerpt(lineToolOutput, "subagent: "+strings.TrimSpace(e.Text))
		return
	}
	for text := range strings.Lines(strings.Trim(e.Text, "\r\n")) {
		v.add(lineAgentText, cleanLine(text))
	}
}

// isTodoTool reports whether a tool writes the agent's to-do list. The list is shown in place of such a tool's calls.
func isTodoTool(tool string) bool {
	return strings.EqualFold(tool, "todowrite") || tool == "write_todos"
}

func (v *Live) callLine(e agent.Event) string {
	tool := report.OneLine(e.Tool)
	if e.Subagent {
		tool = "subagent " + tool
	}
	argument, rest, _ := strings.Cut(strings.TrimSpace(e.Text), "\n")
	argument = clip(argument)
	if rest != "" {
		argument += " …"
	}
	return tool + "  " + argument
}

// showResult shows a tool's output below callLine, which describes the tool call. Tool calls can overlap, so other
// lines may have been printed since callLine. In that case isBelowCall is false, and callLine is printed again first.
func (v *Live) showResult(e agent.Event, callLine string, isBelowCall bool) {
	silent := strings.TrimSpace(e.Text) == ""
	if silent && !e.Failed {
		return
	}
	if !isBelowCall && callLine != "" {
		v.add(lineToolCall, callLine)
	}
	switch {
	case silent:
		v.add(lineToolError, "failed")
	case e.Failed:
		v.addExcerpt(lineToolError, e.Text)
	default:
		v.addExcerpt(lineToolOutput, e.Text)
	}
}

// addExcerpt adds the first few non-blank lines of a tool's result to the live output. The first line gets the kind k,
// which can mark it as an error. The other lines get the kind lineToolOutput.
func (v *Live) addExcerpt(k lineKind, text string) {
	for shown := 0; text != ""; {
		var first string
		first, text, _ = strings.Cut(text, "\n")
		first = clip(first)
		if first == "" {
			continue
		}
		shown++
		if shown == resultLines && strings.TrimSpace(text) != "" {
			v.add(k, strings.TrimSuffix(first, "…")+" …")
			return
		}
		v.add(k, first)
		k = lineToolOutput
	}
}

// clip removes control characters from a line of an agent's output, and shortens the line to lineBytes bytes.
func clip(text string) string {
	if len(text) <= lineBytes {
		return cleanLine(text)
	}
	return cleanLine(strings.ToValidUTF8(text[:lineBytes], "")) + "…"
}

// showTodos shows how much of the agent's to-do list is done, and the items that differ from the previous list,
// `before`. An agent sends the whole list each time, so showing every item would repeat most of them.
func (v *Live) showTodos(list, before []agent.Todo) {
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

	v.add(lineTodoCount, fmt.Sprintf("To do: %d of %d done", done, len(list)))
	for _, todo := range changed[:min(len(changed), maxTodos)] {
		k := lineTodoOpen
		if todo.Done {
			k = lineTodoDone
		} else if todo.Active {
			k = lineTodoActive
		}
		v.add(k, clip(report.OneLine(todo.Text)))
	}
	if more := len(changed) - maxTodos; more > 0 {
		v.add(lineToolOutput, fmt.Sprintf("and %d more", more))
	}
}
