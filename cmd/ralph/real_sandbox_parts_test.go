//go:build real && unix

package main

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ralph/loop"
	"ralph/scripts/modelserver"
)

// sandboxTerminal is a person's shell: its size, Ctrl-C, its history and a forwarded port.
func sandboxTerminal(t *testing.T, bin string) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address, port := free.Addr().String(), free.Addr().(*net.TCPAddr).Port
	_ = free.Close()
	u := newSandboxUser(t, bin, os.Getenv("DOCKER_HOST"), "index.html", "from inside",
		".devcontainer.json", fmt.Sprintf(`{"image": "ralph-test-busybox", "appPort": "127.0.0.1:%d:80"}`, port))
	cmd := u.command("sandbox", "--approve")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 100})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = terminal.Close() }()
	defer time.AfterFunc(3*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	screen := bufio.NewReader(terminal)
	expect := func(keys, want string) {
		t.Helper()
		_, _ = io.WriteString(terminal, keys)
		for seen := ""; !strings.HasSuffix(seen, want); {
			char, err := screen.ReadByte()
			seen += string(char)
			if err != nil {
				t.Fatalf("no %q in %q", want, seen)
			}
		}
	}
	expect("", "/workspaces/p")
	expect("stty size\r", "30 100")
	_ = pty.Setsize(terminal, &pty.Winsize{Rows: 40, Cols: 120})
	expect("until stty size | grep '^4'; do sleep 0.1; done\r", "40 120")
	expect("sh -c 'echo $((6*7)); exec sleep 600'\r", "42")
	expect("\x03", "/workspaces/p")
	expect("httpd; echo $((7*8))\r", "56")
	answer, err := http.Get("http://" + address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = answer.Body.Close() }()
	if page, _ := io.ReadAll(answer.Body); string(page) != "from inside" {
		t.Errorf("the port gave %q", page)
	}
	expect("exit 9\r", "exit 9")
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 9 {
		t.Errorf("exit code %d", cmd.ProcessState.ExitCode())
	}
}

// sandboxRegistry pulls a Dockerfile's base with the user's login, and adds a Feature to it.
func sandboxRegistry(t *testing.T, bin string) {
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+password == "userdummy" {
			images.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	u := newSandboxUser(t, bin, os.Getenv("RALPH_TEST_BUILD_HOST"),
		"../.docker/config.json",
		fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("user:dummy"))),
		"../.config/ralph/config.toml", "[sandbox]\nbuildNetwork = 'none'\n",
		".devcontainer/Dockerfile", "FROM "+host+"/base\n",
		".devcontainer/devcontainer.json",
		`{"build": {"dockerfile": "Dockerfile"}, "features": {"./hello": {"word": "featured"}}}`,
		".devcontainer/hello/devcontainer-feature.json",
		`{"id": "hello", "version": "1.0.0", "options": {"word": {"type": "string"}}}`,
		".devcontainer/hello/install.sh", "#!/bin/sh\necho \"$WORD\" >/etc/word\n")
	base, err := name.NewTag(host + "/base")
	if err == nil {
		err = remote.Write(base, u.busybox(t), remote.WithAuth(&authn.Basic{Username: "user", Password: "dummy"}))
	}
	if err != nil {
		t.Fatal(err)
	}
	out := u.shell(t, "ralph sandbox -- cat /etc/word; docker rmi "+host+"/base >/dev/null")
	if !strings.Contains(out, "Pulling "+host) || !strings.HasSuffix(out, "featured\n") {
		t.Errorf("got %s", out)
	}
}

// sandboxSocketDenied meets a socket that its user may not open.
func sandboxSocketDenied(t *testing.T, bin string) {
	dir, err := os.MkdirTemp("/tmp", "ralph")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	listener, err := net.Listen("unix", dir+"/s")
	program, readErr := os.ReadFile(bin + "/ralph")
	if err := cmp.Or(err, readErr, os.Chmod(dir+"/s", 0), os.Chmod(dir, 0o777),
		os.WriteFile(dir+"/ralph", program, 0o755)); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	cmd := sandboxUser{dir, dir, []string{"HOME=" + dir, "DOCKER_HOST=unix://" + dir + "/s"}}.command("sandbox", "--",
		"true")
	if os.Getuid() == 0 { // root may open any
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	if out, err := cmd.CombinedOutput(); !strings.Contains(string(out), "no permission to use the Docker engine") ||
		!strings.Contains(string(out), "usermod") {
		t.Errorf("got %v, %s", err, out)
	}
}

// sandboxClaude has an MCP client start a loop and leave. The real Claude Code finishes it, in the default image.
func sandboxClaude(t *testing.T, bin string) {
	model := modelserver.Start(t,
		modelserver.Shell(`echo "$(id -un) $DEVCONTAINER" >made; node --version; gh --version; rg --version
			zsh --version; cc --version`),
		modelserver.Do(func(r modelserver.Request) modelserver.Step {
			if !r.Mentions("ripgrep") || r.Mentions("command not found") {
				t.Error("the default image lacks a tool")
			}
			return modelserver.Call("ralph", "ralph_complete", `{"summary": "Made the file"}`)
		}),
		modelserver.Say("Made the file."),
		modelserver.Say("The file is there.\n<verdict>APPROVED</verdict>"))
	settings := "[agent]\nbackend = 'claude'\n[sandbox]\nnetwork = 'allowlist'\nimage = 'ralph-test-debian'\n" +
		"buildNetwork = 'host'\n"
	if certificates := os.Getenv("NODE_EXTRA_CA_CERTS"); certificates != "" {
		settings += fmt.Sprintf("caCertificates = [%q]\n", certificates)
	}
	u := newSandboxUser(t, bin, os.Getenv("RALPH_TEST_BUILD_HOST"), "../.config/ralph/config.toml", settings,
		"ralph.toml", "[test]\ncommand = 'test -s made'\n")
	u.env = append(slices.DeleteFunc(u.env, func(v string) bool { return strings.HasPrefix(v, "RALPH_AGENT") }),
		"ANTHROPIC_BASE_URL="+model.URL("claude"), "ANTHROPIC_API_KEY=dummy-secret",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
	t.Cleanup(func() { _ = u.command("cancel").Run() })
	call := func(tool, arguments string) (summary loop.Summary) {
		t.Helper()
		client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
			&mcp.CommandTransport{Command: u.command("mcp")}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = client.Close() }()
		result, err := client.CallTool(t.Context(),
			&mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		data, _ := json.Marshal(result)
		if err != nil || result.IsError {
			t.Fatalf("%s: %v %s", tool, err, data)
		}
		data, _ = json.Marshal(result.StructuredContent)
		_ = json.Unmarshal(data, &summary)
		return summary
	}
	summary := call("ralph_start", `{"mode": "background", "prompt": "Make the file."}`)
	if summary.State != loop.StatusRunning || summary.Iteration != 0 {
		t.Errorf("ralph_start did not return before the image was built: %+v", summary)
	}
	for summary.State.Live() {
		summary = call("ralph_status", `{"wait_seconds": 20}`)
	}
	if summary.State != loop.StatusCompleted {
		t.Fatalf("%+v\n%s", summary, u.shell(t, "tail -n 40 .ralph/runs/*/*.log"))
	}
	if made := u.shell(t, "test ! -e made; git show ralph/"+summary.ID+":made"); made != "dev true\n" {
		t.Errorf("the branch holds %q", made)
	}
	u.shell(t, "! grep -r dummy-secret "+filepath.Dir(u.dir))
}
