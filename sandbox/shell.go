package sandbox

import (
	"context"
	"errors"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"ralph/loop"
	"ralph/sandbox/internal/link"
)

// Size is the size of a terminal, in characters.
type Size = link.Size

// Command is something to run in the project's shell container.
type Command struct {
	// Argv is the command. If it is empty, the user's login shell runs.
	Argv []string
	// Dir is the folder to start in, as a path on the host. If it is the project's root, or is outside the project, the
	// command starts in the devcontainer's workspaceFolder.
	Dir            string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal returns the user's terminal for the command to use. It is called once the container is ready. If it is
	// nil, the command gets no terminal.
	Terminal func() (Terminal, error)
}

// Terminal is the user's terminal, in raw mode.
type Terminal struct {
	Size    Size
	Resize  <-chan Size
	Restore func()
}

// loginShell is a script that starts the user's login shell. The shell keeps its history in the volume at historyDir.
const loginShell = `shell=$(sed -n "s/^$(id -un):.*://p" /etc/passwd)
[ -x "$shell" ] || shell=/bin/sh
export HISTFILE="` + historyDir + `/${shell##*/}" HISTSIZE=10000 SAVEHIST=10000
exec "$shell" -l`

// Shell is the container in which the user works on the project's own folder.
type Shell struct{ sandbox *Sandbox }

// Shell returns a handle on the project's shell container. It does not create or start the container.
func (s *Sandbox) Shell() Shell { return Shell{s} }

// enter creates and starts the shell container if necessary, and opens a session in it. The caller must end the session
// by calling leave.
func (sh Shell) enter(ctx context.Context) (*session, error) {
	c := &container{sandbox: sh.sandbox, role: roleShell, containerName: sh.sandbox.name, bind: true}
	return c.enter(ctx)
}

// Up makes and starts the shell container, and runs nothing in it but its lifecycle commands.
func (sh Shell) Up(ctx context.Context) error {
	session, err := sh.enter(ctx)
	if err != nil {
		return err
	}
	return session.leave()
}

// Run runs a command in the shell container, which mounts the project's work tree, and returns the exit code. When the
// command ends, every process that it has started is stopped too.
func (sh Shell) Run(ctx context.Context, c Command) (code int, err error) {
	session, err := sh.enter(ctx)
	if err != nil {
		return 0, err
	}
	defer session.leaveInto(&err)
	secrets, _, err := session.credentials(ctx)
	if err != nil {
		return 0, err
	}
	session.allowCalls()
	session.publishPorts()
	return session.attach(ctx, c, secrets)
}

// Login runs a backend's own login command in the shell container, and stores the resulting login for the project's
// later sandboxes.
func (sh Shell) Login(ctx context.Context, c Command) (err error) {
	backends := sh.sandbox.agents.backends
	if len(backends) == 0 {
		return loop.Problemf("no agent CLI is installed or configured").Fix("name one with %s", loop.TermBackend)
	}
	backend := backends[0]
	session, err := sh.enter(ctx)
	if err != nil {
		return err
	}
	defer session.leaveInto(&err)
	working := path.Join(backend.Login.Dir, backend.Login.File)
	// Any existing login file is removed first. It may be a copy of the host's login, which must not be stored as the
	// sandbox's own.
	if _, err := session.script(ctx, nil, `rm -f "$HOME/$1"`, working); err != nil {
		return err
	}
	session.openForLogin(backend)
	c.Argv = backend.Login.Command
	code, err := session.attach(ctx, c, nil)
	if err != nil {
		return err
	}
	content, err := session.script(ctx, nil, readScript, working)
	if err == nil && len(content) == 0 {
		err = loop.Problemf("%s ended with exit code %d and stored no login", backend.Title, code).
			Fix("try again, or set %s", backend.Credentials()[0])
	}
	if err != nil {
		return err
	}
	return session.keepLogin(ctx, backend, content)
}

func (s *session) attach(ctx context.Context, c Command, secrets []string) (int, error) {
	container := s.instance.Config
	command := link.Command{
		Argv: c.Argv, Dir: container.Folder, Env: slices.Concat(s.env(), secrets), Contain: true,
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr,
	}
	if len(c.Argv) == 0 {
		command.Argv = []string{"/bin/sh", "-c", loginShell}
	}
	dir, _ := filepath.EvalSymlinks(c.Dir)
	if below, ok := strings.CutPrefix(dir, s.sandbox.options.Project+"/"); ok {
		command.Dir = path.Join(container.Workspace, below)
	}
	if c.Terminal != nil {
		terminal, err := c.Terminal()
		if err != nil {
			return 0, err
		}
		defer terminal.Restore()
		command.Terminal, command.Resize = &terminal.Size, terminal.Resize
		// TERM is always xterm-256color, because an image knows few terminal types, and all common emulators are
		// compatible with this one.
		command.Env = append(command.Env, "TERM=xterm-256color", "COLORTERM="+s.sandbox.host().getenv("COLORTERM"))
	}
	code, err := s.link.Run(ctx, command)
	if errors.Is(err, syscall.EPIPE) {
		// The program that was reading the command's output, such as `head`, has closed the pipe. That is not an error.
		return code, nil
	} else if errors.Is(err, link.ErrBroken) {
		// The container is stopped, because the command's processes may still be running. They could otherwise change
		// the work tree after ralph has checked it for dangerous changes.
		_ = s.sandbox.driver.Stop(context.WithoutCancel(ctx), s.sandbox.name)
	}
	return code, err
}
