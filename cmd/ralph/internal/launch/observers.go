package launch

import (
	"bytes"
	"context"
	"sync"

	"ralph/cmd/ralph/internal/console"
	"ralph/cmd/ralph/internal/exit"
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

// These files in a loop's folder under .ralph/runs hold the metrics of each iteration and the output of the user's
// scripts.
const (
	MetricsFile = "metrics.jsonl"
	scriptsLog  = "scripts.log"
)

// observer is called with each event that this process appends to a journal, and with the state after that event.
type observer = func(loop.State, loop.Event)

// observers passes a loop's events on to the terminal, the loop's files under .ralph/runs, the user's scripts and
// notifications.
type observers struct {
	console *console.Console
	project *control.Project

	mu sync.RWMutex
	// attached holds the observers of the loop that this process runs. The field views holds the two printers of that
	// loop's live output, one for the terminal and one for activity.log. Both fields are nil unless this process is a
	// loop's runner.
	attached []observer
	views    []*ui.Live
}

func (o *observers) onEvent(s loop.State, e loop.Event) {
	o.mu.RLock()
	all := o.attached
	o.mu.RUnlock()
	if all == nil {
		all = o.forOneEvent(s, e)
	}
	for _, observe := range all {
		observe(s, e)
	}
}

func (o *observers) onAgent(worker int, e agent.Event) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for _, view := range o.views {
		view.Agent(worker, e)
	}
}

// attach sets up the observers of a loop that this process runs. The function that it returns removes them again, and
// flushes their output.
func (o *observers) attach(
	ctx context.Context, l *control.Loop, s loop.State, settings config.Settings, screen *ui.Screen,
) (detach func()) {
	views := []*ui.Live{
		ui.NewLive(screen, ui.LiveOptions{Stream: settings.Output.Stream, Workers: len(s.Workers)}),
		o.activityLog(l, s),
	}
	var all []observer
	for _, view := range views {
		view.Join(s)
		all = append(all, view.Event)
	}
	if settings.Output.Metrics {
		all = append(all, report.NewMetrics(l.Runs.Appender(MetricsFile)).Event)
	}
	all = append(all, o.scripts(l, s, settings).Observer(ctx))
	// A sandboxed loop ignores a webhook that is set in the project's own files, because the webhook would be a way to
	// send data out of the sandbox.
	if s.Contract.Sandboxed && settings.FromProject(config.KeyWebhook) {
		settings.Notify.Webhook = ""
	}
	all = append(all, notify.Observer(settings.Notify, l.Warn))

	o.mu.Lock()
	defer o.mu.Unlock()
	o.attached, o.views = all, views
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.attached, o.views = nil, nil
		for _, view := range views {
			view.Close()
		}
	}
}

func (o *observers) activityLog(l *control.Loop, s loop.State) *ui.Live {
	file := ui.NewScreen(l.Runs.Appender(store.ActivityLog), o.console.Getenv)
	return ui.NewLive(file, ui.LiveOptions{Stream: true, Workers: len(s.Workers)})
}

func (o *observers) scripts(l *control.Loop, s loop.State, settings config.Settings) *script.Scripts {
	options := script.Options{
		Dir:      o.project.Root,
		Hooks:    settings.Hooks,
		Log:      l.Runs.Appender(scriptsLog),
		Warn:     l.Warn,
		ExitCode: func(status loop.Status) int { return int(exit.For(status)) },
	}
	if s.Contract.Sandboxed {
		options.Enter = l.ScriptRunner
	}
	return script.New(options)
}

// forOneEvent returns the observers to call when a command that is not the loop's runner, such as `ralph iterate`,
// appends an event to the journal. For a loop that a runner drives, it returns none. It then only prints the event, if
// that is a warning or an undone edit.
func (o *observers) forOneEvent(s loop.State, e loop.Event) []observer {
	if s.Contract.Driver == loop.DriverRunner {
		// Any command may clean up after a runner that has died. The warnings and undone edits from that clean-up are
		// printed here, because the user would not see them otherwise.
		if e.Undid != nil || e.Noted != nil && e.Noted.Warning {
			o.console.Progress().Warn(report.Describe(e))
		}
		return nil
	}
	l, err := o.project.Loop(s.ID)
	if err != nil {
		return nil
	}
	log := o.activityLog(l, s)
	all := []observer{log.Event, func(loop.State, loop.Event) { log.Close() }}

	// The user's scripts and notifications run only when a turn begins, a turn is judged or the loop ends. At these
	// moments ralph has just checked the protected files, so it can trust the settings that name the scripts. At other
	// times an agent may have edited those settings.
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
	// A person who drives a loop from a chat or a terminal needs no desktop notification.
	settings.Notify.Desktop = false
	scripts := o.scripts(l, s, settings).Observer(context.Background())
	return append(all, scripts, notify.Observer(settings.Notify, l.Warn))
}

// appendLastMetric adds the latest iteration to the metrics file. It reads the whole journal, because another process
// may have begun that iteration.
func appendLastMetric(l *control.Loop, s loop.State) {
	var line bytes.Buffer
	metrics := report.NewMetrics(&line)
	for event := range l.Events() {
		if event.Judged != nil {
			line.Reset()
		}
		metrics.Event(s, event)
	}
	_, _ = l.Runs.Appender(MetricsFile).Write(line.Bytes())
}
