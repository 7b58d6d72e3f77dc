package kube

import (
	"path/filepath"
	"strings"
	"testing"

	"ralph/sandbox"
)

func snapshotsOf(t *testing.T, d *Driver) string {
	t.Helper()
	names, err := d.Snapshots(t.Context())
	must(t, err)
	return strings.Join(names, " ")
}

func TestASnapshotGivesNewPodsTheFilesButNotTheOldVariables(t *testing.T) {
	s := newScene(t)
	s.images.Config.Env = map[string]string{"TOKEN": "old"}
	d := s.prepared()
	s.up(d, sandbox.Spec{Name: "ralph-p-setup"}).sh(`echo installed >"$HOME/tool"`)
	must(t, d.Save(t.Context(), "ralph-p-setup", "ready"))
	d.Close()

	s.images.Config.Env = map[string]string{"TOKEN": "new"}
	d = s.prepared()
	wantEqual(t, "snapshots", snapshotsOf(t, d), "ready")
	// The first container gets the pod that Prepare has made, and the second gets a new one.
	for _, name := range []string{"ralph-p-one", "ralph-p-two"} {
		w := s.up(d, sandbox.Spec{Name: name, Snapshot: "ready"})
		wantEqual(t, name, w.sh(`. `+envFile+`; echo "$(cat "$HOME/tool") $TOKEN"`), "installed new")
	}
	d.Forget(t.Context(), "ready")
	wantEqual(t, "snapshots after one was forgotten", snapshotsOf(t, d), "")
}

func TestASaveThatFailsLeavesNoSnapshot(t *testing.T) {
	s := newScene(t)
	d := s.prepared()
	s.up(d, sandbox.Spec{Name: "ralph-p-setup"}).sh("rm " + birthFile)
	wantError(t, d.Save(t.Context(), "ralph-p-setup", "ready"), "exit code 1", "no such file")
	wantError(t, d.Save(t.Context(), "ralph-p-gone", "ready"), "lost the connection")
	wantEqual(t, "snapshots", snapshotsOf(t, d), "")
	parts, err := filepath.Glob(filepath.Join(s.project.SnapshotDir, "*", "*"))
	must(t, err)
	wantEqual(t, "files", len(parts), 0)
}

func TestADamagedSnapshotSaysHowToMakeItAgain(t *testing.T) {
	s := newScene(t)
	d := s.prepared()
	writeFile(t, d.snapshotFile("ready", workspaceFile), "this is no archive")
	_, err := d.Up(t.Context(), sandbox.Spec{Name: "ralph-p-one", Snapshot: "ready"})
	wantError(t, err, "give a pod the files of the set-up", "ralph sandbox clean")
	wantEqual(t, "pods", s.count().pods, 0)
}
