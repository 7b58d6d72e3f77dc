// Package testcluster gives a test a namespace of its own on the cluster of scripts/test-cluster.sh.
package testcluster

import (
	"archive/tar"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Dir returns the folder that holds the test cluster's kubeconfig and its kubectl. If there is no test cluster, Dir
// skips the test, or fails it in CI.
func Dir(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("RALPH_TEST_CLUSTER")
	if dir == "" && os.Getenv("CI") == "true" {
		t.Fatal("run this through scripts/test-cluster.sh")
	} else if dir == "" {
		t.Skip("run this through scripts/test-cluster.sh")
	}
	return dir
}

// Script is the path of scripts/test-cluster.sh.
func Script() string {
	_, source, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(source), "..", "test-cluster.sh")
}

// namespaceScript creates a namespace and writes a kubeconfig for it. Its arguments are the cluster's folder, the
// kubeconfig's path and the namespace's name.
const namespaceScript = `cp "$1/kubeconfig" "$2"
kubectl="$1/bin/kubectl --kubeconfig $2 --cache-dir $1/.kube"
$kubectl config set-context test --namespace "$3"
echo '{"apiVersion": "v1", "kind": "Namespace",
	"metadata": {"name": "'$3'", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}' |
	$kubectl create -f -
$kubectl wait --for create serviceaccount/default --timeout 2m`

// NewNamespace creates a namespace that accepts only pods of Pod Security's restricted level. It writes a kubeconfig
// for that namespace to the given path.
func NewNamespace(t testing.TB, kubeconfig string) {
	t.Helper()
	run(t, "sh", "-ec", namespaceScript, "sh", Dir(t), kubeconfig, "test-"+strings.ToLower(rand.Text()[:8]))
}

// AddImage loads an image onto the given nodes, such as "1 2". The image is ralph-test-debian with more programs. The
// map `programs` goes from each program's name in /usr/local/bin to its path on this machine.
func AddImage(t testing.TB, name, nodes string, programs map[string]string) {
	t.Helper()
	layer, err := os.Create(filepath.Join(t.TempDir(), "layer.tar"))
	must(t, err)
	archive := tar.NewWriter(layer)
	for name, path := range programs {
		content, err := os.ReadFile(path)
		must(t, err)
		must(t, archive.WriteHeader(&tar.Header{Name: "usr/local/bin/" + name, Mode: 0o755, Size: int64(len(content))}))
		_, err = archive.Write(content)
		must(t, err)
	}
	must(t, archive.Close())
	must(t, layer.Close())
	run(t, Script(), "load", name, nodes, layer.Name(), "ralph-test-debian")
}

func run(t testing.TB, argv ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), argv[0], argv[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
