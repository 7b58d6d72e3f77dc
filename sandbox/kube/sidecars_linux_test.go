package kube

import (
	"archive/tar"
	"io"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"ralph/devcontainer"
	"ralph/sandbox"
)

// volume is where the service db has its data. It is below /ralph, so a [fakeContainer] moves it into its own folder.
const volume = "/ralph/db-volume"

// withService starts a workspace that has the service db, whose command is a script.
func (s *scene) withService(script string) (*Driver, workspace) {
	s.images.Config.Services = []devcontainer.Service{{
		Name: "db", Image: "db", Entrypoint: []string{"/bin/sh", "-c", script}, Env: map[string]string{"MODE": "test"},
		Mounts: []devcontainer.Mount{{Type: devcontainer.MountVolume, Target: volume}},
	}}
	d := s.prepared()
	return d, s.up(d, sandbox.Spec{Name: "ralph-p-one"})
}

// startService starts db with a copy of one file, which holds the copies' key. It reports whether db was started.
func (w workspace) startService(key string) bool {
	w.t.Helper()
	isNew, err := w.Sidecars.Start(w.t.Context(), "db", sandbox.Copies{Key: key, Write: func(to io.Writer) error {
		archive := tar.NewWriter(to)
		if err := archive.AddFS(fstest.MapFS{"schema": {Data: []byte(key), Mode: 0o600}}); err != nil {
			return err
		}
		return archive.Close()
	}})
	must(w.t, err)
	return isNew
}

// inService runs a script in the container of db, and returns its output.
func (w workspace) inService(script string) string {
	w.t.Helper()
	code, output, err := w.Sidecars.Call(w.t.Context(), "db", []string{"/bin/sh", "-ec", script})
	must(w.t, err)
	wantEqual(w.t, "exit code of "+script, code, 0)
	return strings.TrimSpace(output)
}

func (w workspace) serviceState() sandbox.SidecarState {
	w.t.Helper()
	state, err := w.Sidecars.State(w.t.Context(), "db")
	must(w.t, err)
	return state
}

func TestAServiceKeepsItsDataUntilItsCopiesChange(t *testing.T) {
	_, w := newScene(t).withService("exec sleep 3600")
	_, err := w.Sidecars.State(t.Context(), "db")
	wantError(t, err, "has not been started")
	wantEqual(t, "started", w.startService("first"), true)
	wantEqual(t, "variable and copy", w.inService(`echo "$MODE $(cat schema)"`), "test first")
	w.inService("mkdir -p " + volume + "; touch " + volume + "/rows " + volume + "/.hidden")

	wantEqual(t, "started with the same copies", w.startService("first"), false)
	wantEqual(t, "volume", w.inService("ls "+volume), "rows")
	wantEqual(t, "started with other copies", w.startService("second"), true)
	wantEqual(t, "volume and copy", w.inService("ls -A "+volume+"; cat schema"), "second")
	wantEqual(t, "state", w.serviceState(), sandbox.SidecarState{Running: true})
}

func TestAServiceIsStartedAgainOnlyIfItHasFailed(t *testing.T) {
	_, w := newScene(t).withService("[ -e tried ] || { touch tried; echo no disk; exit 3; }")
	ending := func() sandbox.SidecarState {
		for w.serviceState().Running {
			time.Sleep(5 * time.Millisecond)
		}
		return w.serviceState()
	}
	w.startService("first")
	wantEqual(t, "first run", ending(), sandbox.SidecarState{ExitCode: 3, LastWords: "no disk"})
	wantEqual(t, "started after a failure", w.startService("first"), true)
	wantEqual(t, "second run", ending(), sandbox.SidecarState{})
	wantEqual(t, "started after a success", w.startService("first"), false)
}

func TestAServiceStartsFromASnapshotOnlyWithTheSameCopies(t *testing.T) {
	s := newScene(t)
	d, w := s.withService("exec sleep 3600")
	w.startService("first")
	w.inService("mkdir -p " + volume + "; touch " + volume + "/rows")
	must(t, w.Sidecars.Save(t.Context(), "seeded"))
	wantEqual(t, "it runs after the save", w.serviceState().Running, false)
	for key, want := range map[string]string{"first": "rows", "second": ""} {
		w = s.up(d, sandbox.Spec{Name: "ralph-p-" + key, SidecarSnapshot: "seeded"})
		w.startService(key)
		wantEqual(t, "volume with the copies "+key, w.inService("mkdir -p "+volume+"; ls "+volume), want)
	}
}

func TestAServiceWhoseImageCannotBeReadBlocksTheLoopUnlessItIsOptional(t *testing.T) {
	s := newScene(t)
	s.images.Config.Services = []devcontainer.Service{
		{Name: "cache", Image: "not a name"},
		{Name: "db", Image: "db", Entrypoint: []string{"true"}, After: []string{"cache"}},
	}
	s.blocked("read the image of the service cache", "docker login")

	s.images.Config.Services[0].Optional = true
	prepared, err := s.open().Prepare(t.Context())
	must(t, err)
	wantText(t, s.heard(), "goes on without the service cache")
	if left := prepared.Sidecars; len(left) != 1 || left[0].Name != "db" || len(left[0].After) != 0 {
		t.Errorf("got %s, want only db, which waits for nothing", asJSON(left))
	}
}
