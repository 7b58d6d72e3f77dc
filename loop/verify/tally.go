package verify

import (
	"sync"

	"ralph/loop"
)

// Tally adds up the time that a loop's workers spend on gates, on proof and in the queue, until the sum is written to
// the journal. A nil Tally counts nothing.
type Tally struct {
	mu  sync.Mutex
	sum loop.Effort
}

// Add adds an effort to the sum.
func (t *Tally) Add(effort loop.Effort) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sum = t.sum.Plus(effort)
}

// Take returns what has been counted since it was last called.
func (t *Tally) Take() loop.Effort {
	t.mu.Lock()
	defer t.mu.Unlock()
	sum := t.sum
	t.sum = loop.Effort{}
	return sum
}
