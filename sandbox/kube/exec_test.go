package kube

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"ralph/sandbox/internal/link"
)

func TestWhenAStreamCountsAsBroken(t *testing.T) {
	pings := func(ctx context.Context, _ io.Reader, stdout io.Writer) error {
		for pause(ctx, link.PingEvery) {
			_, _ = io.WriteString(stdout, "ping")
		}
		return nil
	}
	hangs := func(ctx context.Context, _ io.Reader, _ io.Writer) error {
		<-ctx.Done()
		return nil
	}
	for name, c := range map[string]struct {
		program func(context.Context, io.Reader, io.Writer) error
		want    bool
	}{
		"it is heard from until it is closed": {pings, false},
		"its exec reports success":            {func(context.Context, io.Reader, io.Writer) error { return nil }, true},
		"it falls silent":                     {hangs, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var isBroken atomic.Bool
			s := openStream(c.program, func() { isBroken.Store(true) })
			go func() { _, _ = io.Copy(io.Discard, s) }()
			time.Sleep(10 * link.PingEvery)
			_ = s.Close()
			synctest.Wait()
			if isBroken.Load() != c.want {
				t.Errorf("%s: broken is %v", name, isBroken.Load())
			}
		})
	}
}
