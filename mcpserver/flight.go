package mcpserver

import (
	"context"
	"sync"

	"ralph/loop"
)

// singleFlight runs one piece of slow work, such as running the gates, at a time. The work belongs to the server, so it
// goes on after the tool call that asked for it has returned. Its outcome is kept until a later tool call collects it.
type singleFlight struct {
	mu      sync.Mutex
	current *job
}

// slowWork describes the work that a tool call asks a [singleFlight] to run.
type slowWork struct {
	// key distinguishes different requests to the same tool. A call with the same tool and the same key as an earlier
	// call is treated as a repeat of that call.
	key string
	// endsTurn is true if the tool call ends the calling model's turn. An earlier call may have produced a new prompt
	// that the model has not received yet. In that case this work is not run, and the model gets the earlier call's
	// result instead.
	endsTurn bool
	run      func(context.Context) (result, error)
}

// job is one run of a [slowWork] in a [singleFlight]. Its fields result and err may be read once the channel done is
// closed.
type job struct {
	// tool and key identify the call that started the job.
	tool, key string
	done      chan struct{}
	result    result
	err       error
}

// join starts the work and waits for its result. If an earlier tool call has already started the same work, join waits
// for that work instead. If other work is running, join first waits for it to finish. If ctx ends before the work does,
// or if too many calls are already waiting, join returns a result with Checking set.
func (f *singleFlight) join(ctx context.Context, c call, work slowWork) (result, error) {
	for {
		j, isNew := f.currentOrNew(c.tool, work.key)
		if isNew {
			c.server.spawn(func(lifetime context.Context) {
				defer close(j.done)
				j.result, j.err = work.run(lifetime)
			})
		}

		// A job may have finished before this tool call arrived, and another process may have changed the loop since.
		// The job's result is then stale, so it is dropped below and the work starts again.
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

// await waits for the job, and reports whether the job finished before ctx ended. If too many tool calls are already
// waiting, it does not wait, unless the call is ralph_cancel.
func (j *job) await(ctx context.Context, c call) bool {
	if j.finished() {
		return ctx.Err() == nil
	}
	wait := ctx
	// ralph_cancel is exempt from the limit on how many tool calls may wait at once. That limit exists so that mcp-go
	// always has a goroutine free to handle ralph_cancel.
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

// isStale reports whether the loop has changed since the job finished, so that the job's result is out of date. Three
// kinds of result are never stale: an error, the sandbox's state, and the outcome of a user's decision.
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
