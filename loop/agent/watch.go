package agent

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"ralph/loop"
)

const (
	// linger is how long a CLI may take to exit after its last event.
	linger = 5 * time.Second
	// limitPatience is how long a CLI may wait out a rate limit by itself.
	limitPatience = 2 * time.Minute
)

// watchdog stops a run that is silent or long. It shares no lock with the
// parser, so it works even while a consumer of the output is stuck.
type watchdog struct {
	stop context.CancelFunc
	// stirred is set by each sign of progress.
	stirred atomic.Bool
	// patience, if not zero, is a limit on silence that applies until the next progress.
	patience atomic.Int64
	// reason is why ralph stopped the run, if it did.
	reason atomic.Pointer[loop.Ending]
}

// expect restarts the count of silence, which may now last for patience.
func (w *watchdog) expect(patience time.Duration) {
	w.patience.Store(int64(patience))
	w.stirred.Store(true)
}

// halt stops the run. The first reason stands.
func (w *watchdog) halt(reason loop.Ending) {
	w.reason.CompareAndSwap(nil, &reason)
	w.stop()
}

// watch counts ticks rather than reading a clock, so that time during which the
// machine slept or ralph was suspended is not held against the agent.
func (w *watchdog) watch(ctx context.Context, stall, timeout time.Duration) {
	step := min(time.Second/4, max(stall/10, time.Millisecond))
	tick := time.NewTicker(step)
	defer tick.Stop()
	for age, silence := step, time.Duration(0); ; age += step {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if silence += step; w.stirred.Swap(false) {
			silence = 0
		}
		patience := time.Duration(w.patience.Load())
		switch {
		case silence >= stall, patience > 0 && silence >= patience:
			w.halt(loop.Ending{
				Kind: loop.Stalled, Detail: fmt.Sprintf("the agent made no progress for %s", stall),
				Fix: "if it needs longer, raise --stall-timeout",
			})
		case timeout > 0 && age >= timeout:
			w.halt(loop.Ending{
				Kind: loop.Stalled, Detail: fmt.Sprintf("the agent was still working after %s", timeout),
				Fix: "split the task, or raise --iteration-timeout",
			})
		}
	}
}
