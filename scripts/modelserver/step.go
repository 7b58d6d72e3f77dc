package modelserver

import (
	"net/http"
	"strings"
	"time"
)

// Step is one reply of the scripted model. After a step that calls a tool, the agent CLI sends another request. A step
// from [Say] ends the agent's turn.
type Step struct {
	text string
	// tool returns the name and the JSON arguments of a tool call, in the form that the given backend expects.
	tool   func(backend string) (name, arguments string)
	status int
	// body, if set, replaces the usual body of an error reply, and header is added to the reply's headers.
	body   string
	header http.Header
	hang   bool
	choose func(Request) Step
	// until, if set, makes the step answer every request before that time, and not only one request.
	until    time.Time
	resetsAt time.Time
}

func (s Step) hasExpired() bool { return !s.until.IsZero() && !time.Now().Before(s.until) }

// Say returns a step in which the model gives its final message.
func Say(text string) Step { return Step{text: text} }

// Shell returns a step in which the model runs a shell command.
func Shell(command string) Step {
	return Step{tool: func(backend string) (string, string) {
		switch backend {
		case "claude":
			return "Bash", fill(`{"command":%s}`, command)
		case "codex":
			return "exec", fill(`text(await tools.exec_command({cmd:%s,login:false,yield_time_ms:30000}))`, command)
		case "gemini":
			return "run_shell_command", fill(`{"command":%s}`, command)
		case "pi":
			return "bash", fill(`{"command":%s}`, command)
		}
		return "bash", fill(`{"command":%s,"description":"Run it"}`, command)
	}}
}

// Write returns a step in which the model creates a file with the CLI's own editing tool. Most CLIs want an absolute
// path, and a file that does not exist yet.
func Write(path, content string) Step {
	return Step{tool: func(backend string) (string, string) {
		switch backend {
		case "claude":
			return "Write", fill(`{"file_path":%s,"content":%s}`, path, content)
		case "codex":
			added := "+" + strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+")
			return "exec", fill(`text(await tools.apply_patch(%s))`,
				"*** Begin Patch\n*** Add File: "+path+"\n"+added+"\n*** End Patch\n")
		case "gemini":
			return "write_file", fill(`{"file_path":%s,"content":%s}`, path, content)
		case "copilot":
			return "create", fill(`{"path":%s,"file_text":%s}`, path, content)
		case "pi":
			return "write", fill(`{"path":%s,"content":%s}`, path, content)
		}
		return "write", fill(`{"filePath":%s,"content":%s}`, path, content)
	}}
}

// Call returns a step in which the model calls a tool of an MCP server. The arguments are a JSON object.
func Call(server, tool, arguments string) Step {
	return Step{tool: func(backend string) (string, string) {
		switch backend {
		case "codex":
			return "exec", "text(await tools.mcp__" + server + "__" + tool + "(" + arguments + "))"
		case "gemini":
			return "mcp_" + server + "_" + tool, arguments
		case "copilot":
			return server + "-" + tool, arguments
		case "opencode":
			return server + "_" + tool, arguments
		}
		return "mcp__" + server + "__" + tool, arguments
	}}
}

// Tool returns a step in which the model calls a tool by the CLI's own name for it. The arguments are a JSON object.
func Tool(name, arguments string) Step {
	return Step{tool: func(string) (string, string) { return name, arguments }}
}

// Fail returns a step that answers with an HTTP error status. The step is not used up, so later requests get the same
// error.
func Fail(status int) Step { return Step{status: status, until: time.Now().Add(24 * time.Hour)} }

// Refuse is like [Fail], but the error reply has the given body and headers. A test uses it to imitate a real service's
// error.
func Refuse(status int, body string, header http.Header) Step {
	step := Fail(status)
	step.body, step.header = body, header
	return step
}

// UsageLimit returns a step that refuses every request until resetsAt, as a subscription at its usage limit does.
// Claude Code reports the time only to a subscriber: see [Home.Subscribe].
func UsageLimit(resetsAt time.Time) Step {
	resetsAt = resetsAt.Truncate(time.Second)
	return Step{status: http.StatusTooManyRequests, until: resetsAt, resetsAt: resetsAt}
}

// Hang returns a step that leaves a request unanswered for ever.
func Hang() Step { return Step{hang: true} }

// Do returns a step that calls choose when a request arrives, and answers that one request with the chosen step.
func Do(choose func(Request) Step) Step { return Step{choose: choose} }
