package loop_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

// drawTariff returns the prices of 100 tasks. The dearest needs up to spread times the replies of the cheapest.
func drawTariff(random *rand.Rand, spread int) tariff {
	prices := tariff{reply: []float64{0.02, 0.1, 0.5, 2}[random.IntN(4)], critic: 1 + random.IntN(5)}
	least := 3 + random.IntN(20)
	for range 100 {
		prices.work = append(prices.work, least+random.IntN(least*(spread-1)+1))
	}
	return prices
}

// drawCap returns a cap that pays for up to 40 of the cheapest tasks, and for one reply at least.
func drawCap(random *rand.Rand, prices tariff) loop.Limits {
	return loop.Limits{CostUSD: prices.reply * (1 + 40*random.Float64()*float64(slices.Min(prices.work)+prices.critic))}
}

func TestACapHoldsWithAnyNumberOfWorkers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		prices := drawTariff(random, 1+random.IntN(4))
		limits, workers := drawCap(random, prices), 1+random.IntN(loop.MaxWorkers)
		n := newNight(t, workers, limits, prices).play()
		// Only the very first run knows no price to keep back.
		most := limits.CostUSD + 1e-4
		if n.calls == 1 {
			most += prices.reply
		}
		if spent := n.state.Usage.Cost(); spent > most || len(n.state.Aside) > 0 {
			t.Fatalf("%d workers spent %g of %g at %g a reply, and set aside %v",
				workers, spent, limits.CostUSD, prices.reply, n.state.Aside)
		}
	}
}

func TestABackendThatReportsLatePassesACapByOneRun(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		prices := drawTariff(random, 1)
		prices.isLate = true
		limits, workers := drawCap(random, prices), 1+random.IntN(loop.MaxWorkers)
		run := prices.reply * float64(max(prices.work[0], prices.critic))
		if spent := newNight(t, workers, limits, prices).play().state.Usage.Cost(); spent > limits.CostUSD+run {
			t.Fatalf("%d workers spent %g of %g at %g a run", workers, spent, limits.CostUSD, run)
		}
	}
}

func TestACapBuysWholeTasks(t *testing.T) {
	for _, spread := range []int{1, 4} {
		random := rand.New(rand.NewPCG(3, 3))
		one, eight := 0, 0
		for range 200 {
			prices := drawTariff(random, spread)
			limits := drawCap(random, prices)
			alone := newNight(t, 1, limits, prices).play().closed()
			together := newNight(t, 8, limits, prices).play().closed()
			one, eight = one+alone, eight+together
			// Which tasks happen to start may be worth one of them, and so may tasks dearer than the first guess.
			luck := 0
			if spread > 1 || prices.reply*float64(prices.work[0]+prices.critic) > 10 {
				luck = 1
			}
			if 5*(together+luck) < 4*alone {
				t.Errorf("$%g bought %d tasks with 8 workers and %d with one, at %g a reply and %d replies a task",
					limits.CostUSD, together, alone, prices.reply, prices.work[0])
			}
		}
		t.Logf("at a spread of %d, 8 workers closed %d tasks and one closed %d", spread, eight, one)
	}
}

func TestATaskThatCostNothingTellsNoPrice(t *testing.T) {
	s := newNight(t, 8, loop.Limits{CostUSD: 10}, tariff{reply: 1, work: slices.Repeat([]int{5}, 8)}).state
	s.Prices.Tasks.Count = 1
	if workers := s.Caps().WorkersAfforded(); workers != 1 {
		t.Errorf("%d workers would start, and each could pass its share by a reply", workers)
	}
}

func TestAWideCapHoldsNoWorkerBack(t *testing.T) {
	prices := tariff{reply: 0.1, critic: 2, work: slices.Repeat([]int{10}, 200)}
	n := newNight(t, loop.MaxWorkers, loop.Limits{CostUSD: 500}, prices).play()
	if n.state.Status != loop.StatusCompleted || n.busiest != loop.MaxWorkers || n.calls != len(prices.work) {
		t.Errorf("%s after %d calls, with at most %d at once", n.state.Status, n.calls, n.busiest)
	}
}

func TestNoTaskIsSetAsideForTheMachine(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	faults := []breakdown{lockedSigner, brokenHook, deadDatabase, failingSetup, crashingCLI, hangingCLI, missingCLI}
	for _, fault := range faults {
		for _, workers := range []int{1, 1, 2, 2, 3, 8, 20, loop.MaxWorkers} {
			prices := drawTariff(random, 3)
			n := newNight(t, workers, loop.Limits{}, prices)
			n.next, n.breaksAt = fault, random.IntN(2)*random.IntN(20)
			n.play()
			if n.state.Status != loop.StatusBlocked || len(n.state.Aside) > 0 {
				t.Fatalf("%s, %d workers: %+v, with %v aside", fault, workers, n.state.End, n.state.Aside)
			}
			if !strings.Contains(n.state.Reason, string(fault)) && !strings.Contains(string(fault), "agent") {
				t.Errorf("%s: the reason is %q", fault, n.state.Reason)
			}
			if wasted := n.calls - n.closed(); wasted > 2*workers+5 {
				t.Errorf("%s, %d workers: %d calls closed no task", fault, workers, wasted)
			}
			n.broken = ""
			n.record(loop.Event{Resumed: &loop.Resume{Restarted: true}})
			n.play()
			if n.state.Status != loop.StatusCompleted {
				t.Fatalf("%s, %d workers: once it is fixed, the loop ends as %+v", fault, workers, n.state.End)
			}
		}
	}
}
