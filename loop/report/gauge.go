package report

import (
	"strconv"
	"time"

	"ralph/loop"
)

// Gauge shows how much a loop has used of one resource, such as time or money.
type Gauge struct {
	// Label names the resource, and Used is the amount that has been used. The field Of holds the limit as text, such
	// as "of 20", and is empty if there is no limit.
	Label, Used, Of string
	// Share is the fraction of the limit that has been used. It is zero if there is no limit.
	Share float64
}

// Gauges returns a gauge for each resource that the loop has used up to the time `now`. It leaves out cost and tokens
// if they are unknown and have no limit.
func Gauges(s loop.State, now time.Time) []Gauge { return gauges(s, now, s.Uncosted) }

func gauges(s loop.State, now time.Time, partial bool) []Gauge {
	limits, usage, elapsed := s.Contract.Limits, s.Usage, s.ElapsedAt(now)
	if s.Status == loop.StatusRunning {
		elapsed = elapsed.Truncate(time.Second)
	}
	all := []Gauge{
		gauge("Iteration", s.Iteration, limits.Iterations, strconv.Itoa),
		gauge("Time", elapsed, limits.Time, Duration),
	}
	if usage.CostUSD != nil || limits.CostUSD > 0 {
		cost := gauge("Cost", usage.Cost()+s.Unreported, limits.CostUSD, func(usd float64) string { return Cost(&usd) })
		cost.Used = spent(new(usage.Cost()), partial)
		if s.Unreported >= 0.01 {
			cost.Used += " (counted as " + Cost(new(s.Caps().Spent().CostUSD)) + ")"
		}
		all = append(all, cost)
	}
	if usage.Tokens() > 0 || limits.Tokens > 0 {
		all = append(all, gauge("Tokens", usage.Tokens(), limits.Tokens, Amount))
	}
	return all
}

func gauge[N int | ~int64 | float64](label string, used, limit N, format func(N) string) Gauge {
	if limit <= 0 {
		return Gauge{Label: label, Used: format(used)}
	}
	return Gauge{label, format(used), "of " + format(limit), float64(used) / float64(limit)}
}

// spent formats a cost. If `partial` is true, the cost is only a part of what was spent, and "at least" is put before
// it.
func spent(usd *float64, partial bool) string {
	if partial {
		return "at least " + Cost(usd)
	}
	return Cost(usd)
}
