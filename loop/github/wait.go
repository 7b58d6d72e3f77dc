package github

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"ralph/loop"
)

// setback is a failure that may pass: an outage, a reply that makes no sense, or a rate limit.
type setback struct {
	cause   string
	isLimit bool
	// wait is what GitHub asked for, if it did.
	wait time.Duration
}

func (e *setback) Error() string { return e.cause }

// patience outlasts GitHub's hourly rate limit.
const patience = 65 * time.Minute

// patiently calls try again after each setback. A write may have arrived although its reply was lost, so a try that
// writes must first look at what is there.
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

// waitAfter is the wait after a setback that follows count others.
func (c Client) waitAfter(met *setback, count int) time.Duration {
	switch {
	case met.wait > 0:
		return met.wait
	case met.isLimit:
		return c.Limits.RateLimitWait(count)
	}
	return c.Limits.OutageWait(count)
}

// askedWait is the wait that the headers of a reply ask for, or zero. It goes by GitHub's clock alone.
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
