package agent

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"ralph/loop"
)

// recentReplies is how many earlier replies are remembered, so that the tokens of a reply are counted only once.
const recentReplies = 16

// claudeParser reads the events of Claude Code, and those of Amp, which uses the same format.
type claudeParser struct {
	*transcript
	// replyIDs holds the ids of the latest replies, so that no reply's usage is counted twice. A reply arrives as one
	// event for each of its blocks, and each of those events repeats the reply's usage.
	replyIDs []string
	// countedOutput is how many output tokens of the main agent's current reply have been counted already. Claude Code
	// reports a first count when a reply starts and a total when it ends, so countedOutput is subtracted from that
	// total.
	countedOutput int64
	// apiError is the error code in the latest "assistant" event, if that event had one. It helps to classify the
	// "result" event that follows.
	apiError string
	// resetsAt is when the rate limit ends. It is zero unless the CLI's latest rate-limit event said that a request was
	// rejected.
	resetsAt time.Time
	// turns is the number of calls to the model, which Claude Code calls turns. It is a sum over all the "result"
	// events so far, because one run can print several such events.
	turns int
	// todos is the agent's to-do list, and todoIDs holds the CLI's id for each of its items.
	todos   []Todo
	todoIDs []string
}

func newClaudeParser(t *transcript) func(jsonValue) { return (&claudeParser{transcript: t}).read }

func (p *claudeParser) read(e jsonValue) {
	switch e.get("type").text() {
	case "stream_event":
		p.readPartial(e.get("event"))
	case "assistant":
		p.readAssistant(e)
	case "user":
		p.readUser(e)
	case "system":
		p.readSystem(e)
	case "rate_limit_event":
		p.readRateLimit(e.get("rate_limit_info"))
	case "result":
		p.readResult(e)
	}
}

func (p *claudeParser) readRateLimit(info jsonValue) {
	p.resetsAt = time.Time{}
	if seconds := info.get("resetsAt").count(); seconds > 0 && info.get("status").is("rejected") {
		p.resetsAt = time.Unix(seconds, 0)
	}
}

func isClaudePiece(e jsonValue) bool {
	return e.get("type").is("stream_event") && e.get("event", "type").is("content_block_delta")
}

// readPartial reads an event about a reply that the model is still writing.
func (p *claudeParser) readPartial(event jsonValue) {
	switch event.get("type").text() {
	case "content_block_delta":
		p.onProgress()
	case "message_start":
		p.countReply(event.get("message"))
		p.countedOutput = event.get("message", "usage", "output_tokens").count()
	case "message_delta":
		p.onUsage(loop.Usage{Output: max(event.get("usage", "output_tokens").count()-p.countedOutput, 0)})
	}
}

// countReply adds the tokens of a reply to the run's usage, unless that reply has been counted already. If a "result"
// event arrives later, its totals replace the usage that was added up here.
func (p *claudeParser) countReply(message jsonValue) {
	id := message.get("id").text()
	if id != "" && slices.Contains(p.replyIDs, id) {
		return
	}
	p.replyIDs = append(p.replyIDs[max(len(p.replyIDs)-recentReplies, 0):], excerpt(id, maxDetail))
	usage := claudeUsage(message.get("usage"))
	usage.Turns = 1
	p.onUsage(usage)
}

func claudeUsage(usage jsonValue) (u loop.Usage) {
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

func (p *claudeParser) readAssistant(e jsonValue) {
	var message, apiError jsonValue
	for key, field := range e.fields() {
		switch key {
		case "message":
			message = field
		case "parent_tool_use_id":
			p.inSubagent = field != "null"
		case "error":
			apiError = field.get() // With no keys, get turns a null into the empty value.
		}
	}
	p.apiError = apiError.shortText(maxDetail)
	if apiError != "" {
		return // A message with an error was written by the CLI and not by the model. The result will repeat it.
	}

	p.onProgress()
	p.countReply(message)
	for block := range message.items("content") {
		switch block.get("type").text() {
		case "text":
			p.onText(block.get("text").text())
		case "tool_use":
			name := block.get("name").text()
			input := block.get("input")
			p.onToolCall(block.get("id").text(), name, input)
			if name == "TodoWrite" {
				p.onTodos(input.get("todos"))
			}
		}
	}
}

// readUser reads an event of the type "user", which carries the results of tool calls. Such events hold most of the
// bytes in a stream, so each is read in a single pass.
func (p *claudeParser) readUser(e jsonValue) {
	var results []claudeToolResult
	var details jsonValue
	p.inSubagent = false
	c := e.seek(nil)
	for key := range c.keys {
		switch key {
		case "message":
			results = claudeToolResults(&c)
		case "parent_tool_use_id":
			p.inSubagent = c.value() != "null"
		case "tool_use_result":
			details = c.value()
		}
	}
	for _, result := range results {
		id := result.id.text()
		tool := p.tools.running[id].tool
		p.onToolResult(id, result.content, result.failed.isTrue())
		if tool == "TaskCreate" || tool == "TaskUpdate" {
			p.readTodoChange(details)
		}
	}
}

// claudeToolResult is a block of a message that holds the result of one tool call.
type claudeToolResult struct{ id, content, failed jsonValue }

// claudeToolResults reads the message at the cursor, and returns those of its blocks that are results of tool calls.
func claudeToolResults(c *jsonCursor) (results []claudeToolResult) {
	for key := range c.keys {
		if key != "content" {
			continue
		}
		for range c.elements {
			if result := readClaudeBlock(c); result.id != "" {
				results = append(results, result)
			}
		}
	}
	return results
}

// readClaudeBlock reads one content block of a message, starting at the cursor. If the block is not the result of a
// tool call, the returned id is empty.
func readClaudeBlock(c *jsonCursor) (result claudeToolResult) {
	for key := range c.keys {
		switch key {
		case "tool_use_id":
			result.id = c.value()
		case "content":
			result.content = c.value()
		case "is_error":
			result.failed = c.value()
		}
	}
	return result
}

// readTodoChange reads the result of a tool that adds an item to the agent's to-do list, or changes an item's status.
func (p *claudeParser) readTodoChange(change jsonValue) {
	added := change.get("task")
	status := change.get("statusChange", "to")
	i := slices.Index(p.todoIDs, change.get("taskId").text())
	switch {
	case added != "" && len(p.todos) < maxTracked:
		p.todoIDs = append(p.todoIDs, added.get("id").shortText(maxDetail))
		p.todos = append(p.todos, Todo{Text: added.get("subject").shortText(maxDetail)})
	case i >= 0 && status != "":
		p.todos[i] = newTodo(p.todos[i].Text, status)
	default:
		return
	}
	p.emit(Event{Kind: EventTodos, Todos: slices.Clone(p.todos)})
}

func (p *claudeParser) readSystem(e jsonValue) {
	p.inSubagent = false
	switch e.get("subtype").text() {
	case "init":
		if p.reported.Kind != "" {
			p.onProgress() // An "init" event after a result means that the CLI has begun another turn.
		}
		for server := range e.items("mcp_servers") {
			if server.get("status").is("failed") {
				p.onNotice("MCP server " + server.get("name").text() + " did not start")
			}
		}
	case "thinking_tokens", "task_progress":
		p.onProgress()
	case "api_retry":
		// Claude Code is retrying a failed request. ralph allows it many retries, even at a rate limit, because Claude
		// Code gives up by itself and then prints a "result" event that explains the error better.
		status := e.get("error_status")
		message := "the connection failed"
		if status != "" {
			message = status.text() + " " + e.get("error").text()
		}
		p.onRetry(p.classifier.classify(status.count(), message), maxReconnections)
	case "model_fallback":
		p.onNotice("switched from " + e.get("original_model").text() + " to " + e.get("fallback_model").text())
	}
}

func (p *claudeParser) readResult(e jsonValue) {
	p.readTotals(e)
	p.inSubagent = false
	for denial := range e.items("permission_denials") {
		p.onDenial(newToolCall(denial.get("tool_name").text(), denial.get("tool_input")))
	}

	subtype := e.get("subtype").text()
	text := cmp.Or(e.get("result"), e.get("error")).text()
	if !e.get("is_error").isTrue() && !strings.HasPrefix(subtype, "error") {
		p.message = text
		p.onFinish()
		return
	}

	for item := range e.items("errors") {
		text = strings.TrimSpace(text + "\n" + item.text())
	}
	codes := p.apiError + " " + e.get("api_error").text() + " " + e.get("terminal_reason").text()
	ending := p.classifier.classify(e.get("api_error_status").count(), text+"\n"+codes)
	ending.Detail = excerpt(cmp.Or(text, subtype), maxDetail)
	if strings.HasPrefix(subtype, "error_max_") {
		ending = loop.Ending{Kind: loop.Capped, Detail: ending.Detail}
	}
	p.onEnd(withResetTime(ending, p.resetsAt))
}

// readTotals sets the run's usage from a "result" event. The cost and the modelUsage field in that event cover the
// whole run, including its subagents.
func (p *claudeParser) readTotals(result jsonValue) {
	var total loop.Usage
	for _, model := range result.get("modelUsage").fields() {
		total = total.Plus(claudeUsage(model))
	}
	if total.Tokens() == 0 {
		total = claudeUsage(result.get("usage"))
	}
	if total.Tokens() > 0 {
		p.usage = total
	}
	p.replies.isPerReply = true
	p.turns += int(result.get("num_turns").count())
	p.usage.Turns = p.turns
	p.usage.CostUSD = result.get("total_cost_usd").dollars()
	p.usage.API = time.Duration(result.get("duration_api_ms").count()) * time.Millisecond
}
