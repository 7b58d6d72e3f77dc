package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/loop/proc"
	"ralph/sandbox/internal/link"
)

func createHooks(hook devcontainer.Hook) bool { return !startHooks(hook) && !attachHooks(hook) }
func startHooks(hook devcontainer.Hook) bool  { return hook == devcontainer.PostStart }
func attachHooks(hook devcontainer.Hook) bool { return hook == devcontainer.PostAttach }

// runCreateHooks runs the lifecycle commands that are due once in a container's life.
func (s *session) runCreateHooks(ctx context.Context) error {
	isCreateStep := func(step devcontainer.Step) bool { return createHooks(step.Hook) }
	if !slices.ContainsFunc(s.instance.Config.Steps, isCreateStep) {
		return nil
	}
	if err := s.runHooks(ctx, createHooks); err != nil {
		return err
	}
	// The shell's environment is read again, because the commands may have installed tools that the shell's profile
	// puts on the PATH.
	return s.probe(ctx)
}

// commandLog is the file in the container that gets the output of the command which startOwnCommand starts.
const commandLog = "/tmp/ralph-command.log"

// startOwnCommand starts the command that a Compose file gives the workspace's service, and leaves it running. It opens
// a separate link, because the command may run as another user, and because processes that are left running on the
// session's link get stopped.
func (s *session) startOwnCommand(ctx context.Context) error {
	c := s.instance.Config
	if len(c.Command) == 0 || onlyWaits(c.Command) {
		return nil
	}
	own, err := s.instance.Dial(ctx, c.User)
	if err != nil {
		return err
	}
	defer own.Close()
	const script = `cd "$1" && shift; "$@" </dev/null >` + commandLog + ` 2>&1 &`
	argv := slices.Concat(proc.Shell(script), []string{"ralph", c.CommandDir}, c.Command)
	_, err = own.Run(ctx, link.Command{Argv: argv, Env: s.passed})
	return err
}

// probe reads the environment that the user's shell sets up in the container, and stores it in s.probed. It does
// nothing if the devcontainer sets userEnvProbe to "none".
func (s *session) probe(ctx context.Context) error {
	probe, wanted := s.instance.Config.Probe()
	if !wanted {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, devcontainer.ProbeTimeout)
	defer cancel()
	stdout := bounded{room: maxAnswer}
	if _, err := s.link.Run(limited, link.Command{Argv: probe.Argv, Stdout: &stdout}); err != nil {
		return loop.Problemf("read the environment of the container's shell: %v", err).Fix("set userEnvProbe to none")
	}
	var err error
	if s.probed, err = probe.Parse(stdout.data); err != nil && ctx.Err() == nil {
		s.sandbox.user.note("the environment of the container's shell is not used: %v", err)
	}
	return ctx.Err()
}

func (s *session) runHooks(ctx context.Context, due func(devcontainer.Hook) bool) error {
	c := s.instance.Config
	for _, step := range c.Steps {
		if !due(step.Hook) {
			continue
		}
		run := func(argv []string, output io.Writer) (int, error) {
			command := link.Command{Argv: argv, Dir: c.Folder, Env: s.env(), Stdout: output, Stderr: output}
			return s.link.Run(ctx, command)
		}
		err := s.sandbox.runStep(fmt.Sprint(step.Hook, " of ", step.Origin), step.Commands, run)
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	return nil
}

// runStep runs the commands of one step concurrently, and shows their output as progress. The function `run` runs one
// command, and returns its exit code.
func (s *Sandbox) runStep(
	step string, commands []devcontainer.Command, run func(argv []string, output io.Writer) (int, error),
) error {
	var group errgroup.Group
	for _, command := range commands {
		name := strings.TrimSpace(step + " " + command.Name)
		s.user.progress("Running " + name)
		group.Go(func() error {
			last := "no output"
			output := &lines{emit: func(line string) { last = line; s.user.progress(line) }}
			code, err := run(command.Argv, output)
			output.flush()
			if err != nil {
				return fmt.Errorf("run %s: %w", name, err)
			} else if code != 0 {
				return loop.Problemf("%s failed with exit code %d (%s)", name, code, loop.Headline(last)).
					Fix("fix it, and the next start runs it again%s", s.network.hint())
			}
			return nil
		})
	}
	return group.Wait()
}

// homeScript sets up the user's home folder in a container. It links any shared SSH folder, and gives git the user's
// name and email address. It also tells git to trust every folder, because a virtual machine may show the work tree as
// another user's. It ignores failures, because the home folder may be read-only.
const homeScript = `
if [ -d ` + insideSSH + ` ] && [ ! -e "$HOME/.ssh" ]; then ln -s ` + insideSSH + ` "$HOME/.ssh" || true; fi
command -v git >/dev/null || exit 0
git config --global --replace-all safe.directory '*' || exit 0
while read -r key value && [ -n "$key" ]; do git config --global "$key" "$value"; done`

// configureHome sets up the user's home in a container that has just started.
func (s *session) configureHome(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error { return s.trust.renew(ctx) })
	group.Go(func() error {
		identity, _ := s.sandbox.git().ask(ctx, "config", "--get-regexp", `^user\.(name|email)$`)
		if _, err := s.script(ctx, strings.NewReader(identity+"\n"), homeScript); err != nil {
			return fmt.Errorf("set up the container's home: %w", err)
		}
		return nil
	})
	return group.Wait()
}

// lendAgentHomes copies the agents' settings from the host into the container, if the user has given --share
// agent-home.
func (s *session) lendAgentHomes(ctx context.Context) error {
	if !s.sandbox.settings.Shares(shareAgentHome) {
		return nil
	}
	return s.copyAgentHomes(ctx)
}
