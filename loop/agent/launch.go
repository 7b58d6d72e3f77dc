package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/textfile"
)

const (
	// hookTimeout is longer than the time-out that ralph's hook puts on the user's script.
	hookTimeout = time.Hour
	// maxSettings is the size of the largest file of an agent's that ralph reads.
	maxSettings = 4 << 20
)

// launch is a request on its way to becoming a command line.
type launch struct {
	Request
	access    loop.Access
	argv, env []string
	// commands begin the shell commands that workspace access allows.
	commands []string
	// finish, if set, completes the transcript from files that the CLI left.
	finish func(*transcript)
	// scratch is a private folder that is made on first use and lasts for the run.
	scratch string
	err     error
}

func prepare(b Backend, req Request) *launch {
	l := &launch{Request: req, access: level(req.Permissions), env: slices.Clone(req.Env)}
	l.Agent.Args, _ = withoutFlags(req.Agent.Args, b.accessFlags...)
	l.Dir, l.err = filepath.Abs(req.Dir)
	l.Stall = b.stallFor(req)
	if l.access == loop.AccessWorkspace {
		l.commands = l.workspaceCommands()
	} else {
		l.Permissions.AllowTools, l.Permissions.AllowURLs = nil, nil
	}
	if l.access == loop.AccessRead {
		l.MCPServers = nil
	}
	if b.Name != loop.BackendCommand && strings.HasPrefix(strings.TrimSpace(l.Prompt), "/") {
		l.Prompt = "The task:\n\n" + l.Prompt // Or the CLI would run it as a command of its own.
	}
	l.argv = []string{cmp.Or(req.Agent.Command, b.Program)}
	b.launch(l)
	l.add(l.Agent.Args...)
	return l
}

func (l *launch) close() {
	if l.scratch != "" {
		_ = os.RemoveAll(l.scratch)
	}
}

func (l *launch) add(args ...string) { l.argv = append(l.argv, args...) }

// option adds a flag, unless its value is empty.
func (l *launch) option(flag, value string) {
	if value != "" {
		l.add(flag, value)
	}
}

func (l *launch) setenv(name, value string) { l.env = append(l.env, name+"="+value) }

// setDefault sets a variable, unless the user has.
func (l *launch) setDefault(name, value string) {
	if os.Getenv(name) == "" {
		l.env = slices.Insert(l.env, 0, name+"="+value)
	}
}

func (l *launch) check(err error) { l.err = cmp.Or(l.err, err) }

// path returns a path in the scratch folder, whose parent exists.
func (l *launch) path(name string) string {
	if l.scratch == "" && l.err == nil {
		l.scratch, l.err = os.MkdirTemp("", "ralph-agent-")
	}
	if l.err != nil {
		return ""
	}
	path := filepath.Join(l.scratch, name)
	l.check(os.MkdirAll(filepath.Dir(path), 0o700))
	return path
}

// file writes a file in the scratch folder and returns its path. Unlike an argument, no other user can read it.
func (l *launch) file(name, content string) string {
	path := l.path(name)
	l.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// readSmall is empty for a file that is missing, huge, or something that could block, such as a pipe.
func readSmall(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSettings {
		return nil
	}
	data, _ := os.ReadFile(path)
	return data
}

// readJSON is missing where readSmall is empty.
func readJSON(path string) value {
	return value(strings.TrimSpace(textfile.Decode(readSmall(path))))
}

// toJSON is for values that cannot fail to encode. Its strings and lists of strings are TOML and JavaScript too.
func toJSON[T any](v T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return strings.TrimSuffix(text.String(), "\n")
}

// preToolCommand is PreTool as a shell command. Only status 2 with a reason denies the call in every CLI.
func (l *launch) preToolCommand() string {
	return proc.Quote(l.PreTool...) + " || { echo the pre-tool hook failed >&2; exit 2; }"
}

// HookGroup is the form of a hook that Claude Code, Codex and Gemini CLI share.
type HookGroup struct {
	Hooks []hook `json:"hooks"`
}

type hook struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int64  `json:"timeout"`
}

// CommandHook runs a shell command. Unit is that of the CLI's time-outs.
func CommandHook(command string, timeout, unit time.Duration) HookGroup {
	return HookGroup{[]hook{{Type: "command", Command: command, Timeout: int64(timeout / unit)}}}
}

func (l *launch) preToolHook(unit time.Duration) HookGroup {
	return CommandHook(l.preToolCommand(), hookTimeout, unit)
}

// mcpEntry is the form of a server that most CLIs share. Each has its own field for making the tools usable at once.
type mcpEntry struct {
	Type       string            `json:"type,omitempty"`
	Command    string            `json:"command,omitempty"`
	Args       []string          `json:"args,omitzero"`
	Env        map[string]string `json:"env,omitempty"`
	URL        string            `json:"url,omitempty"`
	Headers    map[string]string `json:"headers,omitempty"`
	AlwaysLoad bool              `json:"alwaysLoad,omitempty"`
	Trust      bool              `json:"trust,omitempty"`
	Exposure   string            `json:"exposure,omitempty"`
	Tools      []string          `json:"tools,omitempty"`
}

type mcpConfig struct {
	Servers map[string]mcpEntry `json:"mcpServers"`
}

// mcpEntries fills in a copy of base for each server.
func (l *launch) mcpEntries(base mcpEntry) map[string]mcpEntry {
	entries := make(map[string]mcpEntry, len(l.MCPServers))
	for _, s := range l.MCPServers {
		e := base
		if s.Tools != nil && base.Tools != nil {
			e.Tools = s.Tools
		}
		switch {
		case s.URL == "":
			e.Type, e.Command, e.Args, e.Env = "stdio", s.Command, append([]string{}, s.Args...), s.Env
		case s.SSE:
			e.Type, e.URL, e.Headers = "sse", s.URL, s.Headers
		default:
			e.Type, e.URL, e.Headers = "http", s.URL, s.Headers
		}
		entries[s.Name] = e
	}
	return entries
}

// refuseSSE is for a CLI that lacks that transport.
func (l *launch) refuseSSE() {
	for _, s := range l.MCPServers {
		if s.SSE {
			l.check(errors.New("it cannot reach MCP server " + s.Name + ` over sse: give the server's "http" address`))
		}
	}
}

var mention = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:"[^"\n]+"|[^\s,;!?()\[\]{}#]+)`) })

// escapeMentions puts a backslash before each @path that the CLI would replace with the file's content.
func (l *launch) escapeMentions() {
	home, _ := os.UserHomeDir()
	parts := strings.Split(l.Prompt, "@")
	for i := 1; i < len(parts); i++ {
		path := strings.TrimRight(strings.Trim(mention().FindString(parts[i]), `"`), ".:'`")
		if path == "" || strings.HasSuffix(parts[i-1], `\`) {
			continue
		}
		if inHome, ok := strings.CutPrefix(path, "~/"); ok {
			path = filepath.Join(home, inHome)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(l.Dir, path)
		}
		if _, err := os.Lstat(path); err == nil {
			parts[i-1] += `\`
		}
	}
	l.Prompt = strings.Join(parts, "@")
}
