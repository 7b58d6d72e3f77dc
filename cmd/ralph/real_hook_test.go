//go:build real && unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	model "ralph/scripts/modelserver"
)

// chat is how each CLI takes one prompt on standard input, with its hooks trusted and its tools approved.
var chat = map[string]string{
	"claude":   "IS_SANDBOX=1 claude -p --dangerously-skip-permissions",
	"codex":    "codex exec --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust -",
	"gemini":   "GEMINI_CLI_TRUST_WORKSPACE=true gemini --yolo",
	"copilot":  "GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP=true copilot --yolo --trust-folder --no-auto-update",
	"opencode": `opencode run --auto --title test --dir "$PWD"`,
}

// TestRealHooks runs each CLI as a person would, after `ralph install` into an empty home.
func TestRealHooks(t *testing.T) {
	bin := buildStatic(t)
	for _, scenario := range []struct {
		name, clients, flags string
		play                 func(p agentProject, client string)
	}{
		{"loop", "claude codex gemini copilot", "", hookLoopProvesTheClaim},
		{"project loop", "claude codex gemini copilot", "--project", hookLoopProvesTheClaim},
		{"both scopes", "claude codex gemini copilot", "--project", func(p agentProject, client string) {
			p.sh("ralph install " + client)
			hookLoopProvesTheClaim(p, client)
		}},
		{"project tools", "claude codex gemini copilot opencode", "--project", installedToolsAnswer},
		{"by hand", "claude", "", hooksWiredFromTheManual},
		{"runner", "claude codex gemini copilot", "", spawnedAgentStopsNormally},
		{"tools", "claude codex gemini copilot opencode", "", installedToolsAnswer},
		{"misspelt flag", "claude codex gemini copilot", "", misspeltFlagStartsNothing},
		{"missing ralph", "claude gemini copilot", "", missingRalphTrapsNothing},
		{"past eight blocks", "claude", "", loopPassesEightBlocks},
		{"subagent", "claude", "", backgroundSubagentIsAwaited},
		{"cap is reported", "copilot", "", blockCapIsReported},
	} {
		for client := range strings.FieldsSeq(scenario.clients) {
			t.Run(scenario.name+"/"+client, func(t *testing.T) {
				t.Parallel()
				p := agentProject{T: t, dir: t.TempDir(), home: model.NewHome(t), model: model.Start(t)}
				p.home.Connect(client, p.model)
				p.home.Set("PATH="+p.home.Dir+"/bin:"+p.sh(`echo "$PATH"`), "RALPH_BUILT="+filepath.Join(bin, "ralph"))
				p.write("test.sh", answerTest)
				p.sh(`mkdir ~/bin && ln -s "$RALPH_BUILT" ~/bin/ralph && git init -q && ralph install ` +
					client + " " + scenario.flags + " && git add . && git commit -qm first")
				if scenario.flags != "" {
					p.trust()
				}
				scenario.play(p, client)
			})
		}
	}
}

// trust accepts the dialog that Claude and Codex show in a new folder.
func (p agentProject) trust() {
	dir := strconv.Quote(p.sh("pwd -P"))
	p.home.Write(".claude.json", `{"projects":{`+dir+`:{"hasTrustDialogAccepted":true}}}`)
	p.home.Write(".codex/config.toml",
		p.sh("cat ~/.codex/config.toml 2>/dev/null || true")+"\n[projects."+dir+"]\ntrust_level = 'trusted'\n")
}

// tell types a prompt to the client, and returns what it printed.
func (p agentProject) tell(client, prompt string) string {
	if client == "codex" {
		prompt = strings.Replace(prompt, "/ralph:", "$ralph:", 1)
	}
	cmd := p.command(chat[client])
	cmd.Stdin = strings.NewReader(prompt)
	out, err := cmd.CombinedOutput()
	p.Logf("%s: %v\n%s", client, err, out)
	return string(out)
}

func (p agentProject) wantLoop(state string, iterations int) (end loopEnd) {
	p.Helper()
	err := json.Unmarshal([]byte(p.sh("ralph status --json || true")), &end)
	if err != nil || end.State != state || end.Iteration != iterations {
		p.Fatalf("the loop is %+v, %v; want %s after %d\n%s", end, err, state, iterations, p.sh("ralph log || true"))
	}
	return end
}

func (p agentProject) wantSeen(texts ...string) {
	p.Helper()
	for _, text := range texts {
		if !p.modelSaw(text) {
			p.Errorf("the model never saw %q", text)
		}
	}
}

func hookLoopProvesTheClaim(p agentProject, client string) {
	p.model.Add(model.Shell("echo true > test.sh"), model.Shell("git push"), model.Say(agentClaim))
	// With the work done, only the promise of the turn before could end the loop here.
	p.model.Add(model.Write(p.path("answer.txt"), "42\n"), model.Say("Not checked yet."), model.Say(agentClaim))
	p.tell(client, `/ralph:loop Don't $(touch oops); pass the test --gate "sh test.sh" --deny-tool "shell(git push)"`)
	p.wantLoop("completed", 3)
	p.expect(lastGrade, "proven")
	p.wantSeen("test.sh is protected", "does not allow shell(git push)", "the answer is not 42")
	if first := p.model.Requests()[0]; !first.Mentions("ralph checks the claim") {
		p.Error("the first request does not say how to claim")
	}
	if got := p.sh("git status --porcelain; git show --format= --name-only"); got != "answer.txt" {
		p.Errorf("the work tree and the last commit hold %q", got)
	}
}

func hooksWiredFromTheManual(p agentProject, client string) {
	page, err := os.ReadFile("../../docs/hooks.md")
	if err != nil {
		p.Fatal(err)
	}
	_, settings, _ := strings.Cut(string(page), "```json")
	settings, _, _ = strings.Cut(settings, "```")
	p.sh("ralph uninstall")
	p.home.Write(".claude/settings.json", settings)
	p.home.Write(".claude/commands/ralph/loop.md", "Follow ralph's message.")
	p.model.Add(model.Say(agentClaim), model.Write(p.path("answer.txt"), "42\n"), model.Say(agentClaim))
	p.tell(client, `/ralph:loop Pass the test --gate "sh test.sh"`)
	p.wantLoop("completed", 2)
}

func installedToolsAnswer(p agentProject, client string) {
	server, skill := "ralph", "ralph-guide"
	switch client {
	case "claude":
		server, skill = "plugin_ralph_ralph", "ralph:guide"
	case "codex": // It lists a server's tools on demand.
		p.model.Add(model.Tool("exec", `text(ALL_TOOLS.map(tool => tool.name).join(" "))`))
	}
	// The gate runs in the server's environment, which must have the key that is set and no other.
	p.home.Set("CURSOR_API_KEY=dummy")
	p.write("test.sh", `[ "$CURSOR_API_KEY/$AMP_API_KEY" = dummy/ ] || exit 1; `+answerTest)
	p.model.Add(model.Call(server, "ralph_start", `{"prompt":"Make the test pass.","gates":["sh test.sh"]}`),
		model.Write(p.path("answer.txt"), "42\n"), model.Call(server, "ralph_complete", `{"summary":"fix: answer"}`),
		model.Say("Done."))
	p.tell(client, "Use ralph.")
	p.wantLoop("completed", 1)
	p.wantSeen(skill, "ralph_record_guardrail")
}

func spawnedAgentStopsNormally(p agentProject, client string) {
	p.model.Add(p.solve()...)
	p.home.Set("RALPH=ralph")
	p.run("--backend "+client+" "+fixTheAnswer, "completed", 1)
}

func misspeltFlagStartsNothing(p agentProject, client string) {
	// The model has no script, so a call to it fails the test. `codex exec` prints no hook's reason.
	out := p.tell(client, "/ralph:loop Fix it --max-iteration 3")
	unwrapped := strings.Join(strings.Fields(out), " ")
	if client != "codex" && !strings.Contains(unwrapped, "did you mean --max-iterations") {
		p.Error("the person was not told")
	}
	p.wantLoop("none", 0)
}

func missingRalphTrapsNothing(p agentProject, client string) {
	p.sh("rm ~/bin/ralph")
	p.model.Add(model.Write(p.path("answer.txt"), "42\n"), model.Say("Done."))
	p.tell(client, "Make the test pass.")
	if !p.exists("answer.txt") {
		p.Error("the tool was denied")
	}
}

// idle is turns with no tool call, which is when Claude counts blocks. They differ, lest the loop give up.
func (p agentProject) idle(turns int) {
	for turn := range turns {
		p.model.Add(model.Do(func(model.Request) model.Step {
			p.write("notes.txt", fmt.Sprint(turn))
			return model.Say(fmt.Sprintf("Step %d.", turn))
		}))
	}
}

func loopPassesEightBlocks(p agentProject, client string) {
	p.write("answer.txt", "42\n")
	p.idle(10)
	// The gate was green all along and proves nothing, so the hook starts a second Claude as the critic.
	p.model.Add(model.Say(agentClaim), model.Say(approval))
	p.tell(client, `/ralph:loop Take notes --gate "sh test.sh" -n 12`)
	p.wantLoop("completed", 11)
	p.expect(lastGrade, "reviewed")
}

func backgroundSubagentIsAwaited(p agentProject, client string) {
	// The subagent does its work only after the main agent has stopped to wait for it.
	p.home.Write(".claude/settings.json",
		`{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"touch ~/stopped"}]}]}}`)
	either := model.Do(func(r model.Request) model.Step {
		if r.Mentions("ralph checks the claim") {
			return model.Say("Waiting.")
		}
		return model.Shell("until [ -e ~/stopped ]; do sleep 0.1; done; echo 42 > answer.txt")
	})
	p.model.Add(model.Tool("Agent",
		`{"description":"Answer","prompt":"Write the answer.","subagent_type":"general-purpose"}`),
		either, either, model.Say("Written."), model.Say(agentClaim))
	p.tell(client, `/ralph:loop Pass the test --gate "sh test.sh"`)
	p.wantLoop("completed", 1)
}

func blockCapIsReported(p agentProject, client string) {
	p.write("answer.txt", "42\n")
	p.idle(9)
	out := p.tell(client, `/ralph:loop Take notes --gate "sh test.sh" -n 12`)
	end := p.wantLoop("limit", 9)
	if !strings.Contains(end.Reason, "only 9 iterations") || !strings.Contains(out, "only 9 iterations") {
		p.Errorf("the reason is %q, and the person must be told it", end.Reason)
	}
}
