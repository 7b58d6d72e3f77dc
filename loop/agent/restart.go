package agent

import (
	"cmp"
	"context"
	"time"

	"ralph/loop"
)

// The pauses between starts double from firstPause. Two take three seconds in all, and six take about a minute,
// which is enough for a CLI to update itself.
const (
	firstPause                    = time.Second
	briefRestarts, updateRestarts = 2, 6
)

// restarts is how often to start the CLI again after such a result. The agent has then done and spent nothing, and
// the fault is of a kind that often passes.
func (b Backend) restarts(r Result) int {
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

// runPatiently runs the agent, and starts it again while that may help.
func (b Backend) runPatiently(ctx context.Context, req Request) Result {
	pause := cmp.Or(req.Pause, firstPause)
	for restarted := 0; ; restarted++ {
		result := b.runOnce(ctx, req)
		if restarted >= b.restarts(result) {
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
