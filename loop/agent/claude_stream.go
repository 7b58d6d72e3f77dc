package agent

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"ralph/loop"
)

// claudeStream reads Claude Code's events, which Amp's follow.
type claudeStream struct {
	*transcript
	// replies holds the ids of the latest replies. Each comes as one event per block, with its usage repeated.
	replies []string
	// opening is the output that has been counted for the main agent's current reply.
	opening int64
	// apiError is the code of the error that the next result will report.
	apiError string
	resetsAt time.Time
	// turns is the sum over the results so far.
	turns   int
	todos   []Todo
	todoIDs []string
}

func parseClaude(t *transcript) func(value) { return (&claudeStream{transcript: t}).line }

func (s *claudeStream) line(e value) {
	switch e.get("type").text() {
	case "stream_event":
		s.partial(e.get("event"))
	case "assistant":
		s.assistant(e)
	case "user":
		s.user(e)
	case "system":
		s.system(e)
	case "rate_limit_event":
		info := e.get("rate_limit_info")
		if s.resetsAt = (time.Time{}); info.get("status").is("rejected") && info.get("resetsAt").count() > 0 {
			s.resetsAt = time.Unix(info.get("resetsAt").count(), 0)
		}
	case "result":
		s.conclude(e)
	}
}

func (s *claudeStream) partial(event value) {
	switch event.get("type").text() {
	case "content_block_delta":
		s.progress()
	case "message_start":
		s.reply(event.get("message"))
		s.opening = event.get("message", "usage", "output_tokens").count()
	case "message_delta":
		s.spent(loop.Usage{Output: max(event.get("usage", "output_tokens").count()-s.opening, 0)})
	}
}

// reply counts a reply's tokens once. They stand in for the result's, if none comes.
func (s *claudeStream) reply(message value) {
	id := message.get("id").text()
	if id != "" && slices.Contains(s.replies, id) {
		return
	}
	s.replies = append(s.replies[max(len(s.replies)-16, 0):], excerpt(id, maxDetail))
	usage := claudeUsage(message.get("usage"))
	usage.Turns = 1
	s.spent(usage)
}

func claudeUsage(usage value) (u loop.Usage) {
	for key, n := range usage.fields() {
		switch key {
		case "input_tokens", "inputTokens":
			u.Input = n.count()
		case "output_tokens", "outputTokens":
			u.Output = n.count()
		case "cache_read_input_tokens", "cacheReadInputTokens":
			u.CacheRead = n.count()
		case "cache_creation_input_tokens", "cacheCreationInputTokens":
			u.CacheWrite = n.count()
		}
	}
	return u
}

func (s *claudeStream) assistant(e value) {
	var message, apiError value
	for key, field := range e.fields() {
		switch key {
		case "message":
			message = field
		case "parent_tool_use_id":
			s.subagent = field != "null"
		case "error":
			apiError = field.get()
		}
	}
	if s.apiError = apiError.start(maxDetail); apiError != "" {
		return // The CLI wrote this message, and the result repeats it.
	}
	s.progress()
	s.reply(message)
	for block := range message.get("content").items() {
		switch block.get("type").text() {
		case "text":
			s.said(block.get("text").text())
		case "tool_use":
			name, input := block.get("name").text(), block.get("input")
			s.called(block.get("id").text(), name, input)
			if name == "TodoWrite" {
				s.planned(input.get("todos"))
			}
		}
	}
}

func (s *claudeStream) user(e value) {
	s.subagent = e.get("parent_tool_use_id") != ""
	for block := range e.get("message", "content").items() {
		var id, content, failed value
		for key, field := range block.fields() {
			switch key {
			case "tool_use_id":
				id = field
			case "content":
				content = field
			case "is_error":
				failed = field
			}
		}
		if id == "" {
			continue
		}
		tool := s.calls[id.text()].tool
		s.returned(id.text(), content, failed.isTrue())
		if tool == "TaskCreate" || tool == "TaskUpdate" {
			s.taskChanged(e.get("tool_use_result"))
		}
	}
}

func (s *claudeStream) taskChanged(change value) {
	status := change.get("statusChange", "to")
	if task := change.get("task"); task != "" && len(s.todos) < maxTracked {
		s.todoIDs = append(s.todoIDs, task.get("id").start(maxDetail))
		s.todos = append(s.todos, Todo{Text: task.get("subject").start(maxDetail)})
	} else if i := slices.Index(s.todoIDs, change.get("taskId").text()); i >= 0 && status != "" {
		s.todos[i] = newTodo(s.todos[i].Text, status)
	} else {
		return
	}
	s.emit(Event{Kind: EventTodos, Todos: slices.Clone(s.todos)})
}

func (s *claudeStream) system(e value) {
	s.subagent = false
	switch e.get("subtype").text() {
	case "init":
		if s.verdict.Kind != "" {
			s.progress() // Another turn begins.
		}
		for server := range e.get("mcp_servers").items() {
			if server.get("status").is("failed") {
				s.notice("MCP server " + server.get("name").text() + " did not start")
			}
		}
	case "thinking_tokens", "task_progress":
		s.progress()
	case "api_retry":
		// The CLI bounds these itself, and its result says more than they do.
		words := "the connection failed"
		if status := e.get("error_status"); status != "" {
			words = status.text() + " " + e.get("error").text()
		}
		s.retry(s.failure(e.get("error_status").count(), words), maxReconnections)
	case "model_fallback":
		s.notice("switched from " + e.get("original_model").text() + " to " + e.get("fallback_model").text())
	}
}

// conclude reads a result. Its cost and modelUsage are totals for the run, subagents included.
func (s *claudeStream) conclude(e value) {
	var total loop.Usage
	for _, model := range e.get("modelUsage").fields() {
		total = total.Plus(claudeUsage(model))
	}
	if total.Tokens() == 0 {
		total = claudeUsage(e.get("usage"))
	}
	if total.Tokens() > 0 {
		s.usage = total
	}
	s.meter.isOn = true
	s.turns += int(e.get("num_turns").count())
	s.usage.Turns, s.usage.CostUSD = s.turns, e.get("total_cost_usd").dollars()
	s.usage.API = time.Duration(e.get("duration_api_ms").count()) * time.Millisecond

	s.subagent = false
	for denial := range e.get("permission_denials").items() {
		s.denied(newCall(denial.get("tool_name").text(), denial.get("tool_input")))
	}
	subtype, words := e.get("subtype").text(), cmp.Or(e.get("result"), e.get("error")).text()
	if !e.get("is_error").isTrue() && !strings.HasPrefix(subtype, "error") {
		s.message = words
		s.finished()
		return
	}
	for item := range e.get("errors").items() {
		words = strings.TrimSpace(words + "\n" + item.text())
	}
	codes := s.apiError + " " + e.get("api_error").text() + " " + e.get("terminal_reason").text()
	ending := s.failure(e.get("api_error_status").count(), words+"\n"+codes)
	ending.Detail = excerpt(cmp.Or(words, subtype), maxDetail)
	if strings.HasPrefix(subtype, "error_max_") {
		ending = loop.Ending{Kind: loop.Capped, Detail: ending.Detail}
	}
	s.ended(until(ending, s.resetsAt))
}
