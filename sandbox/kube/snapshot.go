package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/sandbox"
	"ralph/sandbox/internal/changes"
	"ralph/sandbox/internal/link"
)

// A snapshot is a folder on the host. For each container, it has an archive of the files that were written there. The
// host never unpacks these archives.

// workspaceFile is the name of the archive that holds the files of the workspace's container. It is written last, so a
// snapshot that has this file is complete.
const workspaceFile = "workspace.tar.zst"

// snapshotFile returns the path on the host of the archive `name` in a snapshot. It returns "" if `snapshot` is empty.
func (d *Driver) snapshotFile(snapshot, name string) string {
	if snapshot == "" {
		return ""
	}
	return filepath.Join(d.project.SnapshotDir, snapshot, name)
}

// Save stores in the named snapshot the files that have been written in the workspace's container since the pod
// started. It leaves out /proc, /sys, /dev, the folder with ralph's own program, and the file with the devcontainer's
// variables.
func (d *Driver) Save(ctx context.Context, name, snapshot string) error {
	d.mu.Lock()
	p := d.pods[name]
	d.mu.Unlock()
	if p == nil {
		return link.ErrBroken
	}
	l, err := p.dial(ctx, workspaceContainer)
	if err != nil {
		return err
	}
	defer l.Close()
	return save(ctx, l, d.snapshotFile(snapshot, workspaceFile))
}

func save(ctx context.Context, l *link.Link, path string) error {
	skip := []string{"/proc", "/sys", "/dev", sharedDir, envFile}
	request, err := json.Marshal(changes.Request{Root: "/", Since: birthFile, Skip: skip})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "part")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	err = run(ctx, l, bytes.NewReader(request), file, guest(sandbox.PackCommand)...)
	syncErr := file.Sync()
	closeErr := file.Close()
	if err := errors.Join(err, syncErr, closeErr); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// restore sends the archive at `path` on the host to the workspace's container, and unpacks it there. It does nothing
// if `path` is empty.
func (p *pod) restore(ctx context.Context, path string) error {
	if path == "" {
		return nil
	}
	return restore(ctx, p.first, path)
}

func restore(ctx context.Context, l *link.Link, path string) error {
	archive, err := os.Open(path)
	if err == nil {
		defer func() { _ = archive.Close() }()
		err = run(ctx, l, archive, nil, guest(sandbox.UnpackCommand)...)
	}
	if err == nil || errors.Is(err, link.ErrBroken) || ctx.Err() != nil {
		return err
	}
	return loop.Problemf("give a pod the files of the set-up: %v", err).
		Fix("run `ralph sandbox clean`, so that it is made again")
}

// Snapshots lists the snapshots that are complete.
func (d *Driver) Snapshots(context.Context) (names []string, _ error) {
	entries, _ := os.ReadDir(d.project.SnapshotDir)
	for _, entry := range entries {
		if folder.Exists(d.snapshotFile(entry.Name(), workspaceFile)) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Forget removes a snapshot's folder.
func (d *Driver) Forget(_ context.Context, snapshot string) {
	_ = os.RemoveAll(d.snapshotFile(snapshot, ""))
}
