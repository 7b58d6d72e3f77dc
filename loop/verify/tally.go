package verify

import (
	"sync"

	"ralph/loop"
)

// Tally adds up the effort of a loop's workers until that is recorded. A nil Tally counts nothing.
type Tally struct {
	mu  sync.Mutex
	sum loop.Effort
}

// Add counts some effort.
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
