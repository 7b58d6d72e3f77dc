// Package sandboxtest has a [sandbox.Driver] for tests, whose containers are folders and processes on this machine. The
// driver isolates nothing, but lets tests exercise the logic of package sandbox.
package sandboxtest

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"

	"ralph/devcontainer"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/sandbox"
	"ralph/sandbox/internal/link"
)

// Local is a [sandbox.Driver] that keeps each container in Dir/containers/NAME, and each snapshot in Dir/snapshots. A
// container's folder has the subfolders work, home and state. It also has a file named pid, with the id of the process
// that serves the container's first link. Dir/seed is the containers' [sandbox.Instance.Seed].
type Local struct {
	Dir string
	// Binary is a program that passes `sandbox COMMAND` to [sandbox.Guest].
	Binary string
	// Room is the most containers that can exist at once, or zero for no limit. With a limit, the containers are
	// disposable, as pods are.
	Room int

	making  sync.Mutex
	mu      sync.Mutex
	running map[string][]*process
}

func (l *Local) container(name string) string { return filepath.Join(l.Dir, "containers", name) }
func (l *Local) snapshot(name string) string  { return filepath.Join(l.Dir, "snapshots", name) }

// Check always succeeds, because this driver needs nothing in order to make a container.
func (*Local) Check(context.Context) error { return nil }

// Prepare builds nothing, because this driver has no images. It reports the containers as disposable if Room sets a
// limit.
func (l *Local) Prepare(context.Context) (sandbox.Prepared, error) {
	return sandbox.Prepared{Key: "local", AreDisposable: l.Room > 0}, nil
}

// makeFolder makes a container's folder from its snapshot, unless the folder exists. It returns false if the limit
// l.Room allows no further container.
func (l *Local) makeFolder(spec sandbox.Spec) (bool, error) {
	dir := l.container(spec.Name)
	if folder.Exists(dir) {
		return true, nil
	}
	l.making.Lock()
	hasRoom := l.Room == 0 || len(names(l.container(""))) < l.Room
	var err error
	if hasRoom {
		err = os.MkdirAll(dir, 0o755)
	}
	l.making.Unlock()
	if err == nil && hasRoom && spec.Snapshot != "" {
		err = copyFolder(l.snapshot(spec.Snapshot), dir)
	}
	return hasRoom, err
}

// Up ends any processes that the container has, and makes its folders if they are missing. If Room allows no further
// container, Up waits until there is room.
func (l *Local) Up(ctx context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	dir := l.container(spec.Name)
	if err := l.Stop(ctx, spec.Name); err != nil {
		return sandbox.Instance{}, err
	}
	for {
		hasRoom, err := l.makeFolder(spec)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return sandbox.Instance{}, err
		} else if hasRoom {
			break
		}
		spec.AwaitRoom(ctx, "the limit is "+strconv.Itoa(l.Room))
	}
	for _, name := range []string{"work", "home/bin", "state"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o755); err != nil {
			return sandbox.Instance{}, err
		}
	}
	home, work := filepath.Join(dir, "home"), filepath.Join(dir, "work")
	env := []string{
		"HOME=" + home, "PATH=" + home + "/bin:" + os.Getenv("PATH"), "CONTAINER=" + dir, "GIT_CONFIG_NOSYSTEM=1",
	}
	for _, name := range []string{"GORACE", "GOCOVERDIR"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	return sandbox.Instance{
		Config: devcontainer.Container{Workspace: work, Folder: work, EnvProbe: "none"},
		Env:    env, Binary: l.Binary, StateDir: filepath.Join(dir, "state"), Seed: filepath.Join(l.Dir, "seed"),
		Dial: func(context.Context, string) (*link.Link, error) { return l.dial(spec.Name, env) },
	}, nil
}

// process is a running `ralph sandbox serve`. Reads come from its stdout, and writes go to its stdin.
type process struct {
	io.Reader
	io.WriteCloser
	command *exec.Cmd
}

func (l *Local) dial(name string, env []string) (*link.Link, error) {
	// The process needs no context, because it ends when its stdin is closed.
	p := &process{command: exec.Command(l.Binary, "sandbox", sandbox.ServeCommand)}
	p.command.Env, p.command.Dir = env, l.container(name)
	var err error
	if p.WriteCloser, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	if p.Reader, err = p.command.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running == nil {
		l.running = map[string][]*process{}
	}
	l.running[name] = append(l.running[name], p)
	if len(l.running[name]) == 1 {
		pid := []byte(strconv.Itoa(p.command.Process.Pid))
		if err := os.WriteFile(filepath.Join(l.container(name), "pid"), pid, 0o600); err != nil {
			return nil, err
		}
	}
	return link.Open(p)
}

// Stop ends the container's links, and waits for their programs.
func (l *Local) Stop(_ context.Context, name string) error {
	l.mu.Lock()
	running := l.running[name]
	delete(l.running, name)
	l.mu.Unlock()
	for _, p := range running {
		_ = p.Close()
		// The error is ignored, because a test may have killed the process.
		_ = p.command.Wait()
	}
	return nil
}

// Down removes the container's folder.
func (l *Local) Down(ctx context.Context, name string) error {
	if err := l.Stop(ctx, name); err != nil {
		return err
	}
	return filecopy.RemoveAll(l.container(name))
}

// List returns the names of the containers.
func (l *Local) List(context.Context) ([]string, error) { return names(l.container("")), nil }

// Save copies the container's folder.
func (l *Local) Save(ctx context.Context, name, snapshot string) error {
	l.Forget(ctx, snapshot)
	return copyFolder(l.container(name), l.snapshot(snapshot))
}

// Snapshots lists the snapshots.
func (l *Local) Snapshots(context.Context) ([]string, error) { return names(l.snapshot("")), nil }

// Forget removes the snapshot's folder.
func (l *Local) Forget(_ context.Context, snapshot string) {
	_ = filecopy.RemoveAll(l.snapshot(snapshot))
}

func names(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var found []string
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	return found
}

func copyFolder(from, to string) error { return filecopy.Copy(from, to, filecopy.List(from, ".", nil)) }
