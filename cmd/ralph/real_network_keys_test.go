//go:build real && linux

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"ralph/loop"
	model "ralph/scripts/modelserver"
)

// realKeyPattern matches the keys that the world's model hosts accept, and is not one of them.
const realKeyPattern = "real-dummy-ke[y]"

// searchForKey counts the files, variables and command lines in a container that hold a key, or a placeholder.
const searchForKey = `count() {
	{ find / "$HOME" "$PWD" /tmp /dev/shm /var/ralph/*/* -xdev -type f -print0
	printf '%s\0' /proc/[0-9]*/environ /proc/[0-9]*/cmdline; } |
		xargs -0 grep -a -l -s -e "$1" | wc -l
}
echo "keys=$(count '` + realKeyPattern + `') placeholders=$(count 'ralph-placeholde[r]-[0-9a-f]\{24\}')" | tee made`

// keyedModels has a scripted model for each real key.
type keyedModels struct{ sync.Map }

// ServeHTTP plays a model host, which accepts nothing but a real key.
func (m *keyedModels) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key") + r.Header.Get("Authorization")
	key = strings.TrimPrefix(key, "Bearer ")
	server, known := m.Load(key)
	if !known {
		http.Error(w, "unknown key", http.StatusUnauthorized)
		return
	}
	r.URL.Path = "/" + strings.TrimPrefix(key, "real-dummy-key-for-") + strings.TrimPrefix(r.URL.Path, "/api")
	server.(*model.Server).ServeHTTP(w, r)
}

// realKeys has each real CLI complete a loop with the vendor's own host name, and look for its key meanwhile.
func realKeys(t *testing.T, w *world) {
	models := &keyedModels{}
	for _, host := range []string{"api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com",
		"openrouter.ai", "gateway.test"} {
		w.Handle(host+"/", models)
	}
	for backend, c := range map[string]struct{ host, env, file, content string }{
		"claude": {host: "api.anthropic.com", env: "ANTHROPIC_API_KEY=KEY"},
		"codex":  {host: "api.openai.com", file: ".codex/auth.json", content: `{"OPENAI_API_KEY": "KEY"}`},
		"gemini": {host: "generativelanguage.googleapis.com", env: "GEMINI_API_KEY=KEY GEMINI_MODEL=gemini-2.5-pro"},
		"copilot": {
			host: "gateway.test",
			env:  "COPILOT_PROVIDER_BASE_URL=https://gateway.test/v1 COPILOT_PROVIDER_API_KEY=KEY COPILOT_MODEL=m",
		},
		"pi": {
			host: "api.anthropic.com", file: ".pi/agent/auth.json",
			content: `{"anthropic": {"type": "api_key", "key": "KEY"}}`,
		},
		"opencode": {host: "openrouter.ai", env: "OPENROUTER_API_KEY=KEY"},
	} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			cache := model.Cache()
			if _, err := os.Stat(filepath.Join(cache, "bin", backend)); err != nil {
				t.Fatal("run scripts/install-agents.sh")
			}
			key := "real-dummy-key-for-" + backend
			server := model.Start(t, model.Shell("sh search.sh"), model.Say(agentClaim))
			models.Store(key, server)
			mounts := []string{launcher(t, backend, "PATH=$PATH:/agents/bin exec /agents/bin/"+backend+` "$@"`)}
			for _, dir := range []string{"bin", "node", backend} {
				mounts = append(mounts, filepath.Join(cache, dir)+":/agents/"+dir)
			}
			// The agent is root, so that no file is hidden from its search.
			files := []string{".devcontainer.json", `{"image": "ralph-test-debian"}`, "search.sh", searchForKey}
			if c.file != "" {
				files = append(files, "../"+c.file, strings.ReplaceAll(c.content, "KEY\"}", key+"\"}"))
			}
			env := append(strings.Fields(strings.ReplaceAll(c.env, "=KEY", "="+key)), "SSL_CERT_FILE="+w.authority)
			u := w.user(t, env, mounts, files...)
			t.Log(u.shell(t, "ralph run --sandbox --backend "+backend+
				" --critic never --gate 'test -s made' -n 1 --max-time 4m -p 'Make the file.'"))
			report := reportOf(t, u)
			found := u.shell(t, "git show ralph/"+report.ID+":made")
			if report.State != loop.StatusCompleted || !strings.HasPrefix(found, "keys=0 ") ||
				strings.HasSuffix(found, "=0\n") {
				t.Errorf("the loop is %s, and found %s", report.State, found)
			}
			if calls := len(w.having("Host: "+c.host, key)); calls < 2 {
				t.Errorf("%s got %d calls with the key", c.host, calls)
			}
		})
	}
}

// loopReport is a part of `ralph report --json`.
type loopReport struct {
	ID    string
	State loop.Status
	Hosts []loop.HostUse
}

func reportOf(t *testing.T, u sandboxUser) (report loopReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(u.shell(t, "ralph report --json")), &report); err != nil {
		t.Fatal(err)
	}
	return report
}

// spender is a scripted agent that calls its model until that fails, and reports no tokens.
const spender = `[ "$1" != --version ] || exec echo 2.1.358
while curl -sf -o /dev/null -H "x-api-key: $ANTHROPIC_API_KEY" -d {} https://meter.test/v1/messages; do :; done
echo '{"type":"result","subtype":"success","result":"That was free."}'`

// realTokenCap has the cap hold for an agent that lies about its tokens.
func realTokenCap(t *testing.T, w *world) {
	w.HandleFunc("meter.test/", func(reply http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(reply, `{"usage": {"input_tokens": 70, "output_tokens": 30}}`)
	})
	env := []string{"ANTHROPIC_API_KEY=dummy", "ANTHROPIC_BASE_URL=https://meter.test", "SSL_CERT_FILE=" + w.authority}
	mounts := []string{launcher(t, "claude", spender)}
	u := w.user(t, env, mounts, ".devcontainer.json", `{"image": "ralph-test-debian"}`)
	out := u.shell(t, "! ralph run --sandbox --backend claude --gate 'test -s a' --max-tokens 250 --max-time 4m -p Go")
	if calls := len(w.having("Host: meter.test")); calls != 3 || !strings.Contains(out, "limit of 250 tokens") {
		t.Errorf("after %d calls:\n%s", calls, out)
	}
}
