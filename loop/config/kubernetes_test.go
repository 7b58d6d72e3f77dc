package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func mine(text string) given { return given{files: map[string]string{"~/config.toml": text}} }

func TestKubernetesSettingsAreRead(t *testing.T) {
	s, err := mine(`[sandbox.kubernetes]
image = "work:1"
pullPolicy = "never"
deadline = "2h"
nodeSelector = { "kubernetes.io/arch" = "arm64" }
tolerations = [{ key = "spot", operator = "exists", effect = "NoSchedule" }]
[sandbox.kubernetes.resources]
requests = { cpu = 1.5, memory = "4Gi" }
limits = { "example.com/gpu" = 1 }`).load(t)
	want := Kubernetes{
		Image: "work:1", PullPolicy: "Never", User: 1000, StartTimeout: 10 * time.Minute, Deadline: 2 * time.Hour,
		NodeSelector: map[string]string{"kubernetes.io/arch": "arm64"},
		Tolerations:  []Toleration{{Key: "spot", Operator: "Exists", Effect: "NoSchedule"}},
		Requests:     map[string]string{"cpu": "1.5", "memory": "4Gi"},
		Limits:       map[string]string{"example.com/gpu": "1"},
	}
	if err != nil || !reflect.DeepEqual(s.Sandbox.Kubernetes, want) {
		t.Errorf("got %+v, %v", s.Sandbox.Kubernetes, err)
	}
}

func TestTheClusterImpliesTheSandbox(t *testing.T) {
	const onCluster = "sandbox.engine = 'kubernetes'\n"
	overruled := mine(onCluster)
	overruled.files[ProjectFile] = "sandbox.enabled = false"
	for name, c := range map[string]struct {
		given given
		want  bool
	}{
		"the flag":                   {flags("--engine", "kubernetes"), true},
		"the user's file":            {mine(onCluster), true},
		"against the project's word": {overruled, true},
		"against the user's flag":    {mine(onCluster).with("--sandbox=false"), false},
		"against the same file":      {mine(onCluster + "sandbox.enabled = false"), false},
		"docker":                     {mine("sandbox.engine = 'docker'"), false},
	} {
		if s, err := c.given.load(t); err != nil || s.Sandbox.Enabled != c.want {
			t.Errorf("%s: the sandbox is %v, %v", name, s.Sandbox.Enabled, err)
		}
	}
}

func TestBadKubernetesSettings(t *testing.T) {
	const section = "[sandbox.kubernetes]\n"
	for _, c := range []struct {
		given given
		want  string
	}{
		{project("sandbox.engine = 'kubernetes'"), "a project's file may not grant this"},
		{project(section + "image = 'theirs'"), "a project's file may not grant this"},
		{project(section + "nodeSelector = { a = 'b' }"), "a project's file may not grant this"},
		{project(section + "namespace = 'false'"), "a project's file may not grant this"},
		{flags("--engine", "kubernetes", "--sandbox=false"), "contradict each other"},
		{mine(section + "namspace = 'a'"), "the nearest valid key is sandbox.kubernetes.namespace"},
		{mine(section + "resources.limits = { memory = '4GB' }"), `"memory": must be a quantity such as`},
		{mine(section + "user = 0"), "must be a whole number from 1"},
		{mine(section + "tolerations = [{ kee = 'a' }]"), "the nearest valid key is key"},
	} {
		if _, err := c.given.load(t); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v, want %q", c.given, err, c.want)
		}
	}
}
