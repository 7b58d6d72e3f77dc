package control

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/loop/repo"
)

// ErrNoLoop is the error of a verb in a project where no loop was ever started.
var ErrNoLoop = errors.New("this project has no loop; start one with `ralph run` or `ralph start`")

// Options are a project's ties to the process.
type Options struct {
	Getenv func(string) string
	// Log may be the zero Logger.
	Log zerolog.Logger
	// Inside says that this process runs in the sandbox. Outside it, the journal
	// of a sandboxed loop is a mirror, and no verb touches the project for it.
	Inside bool
	// OnEvent is called with each event that this process appends and the state
	// after it, and OnAgent with what an agent does. The loop waits for both.
	OnEvent func(loop.State, loop.Event)
	OnAgent func(worker int, event agent.Event)
}

// Project is a work tree, with its folder in the state directory. It is safe for concurrent use.
type Project struct {
	Root string

	dir     string
	options Options
	changes broadcast

	mu     sync.Mutex
	latest *Loop
}

// Open returns the project that holds dir. It runs no program and writes nothing.
func Open(dir string, options Options) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
		return nil, fmt.Errorf("the project folder cannot be opened (%w); name one that exists", cmp.Or(err, statErr, errors.New(dir+" is a file")))
	}
	states, err := StateDir(options.Getenv)
	if err != nil {
		return nil, err
	}
	root := findRoot(dir, options.Getenv("HOME"))
	// A parallel worker's tree lies in its project's state folder, and stands for that project.
	if holder := filepath.Dir(root); filepath.Base(holder) == worktreesDir {
		if project, err := os.ReadFile(filepath.Join(filepath.Dir(holder), "root")); err == nil {
			root = string(project)
		}
	}
	sum := sha256.Sum256([]byte(root))
	name := fmt.Sprintf("%s-%x", repo.RefName(filepath.Base(root)), sum[:6])
	return &Project{Root: root, dir: filepath.Join(states, "projects", name), options: options}, nil
}

// findRoot returns the git work tree that holds dir, else the nearest folder
// that ralph was set up or run in, else dir.
func findRoot(dir, home string) string {
	marked := ""
	for at := dir; ; at = filepath.Dir(at) {
		// A repository of dotfiles does not make the whole home folder the project.
		if repo.IsRoot(at) && (at != home || at == dir) {
			return at
		}
		if at == filepath.Dir(at) {
			return cmp.Or(marked, dir)
		}
		if marked == "" && at != home && (exists(filepath.Join(at, config.ProjectFile)) || exists(filepath.Join(at, ralphDir))) {
			marked = at
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// StateDir is the folder that holds the state of every project.
func StateDir(getenv func(string) string) (string, error) {
	switch {
	case getenv("RALPH_STATE_DIR") != "":
		return filepath.Abs(getenv("RALPH_STATE_DIR"))
	case filepath.IsAbs(getenv("XDG_STATE_HOME")):
		return filepath.Join(getenv("XDG_STATE_HOME"), "ralph"), nil
	}
	home, err := getenv("HOME"), error(nil)
	if home == "" {
		home, err = accountHome()
	}
	if err != nil {
		return "", errors.New("there is no home folder to keep loops in; set RALPH_STATE_DIR")
	}
	return filepath.Join(home, ".local", "state", "ralph"), nil
}

// Dir is the project's private folder in the state directory. It need not exist yet.
func (p *Project) Dir() string { return p.dir }

// MakeDir creates the project's folder in the state directory.
func (p *Project) MakeDir() error {
	if exists(filepath.Join(p.dir, "root")) {
		return nil
	}
	err := os.MkdirAll(p.dir, 0o700)
	if err == nil {
		err = writeWhole(filepath.Join(p.dir, "root"), []byte(p.Root))
	}
	if err != nil {
		return fmt.Errorf("the state folder cannot be written (%w); make room or mend its permissions, or set RALPH_STATE_DIR", err)
	}
	return nil
}

func (p *Project) currentPath() string { return filepath.Join(p.dir, "current") }

// Loop returns the project's latest loop, or ErrNoLoop.
func (p *Project) Loop() (*Loop, error) {
	id, err := os.ReadFile(p.currentPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoLoop
	} else if err != nil {
		return nil, fmt.Errorf("the state folder cannot be read (%w); mend its permissions, or set RALPH_STATE_DIR", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if name := strings.TrimSpace(string(id)); p.latest == nil || p.latest.ID != name {
		p.latest = p.open(name)
	}
	return p.latest, nil
}

// Named returns the project's loop with the given id.
func (p *Project) Named(id string) (*Loop, error) {
	if l := p.open(id); filepath.Base(id) == id && exists(l.journal.Path()) {
		return l, nil
	}
	return nil, fmt.Errorf("this project has no loop %q; the folders in %s are named by id", id, runsDir)
}

// Status returns the state of the latest loop, or the zero state, with its Project set, if there is none.
func (p *Project) Status() (loop.State, error) {
	l, err := p.Loop()
	if errors.Is(err, ErrNoLoop) {
		return loop.State{Project: p.Root}, nil
	} else if err != nil {
		return loop.State{}, err
	}
	return l.Status()
}

// All returns the state of the latest loop of every project that still exists.
func All(options Options) ([]loop.State, error) {
	states, err := StateDir(options.Getenv)
	if err != nil {
		return nil, err
	}
	dirs, _ := os.ReadDir(filepath.Join(states, "projects"))
	var all []loop.State
	for _, dir := range dirs {
		p := &Project{dir: filepath.Join(states, "projects", dir.Name()), options: options}
		root, _ := os.ReadFile(filepath.Join(p.dir, "root"))
		if p.Root = string(root); !exists(p.Root) {
			continue
		}
		state, err := p.Status()
		if err != nil {
			state = loop.State{ID: "?", Project: p.Root, End: loop.End{Status: loop.StatusFailed, Reason: err.Error()}}
		}
		if state.ID != "" {
			all = append(all, state)
		}
	}
	return all, nil
}

// Relative returns the slash path in the project of a file that the user named
// by an absolute path or by one from the folder base. It follows symbolic links.
func (p *Project) Relative(base, name string) (string, bool) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(base, name)
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	path, err := filepath.Rel(p.Root, name)
	return filepath.ToSlash(path), err == nil && filepath.IsLocal(path)
}

// Uncommitted returns the branch that is checked out and the files with changes
// of the user's, or false if the project is no repository.
func (p *Project) Uncommitted(ctx context.Context) (branch string, files []string, inRepo bool) {
	if !repo.IsRoot(p.Root) {
		return "", nil, false
	}
	scan, _ := repo.Open(p.Root, "").Scan(ctx) // the loop reports a git that fails
	return scan.Branch, scan.Without(func(d repo.Dirty) bool { return isOwnFile(d.Path) }).Paths(), true
}
