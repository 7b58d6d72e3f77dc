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
func (v *visit) stopped(ctx context.Context) (answer, error) {
	switch {
	case v.aborted:
		return v.letGo(ctx, "its turn was cut short")
	case v.waiting:
		return answer{}, nil
	}
	l, s, err := v.owned()
	switch {
	case l == nil && s.ID == v.tie.Loop: // it was ended from outside, so nothing checks this turn
		return answer{notice: v.farewell(s)}, errors.Join(err, v.tie.cut())
	case l == nil: // silence would let the agent's last word pass for checked
		notice := fmt.Sprintf("ralph: loop %s was deleted, so this turn was not checked.", v.tie.Loop)
		return answer{notice: notice}, errors.Join(err, v.tie.cut())
	case v.tie.Prompt == "": // with no prompt handed over, the turn was a person's, during a pause
		return answer{}, nil
	}
	reply, err := v.judge(ctx, l)
	if err != nil {
		err = v.abandon(ctx, l, err)
		return answer{notice: fmt.Sprintf("ralph: %s\nGo on with %s.", control.Explain(err), v.dialect.slash(commandResume))}, nil
	}
	a := answer{block: v.fit(reply)}
	if reply.Judged != nil {
		a.notice = "ralph: " + report.Describe(loop.Event{Judged: reply.Judged})
	}
	if a.block == "" {
		a.notice = report.Join("\n", a.notice, v.farewell(reply.State))
	}
	if !reply.State.Status.Live() {
		return a, v.tie.cut()
	}
	v.tie.Prompt, v.tie.Response = a.block, ""
	v.tie.Blocks++
	return a, v.tie.save()
}

func (v *visit) judge(ctx context.Context, l *control.Loop) (control.Reply, error) {
	message, err := v.dialect.final(ctx, v.call, v.tie)
	if err != nil {
		return control.Reply{}, err
	}
	// The CLI would ignore one more block without a word. A pause keeps a turn that no one will work from beginning.
	limit := v.dialect.blockCap(v.Getenv)
	last := limit > 0 && v.tie.Blocks >= limit
	if last {
		if _, err := l.Pause(); err != nil {
			return control.Reply{}, err
		}
	}
	reply, err := l.Advance(ctx, control.TurnResult{Driver: loop.DriverHook, Message: loop.Excerpt(message, maxMessage)})
	if err == nil && last {
		reply.State, err = l.End(ctx, loop.End{Status: loop.StatusLimit, Reason: v.capped(limit), Unfinished: true})
	}
	return reply, err
}

func (v *visit) capped(blocks int) string {
	backend, _ := agent.Lookup(v.Agent)
	return fmt.Sprintf("%s lets a hook loop run only %d iterations at a time", backend.Title, blocks+1)
}

// fit returns the reply's prompt, or as much as the CLI passes on and where the rest is.
func (v *visit) fit(reply control.Reply) string {
	if len(reply.Prompt) <= v.dialect.maxText {
		return reply.Prompt
	}
	where := "run `ralph prompt`"
	if reply.PromptFile != "" {
		where = "read " + reply.PromptFile
	}
	pointer := "This prompt has been shortened. Before anything else, " + where + " for all of it.\n\n"
	return pointer + loop.Excerpt(reply.Prompt, v.dialect.maxText/2)
}
