// Package store keeps what ralph knows of a project between processes: its loops with their journals, a lock for
// each loop, the files that a run leaves for people, and the guardrails. docs/architecture.md describes the layout.
//
// The command line, the MCP server and the hooks are separate processes, so the files are the only truth.
package store

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/renameio/v2/maybe"
	"github.com/rs/zerolog"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/folder"
	"ralph/loop/repo"
	"ralph/loop/secret"
)

// Options holds what a process supplies when it opens a project: its environment, a logger and a callback for events.
type Options struct {
	Getenv func(string) string
	// Log may be the zero Logger.
	Log zerolog.Logger
	// OnEvent is called with each event that this process appends, and with the state after the event. The loop waits
	// until OnEvent returns.
	OnEvent func(loop.State, loop.Event)
}

// Project is a work tree, with its folder in the state directory. It is safe for concurrent use.
type Project struct {
	Root    string
	Options Options

	dir     string
	changes broadcast

	readSecrets sync.Once
	secrets     *secret.Set
	// unflushed has a key for each [*maskedLog] that has not yet written all of its text.
	unflushed sync.Map

	mu sync.Mutex
	// opened holds one shared handle for each loop, so that each journal is read only once.
	opened map[string]*Loop
}

// Open returns the project that holds the folder `dir`. It runs no program and writes nothing.
func Open(dir string, options Options) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	info, statErr := os.Stat(dir)
	if err != nil || statErr != nil || !info.IsDir() {
		cause := cmp.Or(err, statErr, errors.New(dir+" is a file"))
		return nil, loop.Problemf("the project folder cannot be opened (%v)", cause).Fix("name one that exists")
	}
	states, err := StateDir(options.Getenv)
	if err != nil {
		return nil, err
	}
	root := projectOfWorkspace(dir)
	if root == "" {
		root = findRoot(dir, options.Getenv("HOME"))
	}
	return &Project{Root: root, Options: options, dir: findFolder(filepath.Join(states, projectsDir), root)}, nil
}

const projectsDir = "projects"

// findRoot returns the root of the project that holds the folder `dir`. That is the git work tree that holds `dir`, if
// there is one. Otherwise it is the nearest folder that ralph was set up or run in, or `dir` itself if there is none.
// The user's home folder is chosen only if it is `dir` itself.
func findRoot(dir, home string) string {
	marked := ""
	for at := dir; ; at = filepath.Dir(at) {
		// A git repository in the home folder usually holds only dotfiles. So it is taken as the project only if the
		// search has started in the home folder itself.
		if repo.IsRoot(at) && (at != home || at == dir) {
			return at
		}
		if at == filepath.Dir(at) {
			return cmp.Or(marked, dir)
		}
		has := func(name string) bool { return folder.Exists(filepath.Join(at, name)) }
		if marked == "" && at != home && (has(config.ProjectFile) || has(RalphDir)) {
			marked = at
		}
	}
}

// StateDir is the folder that holds the state of every project.
func StateDir(getenv func(string) string) (string, error) {
	switch {
	case getenv("RALPH_STATE_DIR") != "":
		return filepath.Abs(getenv("RALPH_STATE_DIR"))
	case filepath.IsAbs(getenv("XDG_STATE_HOME")):
		return filepath.Join(getenv("XDG_STATE_HOME"), "ralph"), nil
	}
	home := getenv("HOME")
	if home == "" {
		account, err := user.Current()
		if err != nil {
			return "", loop.Problemf("there is no home folder to keep loops in").Fix("set RALPH_STATE_DIR")
		}
		home = account.HomeDir
	}
	return filepath.Join(home, ".local", "state", "ralph"), nil
}

// All returns every project that has state and still exists.
func All(options Options) ([]*Project, error) {
	states, err := StateDir(options.Getenv)
	if err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(filepath.Join(states, projectsDir))
	var all []*Project
	for _, entry := range entries {
		dir := filepath.Join(states, projectsDir, entry.Name())
		if root := recordedRoot(dir); folder.Exists(root) && !belongsToAnother(dir, root) {
			all = append(all, &Project{Root: root, Options: options, dir: dir})
		}
	}
	return all, nil
}

// Files is the project's own folder.
func (p *Project) Files() folder.Folder { return folder.Folder(p.Root) }

// Dir is the project's private folder in the state directory. It need not exist yet.
func (p *Project) Dir() string { return p.dir }

// MakeDir creates the project's folder in the state directory, and records the project's current path there.
func (p *Project) MakeDir() error {
	if isSameFolder(recordedRoot(p.dir), p.Root) {
		return nil
	}
	err := os.MkdirAll(p.dir, 0o700)
	if err == nil {
		err = writeDurably(filepath.Join(p.dir, rootFile), []byte(p.Root))
	}
	if err != nil {
		return loop.Problemf("the state folder cannot be written (%v)", err).
			Fix("make room or correct its permissions, or set RALPH_STATE_DIR")
	}
	return nil
}

// Shown returns a path for display: relative to the project's root if the file is in the project, and otherwise
// unchanged.
func (p *Project) Shown(file string) string {
	return strings.TrimPrefix(file, p.Root+string(filepath.Separator))
}

func writeDurably(name string, data []byte) error { return maybe.WriteFile(name, data, 0o600) }
