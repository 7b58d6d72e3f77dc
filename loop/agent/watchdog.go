package agent

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"ralph/loop"
)

const (
	// exitWait is how long a CLI may take to exit after it has reported the end of its run.
	exitWait = 5 * time.Second
	// rateLimitWait is how long a CLI may wait by itself for a rate limit to end.
	rateLimitWait = 2 * time.Minute
)

// watchdog stops a run that has been silent for too long, or has gone on for too long. It shares no lock with the
// parser, so it works even while the code that reads the CLI's output is blocked.
type watchdog struct {
	stop context.CancelFunc
	// restarted tells the watching goroutine to count the silence from zero again.
	restarted atomic.Bool
	// shortLimit is a time.Duration for which the CLI may stay silent, such as while ralph waits for it to exit. It
	// applies in addition to the usual limit on silence, until the next call of restart. Zero turns it off.
	shortLimit atomic.Int64
	// reason says why ralph stopped the run. It is nil if ralph has not stopped the run.
	reason atomic.Pointer[loop.Ending]
}

// restart makes the watchdog count the run's silence from zero again. If shortLimit is not zero, the run is stopped
// once it has been silent for that long.
func (w *watchdog) restart(shortLimit time.Duration) {
	w.shortLimit.Store(int64(shortLimit))
	w.restarted.Store(true)
}

// halt stops the run. If halt is called more than once, the first reason is kept.
func (w *watchdog) halt(reason loop.Ending) {
	w.reason.CompareAndSwap(nil, &reason)
	w.stop()
}

// watch enforces the time limits until ctx ends. It counts ticks and does not read a clock, so that time during which
// the machine slept or ralph was suspended does not count against the agent.
func (w *watchdog) watch(ctx context.Context, stall, timeout time.Duration) {
	step := min(time.Second/4, max(stall/10, time.Millisecond))
	tick := time.NewTicker(step)
	defer tick.Stop()
	var age, silence time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		age += step
		silence += step
		if w.restarted.Swap(false) {
			silence = 0
		}

		shortLimit := time.Duration(w.shortLimit.Load())
		switch {
		case shortLimit > 0 && silence >= shortLimit:
			w.halt(loop.Ending{
				Kind: loop.Stalled, Detail: "the agent reported an error, and then hung for " + shortLimit.String(),
			})
		case silence >= stall:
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
