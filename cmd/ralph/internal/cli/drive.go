package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/awake"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/report"
	"ralph/loop/runner"
)

// runRequest is a runner's loop that is about to run. It survives a JSON round trip.
type runRequest struct {
	Draft draft.Draft `json:"draft"`
	// Restart is the id of a loop to continue under the draft's limits. Without one, Fresh is that of [control.Project.Start].
	Restart string `json:"restart,omitempty"`
	Fresh   bool   `json:"fresh,omitempty"`
	Once    bool   `json:"once,omitempty"`
	// Words are those in which a background ralph says why it cannot start the loop.
	Words map[loop.Term]string `json:"words,omitempty"`
}

// launch shows the preflight, and runs the request here or in the background.
func (a *app) launch(ctx context.Context, p project, run runRequest, detach bool) error {
	if err := p.CheckRoom(run.Draft.Contract); err != nil && !run.Fresh {
		return err
	}
	if err := probeAgents(ctx, p, run.Draft.Contract, detach); err != nil {
		return err
	}
	a.progress().Preflight(a.preflight(ctx, p, run))
	if detach {
		if err := probeSigner(ctx, p, run.Draft.Contract); err != nil {
			return err
		}
		s, err := a.detach(ctx, p, run)
		if err != nil {
			return err
		}
		follow := "ralph watch"
		if len(p.Live()) > 1 {
			follow += " --loop " + s.ID
		}
		return a.acknowledge(s, fmt.Sprintf("Loop %s runs in the background. Follow it with `%s`.", s.ID, follow))
	}
	l, err := a.take(ctx, p, run)
	if err != nil {
		return err
	}
	defer l.Close()
	s, err := a.drive(ctx, p, l, run, a.progress())
	if err != nil {
		a.progress().Error(control.Explain(err))
	}
	if a.json {
		if status, statusErr := l.Status(); err == nil && statusErr == nil {
			s = status
		}
		_ = a.printJSON(s.Summary(time.Now()))
	} else if account, reportErr := l.Report(); err == nil && reportErr == nil {
		a.out().Closing(account)
	}
	return codeOf(s.Status)
}

// take starts or continues the request's loop, with the right to drive it.
func (a *app) take(ctx context.Context, p project, run runRequest) (*control.Loop, error) {
	switch {
	case run.Draft.Contract.Sandboxed:
		return a.takeSandboxed(ctx, p, run)
	case run.Restart != "":
		return restart(ctx, p, run)
	}
	return p.Start(ctx, run.Draft, run.Fresh)
}

func restart(ctx context.Context, p project, run runRequest) (*control.Loop, error) {
	l, err := p.Loop(run.Restart)
	if err != nil {
		return nil, err
	}
	return l.Restart(ctx, run.Draft.Contract.Limits)
}

// drive runs a loop to its end, showing it on screen. Even with an error, the state has the status to exit with.
func (a *app) drive(ctx context.Context, p project, l *control.Loop, run runRequest, screen *ui.Screen) (loop.State, error) {
	// A pager that quits must not end the loop.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// A runner keeps little and may read a great deal, so collecting early is cheap and keeps it small.
	debug.SetGCPercent(70)
	settings := run.Draft.Settings
	s, err := l.State()
	if err != nil {
		return loop.State{End: control.EndOf(err)}, err
	}
	defer p.observers.attend(ctx, l, s, settings, screen)()
	if settings.InhibitSleep {
		release, err := awake.Inhibit("ralph: " + report.Goal(s.Contract.Goal))
		if err != nil && !a.inContainer() {
			screen.Warn(err.Error())
		}
		defer release()
	}

	executable, _ := os.Executable()
	r := runner.Runner{
		Loop: l, Settings: settings, Once: run.Once, Executable: executable, Getenv: a.getenv,
		PreTool: p.observers.scripts(l, s, settings).HasPreTool(),
	}
	leaveGitHub := l.AttendGitHub(ctx)
	if s.Contract.Sandboxed {
		s, err = a.driveSandboxed(ctx, p, r)
	} else {
		s, err = r.Run(ctx)
	}
	leaveGitHub()
	return s, err
}

// inContainer reports whether ralph runs in a container, its own or another's.
func (a *app) inContainer() bool {
	return a.getenv("DEVCONTAINER") == "true" || isFile("/.dockerenv") || isFile("/run/.containerenv")
}
