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
		retry     = `{"type":"system","subtype":"api_retry","error_status":500}`
		reconnect = `{"type":"error","message":"Reconnecting... (Connection failed)"}`
	)
	longLimit := string(bytes.TrimSpace(fixture("codex/err-429-long.jsonl")))
	for _, c := range []struct {
		name, backend string
		// The CLI prints the line first at once, and then prints the line repeated every minute.
		first, repeated string
		after           time.Duration
		want            loop.EndingKind
	}{
		{"silence", "claude", delta, "", stall, loop.Stalled},
		{"heartbeats", "claude", delta, heartbeat, stall, loop.Stalled},
		{"steady work", "claude", delta, delta, timeout, loop.Stalled},
		{"any output of a command", "command", "", ".", timeout, loop.Stalled},
		{"a result, then lingering", "claude", result, heartbeat, exitWait, loop.Finished},
		{"retry notices", "claude", delta, retry, stall, loop.Outage},
		{"endless retries", "codex", "", reconnect, 3 * time.Minute, loop.Outage},
		{"a limit waited out in silence", "codex", longLimit, "", rateLimitWait, loop.Limited},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			tr, stdout := newPlayback(c.backend, Request{})
			tr.watchdog.stop = stop
			go tr.watchdog.watch(ctx, stall, timeout)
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
			got := tr.output.finish(proc.Exit{Code: 130, Stopped: true}).Ending
			if took := time.Since(began).Truncate(time.Second); took != c.after || got.Kind != c.want {
				t.Errorf("%s: %s after %v, want %s after %v", c.name, got.Kind, took, c.want, c.after)
			}
		})
	}
}
