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
	"ralph/loop/store"
)

// The run files that the observers write.
const (
	metricsFile = "metrics.jsonl"
	scriptsLog  = "scripts.log"
)

// observer hears of each event that this process appends, with the state after it.
type observer = func(loop.State, loop.Event)

// observers pass a loop's events on: to the terminal, the run's files, the
// user's scripts and notifications.
type observers struct {
	app     *app
	project *control.Project

	mu sync.RWMutex
	// attached and lives are set while this process is a loop's runner.
	attached []observer
	lives    []*ui.Live
}

func (o *observers) event(s loop.State, e loop.Event) {
	o.mu.RLock()
	all := o.attached
	o.mu.RUnlock()
	if all == nil {
		all = o.byHand(s, e)
	}
	for _, observe := range all {
		observe(s, e)
	}
}

func (o *observers) agent(worker int, e agent.Event) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for _, live := range o.lives {
		live.Agent(worker, e)
	}
}

// attend gathers the observers of a loop that this process runs. Leave flushes its output.
func (o *observers) attend(ctx context.Context, l *control.Loop, s loop.State, settings config.Settings, screen *ui.Screen) (leave func()) {
	var all []observer
	lives := []*ui.Live{
		ui.NewLive(screen, ui.LiveOptions{Stream: settings.Output.Stream, Workers: len(s.Workers)}),
		o.activity(l, s),
	}
	for _, live := range lives {
		live.Join(s)
		all = append(all, live.Event)
	}
	if settings.Output.Metrics {
		all = append(all, report.NewMetrics(l.Runs.Appender(metricsFile)).Event)
	}
	all = append(all, o.scripts(l, s, settings).Observer(ctx))
	if s.Contract.Sandboxed && settings.FromProject(config.KeyWebhook) {
		settings.Notify.Webhook = ""
	}
	all = append(all, notify.Observer(settings.Notify, l.Warn))

	o.mu.Lock()
	defer o.mu.Unlock()
	o.attached, o.lives = all, lives
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.attached, o.lives = nil, nil
		for _, live := range lives {
			live.Close()
		}
	}
}

func (o *observers) activity(l *control.Loop, s loop.State) *ui.Live {
	return ui.NewLive(ui.NewScreen(l.Runs.Appender(store.ActivityLog), o.app.getenv), ui.LiveOptions{Stream: true, Workers: len(s.Workers)})
}

func (o *observers) scripts(l *control.Loop, s loop.State, settings config.Settings) *script.Scripts {
	options := script.Options{
		Dir: o.project.Root, Hooks: settings.Hooks, Log: l.Runs.Appender(scriptsLog), Warn: l.Warn,
		ExitCode: func(status loop.Status) int { return int(codeOf(status)) },
	}
	if s.Contract.Sandboxed {
		options.Enter = l.ScriptRunner
	}
	return script.New(options)
}

// byHand returns the observers of one event, appended by a process that is no runner.
func (o *observers) byHand(s loop.State, e loop.Event) []observer {
	if s.Contract.Driver == loop.DriverRunner {
		// Recovery has no other way to tell what it did.
		if e.Undid != nil || e.Noted != nil && e.Noted.Warning {
			o.app.progress().Warn(report.Describe(e))
		}
		return nil
	}
	l, err := o.project.Loop(s.ID)
	if err != nil {
		return nil
	}
	activity := o.activity(l, s)
	all := []observer{activity.Event, func(loop.State, loop.Event) { activity.Close() }}
	// These come just after the protected files were checked, so the settings are the user's.
	if e.Began == nil && e.Judged == nil && e.Ended == nil {
		return all
	}
	settings, err := l.Settings(config.Sources{})
	if err != nil {
		return all
	}
	if e.Judged != nil && settings.Output.Metrics {
		appendLastMetric(l, s)
	}
	settings.Notify.Desktop = false // someone is there
	return append(all, o.scripts(l, s, settings).Observer(context.Background()), notify.Observer(settings.Notify, l.Warn))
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
