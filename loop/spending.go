package loop

import (
	"fmt"
	"slices"
	"time"
)

// tinyAmount is less than any call of a model costs. Comparisons of costs use it to allow for rounding errors.
const tinyAmount = 1e-6

// Caps says what a loop's limits on time, money and tokens still allow.
type Caps struct{ state *State }

// Caps returns what the loop's limits still allow in this state.
func (s State) Caps() Caps { return Caps{&s} }

// Exhausted reports whether the loop has reached its limit on time, cost or tokens. If so, it also returns how the loop
// ends. A limit on cost or tokens counts as reached when too little is left to pay for one more reply from the model.
func (c Caps) Exhausted(now time.Time) (End, bool) {
	var reason string
	switch limits, role := c.state.Contract.Limits, c.nextToPay(); {
	case limits.Time > 0 && c.state.ElapsedAt(now) >= limits.Time:
		reason = fmt.Sprintf("reached the time limit of %s", Duration(limits.Time))
	case limits.CostUSD > 0 && !c.affords(dollars, role):
		reason = fmt.Sprintf("reached the cost limit of $%g", limits.CostUSD)
		if c.state.Unreported > 0 {
			reason += fmt.Sprintf(", counting up to $%.2f for runs that gave no cost", c.state.Unreported)
		}
		if left := c.left(dollars); left >= 0.005 {
			reason += fmt.Sprintf(": another reply could cost more than the $%.2f that is left", left)
		}
	case limits.Tokens > 0 && !c.affords(tokens, role):
		reason = fmt.Sprintf("reached the limit of %d tokens", limits.Tokens)
		if left := c.left(tokens); left > 0 {
			reason += fmt.Sprintf(": another reply could take more than the %.0f that are left", left)
		}
	default:
		return End{}, false
	}
	return End{Status: StatusLimit, Reason: reason}, true
}

// nextToPay returns the role of the agent that must be paid for next. That is the critic if a claim is waiting for one,
// and otherwise a worker.
func (c Caps) nextToPay() Role {
	if slices.ContainsFunc(c.state.Workers, func(w Worker) bool { return w.Held }) {
		return RoleCritic
	}
	return RoleWorker
}

// Spent returns the cost and the tokens that count against the loop's limits. It includes an estimate for the runs that
// reported no cost.
func (c Caps) Spent() Budget {
	return Budget{c.state.Usage.Cost() + c.state.Unreported, c.state.Usage.Tokens()}
}

// SpentWithNextReply returns what the loop has spent, plus the expected price of the model's next reply. The loop can
// go on only if its limits on cost and tokens cover that sum.
func (c Caps) SpentWithNextReply() Budget {
	return c.Spent().plus(c.state.Prices.of(c.nextToPay()).Reply)
}

func (c Caps) left(in unit) float64 {
	limits := c.state.Contract.Limits
	return in.of(Budget{limits.CostUSD, limits.Tokens}) - in.of(c.Spent())
}

// affords reports whether enough is left of a spending limit to pay for one more reply from an agent in the given role,
// at the highest price seen so far. The parameter `in` selects the limit on dollars or the limit on tokens.
func (c Caps) affords(in unit, role Role) bool {
	left := c.left(in)
	return left >= tinyAmount && left+tinyAmount >= in.of(c.state.Prices.of(role).Reply)
}

// Deadline returns the time at which the loop reaches its time limit. It reports false if the loop has no time limit or
// is not running.
func (s State) Deadline() (time.Time, bool) {
	limit := s.Contract.Limits.Time
	return s.UpdatedAt.Add(limit - s.Elapsed), limit > 0 && s.Status == StatusRunning
}

// Interruption reports whether the loop must end now, without waiting for the current iteration. If so, it also returns
// how the loop ends.
func (s State) Interruption(now time.Time) (End, bool) {
	switch deadline, limited := s.Deadline(); {
	case !s.Status.Live():
		return s.End, true
	case s.Request == RequestCancel:
		return s.requestedEnd(), true
	case limited && !now.Before(deadline):
		return s.Caps().Exhausted(now)
	}
	return End{}, false
}
