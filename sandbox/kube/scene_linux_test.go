package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/sandbox"
	"ralph/sandbox/internal/link"
)

// scene is a project that is called ralph-p, and a cluster for it.
type scene struct {
	*fakeCluster
	t *testing.T
	// These may be changed before a driver is opened.
	project        sandbox.Project
	images         readyImage
	enforcementLag time.Duration
	// pipes is nil unless the cluster is reached in memory.
	pipes *pipeListener

	toldMu sync.Mutex
	told   []string
}

// readyImage is the [sandbox.Images] of a project that has nothing to build.
type readyImage struct{ sandbox.Image }

func (readyImage) Check(context.Context) error                      { return nil }
func (i readyImage) Prepare(context.Context) (sandbox.Image, error) { return i.Image, nil }

func baseScene(t *testing.T) *scene {
	s := &scene{t: t, fakeCluster: &fakeCluster{
		dir: t.TempDir(), image: t.TempDir(), changed: make(chan struct{}),
		pods: map[string]*corev1.Pod{}, jobs: map[string]*batchv1.Job{},
		behaviour: behaviour{node: runs, address: "api.invalid:6443", refusals: map[string]*apierrors.StatusError{}},
	}}
	s.images.Name, s.images.Config.Workspace = "work", "/workspace"
	program := filepath.Join(t.TempDir(), "ralph")
	writeFile(t, program, fakeRalph)
	s.project = sandbox.Project{
		Name: "ralph-p", Root: t.TempDir(), SnapshotDir: t.TempDir(), Note: s.tell, Progress: s.tell,
		Binary: func(string) (string, error) { return program, nil },
		Settings: config.Sandbox{Engine: "kubernetes", Network: "none", Kubernetes: config.Kubernetes{
			Image: "work", User: 1000, StartTimeout: 10 * time.Minute, Limits: map[string]string{"memory": "2Gi"},
		}},
	}
	return s
}

// newScene starts a cluster on the loopback interface, and lets the test run beside others.
func newScene(t *testing.T) *scene {
	t.Parallel()
	s := baseScene(t)
	server := httptest.NewServer(s.handler())
	t.Cleanup(func() {
		server.Close()
		s.execs.Wait()
	})
	s.writeKubeconfig(server.URL)
	return s
}

// inFakeTime runs a test in which waiting takes no time. Its cluster is reached in memory, and has no exec.
func inFakeTime(t *testing.T, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := baseScene(t)
		s.pipes = &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
		server := &http.Server{Handler: s.handler()}
		go func() { _ = server.Serve(s.pipes) }()
		t.Cleanup(func() {
			_ = server.Close()
			// The HTTP packages wait a moment before they close some connections.
			time.Sleep(time.Minute)
		})
		s.writeKubeconfig("http://cluster.invalid")
		test(t, s)
	})
}

// pipeListener is a [net.Listener] whose connections are in memory.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{} }

// writeKubeconfig gives the project an environment that names this cluster, and a Docker engine that does not exist.
func (s *scene) writeKubeconfig(server string) {
	home := s.t.TempDir()
	env := map[string]string{
		"HOME": home, "KUBECONFIG": filepath.Join(home, "kubeconfig"), "DOCKER_HOST": "unix://" + home + "/none",
	}
	writeFile(s.t, env["KUBECONFIG"], fmt.Sprintf(`{"current-context": "fake",
		"contexts": [{"name": "fake", "context": {"cluster": "fake", "namespace": "team"}}],
		"clusters": [{"name": "fake", "cluster": {"server": %q}}]}`, server))
	s.project.Getenv = func(name string) string { return env[name] }
}

func (s *scene) tell(text string) {
	s.toldMu.Lock()
	defer s.toldMu.Unlock()
	s.told = append(s.told, text)
}

// heard returns the notes and the progress that the user has been shown.
func (s *scene) heard() string {
	s.toldMu.Lock()
	defer s.toldMu.Unlock()
	return strings.Join(s.told, "\n")
}

// open returns a driver, as a new process would have it.
func (s *scene) open() *Driver {
	s.t.Helper()
	s.project.Images = s.images
	d, err := open(s.project)
	must(s.t, err)
	d.enforcementLag = s.enforcementLag
	if s.pipes != nil {
		d.client.config.Transport = &http.Transport{DialContext: s.pipes.dial}
		// An exec does not use that transport, and must not go to the network.
		d.client.config.Proxy = func(*http.Request) (*url.URL, error) { return nil, errors.ErrUnsupported }
		must(s.t, d.client.makeGroups())
	}
	s.t.Cleanup(d.Close)
	return d
}

// prepared returns a driver that is ready for Up.
func (s *scene) prepared() *Driver {
	s.t.Helper()
	d := s.open()
	_, err := d.Prepare(s.t.Context())
	must(s.t, err)
	return d
}

// leased returns a driver that can make pods without Prepare, which needs an exec.
func (s *scene) leased() *Driver {
	d := s.open()
	d.lease.template = d.template.lease()
	return d
}

// runningPod returns a pod whose containers run, and in which no exec has been made.
func (s *scene) runningPod(d *Driver) *pod {
	s.t.Helper()
	start := &starter{Driver: d, spec: sandbox.Spec{Name: d.project.Name + "-one"}}
	start.extend()
	p, err := start.create(s.t.Context())
	must(s.t, err)
	s.t.Cleanup(p.close)
	must(s.t, start.await(s.t.Context(), p))
	return p
}

// blocked checks that a loop is blocked with those words as it starts, and that it leaves nothing on the cluster.
func (s *scene) blocked(words ...string) {
	s.t.Helper()
	d := s.open()
	_, err := d.Prepare(s.t.Context())
	wantError(s.t, err, words...)
	if _, isBlocked := errors.AsType[*loop.BlockedError](err); !isBlocked {
		s.t.Errorf("this does not block the loop: %v", err)
	}
	wantEqual(s.t, "pods", s.count().pods, 0)
	d.Close()
	wantEqual(s.t, "Jobs", s.count().jobs, 0)
}

// workspace is a container that is up, and a link to it.
type workspace struct {
	sandbox.Instance
	t    *testing.T
	link *link.Link
}

func (s *scene) up(d *Driver, spec sandbox.Spec) workspace {
	s.t.Helper()
	instance, err := d.Up(s.t.Context(), spec)
	must(s.t, err)
	l, err := instance.Dial(s.t.Context(), instance.User)
	must(s.t, err)
	s.t.Cleanup(l.Close)
	return workspace{instance, s.t, l}
}

// sh runs a script that must succeed, and returns its output.
func (w workspace) sh(script string) string {
	w.t.Helper()
	var output strings.Builder
	must(w.t, run(w.t.Context(), w.link, nil, &output, "/bin/sh", "-ec", script))
	return strings.TrimSpace(output.String())
}

// writeFile writes a file that can be run. No process is started meanwhile, since it would keep the file busy.
func writeFile(t *testing.T, path, text string) {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o700))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in %q", part, got)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	wantText(t, err.Error(), parts...)
}
