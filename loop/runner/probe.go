package runner

import (
	"context"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
)

const probeEvery = 2 * time.Second

// probe shortens the wait after a network outage. While the loop waits, probe keeps trying to connect to the agent's
// model service, and ends the wait when the connection comes back. If the connection was never seen to be down, the
// service is only overloaded, so the wait runs its full time.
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
