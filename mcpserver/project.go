package mcpserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"sync"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
)

// maxProjects limits the projects that one server opens, because each may get a file watcher.
const maxProjects = 50

// project is a project that the MCP server has opened for a tool call, together with the slow work that the server has
// under way in it.
type project struct {
	*control.Project
	getenv func(string) string
	// turns runs the tool calls that start, advance or resume a loop, one at a time. The fields cancels, sandbox and
	// decisions do the same for cancellations, sandbox actions and the user's decisions. They are separate so that such
	// calls do not wait for a turn's gates.
	turns, cancels, sandbox, decisions singleFlight
	startGuard                         sync.Once
}

// project returns the project at the path `named`. If the path is empty, it returns the project that the client has
// open. Every call about the same project gets the same value.
func (s *Server) project(ctx context.Context, named string) (*project, error) {
	opened, err := s.open(ctx, named)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.projects[opened.Root] == nil {
		if len(s.projects) == maxProjects {
			return nil, loop.Problemf("this server has %d projects open, which is its limit", maxProjects).
				Fix("restart it")
		}
		s.projects[opened.Root] = &project{Project: opened, getenv: s.options.Getenv}
	}
	return s.projects[opened.Root], nil
}

// open opens the project at the path `named`. The path is relative to the client's current project, and an empty path
// means that project itself. If the client is an agent that ralph started, open refuses any other project.
func (s *Server) open(ctx context.Context, named string) (*control.Project, error) {
	if filepath.IsAbs(named) && s.spawnedBy == "" {
		return s.options.Open(named)
	}
	own, err := s.workspace(ctx)
	if err != nil || named == "" {
		return own, err
	}

	if !filepath.IsAbs(named) {
		named = filepath.Join(own.Root, named)
	}
	opened, err := s.options.Open(named)
	if err != nil {
		return nil, err
	}
	if s.spawnedBy != "" && opened.Root != own.Root {
		return nil, loop.Problemf("a loop's agent can reach only that loop's project").Fix("leave out `project`")
	}
	return opened, nil
}

// workspace opens the project that the client works in. That is the project that the user named when starting the
// server. If they named none, ralph guesses it from CLAUDE_PROJECT_DIR, the client's open folders or the working
// directory. A client may start the server in any folder, so the file system's root and the home folder are never
// accepted as a guess.
func (s *Server) workspace(ctx context.Context) (*control.Project, error) {
	if s.options.Dir != "" {
		return s.options.Open(s.options.Dir)
	}
	dir := s.options.Getenv("CLAUDE_PROJECT_DIR")
	if dir == "" {
		var err error
		if dir, err = pickRoot(s.roots.list(ctx, s.mcp), s.options.WorkDir); err != nil {
			return nil, err
		}
	}
	p, err := s.options.Open(cmp.Or(dir, s.options.WorkDir))
	if err != nil {
		return nil, err
	}
	home, _ := filepath.EvalSymlinks(s.options.Getenv("HOME"))
	if p.Root == home || p.Root == filepath.Dir(p.Root) {
		return nil, loop.Problemf("the server was started in %s, which is no project", p.Root).
			Fix("pass the project's absolute path as `project`")
	}
	return p, nil
}

// settings loads the project's settings. The overrides have the same priority as command-line flags, and may be nil.
func (p *project) settings(overrides map[config.Key]string) (config.Settings, error) {
	return config.Load(config.Sources{Dir: p.Root, Overrides: overrides, Getenv: p.getenv})
}

// saveResult stores a result that is too large to send. It writes a file in the loop's folder under .ralph/runs, and
// returns the file's path, or "" if the file cannot be written. The same result always gets the same file.
func (p *project) saveResult(id string, data []byte) string {
	l, err := p.Loop(id)
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(data)
	name := fmt.Sprintf("result-%x.json", sum[:6])
	file, err := l.Runs.Open(name)
	if err != nil {
		_, _ = l.Runs.Appender(name).Write(data)
		if file, err = l.Runs.Open(name); err != nil {
			return ""
		}
	}
	defer func() { _ = file.Close() }()
	return file.Name()
}
