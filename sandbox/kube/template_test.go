package kube

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"ralph/devcontainer"
	"ralph/loop/config"
	"ralph/sandbox"
)

func asJSON[T any](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func TestAPodHasTheSettingsAndNoVariable(t *testing.T) {
	made, err := newTemplate(sandbox.Project{Name: "ralph-p", Root: t.TempDir(), Settings: config.Sandbox{
		Kubernetes: config.Kubernetes{User: 1234, RuntimeClass: "gvisor", PullSecrets: []string{"puller"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	shared := devcontainer.Mount{Type: devcontainer.MountVolume, Source: "sockets", Target: "/sockets", Own: true}
	made.image.Config = devcontainer.Container{
		Workspace: "/code", Env: map[string]string{"TOKEN": "hush"}, Mounts: []devcontainer.Mount{shared},
		Services: []devcontainer.Service{{
			Name: "db", Env: map[string]string{"PASSWORD": "hush"}, Entrypoint: []string{"db", "--password=hush"},
			Mounts: []devcontainer.Mount{shared, {Type: devcontainer.MountVolume, Target: "/data"}},
			Run:    devcontainer.RunArgs{Privileged: true},
		}},
	}
	spec := asJSON(made.pod("worker", []string{"sick"})) + asJSON(made.lease())
	for _, want := range []string{
		`"runtimeClassName":"gvisor"`, `"imagePullSecrets":[{"name":"puller"}]`, `"runAsUser":1234`,
		`"hostnames":["db"]`,
		`"automountServiceAccountToken":false`, `"operator":"NotIn","values":["sick"]`,
	} {
		if !strings.Contains(spec, want) {
			t.Errorf("no %s in %s", want, spec)
		}
	}
	if strings.Contains(spec, "hush") || strings.Contains(spec, `"privileged"`) {
		t.Errorf("the spec has too much: %s", spec)
	}
	data := layOut("", made.image.Config)
	if got := data.ownFolders(sidecarContainer(0)); !slices.Equal(got, []string{"/data"}) {
		t.Errorf("the service's own folders are %q", got)
	}
	notes := leftOut(made.image.Config)
	if len(notes) != 1 || !strings.Contains(notes[0], "service db runs without privileges") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestNoRequestIsAboveItsLimit(t *testing.T) {
	for _, c := range []struct {
		settings           config.Sandbox
		workspace, sidecar string
	}{
		{
			config.Sandbox{}, `{"requests":{"cpu":"500m","memory":"1Gi"}}`,
			`{"limits":{"cpu":"50m"},"requests":{"cpu":"50m","memory":"128Mi"}}`,
		},
		{
			config.Sandbox{CPUs: 2, Memory: 1 << 30, Kubernetes: config.Kubernetes{
				Limits: map[string]string{"memory": "100Mi"}, Requests: map[string]string{"cpu": "1"},
			}},
			`{"limits":{"cpu":"2","memory":"100Mi"},"requests":{"cpu":"1","memory":"100Mi"}}`,
			`{"limits":{"cpu":"50m","memory":"100Mi"},"requests":{"cpu":"50m","memory":"100Mi"}}`,
		},
	} {
		workspace, err := resourcesOf(c.settings)
		sidecar := sidecarResources(workspace, devcontainer.RunArgs{NanoCPUs: 5e7})
		if err != nil || asJSON(workspace) != c.workspace || asJSON(sidecar) != c.sidecar {
			t.Errorf("got %s and %s, %v", asJSON(workspace), asJSON(sidecar), err)
		}
	}
}

func TestWhichPoliciesLetAPodOut(t *testing.T) {
	for text, want := range map[string]bool{
		`"policyTypes": ["Egress"], "egress": [{}]`:                                                 true,
		`"policyTypes": ["Egress"]`:                                                                 false,
		`"policyTypes": ["Ingress"], "ingress": [{}]`:                                               false,
		`"policyTypes": ["Egress"], "egress": [{}], "podSelector": {"matchLabels": {"app": "web"}}`: false,
		`"policyTypes": ["Egress"], "egress": [{}],
			"podSelector": {"matchExpressions": [{"key": "ralph.cut-off", "operator": "DoesNotExist"}]}`: false,
	} {
		var policy networkingv1.NetworkPolicySpec
		err := json.Unmarshal([]byte("{"+text+"}"), &policy)
		if err != nil || letsOut(policy, template{}.podLabels()) != want {
			t.Errorf("%s: want %v, %v", text, want, err)
		}
	}
}

func TestVariablesPassAShellUnchanged(t *testing.T) {
	const value = "it's $HOME `id`\n\\"
	script := exports(map[string]string{"Odd_1": value, "a.b": "x", "1st": "x", "a;b": "x"}) + `printf %s "$Odd_1"`
	out, err := exec.CommandContext(t.Context(), "sh", "-ec", script).CombinedOutput()
	if err != nil || string(out) != value {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestTheClusterIsFoundAsKubectlFindsIt(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	home := t.TempDir()
	file := filepath.Join(home, "kubeconfig")
	err := os.WriteFile(file, []byte(`{"current-context": "one",
		"contexts": [{"name": "one", "context": {"cluster": "one"}},
			{"name": "two", "context": {"cluster": "two", "namespace": "its"}}],
		"clusters": [{"name": "one", "cluster": {"server": "https://one.invalid"}},
			{"name": "two", "cluster": {"server": "https://two.invalid"}}]}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	both := filepath.Join(home, "missing") + string(os.PathListSeparator) + file
	for _, c := range []struct {
		kubeconfig string
		settings   config.Kubernetes
		want       string
	}{
		{both, config.Kubernetes{}, "https://one.invalid default"},
		{file, config.Kubernetes{Context: "two"}, "https://two.invalid its"},
		{file, config.Kubernetes{Context: "two", Namespace: "mine"}, "https://two.invalid mine"},
		{file, config.Kubernetes{Context: "three"}, `context "three" does not exist`},
		{"", config.Kubernetes{}, "no cluster is chosen in " + filepath.Join(home, ".kube", "config")},
	} {
		env := map[string]string{"HOME": home, "KUBECONFIG": c.kubeconfig}
		var got string
		if found, err := connect(c.settings, func(name string) string { return env[name] }); err != nil {
			got = err.Error()
		} else {
			got = found.config.Host + " " + found.namespace
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestSettingsThatNoPodCanFollow(t *testing.T) {
	ready := config.Kubernetes{Image: "work"}
	for want, settings := range map[string]config.Sandbox{
		"--bind needs":         {Bind: true, Kubernetes: ready},
		"--mount needs":        {Mounts: []string{"/a:/b"}, Kubernetes: ready},
		"--share docker needs": {Share: []string{"docker", "gh"}, Kubernetes: ready},
		"no image":             {},
		"contradict":           {Kubernetes: config.Kubernetes{Image: "work", Registry: "place"}},
	} {
		if err := checkSettings(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
