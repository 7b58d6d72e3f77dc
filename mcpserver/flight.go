package mcpserver

import (
	"context"
	"sync"

	"ralph/loop"
)

// singleFlight runs one piece of slow work at a time. The work belongs to the server, not to the call that asked for
// it, so it goes on when that call returns. Its outcome is kept until a call collects it.
type singleFlight struct {
	mu      sync.Mutex
	current *job
}

// slowWork describes the work that a tool call asks a [singleFlight] to run.
type slowWork struct {
	// key tells calls of one tool apart. A call with the same tool and key as an earlier call is a repeat of it.
	key string
	// endsTurn says that the call ends the caller's turn, and so refers to the prompt that the caller last read. Such a
	// call must not run while an earlier call's result, which the caller has not yet collected, holds a newer prompt.
	endsTurn bool
	run      func(context.Context) (result, error)
}

// job is one run of slow work. Its result and err may be read once done is closed.
type job struct {
	// tool and key identify the call that started the job.
	tool, key string
	done      chan struct{}
	result    result
	err       error
}

// join starts the work and waits for its result. If an earlier call has already started the same work, join waits for
// that job instead. If a job for other work is running, join first waits for it to finish. If ctx ends before the work
// does, the result has Checking set.
func (f *singleFlight) join(ctx context.Context, c call, work slowWork) (result, error) {
	for {
		j, isNew := f.currentOrNew(c.tool, work.key)
		if isNew {
			c.server.spawn(func(lifetime context.Context) {
				defer close(j.done)
				j.result, j.err = work.run(lifetime)
			})
		}

		// A job that finished earlier may have an outdated result, because another process may have moved the loop on
		// since. Such a result is dropped below, and the work starts anew.
		stale := !isNew && j.finished() && j.isStale(c.project)
		if !j.await(ctx, c) {
			r, err := c.currentResult()
			r.Checking = true
			r.Next = "ralph is still working on it. Change nothing, and call " + c.tool +
				" again with the same arguments."
			return r, err
		}
		f.forget(j)
		if stale {
			continue
		}

		if j.tool == c.tool && j.key == work.key {
			return j.result, j.err
		}
		if work.endsTurn && j.err == nil && j.result.Prompt != "" {
			r := j.result
			r.Accepted = nil
			r.Next = "This is the result of your earlier " + j.tool + ", and this call was not acted on. " + r.Next
			return r, nil
		}
	}
}

// currentOrNew returns the current job. If there is none, it makes a new job current, and the caller must run that
// job.
func (f *singleFlight) currentOrNew(tool, key string) (j *job, isNew bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current != nil {
		return f.current, false
	}
	f.current = &job{tool: tool, key: key, done: make(chan struct{})}
	return f.current, true
}

// peek returns the job that is running, or that has finished and whose result no call has collected yet. It returns nil
// if there is no such job.
func (f *singleFlight) peek() *job {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current
}

// forget clears the current job, so that the next job can start. It does nothing if another job has already replaced j.
func (f *singleFlight) forget(j *job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == j {
		f.current = nil
	}
}

func (j *job) finished() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// await waits for the job, and reports whether the job finished before ctx ended.
func (j *job) await(ctx context.Context, c call) bool {
	if j.finished() {
		return ctx.Err() == nil
	}
	wait := ctx
	// ralph_cancel is exempt from the limit on waiting calls. That limit exists so that mcp-go always has a goroutine
	// free to handle ralph_cancel.
	if c.tool != "ralph_cancel" {
		var release func()
		wait, release = c.server.reserveWait(ctx)
		defer release()
	}
	select {
	case <-j.done:
	case <-wait.Done():
	}
	return j.finished() && ctx.Err() == nil
}

// isStale reports whether a finished job's result is out of date, because the loop has moved on since. A job that
// returned an error, the state of the sandbox or the outcome of a decision is never out of date.
func (j *job) isStale(p *project) bool {
	if j.err != nil || j.result.Sandbox != nil || j.result.Outcome != "" {
		return false
	}
	then := j.result.state
	now, err := p.Status(then.ID)
	if err != nil || now.Status.Live() != then.Status.Live() {
		return true
	}
	return then.Contract.Driver == loop.DriverSelf && (now.Turns != then.Turns || now.Status != then.Status)
}
