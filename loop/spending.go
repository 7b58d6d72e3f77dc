package loop

import (
	"fmt"
	"slices"
	"time"
)

// tinyAmount is less than any call of a model costs. It absorbs rounding.
const tinyAmount = 1e-6

// Exhausted returns the end of a loop whose time has run out, or whose caps would not pay for another reply.
func (s State) Exhausted(now time.Time) (End, bool) {
	var reason string
	switch limits, role := s.Contract.Limits, s.nextToPay(); {
	case limits.Time > 0 && s.ElapsedAt(now) >= limits.Time:
		reason = fmt.Sprintf("reached the time limit of %s", Duration(limits.Time))
	case limits.CostUSD > 0 && !s.affords(dollars, role):
		reason = fmt.Sprintf("reached the cost limit of $%g", limits.CostUSD)
		if s.Unreported > 0 {
			reason += fmt.Sprintf(", counting up to $%.2f for runs that gave no cost", s.Unreported)
		}
		if left := s.left(dollars); left >= 0.005 {
			reason += fmt.Sprintf(": another reply could cost more than the $%.2f that is left", left)
		}
	case limits.Tokens > 0 && !s.affords(tokens, role):
		reason = fmt.Sprintf("reached the limit of %d tokens", limits.Tokens)
		if left := s.left(tokens); left > 0 {
			reason += fmt.Sprintf(": another reply could take more than the %.0f that are left", left)
		}
	default:
		return End{}, false
	}
	return End{Status: StatusLimit, Reason: reason}, true
}

// nextToPay returns the role of the agent that the rest of the cap must pay for first.
func (s State) nextToPay() Role {
	if slices.ContainsFunc(s.Workers, func(w Worker) bool { return w.Held }) {
		return RoleCritic
	}
	return RoleWorker
}

// Spent is what counts against the caps.
func (s State) Spent() Budget { return Budget{s.Usage.Cost() + s.Unreported, s.Usage.Tokens()} }

// SpentWithNextReply is what the caps must allow if the loop is to go on.
func (s State) SpentWithNextReply() Budget { return s.Spent().plus(s.Prices.of(s.nextToPay()).Reply) }

func (s *State) left(in unit) float64 {
	limits := s.Contract.Limits
	return in.of(Budget{limits.CostUSD, limits.Tokens}) - in.of(s.Spent())
}

// affords reports whether a cap has room for one more reply in a role, at the highest price seen so far.
func (s *State) affords(in unit, role Role) bool {
	left := s.left(in)
	return left >= tinyAmount && left+tinyAmount >= in.of(s.Prices.of(role).Reply)
}

// charge counts what a worker's run has spent.
func (s *State) charge(w *Worker, run Run) {
	estimate := s.estimate(run.Usage, w.Reserved)
	spent := Budget{run.Usage.Cost() + estimate, run.Usage.Tokens()}
	s.Uncosted = s.Uncosted || run.Usage.CostUSD == nil && run.Usage.Tokens() > 0
	s.Unreported += estimate
	s.Usage = s.Usage.Plus(run.Usage)
	s.Prices.addRun(run, spent)
	w.Job.Spent = w.Job.Spent.plus(spent)
	w.Reserved = Budget{}
}

// estimate guesses the cost of a run that used tokens but reported no cost. It uses the loop's cost per token so far.
// If that is unknown, it assumes that the run spent all that it was allowed to.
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

// Interruption returns the loop's end if the loop must end now, without waiting for the current iteration.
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
