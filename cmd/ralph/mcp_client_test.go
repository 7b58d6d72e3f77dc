//go:build unix

package main

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"ralph/loop"
)

// The two eras of the protocol: with a handshake, and without.
const (
	mcpLegacy = "2025-11-25"
	mcpModern = "2026-07-28"
)

const (
	mcpCheck = `[ "$(cat answer.txt)" = 42 ] || { echo "the answer is not 42"; exit 1; }`
	// mcpSlowGate notes each of its runs, and then waits for its release.
	mcpSlowGate = `echo $$ >>../runs; until [ "$(wc -l <../runs)" -le "$(cat ../released)" ]; do sleep 0.02; done`
)

// mcpProject is a repository with a failing check, and a home with no agent CLI.
type mcpProject struct {
	*testing.T
	dir string
	env []string
	// person, if it is set, answers the server's questions.
	person func(question string) bool
}

func newMCPProject(t *testing.T) mcpProject {
	t.Helper()
	work, err := filepath.EvalSymlinks(t.TempDir())
	env := testscript.Env{WorkDir: work, Vars: []string{"PATH=" + os.Getenv("PATH"), coverage()}}
	p := mcpProject{T: t, dir: filepath.Join(work, "p")}
	p.must(err)
	p.must(isolate(&env))
	p.must(os.Mkdir(p.dir, 0o755))
	p.env = env.Vars
	p.write("check.sh", mcpCheck)
	p.write("ralph.toml", "[test]\ncommand = 'sh check.sh'\n")
	p.sh("echo 0 >../released; git init -q -b main && git add . && git commit -qm first")
	return p
}

func (p mcpProject) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p mcpProject) write(name, content string) {
	p.Helper()
	p.must(os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o644))
}

func (p mcpProject) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

func (p mcpProject) sh(script string) string {
	p.Helper()
	out, err := p.command("sh", "-c", script).CombinedOutput()
	if err != nil {
		p.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (p mcpProject) eventually(what string, holds func() bool) {
	p.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("still not true: %s", what)
		}
	}
}

func (p mcpProject) await(script string) {
	p.Helper()
	p.eventually(script, func() bool { return p.command("sh", "-c", script).Run() == nil })
}

// mcpClient is the official SDK, connected to ralph.
type mcpClient struct {
	mcpProject
	*mcp.ClientSession
	progress *atomic.Int64
}

func (p mcpProject) connect(era string, args ...string) mcpClient {
	p.Helper()
	server := p.command(append([]string{"ralph", "mcp"}, args...)...)
	return p.dial(&mcp.CommandTransport{Command: server, TerminateDuration: time.Minute}, era)
}

func (p mcpProject) dial(transport mcp.Transport, era string, roots ...string) mcpClient {
	p.Helper()
	c := mcpClient{mcpProject: p, progress: new(atomic.Int64)}
	options := &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) {
			c.progress.Add(1)
		},
	}
	if p.person != nil {
		options.ElicitationHandler = func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			if !p.person(request.Params.Message) {
				return &mcp.ElicitResult{Action: "decline"}, nil
			}
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"confirm": true}}, nil
		}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, options)
	for _, dir := range roots {
		client.AddRoots(&mcp.Root{URI: "file://" + dir}) //nolint:staticcheck // clients of the old era use them
	}
	var err error
	c.ClientSession, err = client.Connect(p.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: era})
	p.must(err)
	p.Cleanup(func() { _ = c.Close() })
	if got := c.InitializeResult().ProtocolVersion; got != era {
		p.Fatalf("the protocol is %s, want %s", got, era)
	}
	return c
}

type mcpResult struct {
	loop.Summary
	Checking, More         bool
	Accepted               *bool
	Prompt, Next           string
	PromptFile             string `json:"prompt_file"`
	Events                 []struct{ Text string }
	Cursor                 json.Number
	Outcome, Details, Diff string
	Activity               []string
	Questions              []struct{ Task, Question string }
	RedGates               []struct{ Output string } `json:"red_gates"`
	Loops, Work            []struct{ ID string }
	Files                  []struct{ Path string }
	Sandbox                struct {
		Containers []struct {
			Role    string
			Running bool
		}
	}
	// failure is the text of an error result.
	failure string
}

func (r mcpResult) accepted() bool { return r.Accepted != nil && *r.Accepted }

// try makes one call, and holds it to the limit on size.
func (c mcpClient) try(tool, arguments string) (r mcpResult) {
	c.Helper()
	params := &mcp.CallToolParams{Name: "ralph_" + tool, Arguments: json.RawMessage(arguments)}
	params.SetProgressToken("token")
	answer, err := c.CallTool(c.Context(), params)
	if err != nil {
		return mcpResult{failure: "protocol: " + err.Error()}
	}
	if wire, _ := json.Marshal(answer); len(wire) > 10_000 {
		c.Errorf("the result of %s has %d bytes", tool, len(wire))
	}
	if answer.IsError {
		return mcpResult{failure: answer.Content[0].(*mcp.TextContent).Text}
	}
	structured, _ := json.Marshal(answer.StructuredContent)
	if err := json.Unmarshal(structured, &r); err != nil {
		c.Error(err)
	}
	return r
}

// call repeats a call, as an agent is told to, until it has its result.
func (c mcpClient) call(tool, arguments string) mcpResult {
	c.Helper()
	for {
		if r := c.try(tool, arguments); r.failure != "" {
			c.Fatalf("%s %s: %s", tool, arguments, r.failure)
		} else if !r.Checking || tool == "status" {
			return r
		}
	}
}

func (c mcpClient) refuses(tool, arguments, why string) {
	c.Helper()
	if got := c.try(tool, arguments).failure; !strings.Contains(got, why) {
		c.Errorf("%s %.200s gave the error %.300q, want %q", tool, arguments, got, why)
	}
}

// want checks a result, and that `ralph status` in another process agrees.
func (c mcpClient) want(r mcpResult, state loop.Status, iteration int, inPrompt ...string) {
	c.Helper()
	var other loop.Summary
	out, _ := c.command("ralph", "status", "--json").Output()
	c.must(json.Unmarshal(out, &other))
	other.ElapsedSeconds = r.ElapsedSeconds
	ours, _ := json.Marshal(r.Summary)
	theirs, _ := json.Marshal(other)
	if r.State != state || r.Iteration != iteration || string(ours) != string(theirs) {
		c.Fatalf("want %s in iteration %d:\n  tool: %s\nstatus: %s", state, iteration, ours, theirs)
	}
	for _, text := range inPrompt {
		if !strings.Contains(r.Prompt, text) {
			c.Errorf("the prompt lacks %q:\n%s", text, r.Prompt)
		}
	}
}

func (c mcpClient) ended() (r mcpResult) {
	c.Helper()
	c.eventually("the loop has ended", func() bool {
		r = c.call("status", `{"wait_seconds": 20}`)
		return !r.State.Live()
	})
	return r
}

func (c mcpClient) wantResource(name, text string) {
	c.Helper()
	got, err := c.ReadResource(c.Context(), &mcp.ReadResourceParams{URI: "ralph://" + name})
	c.must(err)
	if !strings.Contains(got.Contents[0].Text, text) {
		c.Errorf("ralph://%s lacks %q:\n%s", name, text, got.Contents[0].Text)
	}
}
