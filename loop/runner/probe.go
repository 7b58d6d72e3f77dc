package runner

import (
	"context"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
)

const probeEvery = 2 * time.Second

// probe ends the wait after an outage as soon as the backend's own endpoint
// answers again. An endpoint that answered all along is overloaded, not lost,
// and its wait runs its course.
func (r Runner) probe(ctx context.Context) {
	lost := map[int]bool{}
	for ticker := time.Tick(probeEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker:
		}
		s, err := r.Loop.State()
		for i, hold := range s.Holds {
			if err != nil || hold.Kind != loop.Outage || !hold.Until.After(time.Now()) {
				delete(lost, i)
				continue
			}
			reachable := agent.Reachable(ctx, s.Contract.Agents[i])
			if reachable && lost[i] {
				_ = r.Loop.Reached() // if the journal is failing, a worker reports it
			}
			lost[i] = !reachable
		}
	}
}
