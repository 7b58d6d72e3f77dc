package hooks

import (
	"context"
	"fmt"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/report"
)

// maxMessage is how many bytes of an agent's final message are judged.
const maxMessage = draft.MaxPrompt / 2

// onStop handles the stop hook by judging the turn that has just ended. If the loop goes on, the answer keeps the agent
// from stopping, and gives it the next prompt. Nothing is judged if the turn was cut short, if the agent is only
// waiting for a subagent, if the loop is gone, or if a person started the turn during a pause.
func (r *request) onStop(ctx context.Context) (answer, error) {
	if r.aborted {
		return r.interrupt(ctx, "its turn was cut short")
	}
	if r.awaitsSubagent {
		return answer{}, nil
	}
	l, s, err := r.liveLoop()
	if l == nil {
		// The loop has ended or been deleted, so the person is told that this turn was not checked. Otherwise the
		// agent's last message would look as if ralph had accepted it.
		notice := fmt.Sprintf("ralph: loop %s was deleted, so this turn was not checked.", r.session.Loop)
		if hasEnded := s.ID == r.session.Loop; hasEnded {
			notice = closingStatus(s, r.dialect) + "\nThis turn was not checked."
		}
		return answer{notice: notice}, r.forgetLoop(err)
	}
	if r.session.Prompt == "" {
		return answer{}, nil // ralph gave no prompt for this turn, so a person asked for it during a pause.
	}

	reply, err := r.judge(ctx, l)
	if err != nil {
		err = r.abandon(ctx, l, err)
		notice := fmt.Sprintf("ralph: %s\nGo on with %s.", control.Explain(err), r.dialect.asTyped(commandResume))
		return answer{notice: notice}, nil
	}

	a := answer{block: r.dialect.fitPrompt(reply)}
	if reply.Judged != nil {
		a.notice = "ralph: " + report.Describe(loop.Event{Judged: reply.Judged})
	}
	if a.block == "" {
		a.notice = report.Join("\n", a.notice, closingStatus(reply.State, r.dialect))
	}
	if !reply.State.Status.Live() {
		return a, r.session.forget()
	}
	r.session.Prompt = a.block
	r.session.Response = ""
	r.session.Blocks++
	return a, r.session.save()
}

// judge passes the agent's final message to the loop, which judges the turn. Some CLIs limit how many times in a row a
// hook may keep the agent from stopping. If that limit has been reached, judge also ends the loop.
func (r *request) judge(ctx context.Context, l *control.Loop) (control.Reply, error) {
	message, err := r.dialect.finalMessage(ctx, r.call, r.session)
	if err != nil {
		return control.Reply{}, err
	}
	// A CLI may limit how many times in a row a hook can keep the agent from stopping. Once that limit is reached, the
	// agent will stop whatever the hook answers. The loop is therefore paused first, so that it judges this turn
	// without beginning another.
	maxBlocks := r.dialect.maxBlocks(r.Getenv)
	isLastTurn := maxBlocks > 0 && r.session.Blocks >= maxBlocks
	if isLastTurn {
		if _, err := l.Pause(); err != nil {
			return control.Reply{}, err
		}
	}

	turn := control.TurnResult{Driver: loop.DriverHook, Message: loop.Excerpt(message, maxMessage)}
	reply, err := l.Advance(ctx, turn)
	if err == nil && isLastTurn {
		end := loop.End{Status: loop.StatusLimit, Reason: describeCap(r.Agent, maxBlocks), Unfinished: true}
		reply.State, err = l.End(ctx, end)
	}
	return reply, err
}

// describeCap tells a user how many iterations a CLI allows, given how many stops in a row it lets a hook block.
func describeCap(agentName string, maxBlocks int) string {
	backend, _ := agent.Lookup(agentName)
	return fmt.Sprintf("%s lets a hook loop run only %d iterations at a time", backend.Title, maxBlocks+1)
}

// fitPrompt returns the reply's prompt. If the CLI would not pass all of the prompt on to the model, it returns an
// excerpt that tells the agent where to find the whole prompt.
func (d dialect) fitPrompt(reply control.Reply) string {
	if len(reply.Prompt) <= d.maxText {
		return reply.Prompt
	}
	where := "run `ralph prompt`"
	if reply.PromptFile != "" {
		where = "read " + reply.PromptFile
	}
	pointer := "This prompt has been shortened. Before anything else, " + where + " for all of it.\n\n"
	return pointer + loop.Excerpt(reply.Prompt, d.maxText/2)
}
