package agent

import (
	"bytes"
	"context"
	"testing"
	"testing/synctest"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

func TestWatchdog(t *testing.T) {
	const stall, timeout = 10 * time.Minute, 25 * time.Minute
	const (
		delta     = `{"type":"stream_event","event":{"type":"content_block_delta"}}`
		heartbeat = `{"type":"tool_progress","heartbeat":true}`
		result    = `{"type":"result","subtype":"success","is_error":false,"result":"Done."}`
	)
	for _, c := range []struct {
		name, backend string
		// first is printed at once, and repeated every minute.
		first, repeated string
		after           time.Duration
		want            loop.EndingKind
	}{
		{"silence", "claude", delta, "", stall, loop.Stalled},
		{"heartbeats", "claude", delta, heartbeat, stall, loop.Stalled},
		{"steady work", "claude", delta, delta, timeout, loop.Stalled},
		{"any output of a command", "command", "", ".", timeout, loop.Stalled},
		{"a result, then lingering", "claude", result, heartbeat, linger, loop.Finished},
		{"retry notices", "claude", delta, `{"type":"system","subtype":"api_retry","error_status":500}`, stall, loop.Outage},
		{"endless retries", "codex", "", `{"type":"error","message":"Reconnecting... (Connection failed)"}`, 3 * time.Minute, loop.Outage},
		{"a limit waited out in silence", "codex", string(bytes.TrimSpace(fixture("codex/err-429-long.jsonl"))), "", limitPatience, loop.Limited},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			tr, stdout := reading(c.backend, Request{})
			tr.stop = stop
			go tr.watch(ctx, stall, timeout)
			began := time.Now()
			for line := c.first; ctx.Err() == nil; line = c.repeated {
				_, _ = stdout.Write([]byte(line + "\n"))
				select {
				case <-ctx.Done():
				case <-time.After(time.Minute):
				}
			}
			if c.want == loop.Finished {
				_, _ = stdout.Write(fixture("claude/sigint.jsonl"))
			}
			got := tr.result(proc.Exit{Code: 130, Stopped: true}).Ending
			if took := time.Since(began).Truncate(time.Second); took != c.after || got.Kind != c.want {
				t.Errorf("%s: %s after %v, want %s after %v", c.name, got.Kind, took, c.want, c.after)
			}
		})
	}
}
