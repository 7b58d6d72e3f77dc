package agent

import (
	"cmp"
	"context"
	"time"

	"ralph/loop"
)

const (
	// firstPause is the wait before a CLI is first started again. The wait doubles with each further restart.
	firstPause = time.Second
	// briefRestarts is how many times a CLI is started again after a failed start or login. The waits add up to three
	// seconds.
	briefRestarts = 2
	// updateRestarts is how many times a missing CLI is started again. The waits add up to about a minute, which is
	// enough for a CLI to update itself.
	updateRestarts = 6
)

// allowedRestarts returns how many times the CLI may be started again after a run with the result r. Restarts are
// allowed only if the CLI was missing, could not start or could not log in, because those faults often go away by
// themselves. None is allowed once the agent has done or spent anything.
func (b Backend) allowedRestarts(r Result) int {
	if r.Ending.Kind != loop.Denied || r.Worked {
		return 0
	}
	switch r.Ending.Fix {
	case b.InstallHint():
		return updateRestarts
	case b.loginFix(), fixStart, fixCommand:
		return briefRestarts
	}
	return 0
}

// runWithRestarts runs the agent, and starts its CLI again after a fault that may go away by itself.
func (b Backend) runWithRestarts(ctx context.Context, req Request) Result {
	pause := cmp.Or(req.Pause, firstPause)
	for restarted := 0; ; restarted++ {
		result := b.runOnce(ctx, req)
		if restarted >= b.allowedRestarts(result) {
			return result
		}
		if req.OnEvent != nil {
			req.OnEvent(Event{Kind: EventNotice, Text: "starting again: " + loop.Headline(result.Ending.Detail)})
		}
		select {
		case <-ctx.Done():
			return Result{Ending: loop.Ending{Kind: loop.Aborted}}
		case <-time.After(pause << restarted):
		}
	}
}
