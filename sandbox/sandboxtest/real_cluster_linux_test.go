//go:build real

package sandboxtest_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"ralph/loop/config"
	"ralph/loop/store/storetest"
	"ralph/sandbox"
	"ralph/sandbox/kube"
	"ralph/scripts/testcluster"
)

func TestClusterPodIsAWorkspace(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	testcluster.NewNamespace(t, kubeconfig)
	self, err := os.Executable()
	storetest.Must(t, err)
	testcluster.AddImage(t, "ralph-test-suite", "1", map[string]string{"ralph": self})
	runSuite(t, func(o *sandbox.Options) {
		o.Cluster = kube.Open
		o.LookupEnv = func(name string) (string, bool) { return kubeconfig, name == "KUBECONFIG" }
		o.Settings.Sandbox.Engine = config.EngineKubernetes
		o.Settings.Sandbox.Kubernetes = config.Kubernetes{
			Image: "ralph-test-suite", PullPolicy: "Never",
			NodeSelector: map[string]string{"kubernetes.io/hostname": "node1"},
			Requests:     map[string]string{"cpu": "10m", "memory": "64Mi"},
			User:         1000, StartTimeout: 5 * time.Minute, Deadline: time.Hour,
		}
	})
}
