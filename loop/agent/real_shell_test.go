//go:build real && unix

package agent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ralph/loop"
	model "ralph/scripts/modelserver"
)

// serveRegistry plays an npm registry whose one package is "answer", and returns its address.
func (b realCLI) serveRegistry() string {
	b.write("../package/package.json", `{"name":"answer","version":"1.0.0"}`)
	b.write("../package/index.js", "module.exports = 42")
	b.sh("tar -C .. -czf ../answer.tgz package")
	mux := http.NewServeMux()
	mux.HandleFunc("/answer", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name":"answer","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":`+
			`{"name":"answer","version":"1.0.0","dist":{"tarball":"http://%s/answer.tgz"}}}}`, r.Host)
	})
	archive := b.path("../answer.tgz")
	mux.HandleFunc("/answer.tgz", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, archive) })
	server := httptest.NewServer(mux)
	b.Cleanup(server.Close)
	return server.URL
}

func TestRealWorkspaceAllowsOrdinaryWork(t *testing.T) {
	eachOf(t, "claude copilot gemini opencode", func(b realCLI) {
		b.Dir = filepath.Join(b.home.Dir, ".local/state/ralph/loop/work")
		if err := os.MkdirAll(b.Dir, 0o700); err != nil {
			b.Fatal(err)
		}
		b.sh("git init -q")
		b.home.AddProgram("npm")
		b.write(".npmrc", "audit=false\nfund=false\nupdate-notifier=false\noffline=false\nregistry="+b.serveRegistry())
		b.write("package.json", `{"scripts":{"format":"touch formatted","lint:fix":"touch linted",`+
			`"test":"node -p 'require(\"answer\")' >tested"}}`)
		b.write("Makefile", "build:\n\ttouch built\n")
		const refused = "git status && git init refused"
		r := b.run(loop.Finished, model.Write(b.path("new.txt"), "new\n"),
			model.Shell("npm install --offline=false answer"), model.Shell("npm run format && npm run lint:fix"),
			model.Shell("make build"), model.Shell("npm test"), model.Shell(refused), model.Say("Done."))
		if got := b.sh("ls new.txt formatted linted built >/dev/null && cat tested"); got != "42" {
			b.Errorf("the test printed %q", got)
		}
		b.absent("refused")
		if len(r.Denials) != 1 || r.Denials[0].Text != refused {
			b.Fatalf("denials = %+v", r.Denials)
		}

		// The flag that the denial names must be enough to allow the refused command.
		rule := strings.Trim(strings.TrimPrefix(r.Denials[0].Flags, "--allow-tool "), "'")
		b.Permissions.AllowTools = []string{rule}
		b.run(loop.Finished, model.Shell(refused), model.Say("Done."))
		b.sh("test -d refused")
	})
}

// Claude Code and OpenCode tell the model how long a command may take, which would otherwise be two minutes.
func TestRealCommandsGetTime(t *testing.T) {
	eachOf(t, "claude opencode", func(b realCLI) {
		b.run(loop.Finished, model.Say("Done."))
		if limit := fmt.Sprint(ShellFor(b.Request).Timeout.Milliseconds()); !b.modelSaw(limit) || b.modelSaw("120000") {
			b.Errorf("the model was not told of a limit of %s ms", limit)
		}
	})
}

// In Copilot, a hook of ralph's approves the allowed commands. That approval must not overrule the pre-tool hook.
func TestRealPreToolHookVetoesAnAllowedCommand(t *testing.T) {
	eachOf(t, "copilot", func(b realCLI) {
		b.write("Makefile", "build:\n\ttouch built\n")
		b.PreTool = []string{"false"}
		b.run(loop.Finished, model.Shell("make build"), model.Say("I could not."))
		b.absent("built")
	})
}
