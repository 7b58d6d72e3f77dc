package control

import (
	"testing"

	"ralph/loop"
)

func TestRoundsSpendFromTheFirstLoopsCap(t *testing.T) {
	spent := func(usd float64) loop.State { return loop.State{Usage: loop.Usage{CostUSD: &usd}, Iteration: 1} }
	first := spent(6)
	first.Contract.Limits = loop.Limits{CostUSD: 10, Retries: 2}
	left, end := limitsLeft(first, []loop.State{spent(1)})
	if end != "" || left != (loop.Limits{CostUSD: 3, Retries: 2}) {
		t.Errorf("got %+v and %q", left, end)
	}
	// Zero would be no cap at all.
	if _, end := limitsLeft(first, []loop.State{spent(1), spent(3)}); end != "reached the cost limit of $10" {
		t.Errorf("got %q", end)
	}
}
