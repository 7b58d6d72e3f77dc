package agent

import (
	"math"
	"testing"

	"ralph/loop"
)

func TestTheCostliestReply(t *testing.T) {
	for name, c := range map[string]struct {
		replies []loop.Usage
		run     loop.Usage
		want    loop.Budget
	}{
		"each has its cost": {
			replies: []loop.Usage{{Turns: 1, Input: 9, CostUSD: new(1.0)}, {Turns: 1, Input: 5, CostUSD: new(2.0)}},
			run:     loop.Usage{CostUSD: new(3.0)}, want: loop.Budget{CostUSD: 2, Tokens: 9},
		},
		"only the run has one": {
			replies: []loop.Usage{{Turns: 1, CacheRead: 1000}, {Turns: 1, Input: 100}, {Output: 40}},
			run:     loop.Usage{CostUSD: new(4.0)}, want: loop.Budget{CostUSD: 3, Tokens: 1000},
		},
		"the CLI reports late": {run: loop.Usage{Input: 1000, Turns: 4}},
	} {
		var meter replyMeter
		for _, reply := range c.replies {
			meter.add(reply)
		}
		if got := meter.costliestOf(c.run); got.Tokens != c.want.Tokens || math.Abs(got.CostUSD-c.want.CostUSD) > 1e-9 {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
