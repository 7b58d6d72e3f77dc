package cli

import (
	"bytes"
	"context"
	"sync"

	"ralph/cmd/ralph/internal/ui"
	"ralph/hooks/notify"
	"ralph/hooks/script"
	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/report"
)

// The run files that the audience writes.
const (
	activityLog = "activity.log"
	metricsFile = "metrics.jsonl"
	scriptsLog  = "scripts.log"
)

// observer hears of each event that this process appends, with the state after it.
type observer = func(loop.State, loop.Event)

// audience passes a loop's events on: to the terminal, the run's files, the
// user's scripts and notifications.
type audience struct {
	app     *app
	project *control.Project

	mu sync.RWMutex
	// observers and lives are set while this process is a loop's runner.
	observers []observer
	lives     []*ui.Live
}

func (au *audience) event(s loop.State, e loop.Event) {
	au.mu.RLock()
	observers := au.observers
	au.mu.RUnlock()
	if observers == nil {
		observers = au.byHand(s, e)
	}
	for _, observe := range observers {
		observe(s, e)
	}
}

func (au *audience) agent(worker int, e agent.Event) {
	au.mu.RLock()
	defer au.mu.RUnlock()
	for _, live := range au.lives {
		live.Agent(worker, e)
	}
}

// attend gathers the audience of a loop that this process runs. Leave flushes its output.
func (au *audience) attend(ctx context.Context, l *control.Loop, s loop.State, settings config.Settings, screen *ui.Screen) (leave func()) {
	var observers []observer
	var lives []*ui.Live
	// What a sandboxed loop shows, it shows on the host; what it runs, it runs inside.
	if !au.app.inside {
		lives = []*ui.Live{
			ui.NewLive(screen, ui.LiveOptions{Stream: settings.Output.Stream, Workers: len(s.Workers)}),
			au.activity(l, s),
		}
		for _, live := range lives {
			live.Join(s)
			observers = append(observers, live.Event)
		}
		if settings.Output.Metrics {
			observers = append(observers, report.NewMetrics(l.Runs.Appender(metricsFile)).Event)
		}
	}
	if onHost := s.Contract.Sandboxed && !au.app.inside; !onHost {
		observers = append(observers, au.scripts(l, settings).Observer(ctx))
	} else if settings.FromProject(config.KeyWebhook) {
		settings.Notify.Webhook = ""
	}
	observers = append(observers, notify.Observer(settings.Notify, l.Warn))

	au.mu.Lock()
	defer au.mu.Unlock()
	au.observers, au.lives = observers, lives
	return func() {
		for _, live := range lives {
			live.Close()
		}
	}
}

func (au *audience) activity(l *control.Loop, s loop.State) *ui.Live {
	return ui.NewLive(ui.NewScreen(l.Runs.Appender(activityLog), au.app.getenv), ui.LiveOptions{Stream: true, Workers: len(s.Workers)})
}

func (au *audience) scripts(l *control.Loop, settings config.Settings) *script.Scripts {
	return script.New(script.Options{
		Dir: au.project.Root, Hooks: settings.Hooks, Log: l.Runs.Appender(scriptsLog), Warn: l.Warn,
		ExitCode: func(status loop.Status) int { return int(codeOf(status)) },
	})
}

// byHand is the audience of one event, appended by a process that is no runner.
func (au *audience) byHand(s loop.State, e loop.Event) []observer {
	if s.Contract.Driver == loop.DriverRunner {
		// Recovery has no other way to tell what it did.
		if e.Undid != nil || e.Noted != nil && e.Noted.Warning {
			au.app.progress().Warn(report.Describe(e))
		}
		return nil
	}
	l, err := au.project.Loop(s.ID)
	if err != nil {
		return nil
	}
	activity := au.activity(l, s)
	observers := []observer{activity.Event, func(loop.State, loop.Event) { activity.Close() }}
	// These come just after the protected files were checked, so the settings are the user's.
	if e.Began == nil && e.Judged == nil && e.Ended == nil {
		return observers
	}
	settings, err := l.Settings(config.Sources{})
	if err != nil {
		return observers
	}
	if e.Judged != nil && settings.Output.Metrics {
		appendLastMetric(l, s)
	}
	settings.Notify.Desktop = false // someone is there
	return append(observers, au.scripts(l, settings).Observer(context.Background()), notify.Observer(settings.Notify, l.Warn))
}

// appendLastMetric writes the line of the latest iteration, which another process may have begun.
func appendLastMetric(l *control.Loop, s loop.State) {
	var line bytes.Buffer
	metrics := report.NewMetrics(&line)
	for event := range l.Events() {
		if event.Judged != nil {
			line.Reset()
		}
		metrics.Event(s, event)
	}
	_, _ = l.Runs.Appender(metricsFile).Write(line.Bytes())
}
