package verify

import (
	"context"
	"time"

	"ralph/loop"
)

// This file coordinates the gates of different workers, which run on the same machine and may disturb each other.

// takeAlone is like take, but no other gate runs until the checkout is released. It is for runs that get no second try,
// and so must not fail because of a collision with another gate.
func (v Verifier) takeAlone(
	ctx context.Context, s loop.State, t loop.Turn, at loop.Checkpoint,
) (runner, func(), error) {
	r, release, err := v.take(ctx, s, t, at)
	if err != nil {
		return r, nil, err
	}
	leave, err := r.clearCrowd(ctx)
	if err != nil {
		release()
		return r, nil, err
	}
	return r, func() {
		leave()
		release()
	}, nil
}

// clearCrowd waits until no other gate runs, and keeps other workers' gates from starting until leave is called.
func (r *runner) clearCrowd(ctx context.Context) (leave func(), err error) {
	ctx, stop := r.watch(ctx)
	defer stop()
	crowd := r.crowd
	r.crowd = nil
	defer r.countWait(crowd, time.Now())
	return crowd.Clear(ctx)
}

// joinCrowd waits until a gate may run beside others.
func (r runner) joinCrowd(ctx context.Context) (leave func(), err error) {
	defer r.countWait(r.crowd, time.Now())
	return r.crowd.join(ctx)
}

func (r runner) countWait(crowd *Crowd, since time.Time) {
	if crowd != nil {
		r.tally.Add(loop.Effort{Queue: time.Since(since)})
	}
}

func (r runner) countRun(result loop.GateResult) {
	run := loop.Runs{Count: 1, Wall: result.Wall}
	if r.isTrial {
		r.tally.Add(loop.Effort{Proof: run})
	} else {
		r.tally.Add(loop.Effort{Gates: run})
	}
}

// watch returns a context that ends if the claim loses its place in the merge queue, because the gates' results are
// then not needed.
func (r runner) watch(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.place == nil {
		return ctx, func() {}
	}
	return r.place.Watch(ctx)
}
