package github

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitsFollowGitHubsRules(t *testing.T) {
	const resetSoon = "Date: Tue, 01 Jan 2030 00:00:00 GMT\r\nX-Ratelimit-Reset: 1893456600\r\n"
	for name, c := range map[string]struct {
		message, header string
		want            time.Duration
	}{
		"an outage":          {"HTTP 503", "", (5 + 10 + 20) * time.Second},
		"no route":           {"error connecting to the host", "", (5 + 10 + 20) * time.Second},
		"a limit, no time":   {"GraphQL: API rate limit already exceeded", "", (2 + 4 + 8) * time.Minute},
		"Retry-After":        {"secondary rate limit (HTTP 403)", "Retry-After: 70\r\n", 3 * 70 * time.Second},
		"the hourly limit":   {"rate limit", resetSoon + "X-Ratelimit-Remaining: 0\r\n", 30 * time.Minute},
		"a reset, with room": {"HTTP 500", resetSoon + "X-Ratelimit-Remaining: 9\r\n", 35 * time.Second},
		"a refusal":          {"Validation Failed (HTTP 422)", "", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, tries := time.Now(), 0
			_ = Client{}.patiently(t.Context(), func() error {
				tries++
				if tries > 3 {
					return nil
				}
				err := failure(1, c.message)
				if met, ok := errors.AsType[*setback](err); ok {
					met.wait = askedWait(readReply("HTTP/2.0 403 Forbidden\n" + c.header + "\r\n{}").header)
				}
				return err
			})
			if waited := time.Since(start); waited != c.want {
				t.Errorf("%s: three tries took %s, want %s", name, waited, c.want)
			}
		})
	}
}

func TestALongOutageEndsWithAFix(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := Client{}.patiently(t.Context(), func() error { return decode(nil, &struct{}{}) })
		if waited := time.Since(start); waited < time.Hour || !strings.Contains(err.Error(), "again later") {
			t.Errorf("after %s: %v", waited, err)
		}
	})
}
