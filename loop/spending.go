package loop

import (
	"fmt"
	"time"
)

// dust is less than any call of a model costs. It absorbs rounding.
const dust = 1e-6

// Exhausted returns the end of a loop whose time, money or tokens have run out at now.
func (s State) Exhausted(now time.Time) (End, bool) {
	var reason string
	switch limits := s.Contract.Limits; {
	case limits.Time > 0 && s.ElapsedAt(now) >= limits.Time:
		reason = fmt.Sprintf("reached the time limit of %s", Duration(limits.Time))
	case limits.CostUSD > 0 && s.Usage.Cost()+s.Unreported > limits.CostUSD-dust:
		reason = fmt.Sprintf("reached the cost limit of $%g", limits.CostUSD)
		if s.Unreported > 0 {
			reason += fmt.Sprintf(", counting up to $%.2f for runs that gave no cost", s.Unreported)
		}
	case limits.Tokens > 0 && s.Usage.Tokens() >= limits.Tokens:
		reason = fmt.Sprintf("reached the limit of %d tokens", limits.Tokens)
	default:
		return End{}, false
	}
	return End{Status: StatusLimit, Reason: reason}, true
}

// estimate is the cost of a run that used tokens and then ended without giving
// one: at the loop's rate so far or, with no rate yet, all that it was allowed.
func (s State) estimate(run Usage, allowed Budget) float64 {
	switch {
	case run.CostUSD != nil || run.Tokens() == 0:
		return 0
	case s.Usage.Cost() == 0 || s.Usage.Tokens() == 0:
		return allowed.CostUSD
	}
	return min(float64(run.Tokens())*(s.Usage.Cost()+s.Unreported)/float64(s.Usage.Tokens()), allowed.CostUSD)
}

// Deadline is when a running loop's time runs out, if it has a limit.
func (s State) Deadline() (time.Time, bool) {
	limit := s.Contract.Limits.Time
	return s.UpdatedAt.Add(limit - s.Elapsed), limit > 0 && s.Status == StatusRunning
}

// Share is what a worker's next agent may spend: an equal part of what is
// neither spent nor reserved, so that all the workers together stay under the caps.
func (s State) Share(worker int) (Budget, bool) {
	limits := s.Contract.Limits
	cost, tokens, sharers := limits.CostUSD-s.Usage.Cost()-s.Unreported, limits.Tokens-s.Usage.Tokens(), 0
	for i, w := range s.Workers {
		if i == worker || w.Reserved == (Budget{}) {
			sharers++
			continue
		}
		cost -= w.Reserved.CostUSD
		tokens -= w.Reserved.Tokens
	}
	var share Budget
	if limits.CostUSD > 0 {
		share.CostUSD = cost / float64(sharers)
	}
	if limits.Tokens > 0 {
		share.Tokens = max(tokens/int64(sharers), 1)
	}
	return share, (limits.CostUSD == 0 || cost >= dust) && (limits.Tokens == 0 || tokens > 0)
}

// Interruption returns the end that does not wait for the iteration in flight, if one has come at now.
func (s State) Interruption(now time.Time) (End, bool) {
	switch deadline, limited := s.Deadline(); {
	case !s.Status.Live():
		return s.End, true
	case s.Request == RequestCancel:
		return s.requestedEnd(), true
	case limited && !now.Before(deadline):
		return s.Exhausted(now)
	}
	return End{}, false
}
