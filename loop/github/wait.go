package github

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"ralph/loop"
)

// setback is a temporary failure: an outage, a damaged reply, or a rate limit.
type setback struct {
	cause   string
	isLimit bool
	// wait is how long GitHub asked ralph to wait, or zero.
	wait time.Duration
}

func (e *setback) Error() string { return e.cause }

// patience is how long ralph keeps trying a request after temporary failures. It is a little longer than GitHub's
// hourly rate limit lasts.
const patience = 65 * time.Minute

// patiently calls `try`, and calls it again after each temporary failure. It gives up after about an hour of waiting.
// If `try` changes something on GitHub, it must first check whether the change is already there, because an earlier
// attempt may have succeeded and only lost its reply.
func (c Client) patiently(ctx context.Context, try func() error) error {
	var waited time.Duration
	for count := 0; ; count++ {
		err := try()
		met, ok := errors.AsType[*setback](err)
		if !ok {
			return err
		}
		wait := c.waitAfter(met, count)
		if waited > patience {
			return loop.Problemf("GitHub has not answered for an hour (%v)", met).
				Fix("run the same command again later")
		}
		waited += wait
		c.Log.Warn().Msgf("GitHub cannot answer now (%v). The next try is in %s.", met, loop.Duration(wait))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return loop.Errorf("GitHub did not answer (%v): %v", met.cause, context.Cause(ctx))
		}
	}
}

// waitAfter returns how long to wait after the temporary failure `met`. The parameter `count` is the number of failures
// before this one.
func (c Client) waitAfter(met *setback, count int) time.Duration {
	switch {
	case met.wait > 0:
		return met.wait
	case met.isLimit:
		return c.Limits.RateLimitWait(count)
	}
	return c.Limits.OutageWait(count)
}

// askedWait returns the wait that the headers of a reply ask for, or zero. It uses only GitHub's clock, so it does not
// matter if this machine's clock is wrong.
func askedWait(header http.Header) time.Duration {
	if seconds, err := strconv.Atoi(header.Get("Retry-After")); err == nil {
		return time.Duration(max(seconds, 1)) * time.Second
	}
	reset, resetErr := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64)
	now, dateErr := http.ParseTime(header.Get("Date"))
	if header.Get("X-Ratelimit-Remaining") != "0" || resetErr != nil || dateErr != nil {
		return 0
	}
	return max(time.Unix(reset, 0).Sub(now), time.Second)
}
