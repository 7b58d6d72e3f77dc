package hooks

import (
	"context"
	"errors"
	"fmt"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/report"
)

// maxMessage is how much of a final message is judged.
const maxMessage = draft.MaxPrompt / 2

// stopped judges the turn that has just ended, and blocks the stop with the next prompt if there is one.
func (r *request) stopped(ctx context.Context) (answer, error) {
	switch {
	case r.aborted:
		return r.letGo(ctx, "its turn was cut short")
	case r.waiting:
		return answer{}, nil
	}
	l, s, err := r.owned()
	switch {
	case l == nil && s.ID == r.session.Loop: // it was ended from outside
		return answer{notice: r.farewell(s) + "\nThis turn was not checked."}, errors.Join(err, r.session.forget())
	case l == nil: // silence would let the agent's last word pass for checked
		notice := fmt.Sprintf("ralph: loop %s was deleted, so this turn was not checked.", r.session.Loop)
		return answer{notice: notice}, errors.Join(err, r.session.forget())
	case r.session.Prompt == "": // with no prompt handed over, the turn was a person's, during a pause
		return answer{}, nil
	}
	reply, err := r.judge(ctx, l)
	if err != nil {
		err = r.abandon(ctx, l, err)
		return answer{notice: fmt.Sprintf("ralph: %s\nGo on with %s.", control.Explain(err), r.dialect.slash(commandResume))}, nil
	}
	a := answer{block: r.fit(reply)}
	if reply.Judged != nil {
		a.notice = "ralph: " + report.Describe(loop.Event{Judged: reply.Judged})
	}
	if a.block == "" {
		a.notice = report.Join("\n", a.notice, r.farewell(reply.State))
	}
	if !reply.State.Status.Live() {
		return a, r.session.forget()
	}
	r.session.Prompt, r.session.Response = a.block, ""
	r.session.Blocks++
	return a, r.session.save()
}

func (r *request) judge(ctx context.Context, l *control.Loop) (control.Reply, error) {
	message, err := r.dialect.final(ctx, r.call, r.session)
	if err != nil {
		return control.Reply{}, err
	}
	// The CLI would ignore one more block without a word. A pause keeps a turn that no one will work from beginning.
	limit := r.dialect.blockCap(r.Getenv)
	last := limit > 0 && r.session.Blocks >= limit
	if last {
		if _, err := l.Pause(); err != nil {
			return control.Reply{}, err
		}
	}
	reply, err := l.Advance(ctx, control.TurnResult{Driver: loop.DriverHook, Message: loop.Excerpt(message, maxMessage)})
	if err == nil && last {
		reply.State, err = l.End(ctx, loop.End{Status: loop.StatusLimit, Reason: r.capped(limit), Unfinished: true})
	}
	return reply, err
}

func (r *request) capped(blocks int) string {
	backend, _ := agent.Lookup(r.Agent)
	return fmt.Sprintf("%s lets a hook loop run only %d iterations at a time", backend.Title, blocks+1)
}

// fit returns the reply's prompt, or as much as the CLI passes on and where the rest is.
func (r *request) fit(reply control.Reply) string {
	if len(reply.Prompt) <= r.dialect.maxText {
		return reply.Prompt
	}
	where := "run `ralph prompt`"
	if reply.PromptFile != "" {
		where = "read " + reply.PromptFile
	}
	pointer := "This prompt has been shortened. Before anything else, " + where + " for all of it.\n\n"
	return pointer + loop.Excerpt(reply.Prompt, r.dialect.maxText/2)
}
