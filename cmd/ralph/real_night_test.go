//go:build real && unix

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	model "ralph/scripts/modelserver"
)

func newNightProject(t *testing.T, ralph, backend string) agentProject {
	p := agentProject{T: t, dir: t.TempDir(), home: model.NewHome(t), model: model.Start(t)}
	p.home.Connect(backend, p.model)
	p.home.Set("RALPH="+ralph, "RALPH_BACKEND="+backend)
	if backend == "pi" {
		p.home.Set("RALPH_ALLOW_ALL=true")
	}
	return p
}

// The model's service is gone when the loop starts, and again when the claim goes to the critic.
func TestRealLoopRidesOutASpellWithNoNetwork(t *testing.T) {
	t.Parallel()
	ralph := filepath.Join(buildStatic(t), "ralph")
	for backend := range strings.FieldsSeq("claude codex copilot gemini pi opencode") {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			p := newNightProject(t, ralph, backend)
			p.write("test.sh", answerTest)
			p.write("ralph.toml", `hooks.on-network-wait = 'echo wait >>"$HOME/waits"'`)
			p.sh(`git init -q && git add . && git commit -qm first && touch "$HOME/waits"`)
			downUntilWait := func(number int) {
				p.model.Down()
				go func() {
					script := fmt.Sprintf(`until [ "$(wc -l <"$HOME/waits")" -ge %d ]; do sleep 0.1; done`, number)
					if p.command(script).Run() == nil {
						p.model.Up()
					}
				}()
			}
			p.model.Add(model.Write(p.path("answer.txt"), "42\n"), model.Say(agentClaim),
				model.Do(func(model.Request) model.Step {
					downUntilWait(2)
					return model.Hang()
				}), model.Say(approval))
			downUntilWait(1)
			p.run(fixTheAnswer+" -n 1 --network-retry 1s", "completed", 1)
			got := p.sh(`git show HEAD:answer.txt; sort -u "$HOME/waits"; "$RALPH" guardrail list --json`)
			if got != "42\nwait\n[]" {
				p.Errorf("want the work, a wait and no guardrail, got:\n%s", got)
			}
		})
	}
}

// serveRegistry plays an npm registry whose one package is "answer", and returns its address.
func (p agentProject) serveRegistry() string {
	p.home.Write("package/package.json", `{"name":"answer","version":"1.0.0"}`)
	p.home.Write("package/index.js", "module.exports = 42")
	p.sh(`tar -C "$HOME" -czf "$HOME/answer.tgz" package`)
	mux := http.NewServeMux()
	mux.HandleFunc("/answer", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name":"answer","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":`+
			`{"name":"answer","version":"1.0.0","dist":{"tarball":"http://%s/answer.tgz"}}}}`, r.Host)
	})
	mux.HandleFunc("/answer.tgz", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(p.home.Dir, "answer.tgz"))
	})
	server := httptest.NewServer(mux)
	p.Cleanup(server.Close)
	return server.URL
}

// By itself Claude Code stops a command after two minutes, and denies every one of these.
func TestRealClaudeDoesOrdinaryWorkAtWorkspaceAccess(t *testing.T) {
	p := newNightProject(t, filepath.Join(buildStatic(t), "ralph"), "claude")
	p.home.AddProgram("npm")
	p.home.Write(".npmrc", "audit=false\nfund=false\nupdate-notifier=false\nregistry="+p.serveRegistry())
	p.write(".gitignore", "node_modules\n")
	p.write("package.json", `{"scripts":{
		"format":"echo formatted >>done.txt", "lint":"echo linted >>done.txt",
		"test":"node -e 'process.exit(require(\"answer\") - 42)'", "test:slow":"sleep 125 && echo tested >>done.txt"}}`)
	p.sh("git init -q && git add . && git commit -qm first")
	p.model.Add(model.Shell("npm install answer"), model.Shell("npm run format"), model.Shell("npm run lint"),
		model.Shell("npm run test:slow"), model.Say(agentClaim), model.Say(approval))
	var output bytes.Buffer
	run := p.command(`exec "$RALPH" run -n 1 --max-time 10m --no-inhibit-sleep -p 'Depend on the package "answer".'`)
	run.Stdout, run.Stderr = &output, &output
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}

	// The loop is under way, so its two minutes pass while the other tests run.
	t.Parallel()
	if err := run.Wait(); err != nil || strings.Contains(output.String(), "not allowed") {
		t.Fatalf("%v\n%s", err, &output)
	}
	got := p.sh("git show HEAD:done.txt; git show HEAD:package.json | grep -c 'answer.:'")
	if got != "formatted\nlinted\ntested\n1" {
		t.Errorf("the commit has:\n%s\n%s", got, &output)
	}
	if !p.modelSaw("npm run {build,test,") || !p.modelSaw("One may take up to 10m") {
		t.Error("the prompt does not say what the agent may run, and for how long")
	}
}
