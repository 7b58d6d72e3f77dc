package hooks

import (
	"cmp"
	"context"
	"errors"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/store"
)

// request is a hook call from a person's conversation, together with what ralph remembers about that conversation.
type request struct {
	Hook
	call
	dialect dialect
	session *session
}

func (r *request) loadSession() error {
	stateDir, err := store.StateDir(r.Getenv)
	if err != nil {
		return err
	}
	r.session, err = loadSession(stateDir, r.conversation)
	return err
}

// drivesLoop reports whether the conversation has a loop, and that loop was started by a hook with the same
// [Hook.Scope] as this one.
func (r *request) drivesLoop() bool { return r.session.Loop != "" && r.session.Scope == r.Scope }

// project returns the project of the conversation's loop, even if the agent has changed folders since the loop began.
// If the conversation has no loop, it returns the project that the agent is in.
func (r *request) project() (*control.Project, error) {
	return r.Open(cmp.Or(r.session.Project, r.Dir, r.workDir))
}

// liveLoop returns the conversation's loop and its state. The loop is nil if the conversation has no loop, or if the
// loop has ended or been deleted. The state of a loop that has ended is still returned.
func (r *request) liveLoop() (*control.Loop, loop.State, error) {
	if r.session.Loop == "" {
		return nil, loop.State{}, nil
	}
	p, err := r.project()
	if err != nil || !p.Has(r.session.Loop) {
		return nil, loop.State{}, err
	}
	l, err := p.Loop(r.session.Loop)
	if err != nil {
		return nil, loop.State{}, err
	}
	s, err := l.Status()
	if err != nil || !s.Status.Live() {
		return nil, s, err
	}
	return l, s, nil
}

// forgetLoop deletes the record of which loop the conversation drives. It returns the caller's error `earlier`, which
// may be nil, joined with any error from the deletion.
func (r *request) forgetLoop(earlier error) error {
	forgetErr := r.session.forget()
	return errors.Join(earlier, forgetErr)
}

// interrupt ends the conversation's loop, if it has one, with the status "interrupted". The loop's work is not undone.
// The parameter `why` is recorded as the reason.
func (r *request) interrupt(ctx context.Context, why string) (answer, error) {
	l, _, err := r.liveLoop()
	if l == nil {
		return answer{}, r.forgetLoop(err)
	}
	s, err := l.End(ctx, loop.End{Status: loop.StatusInterrupted, Reason: why, Unfinished: true})
	return answer{notice: closingStatus(s, r.dialect)}, r.forgetLoop(err)
}

// abandon ends the conversation's loop after a failure, so that the loop does not keep other loops out of the project.
// The error that it returns includes cause.
func (r *request) abandon(ctx context.Context, l *control.Loop, cause error) error {
	if s, _ := l.State(); s.Contract.Conversation == r.conversation {
		_, _ = l.End(ctx, control.EndOf(cause)) // The user needs to hear of the cause, not of a failure to end.
	}
	return r.forgetLoop(cause)
}

// onStart answers when a CLI's session starts or has been compacted. It tells the conversation about the loop that the
// conversation drives. If there is no such loop, it tells the conversation about the project's live loop, if any.
func (r *request) onStart() (answer, error) {
	if l, s, _ := r.liveLoop(); l != nil {
		return answer{notice: status(s), context: cmp.Or(r.session.Prompt, status(s))}, nil
	}
	p, err := r.project()
	if err != nil {
		return answer{}, err
	}
	s, err := p.Status("")
	if err != nil || !s.Status.Live() {
		return answer{}, err
	}
	advice := "This conversation does not drive it."
	if s.Contract.WorksInPlace() {
		advice += " Pause it with `ralph pause` before editing the project's files."
	}
	return answer{notice: status(s), context: status(s) + "\n" + advice}, nil
}

// onPreTool decides whether to allow a tool call in a conversation that drives a loop. If no turn is in progress, every
// call is allowed.
func (r *request) onPreTool(ctx context.Context) (answer, error) {
	l, s, err := r.liveLoop()
	if l == nil || !s.Workers[0].Working() {
		return answer{}, err
	}
	return answer{block: guard{r.Hook, r.call}.checkInConversation(ctx, l, s)}, nil
}
