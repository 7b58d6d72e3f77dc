package modelserver

import (
	"net/http"
	"strings"
	"time"
)

// Step is one reply of the model. A tool call keeps the agent's turn going, and [Say] ends it.
type Step struct {
	text string
	// tool gives the name and JSON arguments of a call, as that backend knows the tool.
	tool   func(backend string) (name, arguments string)
	status int
	// body and header, if set, replace those that are usual for status.
	body   string
	header http.Header
	hang   bool
	choose func(Request) Step
	// until, if set, keeps the step in place for every request before then.
	until    time.Time
	resetsAt time.Time
}

func (s Step) over() bool { return !s.until.IsZero() && !time.Now().Before(s.until) }

// Say gives a final message.
func Say(text string) Step { return Step{text: text} }

// Shell runs a command.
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

// Write creates a file with the CLI's own editing tool. Most CLIs want an absolute path, and a file that is new.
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

// Call calls a tool of an MCP server. The arguments are a JSON object.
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

// Tool calls a tool by the name that the CLI gives it. The arguments are a JSON object.
func Tool(name, arguments string) Step {
	return Step{tool: func(string) (string, string) { return name, arguments }}
}

// Fail answers this request and all later ones with an HTTP status.
func Fail(status int) Step { return Step{status: status, until: time.Now().Add(24 * time.Hour)} }

// Refuse is like [Fail], with a service's own error body and headers.
func Refuse(status int, body string, header http.Header) Step {
	step := Fail(status)
	step.body, step.header = body, header
	return step
}

// UsageLimit answers as a subscription that is used up does, until resetsAt.
// Claude Code reports the time only to a subscriber: see [Home.Subscribe].
func UsageLimit(resetsAt time.Time) Step {
	resetsAt = resetsAt.Truncate(time.Second)
	return Step{status: http.StatusTooManyRequests, until: resetsAt, resetsAt: resetsAt}
}

// Hang never answers.
func Hang() Step { return Step{hang: true} }

// Do lets a test look at a request, or at the world, before it chooses the reply to that one request.
func Do(choose func(Request) Step) Step { return Step{choose: choose} }
