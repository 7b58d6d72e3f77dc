//go:build real && unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	model "ralph/scripts/modelserver"
)

func TestRealClaudeDrivesItsOwnLoop(t *testing.T) {
	ralph, err := exec.LookPath("ralph")
	if err != nil {
		t.Fatal(err)
	}
	p := agentProject{T: t, dir: t.TempDir(), home: model.NewHome(t), model: model.Start(t)}
	p.home.Connect("claude", p.model)
	p.home.Set("RALPH=" + ralph)
	p.home.Write("mcp.json", `{"mcpServers": {"ralph": {"command": `+strconv.Quote(ralph)+`, "args": ["mcp"]}}}`)
	p.write("test.sh", answerTest)
	p.sh("git init -q && git add . && git commit -qm first")

	// after checks what the model was told, and what another process sees, before the next step.
	after := func(told, state string, iteration int, step model.Step) model.Step {
		return model.Do(func(r model.Request) model.Step {
			status := p.sh(`"$RALPH" status --json`)
			if !r.Mentions(told) || !strings.Contains(status, `"state":"`+state+`"`) ||
				!strings.Contains(status, `"iteration":`+strconv.Itoa(iteration)+",") {
				t.Errorf("want %s in iteration %d, got %s; the model was told %q: %v",
					state, iteration, status, told, r.Mentions(told))
			}
			return step
		})
	}
	p.model.Add(
		after("A refused claim is normal", "none", 0,
			model.Call("ralph", "ralph_start", `{"prompt":"Make the test pass.","gates":["sh test.sh"]}`)),
		after("Do what the prompt says", "running", 1, model.Write(p.path("notes.txt"), "A start.\n")),
		model.Call("ralph", "ralph_iterate", `{"summary":"Took notes."}`),
		after("the answer is not 42", "running", 2,
			model.Call("ralph", "ralph_record_guardrail", `{"title":"Test first","instruction":"Run the test."}`)),
		after("The guardrail is recorded", "running", 2,
			model.Call("ralph", "ralph_complete", `{"summary":"Probably fine."}`)),
		after(`"accepted":false`, "running", 3, model.Write(p.path("answer.txt"), "42\n")),
		model.Call("ralph", "ralph_complete", `{"summary":"fix: give the answer"}`),
		after(`"accepted":true`, "completed", 3, model.Say("The loop is completed.")),
	)
	out := p.sh(`claude -p Go. --mcp-config ~/mcp.json --strict-mcp-config --allowedTools mcp__ralph,Write </dev/null`)
	got := p.sh("git log --format=%s; git status --short")
	if got != "fix: give the answer\nfirst" || !strings.Contains(out, "The loop is completed.") {
		t.Errorf("claude said %q, and the repository has:\n%s", out, got)
	}
}

func TestRealMCPManagesTheSandbox(t *testing.T) {
	engine := os.Getenv("RALPH_TEST_ENGINE")
	if engine == "" && os.Getenv("CI") == "true" {
		t.Fatal("RALPH_TEST_ENGINE is not set")
	} else if engine == "" {
		t.Skip("needs an engine: use make test-real")
	}
	t.Parallel()
	ralph := filepath.Join(buildStatic(t), "ralph")
	p := newMCPProject(t)
	p.env = append(p.env, "DOCKER_HOST="+engine)
	p.write("ralph.toml", "agent.command = 'true'\n")
	c := p.dial(&mcp.CommandTransport{Command: p.command(ralph, "mcp")}, mcpModern)
	t.Cleanup(func() { _ = p.command(ralph, "sandbox", "clean", "--force").Run() })

	p.write(".devcontainer.json", `{"image": "ralph-test-busybox", "initializeCommand": "touch ran"}`)
	var r mcpResult
	for r.Checking = true; r.Checking; {
		r = c.try("sandbox", `{"action": "up"}`)
	}
	p.sh("test ! -e ran")
	if !strings.Contains(r.failure, "run on the host touch ran") {
		t.Errorf("a host command that no one approved gave %+v", r)
	}

	// Where the client can ask, the person decides that, also before a background loop.
	person := &answers{}
	p.person = person.answer
	asking := p.dial(&mcp.CommandTransport{Command: p.command(ralph, "mcp")}, mcpModern)
	person.give(t, false, "touch ran", func() {
		for r.Checking = true; r.Checking; {
			r = asking.try("start", `{"mode": "background", "prompt": "Anything"}`)
		}
	})
	p.sh("test ! -e ran")
	if !strings.Contains(r.failure, "declined") {
		t.Errorf("a host command that the person declined gave %+v", r)
	}
	person.give(t, true, "touch ran", func() { asking.call("sandbox", `{"action": "up"}`) })
	p.sh("test -e ran")
	asking.call("sandbox", `{"action": "clean"}`)

	p.write(".devcontainer.json", `{"image": "ralph-test-busybox"}`)
	for _, step := range [][2]string{
		{"status", "[]"}, {"up", "[{shell true}]"}, {"status", "[{shell true}]"}, {"clean", "[]"},
	} {
		if got := fmt.Sprint(c.call("sandbox", `{"action": "`+step[0]+`"}`).Sandbox.Containers); got != step[1] {
			t.Errorf("after %s the containers are %s, want %s", step[0], got, step[1])
		}
	}
}
