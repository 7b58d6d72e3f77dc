package verify

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"ralph/loop"
)

// Crowd tracks the gates that run at the same time. Test suites may collide, for example on a port. So a run whose
// failure would matter can use the Crowd to wait until no other gate runs. A nil Crowd is for a loop that runs one gate
// at a time.
type Crowd struct {
	seats *semaphore.Weighted

	mu sync.Mutex
	// passedAt holds the time at which each gate last passed. The set passedTogether holds each gate that has passed in
	// two runs which overlapped.
	passedAt       map[string]time.Time
	passedTogether map[string]bool
	// collided says that a gate has failed and then passed when no other gate was running, which suggests that gates
	// collide.
	collided bool
}

// allSeats is the capacity of a Crowd's semaphore, and is more than the number of gates that can ever run at once. Each
// running gate takes one unit. [Crowd.Clear] takes all of them, which keeps other gates from running.
const allSeats = 4 * loop.MaxWorkers

// NewCrowd returns an empty [Crowd], with no gate running.
func NewCrowd() *Crowd {
	return &Crowd{
		seats: semaphore.NewWeighted(allSeats), passedAt: map[string]time.Time{}, passedTogether: map[string]bool{},
	}
}

// join waits until a gate may run beside other gates, which it may not while a caller of Clear keeps them out. Call
// leave when the gate has ended.
func (c *Crowd) join(ctx context.Context) (leave func(), err error) { return c.take(ctx, 1) }

// Clear waits until no gate runs, and lets none start until leave is called.
func (c *Crowd) Clear(ctx context.Context) (leave func(), err error) { return c.take(ctx, allSeats) }

func (c *Crowd) take(ctx context.Context, seats int64) (func(), error) {
	if c == nil {
		return func() {}, nil
	}
	if c.seats.Acquire(ctx, seats) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { c.seats.Release(seats) }, nil
}

// observe records that a gate has just passed. If this run overlapped another passing run of the same gate, it also
// records that the gate can run in parallel with itself. It ignores a failed run.
func (c *Crowd) observe(result loop.GateResult) {
	if c == nil || !result.Passed {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.passedAt[result.Command]) < result.Wall/2 {
		c.passedTogether[result.Command] = true
	}
	c.passedAt[result.Command] = time.Now()
}

// distrust records that a gate has failed, and then passed when no other gate was running. From then on,
// areSafeTogether returns false.
func (c *Crowd) distrust() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.collided = true
}

// areSafeTogether reports whether the gates are known not to collide. That is so if the slowest of them has passed in
// two overlapping runs, and no collision has been seen.
func (c *Crowd) areSafeTogether(gates []loop.GateResult) bool {
	if c == nil || len(gates) == 0 {
		return false
	}
	slowest := slices.MaxFunc(gates, func(a, b loop.GateResult) int { return cmp.Compare(a.Wall, b.Wall) })
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.passedTogether[slowest.Command] && !c.collided
}
