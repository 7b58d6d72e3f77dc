package loop

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"
	"time"
)

const (
	firstLimitWait   = 2 * time.Minute
	longestLimitWait = 30 * time.Minute
	// staleResetWait is the first wait after a rate limit whose stated reset time has already passed. The agent is
	// tried again soon, but not in a tight loop.
	staleResetWait = 5 * time.Second

	defaultNetworkRetry = 5 * time.Second
	defaultNetworkMax   = 5 * time.Minute
)

// Roster says which of a loop's agents can be called, and how long the others must wait.
type Roster struct {
	agents []Agent
	// holds says, for each agent, until when it must not be called.
	holds  []Hold
	limits Limits
	// hasOwnCritic says that the user has chosen one of the agents as the critic. That agent works on no task.
	hasOwnCritic bool
	// seed is the input from which [Roster.jitter] computes the pseudo-random part of a wait. It differs between loops
	// and between turns.
	seed string
}

// Roster returns the loop's agents, together with the waits that this state records for them.
func (s State) Roster() Roster {
	c := s.Contract
	return Roster{
		agents: c.Agents, holds: s.Holds, limits: c.Limits, hasOwnCritic: c.NamesCritic(),
		seed: s.ID + strconv.Itoa(s.Turns),
	}
}

// HoldUntil returns the time at which an agent may be called again, after its run has ended at a rate limit or an
// outage. It returns the zero time if the run ended in any other way.
func (r Roster) HoldUntil(run Run, now time.Time) time.Time {
	if !run.Ending.Kind.Transient() {
		return time.Time{}
	}
	hold, resets := r.holds[run.Agent], run.Ending.ResetsAt
	switch {
	case resets.After(now):
		return resets
	case hold.Until.After(now):
		// The loop is already waiting for this agent, because another worker hit the rate limit or outage first. That
		// wait is not made longer.
		return hold.Until
	case !resets.IsZero():
		return now.Add(doubled(staleResetWait, hold.Count, longestLimitWait))
	case run.Ending.Kind == Limited:
		return now.Add(r.limits.RateLimitWait(hold.Count))
	}
	wait := r.limits.OutageWait(hold.Count)
	return now.Add(min(wait+r.jitter(wait/5), cmp.Or(r.limits.NetworkMax, defaultNetworkMax)))
}

// RateLimitWait returns how long to wait after a rate limit that gives no reset time. The parameter `count` is the
// number of waits in a row before this one, each of which doubles the result.
func (l Limits) RateLimitWait(count int) time.Duration {
	first := cmp.Or(l.LimitWait, firstLimitWait)
	return doubled(first, count, max(first, longestLimitWait))
}

// OutageWait returns how long to wait after an outage. The parameter `count` is the number of waits in a row before
// this one, each of which doubles the result.
func (l Limits) OutageWait(count int) time.Duration {
	return doubled(cmp.Or(l.NetworkRetry, defaultNetworkRetry), count, cmp.Or(l.NetworkMax, defaultNetworkMax))
}

func doubled(wait time.Duration, times int, longest time.Duration) time.Duration {
	for ; times > 0 && wait < longest; times-- {
		wait *= 2
	}
	return min(wait, longest)
}

// jitter returns a pseudo-random duration that is shorter than `most`. The duration differs between loops and between
// turns, but is the same when a journal is replayed.
func (r Roster) jitter(most time.Duration) time.Duration {
	sum := fnv.New32a()
	_, _ = sum.Write([]byte(r.seed))
	return most * time.Duration(sum.Sum32()%100) / 100
}

// serves reports whether the agent at the given index of Contract.Agents may be called in the given role. An agent that
// the user has chosen as the critic is the only critic, and has no other role.
func (r Roster) serves(index int, role Role) bool {
	isCritic := index < len(r.agents) && r.agents[index].IsCritic
	return isCritic == (role == RoleCritic && r.hasOwnCritic)
}

// FreeAgent returns the index of the first agent that may play the given role and is not waiting out a rate limit or an
// outage. It reports false if all the agents for that role are waiting.
func (r Roster) FreeAgent(role Role, now time.Time) (int, bool) {
	for i, hold := range r.holds {
		if r.serves(i, role) && !hold.Until.After(now) {
			return i, true
		}
	}
	return 0, len(r.holds) == 0
}

// firstHold returns the wait that ends first, among the agents that may play the given role. It reports false if one of
// those agents can be called now.
func (r Roster) firstHold(role Role, now time.Time) (Hold, bool) {
	if _, free := r.FreeAgent(role, now); free {
		return Hold{}, false
	}
	var first Hold
	for i, hold := range r.holds {
		if r.serves(i, role) && (first.Until.IsZero() || hold.Until.Before(first.Until)) {
			first = hold
		}
	}
	return first, !first.Until.IsZero()
}

// Waiting reports whether a running loop cannot go on because all the agents or critics that it needs are rate-limited
// or unreachable. If so, it returns the wait that ends first.
func (s State) Waiting(now time.Time) (Hold, bool) {
	if s.Status != StatusRunning {
		return Hold{}, false
	}
	if slices.ContainsFunc(s.Workers, func(w Worker) bool { return w.Held }) {
		return s.Roster().firstHold(RoleCritic, now)
	}
	return s.Roster().firstHold(RoleWorker, now)
}

// Reason says what the loop is waiting for.
func (h Hold) Reason() string {
	if h.Kind == Limited {
		return "rate or usage limit: " + Headline(h.Detail)
	}
	return "model service unreachable: " + Headline(h.Detail)
}

// Hold is a wait during which no worker calls an agent, because the agent is rate-limited or unreachable.
type Hold struct {
	Until  time.Time  `json:"until,omitzero"`
	Kind   EndingKind `json:"kind,omitempty"`
	Detail string     `json:"detail,omitempty"`
	// Count is how many waits in a row the agent has caused. The higher it is, the longer the next wait lasts.
	Count int `json:"count,omitempty"`
}
