package launch

import (
	"context"
	"fmt"
	"os"
	"strings"

	"ralph/hooks"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/runner"
	"ralph/loop/store"
	"ralph/sandbox"
	"ralph/sandbox/kube"
)

// SandboxOptions returns the options of a sandbox that shows its progress, and asks for approval, at this terminal.
func (h Host) SandboxOptions(p *control.Project, settings config.Settings) sandbox.Options {
	screen := h.Progress()
	return sandbox.Options{
		Project:   p.Root,
		StateDir:  p.Dir(),
		Settings:  settings,
		LookupEnv: os.LookupEnv,
		Driver:    h.Driver,
		Cluster:   kube.Open,
		Approve:   h.askApproval,
		Note:      screen.Warn,
		Progress:  screen.Text,
	}
}

func (h Host) askApproval(requests []string) bool {
	person := h.Person()
	if person == nil {
		return false
	}
	h.ShowRequests(requests)
	return person.Agrees("Allow that?")
}

// ShowRequests prints a list of the access to this machine that the project's devcontainer asks for.
func (h Host) ShowRequests(requests []string) {
	h.Progress().Text("This project's devcontainer asks to:\n  " + strings.Join(requests, "\n  ") + "\n")
}

// takeSandboxed does the work of [Project.Take] for a sandboxed loop. It starts no container yet.
func (p *Project) takeSandboxed(ctx context.Context, request Request) (*control.Loop, error) {
	options := p.host.SandboxOptions(p.Project, request.Draft.Settings)
	options.Loop = request.Restart
	box, err := sandbox.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	if request.Restart != "" {
		return p.restart(ctx, request)
	}
	return box.Take(ctx, p.Project, request.Draft, request.Fresh)
}

// runSandboxed attaches the sandbox to the runner's loop, so that the loop's programs run in containers, and then runs
// the loop to its end.
func (p *Project) runSandboxed(ctx context.Context, r runner.Runner) (loop.State, error) {
	ctx, run, release, err := p.attachSandbox(ctx, r.Loop, r.Settings)
	defer release()
	if err != nil {
		return r.Loop.End(ctx, control.EndOf(err))
	}
	// In a sandboxed loop, the services in the settings run in containers. They are cleared here, so that the runner
	// does not also start them on the host.
	r.Settings.Services = nil
	// The project's settings may refer to environment variables. In a sandboxed loop they must not be able to read the
	// host's values, so the runner gets the containers' environment instead.
	r.Getenv = run.Getenv
	return r.Run(ctx)
}

// attachForErrand attaches the sandbox to a sandboxed loop that has ended, so that a command such as `ralph merge` can
// run the loop's gates in containers. It is a [control.SandboxOpener].
func (p *Project) attachForErrand(ctx context.Context, l *control.Loop) (context.Context, func(), error) {
	settings, err := l.Settings(config.Sources{})
	if err != nil {
		return ctx, nil, err
	}
	ctx, _, release, err := p.attachSandbox(ctx, l, settings)
	if err != nil {
		release()
	}
	return ctx, release, err
}

// openContainers connects to the container engine or the cluster on which a loop has run, so that the caller can manage
// the containers there. It starts no container.
func (p *Project) openContainers(ctx context.Context, l *control.Loop) (control.Containers, error) {
	settings, err := l.Settings(config.Sources{})
	if err != nil {
		return nil, err
	}
	box, err := sandbox.Open(ctx, p.optionsForLoop(l, settings))
	if err != nil {
		return nil, err
	}
	return box.Inventory(), nil
}

// attachSandbox makes a loop run its programs in containers. The caller must call `release` when it is done with the
// loop, even if attachSandbox returns an error.
func (p *Project) attachSandbox(
	ctx context.Context, l *control.Loop, settings config.Settings,
) (_ context.Context, _ *sandbox.Run, release func(), _ error) {
	box, err := sandbox.Open(ctx, p.optionsForLoop(l, settings))
	if err != nil {
		return ctx, nil, func() {}, err
	}
	l.Note(loop.Note{Text: "Starting the sandbox."})
	executable, _ := os.Executable()
	ctx, run, err := box.Attach(ctx, l, sandbox.Needs{
		Executable: executable,
		Services:   settings.Services,
		ServiceLog: l.Runs.Appender(runner.ServicesLog),
		AgentEnv:   func(s loop.State) []string { return []string{hooks.SandboxEnv(s, settings.Hooks)} },
	})
	release = func() {
		if err := run.Close(ctx); err != nil {
			l.Warn("The sandbox could not be put away: " + err.Error())
		}
		box.Close()
	}
	return ctx, run, release, err
}

// optionsForLoop returns the options of a sandbox that also reports its progress to the loop's journal and to the
// loop's sandbox log. Someone who follows the loop from a chat cannot see the terminal, and can read only the journal
// and the logs.
func (p *Project) optionsForLoop(l *control.Loop, settings config.Settings) sandbox.Options {
	options := p.host.SandboxOptions(p.Project, settings)
	options.Loop = l.ID
	show := options.Progress
	log := l.Runs.Appender(store.SandboxLog)
	options.Note = l.Warn
	options.Stage = func(text string) { l.Note(loop.Note{Text: text + "."}) }
	options.Progress = func(line string) {
		show(line)
		_, _ = fmt.Fprintln(log, line)
	}
	return options
}
