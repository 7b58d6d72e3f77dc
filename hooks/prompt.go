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

// prompted carries out a slash command, or lets go of the loop when a person turns to something else.
func (r *request) prompted(ctx context.Context) (answer, error) {
	name, arguments := r.dialect.command(r.prompt)
	if name == "" {
		if !r.drives() || r.automatic() {
			return answer{}, nil
		}
		// A pause is there to let a person step in.
		if l, s, _ := r.owned(); l != nil && s.Status == loop.StatusPaused {
			return answer{}, nil
		}
		return r.letGo(ctx, "its conversation turned to something else")
	}
	a, err := r.obey(ctx, name, arguments)
	if err != nil {
		// The model must not work on a command that started nothing.
		return answer{block: "ralph: " + report.Clean(control.Explain(err).Error())}, nil
	}
	return a, nil
}

// automatic reports whether the prompt is no person's: the one that ralph fed
// back, or the CLI's word that a background task has ended.
func (r *request) automatic() bool {
	plain := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	prompt := plain(r.prompt)
	return r.session.Prompt != "" && strings.Contains(prompt, plain(r.session.Prompt)) ||
		strings.HasPrefix(prompt, "<task-notification>") || strings.HasPrefix(prompt, "<system_notification>")
}

func (r *request) obey(ctx context.Context, name, arguments string) (answer, error) {
	p, err := r.project()
	if err != nil {
		return answer{}, errors.Join(err, r.session.forget())
	}
	switch name {
	case commandStatus:
		s, err := p.Status(r.liveLoop())
		return answer{block: status(s)}, err
	case commandCancel:
		l, err := p.LoopToDrive(r.liveLoop())
		if err != nil {
			return answer{}, errors.Join(err, r.session.forget())
		}
		s, err := l.Cancel(ctx, arguments)
		return answer{block: status(s)}, errors.Join(err, r.session.forget())
	}
	// With ralph installed for both the user and the project, two hooks see the command, and the first takes it.
	lock := flock.New(filepath.Join(p.Dir(), "hook.lock"))
	if err := p.MakeDir(); err != nil {
		return answer{}, err
	}
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return answer{}, err
	}
	defer func() { _ = lock.Close() }()
	if err := r.loadSession(); err != nil {
		return answer{}, err
	}
	// Only a live loop is the other's: that installation may be gone, and would never end its session.
	if l, _, _ := r.owned(); l != nil && !r.drives() {
		return answer{}, nil
	}
	if name == commandResume {
		return r.resume(ctx, p, arguments)
	}
	return r.begin(ctx, arguments)
}

// liveLoop is the id of the conversation's loop if that is live, and otherwise "".
func (r *request) liveLoop() string {
	if l, _, _ := r.owned(); l != nil {
		return l.ID
	}
	return ""
}

// begin starts a new loop, in place of any that the conversation had.
func (r *request) begin(ctx context.Context, arguments string) (answer, error) {
	// Letting go undoes what the last turn did to the settings, so it comes before they are read.
	if _, err := r.letGo(ctx, "its conversation asked for a new loop"); err != nil {
		return answer{}, err
	}
	p, err := r.project()
	if err != nil {
		return answer{}, err
	}
	d, fresh, err := r.Draft(ctx, p, r.dir, arguments)
	if err != nil {
		return answer{}, err
	}
	d.Contract.Conversation = r.conversation
	// The CLI that the person is using is one that they are logged in to.
	if own, _ := agent.Lookup(r.Agent); d.Settings.Contract.Agents[0].Backend == "" && own.Installed() && !d.Contract.NamesCritic() {
		d.Contract.Agents[0].Backend = own.Name
	}
	_, unfinished := p.Continues(d)
	reply, err := p.Begin(ctx, d, fresh || unfinished)
	if active, ok := errors.AsType[*control.ActiveError](err); ok && active.State.Contract.Driver == loop.DriverHook {
		return answer{}, loop.Problemf("loop %s is %s in another conversation", active.State.ID, active.State.Status).
			Fix("wait for it, or end it with %s", r.dialect.slash(commandCancel))
	}
	if err != nil && reply.State.ID != "" {
		if l, lookErr := p.Loop(reply.State.ID); lookErr == nil {
			return answer{}, r.abandon(ctx, l, err)
		}
	}
	if err != nil {
		return answer{}, err
	}
	return r.open(p, reply, d.Warnings)
}

// resume continues the conversation's own loop after a pause or an end.
func (r *request) resume(ctx context.Context, p *control.Project, arguments string) (answer, error) {
	s, found := p.Latest(func(s loop.State) bool { return s.Contract.Conversation == r.conversation })
	if !found {
		return answer{}, loop.Problemf("this conversation has no loop in the project").
			Fix("start one with %s", r.dialect.slash(commandLoop))
	}
	l, err := p.Loop(s.ID)
	if err != nil {
		return answer{}, err
	}
	raise, err := r.Limits(l, arguments)
	if err != nil {
		return answer{}, err
	}
	reply, err := l.Resume(ctx, raise)
	if err != nil {
		return answer{}, r.abandon(ctx, l, err)
	}
	return r.open(p, reply, nil)
}

// open ties the conversation to a loop that has started or resumed, and hands the model its prompt.
func (r *request) open(p *control.Project, reply control.Reply, warnings []string) (answer, error) {
	s := reply.State
	if !s.Status.Live() {
		return answer{block: r.farewell(s)}, r.session.forget()
	}
	*r.session = session{path: r.session.path, Project: p.Root, Loop: s.ID, Scope: r.Scope}
	if r.session.Prompt = r.fit(reply); r.session.Prompt == "" {
		return answer{block: r.farewell(s)}, r.session.save()
	}
	limit, left := r.dialect.blockCap(r.Getenv), s.Contract.Limits.Iterations-s.Iteration
	if limit > 0 && (left > limit || s.Contract.Limits.Iterations == 0) {
		warnings = append(warnings, report.Capital(r.capped(limit))+"; `ralph run` has no such cap.")
	}
	return answer{context: r.session.Prompt, notice: strings.Join(slices.Insert(warnings, 0, status(s)), "\n")}, r.session.save()
}

// letGo ends the conversation's loop, if it has one, and leaves its work in place.
func (r *request) letGo(ctx context.Context, why string) (answer, error) {
	l, _, err := r.owned()
	if l == nil {
		return answer{}, errors.Join(err, r.session.forget())
	}
	s, err := l.End(ctx, loop.End{Status: loop.StatusInterrupted, Reason: why, Unfinished: true})
	return answer{notice: r.farewell(s)}, errors.Join(err, r.session.forget())
}

// abandon ends the conversation's loop after a failure, so that it does not hold the project, and returns cause.
func (r *request) abandon(ctx context.Context, l *control.Loop, cause error) error {
	if s, _ := l.State(); s.Contract.Conversation == r.conversation {
		_, _ = l.End(ctx, control.EndOf(cause)) // cause is the news
	}
	return errors.Join(cause, r.session.forget())
}

// farewell is the status of a loop that has stopped feeding the conversation, and how to go on.
func (r *request) farewell(s loop.State) string {
	if s.Status == loop.StatusBlocked && len(s.Awaiting()) > 0 {
		return status(s) + "\nIf the work is good, run `" + report.AcceptCommand(s) + "` in a terminal."
	}
	switch s.Status {
	case loop.StatusCompleted, loop.StatusStopped:
		return status(s)
	case loop.StatusLimit:
		return status(s) + "\nGo on with " + r.dialect.slash(commandResume) + ", which takes new limits such as --max-iterations."
	default:
		return status(s) + "\nGo on with " + r.dialect.slash(commandResume) + "."
	}
}
