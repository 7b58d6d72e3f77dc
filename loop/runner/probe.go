package runner

import (
	"context"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
)

const probeEvery = 2 * time.Second

// probe keeps testing the connection to a backend's endpoint during the wait after an outage, and ends that wait as
// soon as the endpoint can be reached again. If the endpoint could be reached all along, the service is only
// overloaded, so the wait is not cut short.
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
				// An error from writing the journal is ignored here, because a worker will run into it too and report
				// it.
				_ = r.Loop.Reached()
			}
			lost[i] = !reachable
		}
	}
}
