package hooks

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/control"
	"ralph/loop/report"
)

// onPrompt handles a prompt that was submitted in the conversation. If the prompt is one of ralph's slash commands,
// onPrompt carries it out. Any other prompt from a person ends the conversation's loop as interrupted, unless that loop
// is paused.
func (r *request) onPrompt(ctx context.Context) (answer, error) {
	name, arguments := r.dialect.command(r.prompt)
	if name != "" {
		a, err := r.runCommand(ctx, name, arguments)
		if err != nil {
			// The prompt is blocked, so that the model does not start to work on a command that has failed.
			return answer{block: "ralph: " + report.Clean(control.Explain(err).Error())}, nil
		}
		return a, nil
	}

	if !r.drivesLoop() || r.isAutomaticPrompt() {
		return answer{}, nil
	}
	// A person's prompt does not interrupt a paused loop, because a pause exists to let a person step in.
	if l, s, _ := r.liveLoop(); l != nil && s.Status == loop.StatusPaused {
		return answer{}, nil
	}
	return r.interrupt(ctx, "its conversation turned to something else")
}

// isAutomaticPrompt reports whether no person typed the prompt. Such a prompt is either ralph's own prompt for the next
// turn, or the CLI's notice that a background task has ended.
func (r *request) isAutomaticPrompt() bool {
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	prompt := oneLine(r.prompt)
	return r.session.Prompt != "" && strings.Contains(prompt, oneLine(r.session.Prompt)) ||
		strings.HasPrefix(prompt, "<task-notification>") || strings.HasPrefix(prompt, "<system_notification>")
}

func (r *request) runCommand(ctx context.Context, name, arguments string) (answer, error) {
	p, err := r.project()
	if err != nil {
		return answer{}, r.forgetLoop(err)
	}
	switch name {
	case commandStatus:
		s, err := p.Status(r.liveLoopID())
		return answer{block: status(s)}, err
	case commandCancel:
		return r.cancel(ctx, p, arguments)
	}

	// The command runs under the project's hook lock, because two hooks get the same command if ralph is installed for
	// both the user and the project. The first hook to get the lock carries the command out. The second hook then sees
	// in the session file that it has nothing to do.
	if err := p.MakeDir(); err != nil {
		return answer{}, err
	}
	lock := flock.New(filepath.Join(p.Dir(), "hook.lock"))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return answer{}, err
	}
	defer func() { _ = lock.Close() }()
	if err := r.loadSession(); err != nil {
		return answer{}, err
	}
	// ralph's hooks may be installed twice, for the user and for the project. If the other installation drives a live
	// loop in this conversation, this hook does nothing. A loop that has ended does not stop this hook, because the
	// other installation may be gone and would then never clean up.
	if l, _, _ := r.liveLoop(); l != nil && !r.drivesLoop() {
		return answer{}, nil
	}

	if name == commandResume {
		return r.resume(ctx, p, arguments)
	}
	return r.begin(ctx, arguments)
}

// liveLoopID returns the id of the conversation's loop, or "" if the conversation has no live loop.
func (r *request) liveLoopID() string {
	if l, _, _ := r.liveLoop(); l != nil {
		return l.ID
	}
	return ""
}

// cancel cancels the conversation's loop or, if the conversation has none, the project's loop.
func (r *request) cancel(ctx context.Context, p *control.Project, reason string) (answer, error) {
	l, err := p.LoopToDrive(r.liveLoopID())
	if err != nil {
		return answer{}, r.forgetLoop(err)
	}
	s, err := l.Cancel(ctx, reason)
	return answer{block: status(s)}, r.forgetLoop(err)
}

// begin starts a new loop, which replaces any loop that the conversation had.
func (r *request) begin(ctx context.Context, arguments string) (answer, error) {
	// The old loop is ended before the new loop's settings are read. Ending the old loop undoes any edits that its last
	// turn made to the settings.
	if _, err := r.interrupt(ctx, "its conversation asked for a new loop"); err != nil {
		return answer{}, err
	}
	p, err := r.project()
	if err != nil {
		return answer{}, err
	}
	d, fresh, err := r.Draft(ctx, p, r.workDir, arguments)
	if err != nil {
		return answer{}, err
	}
	d.Contract.Conversation = r.conversation
	// By default, the critic uses the same agent CLI as this conversation, because that CLI is known to be logged in.
	// The default does not apply if the settings choose an agent or a critic, or if ralph cannot find the CLI's
	// program.
	own, _ := agent.Lookup(r.Agent)
	if d.Settings.Contract.Agents[0].Backend == "" && own.Installed() && !d.Contract.NamesCritic() {
		d.Contract.Agents[0].Backend = own.Name
	}

	// /ralph:loop always starts a new loop, even if an unfinished loop could be continued. Only /ralph:resume continues
	// a loop.
	_, wouldContinue := p.Continues(d)
	reply, err := p.Begin(ctx, d, fresh || wouldContinue)
	if err != nil {
		return answer{}, r.failedStart(ctx, p, reply.State.ID, err)
	}
	return r.attach(p, reply, d.Warnings)
}

// failedStart returns the error to show for a loop that could not start. If the loop got as far as having an id,
// failedStart also ends that loop.
func (r *request) failedStart(ctx context.Context, p *control.Project, id string, cause error) error {
	active, isActive := errors.AsType[*control.ActiveError](cause)
	if isActive && active.State.Contract.Driver == loop.DriverHook {
		return loop.Problemf("loop %s is %s in another conversation", active.State.ID, active.State.Status).
			Fix("wait for it, or end it with %s", r.dialect.asTyped(commandCancel))
	}
	if id != "" {
		if l, err := p.Loop(id); err == nil {
			return r.abandon(ctx, l, cause)
		}
	}
	return cause
}

// resume continues the conversation's own loop after that loop has paused or ended.
func (r *request) resume(ctx context.Context, p *control.Project, arguments string) (answer, error) {
	s, found := p.Latest(func(s loop.State) bool { return s.Contract.Conversation == r.conversation })
	if !found {
		return answer{}, loop.Problemf("this conversation has no loop in the project").
			Fix("start one with %s", r.dialect.asTyped(commandLoop))
	}
	l, err := p.Loop(s.ID)
	if err != nil {
		return answer{}, err
	}
	changeLimits, err := r.Limits(l, arguments)
	if err != nil {
		return answer{}, err
	}
	reply, err := l.Resume(ctx, changeLimits)
	if err != nil {
		return answer{}, r.abandon(ctx, l, err)
	}
	return r.attach(p, reply, nil)
}

// attach ties the conversation to a loop that has just started or resumed, and gives the model the loop's prompt. If
// the loop has already ended or has no prompt to give, the user is shown the loop's status instead.
func (r *request) attach(p *control.Project, reply control.Reply, warnings []string) (answer, error) {
	s := reply.State
	if !s.Status.Live() {
		return answer{block: closingStatus(s, r.dialect)}, r.session.forget()
	}
	prompt := r.dialect.fitPrompt(reply)
	*r.session = session{path: r.session.path, Project: p.Root, Loop: s.ID, Scope: r.Scope, Prompt: prompt}
	if prompt == "" {
		return answer{block: closingStatus(s, r.dialect)}, r.session.save()
	}

	maxBlocks := r.dialect.maxBlocks(r.Getenv)
	iterations := s.Contract.Limits.Iterations
	if maxBlocks > 0 && (iterations == 0 || iterations-s.Iteration > maxBlocks) {
		warnings = append(warnings, report.Capital(describeCap(r.Agent, maxBlocks))+"; `ralph run` has no such cap.")
	}
	notice := strings.Join(slices.Insert(warnings, 0, status(s)), "\n")
	return answer{context: prompt, notice: notice}, r.session.save()
}
