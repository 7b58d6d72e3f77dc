package sandbox

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/sandbox/internal/link"
	"ralph/sandbox/internal/proxy"
)

// nearby is a session whose container is this process, with a home and a PATH of its own.
type nearby struct {
	*session
	t *testing.T
	// host and inside are the two homes, and variables is the host's environment.
	host, inside string
	variables    map[string]string
}

func newNearby(t *testing.T, backends ...string) *nearby {
	t.Helper()
	n := &nearby{t: t, host: t.TempDir(), inside: t.TempDir()}
	n.variables = map[string]string{"HOME": n.host}
	box := &Sandbox{state: stateDir(n.host + "/sandbox"), settings: config.Sandbox{Network: "allowlist"},
		options: Options{
			Project: n.host, StateDir: n.host,
			LookupEnv: func(name string) (string, bool) { return n.variables[name], n.variables[name] != "" },
		}}
	var agents []loop.Agent
	for _, name := range backends {
		agents = append(agents, loop.Agent{Backend: name})
	}
	n.must(box.configure(agents))
	n.must(os.MkdirAll(box.state.path(""), 0o700))
	n.must(os.Mkdir(n.inside+"/bin", 0o700))
	for name := range strings.FieldsSeq("cat grep mkdir mv rm sed") {
		program, err := exec.LookPath(name)
		n.must(cmp.Or(err, os.Symlink(program, n.inside+"/bin/"+name)))
	}
	n.session = box.newSession(t.Context())
	n.probed = map[string]string{"HOME": n.inside, "PATH": n.inside + "/bin"}
	return n
}

func (n *nearby) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *nearby) put(path, content string) {
	n.t.Helper()
	n.must(cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)))
}

func (n *nearby) start() {
	n.t.Helper()
	type stdio struct {
		io.Reader
		io.WriteCloser
	}
	fromHost, toInside, _ := os.Pipe()
	fromInside, toHost, _ := os.Pipe()
	go func() { _ = link.Serve(stdio{fromHost, toHost}) }()
	l, err := link.Open(stdio{fromInside, toInside})
	n.must(err)
	n.t.Cleanup(func() { n.must(n.leave()) })
	n.must(n.join(n.t.Context(), Instance{}, l, nil))
	n.must(n.trust.renew(n.t.Context()))
}

func lastValue(env []string, name string) (value string) {
	for _, variable := range env {
		if rest, ok := strings.CutPrefix(variable, name+"="); ok {
			value = rest
		}
	}
	return value
}

func TestAnAgentReachesTheUsersOwnServiceWithAPlaceholder(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != "the-key" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, `{"usage": {"input_tokens": 7, "output_tokens": 3}}`)
	}))
	defer service.Close()
	n := newNearby(t, "claude")
	n.variables["ANTHROPIC_BASE_URL"], n.variables["ANTHROPIC_API_KEY"] = service.URL+"/team", "the-key"
	n.start()
	env, missing, err := n.credentials(t.Context())
	if err != nil || len(missing) > 0 || strings.Contains(fmt.Sprint(env), "the-key") {
		t.Fatal(env, missing, err)
	}
	if policy := n.proxy.Policy(); policy.Public || len(policy.Services)+len(policy.Allowed) > 0 {
		t.Errorf("a key opens more than its service: %+v", policy)
	}
	if ports, traffic := n.proxy.Ports("claude.ai"), n.sandbox.ledger.Take(); len(ports) > 0 || traffic[0].Allow != "" {
		t.Errorf("a login host has %v, and %+v", ports, traffic)
	}
	stop := n.meter(loop.Budget{Tokens: 10}, nil)
	for _, want := range []int{http.StatusOK, http.StatusForbidden} {
		call, _ := http.NewRequest(http.MethodPost, lastValue(env, "ANTHROPIC_BASE_URL")+"/v1/messages",
			strings.NewReader("{}"))
		call.Header.Set("X-Api-Key", lastValue(env, "ANTHROPIC_API_KEY"))
		reply, err := service.Client().Do(call)
		n.must(err)
		_, _ = io.Copy(io.Discard, reply.Body)
		_ = reply.Body.Close()
		if reply.StatusCode != want {
			t.Errorf("got %d, want %d", reply.StatusCode, want)
		}
	}
	if used, traffic := stop(t.Context()), n.sandbox.ledger.Take(); used.Tokens() != 10 || len(traffic) != 2 {
		t.Errorf("used %+v, with %+v", used, traffic)
	}
}

func TestOnlyTheModelsOwnLoginGoesIn(t *testing.T) {
	n := newNearby(t, "claude", "gemini")
	n.put(n.host+"/.claude/.credentials.json", `{"claudeAiOauth": {"accessToken": "a"}, "mcpOAuth": {"x": "other"}}`)
	n.put(n.host+"/.gemini/oauth_creds.json", `{"access_token": "a"}`)
	n.put(n.inside+"/.gemini/settings.json", `{"ui":1}`)
	n.start()
	_, missing, err := n.credentials(t.Context())
	login, _ := os.ReadFile(n.inside + "/.claude/.credentials.json")
	settings, _ := os.ReadFile(n.inside + "/.gemini/settings.json")
	if err != nil || len(missing) > 0 || string(login) != `{"claudeAiOauth":{"accessToken":"a"}}` {
		t.Errorf("got %s, %v, %v", login, missing, err)
	}
	if string(settings) != `{"ui":1,"security":{"auth":{"selectedType":"oauth-personal"}}}` {
		t.Errorf("Gemini's settings are %s", settings)
	}
}

func TestAKeyFromTheSandboxsOwnLoginLeavesTheContainer(t *testing.T) {
	const stored = `{"OPENAI_API_KEY": "the-key"}`
	n := newNearby(t, "codex")
	n.put(n.inside+"/.codex/auth.json", stored)
	n.start()
	n.must(n.keepLogin(t.Context(), n.sandbox.agents.backends[0], []byte(stored)))
	_, _, err := n.credentials(t.Context())
	login, _ := os.ReadFile(n.inside + "/.codex/auth.json")
	if models := n.proxy.Policy().Models; err != nil || len(models) != 1 ||
		!strings.Contains(string(login), models[0].Placeholder) {
		t.Errorf("the login is %s, for %+v: %v", login, models, err)
	}
}

func TestProvidersThatASandboxCannotUseGetNothing(t *testing.T) {
	n := newNearby(t, "claude", "pi")
	n.variables["CLAUDE_CODE_OAUTH_TOKEN"] = "token"
	n.put(n.host+"/.pi/agent/auth.json", `{"anthropic": {"type": "api_key", "key": "the-key"}}`)
	if err := n.sandbox.agents.checkProviders(); !strings.Contains(fmt.Sprint(err), "cannot have both") {
		t.Errorf("got %v", err)
	}
	n.variables["CLAUDE_CODE_USE_BEDROCK"] = "1"
	n.start()
	env, missing, err := n.credentials(t.Context())
	if err != nil || len(missing) != 1 || len(env) > 0 ||
		!strings.Contains(fmt.Sprint(n.sandbox.agents.checkProviders()), "Bedrock") {
		t.Error(env, missing, err)
	}
}

func TestTheImagesOwnAuthoritiesStayTrusted(t *testing.T) {
	own, err := proxy.NewAuthority()
	n := newNearby(t)
	n.must(err)
	n.probed["NODE_EXTRA_CA_CERTS"] = n.inside + "/own.pem"
	n.put(n.inside+"/own.pem", string(own.PEM())+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY"})))
	n.start()
	ours, _ := n.trust.authority()
	bundle, err := os.ReadFile(lastValue(n.env(), "NODE_EXTRA_CA_CERTS"))
	if !strings.HasSuffix(string(bundle), string(ours.PEM())+string(own.PEM())) {
		t.Errorf("the bundle lacks an authority, or has more: %v", err)
	}
}

func TestPackageHostsAreAskedOfTheTools(t *testing.T) {
	n := newNearby(t)
	n.put(n.inside+"/bin/npm", `#!/bin/sh
[ "$2" = get ] && echo https://me:word@npm.test/ ||
	printf '@a:registry = "http://scope.test:8080/x"\n; @b:registry = "https://old.test"'`)
	n.put(n.inside+"/bin/go", `#!/bin/sh
[ $2 = GOPROXY ] && echo 'https://go.test|http://localhost:3000,direct' || echo sums.test+key`)
	n.start()
	hosts, err := n.learnHosts(t.Context(), func() error { return nil })
	hosts = slices.DeleteFunc(hosts, func(host string) bool {
		return !strings.Contains(host, ".test:") &&
			!strings.Contains(host, "local")
	})
	if want := []string{"go.test:443", "npm.test:443", "scope.test:8080", "sums.test:443"}; err != nil ||
		!slices.Equal(hosts, want) {
		t.Errorf("got %q, %v", hosts, err)
	}
	if policy := n.proxy.Policy(); policy.Public ||
		!slices.Contains(policy.Downloads, proxy.Rule{Host: "npm.test", Port: 443}) {
		t.Errorf("the policy is %+v", policy)
	}
}
