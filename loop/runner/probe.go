package runner

import (
	"context"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
)

const probeEvery = 2 * time.Second

// probe ends the wait after an outage as soon as the backend's endpoint answers again. If the endpoint has answered all
// along, the service is overloaded and not out of reach, so the wait is not cut short.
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
				// If the journal cannot be written, a worker reports that.
				_ = r.Loop.Reached()
			}
			lost[i] = !reachable
		}
	}
}
