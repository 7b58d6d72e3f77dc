package mcpserver

import (
	"context"
	"errors"
	"time"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

// call is one call of an MCP tool. It says which project and loop the call is about, and how to ask the client's user a
// question. Its methods read the state of that loop and turn it into a result.
type call struct {
	server  *Server
	project *project
	tool    string
	// loopID is the loop that the caller named: its id, or a prefix or suffix of that id. It is "" if the caller named
	// no loop.
	loopID string
	person person
}

// maxQuestions is the most questions from agents to the user that one tool result shows. Further questions appear as
// the first ones are answered.
const maxQuestions = 5

// currentResult returns a result that says where the call's loop stands now.
func (c call) currentResult() (result, error) { return c.stateResult(c.project.Status(c.loopID)) }

// stateResult returns the tool result that describes a loop's state. If err is not nil, it returns only that error.
func (c call) stateResult(s loop.State, err error) (result, error) {
	return c.replyResult(control.Reply{State: s}, err)
}

// replyResult returns the tool result for a reply, which may hold a prompt and a judgement. If err is not nil, it
// returns only that error.
func (c call) replyResult(reply control.Reply, err error) (result, error) {
	if err != nil {
		return result{}, err
	}
	s := reply.State
	r := result{Summary: s.Summary(time.Now()), Prompt: reply.Prompt, state: s, promptCopy: reply.PromptFile}
	if c.server.spawnedBy == "" {
		r.Next = nextStep(s, reply.Prompt != "")
		for _, aside := range first(s.Questions(), maxQuestions) {
			r.Questions = append(r.Questions, taskQuestion{aside.Task, aside.Question})
		}
	}
	if reply.Judged != nil {
		r.Judgement = report.Describe(loop.Event{Judged: reply.Judged})
	}
	return r, nil
}

// awaitState waits until the function `done` returns true for a loop's state, and returns that state. If the time runs
// out first, it returns the latest state and no error.
func (c call) awaitState(
	ctx context.Context, id string, timeout time.Duration, done func(loop.State) bool,
) (loop.State, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ctx, release := c.server.reserveWait(ctx)
	defer release()

	s, err := c.project.Await(ctx, id, done)
	if errors.Is(err, ctx.Err()) {
		return s, nil
	}
	return s, err
}

// guardFiles starts a goroutine that undoes edits to the project's protected files as they are made. It does so once
// for each project. Only a loop that the MCP client drives needs this, because ralph's runner guards its own loop.
func (c call) guardFiles() {
	c.project.startGuard.Do(func() { c.server.spawn(c.project.Guard) })
}
