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

// slowWork is what a call wants a singleFlight to run.
type slowWork struct {
	// key tells calls of one tool apart. A call with the same tool and key as an earlier call is a repeat of it.
	key string
	// endsTurn says that the call reports on the prompt that the caller last read. Such a call must not run while the
	// result of an earlier call holds a newer prompt that the caller has not read.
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

// join starts the work, or joins the job that an earlier call started for the same work. A job for other work is
// waited for first. If ctx ends before the work does, the result has Checking set.
func (f *singleFlight) join(ctx context.Context, c call, work slowWork) (result, error) {
	for {
		j, isNew := f.currentOrNew(c.tool, work.key)
		if isNew {
			c.server.spawn(func(lifetime context.Context) {
				defer close(j.done)
				j.result, j.err = work.run(lifetime)
			})
		}

		// While a finished job waited to be collected, another process may have moved the loop on.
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

// peek returns the job that is running or waits to be collected, or nil if there is none.
func (f *singleFlight) peek() *job {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current
}

// forget makes room for the next job, unless another job has already replaced j.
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
	// ralph_cancel is exempt from the limit on waiting calls, because that limit exists to keep workers free for it.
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

// isStale reports whether the loop has moved on since the job finished. An error, the state of the sandbox and the
// outcome of a decision never become stale.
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
