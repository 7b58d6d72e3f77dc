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

// Crowd is the gates that run at the same time. Suites may collide, as on a port, so a run whose failure would count
// for something can have the machine to itself. A nil Crowd is for a loop that runs one gate at a time.
type Crowd struct {
	seats *semaphore.Weighted

	mu sync.Mutex
	// passedAt is when each gate has last passed, and sociable holds those that have passed twice at the same time.
	passedAt map[string]time.Time
	sociable map[string]bool
	// collided says that a red gate has passed when it was tried alone.
	collided bool
}

// allSeats is more than there can be runs at once.
const allSeats = 4 * loop.MaxWorkers

// NewCrowd returns a crowd in which no gate runs yet.
func NewCrowd() *Crowd {
	return &Crowd{seats: semaphore.NewWeighted(allSeats), passedAt: map[string]time.Time{}, sociable: map[string]bool{}}
}

// join waits until no run has the machine to itself.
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

// observe learns from a run that has just ended.
func (c *Crowd) observe(result loop.GateResult) {
	if c == nil || !result.Passed {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.passedAt[result.Command]) < result.Wall/2 {
		c.sociable[result.Command] = true
	}
	c.passedAt[result.Command] = time.Now()
}

// distrust is for a gate that has passed only when it was tried alone.
func (c *Crowd) distrust() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.collided = true
}

// bearsCompany reports whether the gates, going by the slowest of them, are known not to collide.
func (c *Crowd) bearsCompany(gates []loop.GateResult) bool {
	if c == nil || len(gates) == 0 {
		return false
	}
	slowest := slices.MaxFunc(gates, func(a, b loop.GateResult) int { return cmp.Compare(a.Wall, b.Wall) })
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sociable[slowest.Command] && !c.collided
}
