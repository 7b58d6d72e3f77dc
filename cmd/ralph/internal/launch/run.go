package launch

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/awake"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/report"
	"ralph/loop/runner"
)

// Request asks for a loop to be run. It is passed to a background process as JSON.
type Request struct {
	Draft draft.Draft `json:"draft"`
	// Restart is the id of an ended loop that should be continued with the limits in Draft. It is empty in any other
	// request.
	Restart string `json:"restart,omitempty"`
	// Fresh starts a new loop, even if an unfinished loop has the same goal.
	Fresh bool `json:"fresh,omitempty"`
	// Once runs only one iteration.
	Once bool `json:"once,omitempty"`
	// Words holds the names by which the caller knows ralph's settings and commands, such as the names of MCP tools. If
	// a background process cannot start the loop, it uses these names in its error message.
	Words map[loop.Term]string `json:"words,omitempty"`
}

// Take starts or continues the loop that a request asks for, and takes the lock that lets this process drive it.
// It calls no agent. The caller must close the loop.
func (p *Project) Take(ctx context.Context, request Request) (*control.Loop, error) {
	switch {
	case request.Draft.Contract.Sandboxed:
		return p.takeSandboxed(ctx, request)
	case request.Restart != "":
		return p.restart(ctx, request)
	}
	return p.Start(ctx, request.Draft, request.Fresh)
}

func (p *Project) restart(ctx context.Context, request Request) (*control.Loop, error) {
	l, err := p.Loop(request.Restart)
	if err != nil {
		return nil, err
	}
	return l.Restart(ctx, request.Draft.Contract.Limits)
}

// Drive runs a loop to its end, and prints its progress to `screen`. The loop must come from [Project.Take]. Even if
// Drive returns an error, the status in the returned state says which exit code to use.
func (p *Project) Drive(ctx context.Context, l *control.Loop, request Request, screen *ui.Screen) (loop.State, error) {
	SurviveClosedPipe()
	// The garbage collector is set to run more often than by default, to save memory. The extra collections are quick,
	// because ralph's runner holds little live data.
	debug.SetGCPercent(70)

	settings := request.Draft.Settings
	s, err := l.State()
	if err != nil {
		return loop.State{End: control.EndOf(err)}, err
	}
	detachObservers := p.observers.attach(ctx, l, s, settings, screen)
	defer detachObservers()
	if settings.InhibitSleep {
		release := p.host.InhibitSleep("ralph: "+report.Goal(s.Contract.Goal), screen.Warn)
		defer release()
	}

	executable, _ := os.Executable()
	r := runner.Runner{
		Loop:       l,
		Settings:   settings,
		Once:       request.Once,
		Executable: executable,
		Getenv:     p.host.Getenv,
		PreTool:    p.observers.scripts(l, s, settings).HasPreTool(),
	}
	leaveGitHub := l.SyncWithGitHub(ctx)
	defer leaveGitHub()
	if s.Contract.Sandboxed {
		return p.runSandboxed(ctx, r)
	}
	return r.Run(ctx)
}

// InhibitSleep keeps the machine awake until `release` is called. If it cannot, it calls `warn`. It gives no warning
// when ralph runs in a container, because a container can never keep the machine awake.
func (h Host) InhibitSleep(reason string, warn func(string)) (release func()) {
	release, err := awake.Inhibit(reason)
	if err != nil && !h.InContainer() {
		warn(err.Error())
	}
	return release
}

// SurviveClosedPipe keeps this process alive when the reader of its output quits, as a pager does.
// By default that would kill ralph before it has stopped its agents and gates.
func SurviveClosedPipe() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
