//go:build real && unix

package main

import (
	"cmp"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/rogpeppe/go-internal/testscript"

	"ralph/scripts/modelserver"
	"ralph/scripts/testcluster"
)

// TestCluster runs the transcripts in testdata/sandbox/cluster, each in a namespace of its own. They need the
// cluster of scripts/test-cluster.sh. They have the commands of TestScripts, and:
//
//	settings LINE...   write the user's settings; by default pods have ralph-test-pod, and run on node1
//	model              have the real Claude Code talk to a scripted model, with the key $ANTHROPIC_API_KEY
//	registry           serve a registry at $REGISTRY, on this machine and on node1
//
// The programs kubectl, `cluster` for that script, `pod NAME` for the name of a container's pod, and
// `inside NAME COMMAND` are on the PATH. There is no Docker engine unless a transcript takes $ENGINE.
func TestCluster(t *testing.T) {
	dir, bin := testcluster.Dir(t), buildStatic(t)
	ralph := filepath.Join(bin, "ralph")
	testcluster.AddImage(t, "ralph-test-pod", "1 2 3", map[string]string{"ralph": ralph})
	testscript.Run(t, testscript.Params{
		Files: scenarios(t, "testdata/sandbox/cluster"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"project": project, "exits": exits, "await": await, "settings": clusterSettings,
			"registry": clusterRegistry,
			"model":    func(ts *testscript.TestScript, _ bool, _ []string) { clusterModel(t, ts) },
		},
		Setup: func(env *testscript.Env) error {
			if err := isolate(env); err != nil {
				return err
			}
			kubeconfig := filepath.Join(env.WorkDir, "kubeconfig")
			testcluster.NewNamespace(t, kubeconfig)
			env.Vars = append(env.Vars, "PATH="+bin+":"+env.Getenv("PATH"), "KUBECONFIG="+kubeconfig,
				"RALPH_CRITIC=never", "ENGINE="+os.Getenv("RALPH_TEST_BUILD_HOST"),
				"RALPH_TEST_CLUSTER="+dir, "RALPH_TEST_CACHE="+modelserver.Cache())
			env.Defer(func() { _ = sandboxUser{bin, env.WorkDir + "/p", env.Vars}.command("cancel").Run() })
			const identity = "[user]\nname = Host User\nemail = user@example.invalid\n"
			const names = `{range .items[*]}{.metadata.annotations.ralph\.name} {.metadata.name}{"\n"}{end}`
			return cmp.Or(
				os.WriteFile(env.WorkDir+"/home/.gitconfig", []byte(identity), 0o600),
				writePrograms(env, map[string]string{
					"kubectl": `exec "$RALPH_TEST_CLUSTER/bin/kubectl" --kubeconfig "$WORK/kubeconfig" ` +
						`--cache-dir "$RALPH_TEST_CLUSTER/.kube" "$@"`,
					"cluster": `exec "` + testcluster.Script() + `" "$@"`,
					"pod":     `kubectl get pods -o 'jsonpath=` + names + `' | sed -n "s/.*-$1 //p" | grep .`,
					// The pause keeps a transcript that waits from starving the cluster.
					"inside": `sleep 0.5; pod=$(pod "$1") && shift && exec kubectl exec -c workspace "$pod" -- "$@"`,
				}))
		},
	})
}

func clusterSettings(ts *testscript.TestScript, _ bool, lines []string) {
	text := "[sandbox.kubernetes]\n" + strings.Join(lines, "\n") + "\n"
	for _, usual := range []string{
		`image = "ralph-test-pod"`, `pullPolicy = "Never"`, `nodeSelector = { "kubernetes.io/hostname" = "node1" }`,
		`resources.requests = { cpu = "10m", memory = "64Mi" }`,
	} {
		key, _, _ := strings.Cut(usual, " ")
		if !strings.Contains(text, "\n"+key+" ") && (key != "image" || !strings.Contains(text, "\nregistry ")) {
			text += usual + "\n"
		}
	}
	dir := filepath.Join(ts.Getenv("HOME"), ".config", "ralph")
	ts.Check(os.MkdirAll(dir, 0o755))
	ts.Check(os.WriteFile(filepath.Join(dir, "config.toml"), []byte(text), 0o600))
}

// clusterModel makes the image ralph-test-claude, which has no ralph. Its agent writes what it can see of the key.
func clusterModel(t *testing.T, ts *testscript.TestScript) {
	const key = "dummy-secret-of-the-host"
	claude := filepath.Join(modelserver.Cache(), "bin", "claude")
	testcluster.AddImage(t, "ralph-test-claude", "1", map[string]string{"claude": claude})
	model := modelserver.Start(t,
		modelserver.Shell(`exec >made; id -u; hostname; cat /proc/*/environ | grep -ac 'dummy-secre[t]'`),
		modelserver.Call("ralph", "ralph_complete", `{"summary": "Made the file"}`),
		modelserver.Say("Made the file."))
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.Header.Get("X-Api-Key") != key {
			t.Errorf("the model got the key %q", r.Header.Get("X-Api-Key"))
		}
		model.ServeHTTP(w, r)
	}))
	ts.Defer(door.Close)
	ts.Setenv("ANTHROPIC_BASE_URL", door.URL+"/claude")
	ts.Setenv("ANTHROPIC_API_KEY", key)
}

func clusterRegistry(ts *testscript.TestScript, _ bool, _ []string) {
	server := &http.Server{Handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	ts.Defer(func() { _ = server.Close() })
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	dir, port := ts.Getenv("RALPH_TEST_CLUSTER"), strconv.Itoa(tcp.Addr().(*net.TCPAddr).Port)
	socket := filepath.Join(dir, "registry-"+port)
	unix, err := net.Listen("unix", socket)
	ts.Check(err)
	go func() { _ = server.Serve(tcp) }()
	go func() { _ = server.Serve(unix) }()
	// The relay ends with the node.
	const relay = `"$0" "TCP4-LISTEN:$1,bind=127.0.0.1,fork" "UNIX-CONNECT:$2" >/dev/null 2>&1 &`
	ts.Check(ts.Exec("cluster", "on", "1", "sh", "-c", relay, filepath.Join(dir, "bin", "socat"), port, socket))
	ts.Setenv("REGISTRY", "127.0.0.1:"+port)
}
