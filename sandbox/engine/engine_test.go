package engine

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

func environment(pairs ...string) func(string) string {
	return func(name string) string {
		if i := slices.Index(pairs, name); i >= 0 {
			return pairs[i+1]
		}
		return ""
	}
}

func addContext(t *testing.T, home, name, host string) (tlsDir string) {
	t.Helper()
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	write(t, filepath.Join(home, ".docker/contexts/meta", id, "meta.json"),
		fmt.Sprintf(`{"Endpoints":{"docker":{"Host":%q}}}`, host))
	return filepath.Join(home, ".docker/contexts/tls", id, "docker")
}

func TestFindFollowsTheDockerCLI(t *testing.T) {
	home := t.TempDir()
	addContext(t, home, "colima", "unix:///colima.sock")
	addContext(t, home, "far", "ssh://me@far.test")
	write(t, filepath.Join(home, ".docker/config.json"), `{"currentContext": "colima"}`)
	for want, getenv := range map[string]func(string) string{
		"unix:///colima.sock": environment("HOME", home),
		"ssh://me@far.test":   environment("DOCKER_CONFIG", filepath.Join(home, ".docker"), "DOCKER_CONTEXT", "far"),
		"tcp://far.test:2375": environment("HOME", home, "DOCKER_CONTEXT", "far", "DOCKER_HOST", "tcp://far.test:2375"),
	} {
		got, err := find(getenv)
		if remote := (&Engine{Host: got.host}).Remote(); got.host != want || err != nil ||
			remote != strings.Contains(want, "far") {
			t.Errorf("got %q, remote %v, %v; want %q", got.host, remote, err, want)
		}
	}
	if _, err := find(environment("HOME", home, "DOCKER_CONTEXT", "gone")); err == nil ||
		!strings.Contains(err.Error(), "docker context use") {
		t.Errorf("a missing context gave %v", err)
	}
	socket := filepath.Join(home, "podman/podman.sock")
	write(t, socket, "")
	if got := firstExisting(usualSockets(environment("HOME", home, "XDG_RUNTIME_DIR", home))[1:]); got != socket {
		t.Errorf("fell back on %s", got)
	}
}

func TestConnectOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Api-Version", "1.41")
	}))
	defer server.Close()
	home := t.TempDir()
	certs := addContext(t, home, "tls", "tcp://"+server.Listener.Addr().String())
	write(t, filepath.Join(certs, "ca.pem"),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	e, err := Connect(t.Context(), environment("HOME", home, "DOCKER_CONTEXT", "tls"))
	if err != nil || e.api.ClientVersion() != "1.41" {
		t.Fatal(err)
	}
	e.Close()
}

func TestNoEngineNamesTheFix(t *testing.T) {
	_, err := Connect(t.Context(), environment("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "s")))
	if err == nil || !strings.Contains(err.Error(), "start Docker") {
		t.Errorf("got %v", err)
	}
}

func field(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType),
		strings.Join(parts, "")))
}

func TestFollow(t *testing.T) {
	step := field(statusVertex, field(vertexName, "[1/2] RUN make"), field(vertexStarted))
	trace := step + step + field(statusVertex, field(vertexName, "[2/2] later")) +
		field(statusLog, field(logText, "one\ntwo\n"))
	body := fmt.Sprintf(`{"id":"ab","status":"Downloading"}{"id":"ab","status":"Downloading"}
		{"id":"moby.buildkit.trace","aux":%q}{"stream":"[1/2] STEP 1/3: FROM a\n"}
		{"stream":"classic\n"}{"error":"it\nbroke\n"}`, base64.StdEncoding.EncodeToString([]byte(trace)))
	var lines []string
	err := follow(strings.NewReader(body), Progress{
		Step:   func(line string) { lines = append(lines, "step "+line) },
		Output: func(line string) { lines = append(lines, line) },
	})
	want := []string{"step ab Downloading", "step [1/2] RUN make", "one", "two", "step [1/2] STEP 1/3: FROM a",
		"classic"}
	if !slices.Equal(lines, want) || fmt.Sprint(err) != "it broke" {
		t.Errorf("got %q, %v", lines, err)
	}
}

func TestAVolumesArchiveStartsWithItsFolder(t *testing.T) {
	for _, start := range []string{"data/", "/"} {
		var given, copied bytes.Buffer
		w := tar.NewWriter(&given)
		_ = w.WriteHeader(&tar.Header{Name: start, Typeflag: tar.TypeDir})
		_ = w.WriteHeader(&tar.Header{Name: start + "b", Linkname: start + "a", Typeflag: tar.TypeLink})
		_ = w.Close()
		err := copyBelow(tar.NewWriter(&copied), tar.NewReader(&given), "data")
		r := tar.NewReader(&copied)
		folder, _ := r.Next()
		link, _ := r.Next()
		if err != nil || folder.Name != "data/" || link.Name != "data/b" || link.Linkname != "data/a" {
			t.Errorf("from %q: got %+v, %+v, %v", start, folder, link, err)
		}
	}
}

func FuzzReadTrace(f *testing.F) {
	f.Add([]byte(field(statusLog, field(logText, "text"))))
	f.Fuzz(func(t *testing.T, trace []byte) {
		within := func(text string) {
			if !strings.Contains(string(trace), text) {
				t.Errorf("made up %q", text)
			}
		}
		readTrace(trace, within, within)
	})
}
