//go:build unix

package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/config"
)

// TestMain lets the test binary play a server: `$SERVE PORT`. Fetching /die ends it.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "serve" {
		http.HandleFunc("/die", func(http.ResponseWriter, *http.Request) { os.Exit(3) })
		http.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
		fmt.Println(http.ListenAndServe("127.0.0.1:"+os.Args[2], nil))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

type fixture struct {
	*Set
	t     *testing.T
	dir   string
	notes []string
}

func newFixture(t *testing.T, services ...config.Service) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	for i := range services {
		s := &services[i]
		s.ID = "s" + strconv.Itoa(i)
		s.Name, s.MaxStartWait = s.ID, cmp.Or(s.MaxStartWait, time.Minute)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	f.Set = New(services,
		Options{Dir: f.dir, Owner: "test" + strconv.Itoa(os.Getpid()), Env: []string{"SERVE=" + self + " serve"},
			Note: func(n loop.Note) { f.notes = append(f.notes, n.Text) }})
	t.Cleanup(f.Stop)
	return f
}

func (f *fixture) ensure() {
	f.t.Helper()
	if err := f.Ensure(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) fails(want string) {
	f.t.Helper()
	if err := f.Ensure(f.t.Context()); err == nil || !strings.Contains(err.Error(), want) {
		f.t.Fatalf("error = %v, want %q", err, want)
	}
}

func (f *fixture) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.dir, name))
	return strings.Join(strings.Fields(string(data)), " ")
}

func (f *fixture) wantLog(want string) {
	f.t.Helper()
	if got := f.read("log"); got != want {
		f.t.Errorf("log = %q, want %q", got, want)
	}
}

func (f *fixture) alive() bool {
	f.t.Helper()
	pid, err := strconv.Atoi(f.read("pid"))
	if err != nil {
		f.t.Fatal(err)
	}
	return syscall.Kill(pid, 0) == nil
}

func freePort(t *testing.T) int {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestStartsRestartsAndStops(t *testing.T) {
	port := freePort(t)
	health := fmt.Sprintf("http://127.0.0.1:%d/", port)
	f := newFixture(t, config.Service{
		Health: health, BuildCommand: "echo build >>log", Stop: "echo stop >>log",
		Start: fmt.Sprintf("echo start >>log; echo $$ >pid; exec $SERVE %d", port),
	})
	f.ensure()
	f.ensure()
	f.wantLog("build start")

	_ = fetch(t.Context(), health+"die")
	f.ensure()
	if len(f.notes) != 3 || !strings.Contains(f.notes[1], "s0 fell over") || !f.alive() {
		t.Errorf("notes = %q", f.notes)
	}
	f.Stop()
	f.wantLog("build start stop start stop")
	if f.alive() {
		t.Error("the server outlived Stop")
	}
}

func TestDaemonOutlivesItsStartCommandButNotStop(t *testing.T) {
	port := freePort(t)
	f := newFixture(t, config.Service{Port: port, Start: fmt.Sprintf("$SERVE %d & echo $! >pid", port)})
	f.ensure()
	f.ensure()
	if len(f.notes) != 1 || !f.alive() {
		t.Fatalf("the daemon did not stay up: %q", f.notes)
	}
	f.Stop()
	if f.alive() {
		t.Error("the daemon outlived Stop")
	}
}

func TestLeavesAloneWhatWasUp(t *testing.T) {
	redirect := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/login", http.StatusFound)
	})
	f := newFixture(t, config.Service{Health: redirect, Start: "echo start >>log", Stop: "echo stop >>log"})
	f.ensure()
	f.Stop()
	f.wantLog("")
}

func TestOneHiccupIsNoFall(t *testing.T) {
	var calls atomic.Int32
	f := newFixture(t, config.Service{Start: "echo start >>log",
		Health: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) == 2 {
				w.WriteHeader(http.StatusBadGateway)
			}
		})})
	f.ensure()
	f.ensure()
	f.wantLog("")
}

func TestChecksRunAtOnce(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	s := config.Service{Health: serve(t, func(http.ResponseWriter, *http.Request) { arrived.Done(); arrived.Wait() })}
	newFixture(t, s, s, s).ensure()
}

func TestStartsInOrderAndStopsInReverse(t *testing.T) {
	service := func(name string) config.Service {
		port := freePort(t)
		return config.Service{Port: port, Start: fmt.Sprintf("echo +%s >>log; exec $SERVE %d", name, port),
			Stop: "echo -" + name + " >>log"}
	}
	f := newFixture(t, service("db"), service("api"))
	f.ensure()
	f.Stop()
	f.wantLog("+db +api -api -db")
}

func TestFailures(t *testing.T) {
	sick := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })

	newFixture(t, config.Service{Health: sick}).fails("service s0 is down (its health check got status 503) and has " +
		"no start command; fix [services.s0]")
	newFixture(t, config.Service{Health: sick, Start: "true",
		BuildCommand: "echo oops; exit 4"}).fails(`its build command exited with code 4, saying "oops"`)
	newFixture(t, config.Service{Health: sick, Start: "true", Dir: "gone"}).fails("gone: no such file")
	newFixture(t, config.Service{Health: sick, Start: "exec sleep 600",
		MaxStartWait: 300 * time.Millisecond}).fails("after maxStartWait (300ms)")

	f := newFixture(t, config.Service{Health: sick, Start: "exit 7", Stop: "echo stop >>log"})
	f.fails("its start command exited with code 7")
	f.Stop()
	f.wantLog("") // What holds the port is not ralph's to stop.

	f = newFixture(t, config.Service{Health: sick, Start: "exit 1", Optional: true})
	f.ensure()
	f.ensure()
	if len(f.notes) != 1 || !strings.HasSuffix(f.notes[0], "going on without it") {
		t.Errorf("notes = %q", f.notes)
	}
}

func TestCancelEndsTheWaitAndTheProcess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var f *fixture
	f = newFixture(t, config.Service{Start: "echo $$ >pid; exec sleep 600",
		Health: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			if f.read("pid") != "" {
				cancel()
			}
		})})
	if err := f.Ensure(ctx); !errors.Is(err, context.Canceled) || f.alive() {
		t.Errorf("error = %v, alive = %v", err, f.alive())
	}
}
