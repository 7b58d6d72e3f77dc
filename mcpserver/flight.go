package mcpserver

import (
	"context"
	"sync"

	"ralph/loop"
)

// singleFlight runs one piece of slow work at a time. The work belongs to the server,
// not to the call that asked for it, and its outcome is kept until a call takes it.
type singleFlight struct {
	mu      sync.Mutex
	current *check
}

// check is one piece of work. Its outcome may be read once done is closed.
type check struct {
	// tool asked for it, and a call with the same key is a repeat.
	tool, key string
	done      chan struct{}
	result    result
	err       error
}

func (k *check) finished() bool {
	select {
	case <-k.done:
		return true
	default:
		return false
	}
}

// enter returns the singleFlight's check. If there is none it is a new one, which the caller must run.
func (l *singleFlight) enter(tool, key string) (k *check, isNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if isNew = l.current == nil; isNew {
		l.current = &check{tool: tool, key: key, done: make(chan struct{})}
	}
	return l.current, isNew
}

func (l *singleFlight) peek() *check {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current
}

// clear forgets k, if it is still the singleFlight's check.
func (l *singleFlight) clear(k *check) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == k {
		l.current = nil
	}
}

// slowWork is what a call wants done in a singleFlight.
type slowWork struct {
	flight *singleFlight
	// key tells a repeat of the call from another call of the same tool.
	key string
	// endsTurn says that the call speaks of the caller's current prompt, so it must
	// not run while a newer prompt is waiting to be read.
	endsTurn bool
	work     func(context.Context) (result, error)
}

// join runs the work, or joins the run that an earlier call began, and waits for
// as long as ctx allows. If that is not long enough, the result says checking.
func (c call) join(ctx context.Context, j slowWork) (result, error) {
	for {
		k, isNew := j.flight.enter(c.tool, j.key)
		if isNew {
			c.server.spawn(func(life context.Context) {
				defer close(k.done)
				k.result, k.err = j.work(life)
			})
		}
		// An outcome that has lain here may have been overtaken by another process.
		stale := !isNew && k.finished() && c.overtaken(k)
		if !c.await(ctx, k) {
			r, err := c.now()
			r.Checking, r.Next = true, "ralph is still working on it. Change nothing, and call "+c.tool+" again with the same arguments."
			return r, err
		}
		j.flight.clear(k)
		switch {
		case stale:
		case k.tool == c.tool && k.key == j.key:
			return k.result, k.err
		case j.endsTurn && k.err == nil && k.result.Prompt != "":
			r := k.result
			r.Accepted = nil
			r.Next = "This is the result of your earlier " + k.tool + ", and this call was not acted on. " + r.Next
			return r, nil
		}
	}
}

// await reports whether k finished while the caller was still listening.
func (c call) await(ctx context.Context, k *check) bool {
	if !k.finished() {
		wait := ctx
		if c.tool != "ralph_cancel" { // it is what the spare workers are for
			var done func()
			wait, done = c.server.mayWait(ctx)
			defer done()
		}
		select {
		case <-k.done:
		case <-wait.Done():
		}
	}
	return k.finished() && ctx.Err() == nil
}

// overtaken reports whether the loop has moved on since k finished.
func (c call) overtaken(k *check) bool {
	then := k.result.state
	if k.err != nil || k.result.Sandbox != nil || k.result.Outcome != "" {
		return false
	}
	now, err := c.project.Status(then.ID)
	return err != nil || now.Status.Live() != then.Status.Live() || then.Contract.Driver == loop.DriverSelf && (now.Turns != then.Turns || now.Status != then.Status)
}
