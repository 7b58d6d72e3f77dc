package control

import (
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/draft"
	"ralph/loop/secret"
	"ralph/loop/tasks"
)

// This file prepares the loops that a [Fixer] runs. Each loop is one round of fixes on a pull request.

// fixLoops returns the loops that have worked on any of a loop's pull requests, the oldest first.
func fixLoops(l *Loop) []loop.State {
	all := slices.DeleteFunc(l.project.Loops(), func(s loop.State) bool { return s.Contract.Goal.Fixes != l.ID })
	slices.Reverse(all)
	return all
}

// limitsLeft returns what is left of the limits of the loop `first`, after subtracting what that loop and its rounds of
// fixes have used. If a limit is used up, `spent` is a message that names it.
func limitsLeft(first loop.State, rounds []loop.State) (left loop.Limits, spent string) {
	caps := first.Contract.Limits
	left = caps
	left.MinIterations = 0
	for _, s := range append(rounds, first) {
		left.Iterations -= s.Iteration
		left.Time -= s.Elapsed
		left.CostUSD -= s.Caps().Spent().CostUSD
		left.Tokens -= s.Caps().Spent().Tokens
	}
	// The difference between `reply` and `paid` is the estimated cost of one more reply from the model. A limit on cost
	// or tokens counts as used up once less than that is left.
	reply, paid := first.Caps().SpentWithNextReply(), first.Caps().Spent()
	switch {
	case caps.Iterations > 0 && left.Iterations <= 0:
		spent = "reached the limit of " + loop.Plural(caps.Iterations, "iteration")
	case caps.Time > 0 && left.Time <= 0:
		spent = "reached the time limit of " + loop.Duration(caps.Time)
	case caps.CostUSD > 0 && (left.CostUSD <= 0 || left.CostUSD < reply.CostUSD-paid.CostUSD):
		spent = fmt.Sprintf("reached the cost limit of $%g", caps.CostUSD)
	case caps.Tokens > 0 && (left.Tokens <= 0 || left.Tokens < reply.Tokens-paid.Tokens):
		spent = fmt.Sprintf("reached the limit of %d tokens", caps.Tokens)
	}
	// A limit of zero means that there is no limit. The subtraction above has made such a limit negative, so it is set
	// back to zero.
	left.Iterations, left.Time = max(left.Iterations, 0), max(left.Time, 0)
	left.CostUSD, left.Tokens = max(left.CostUSD, 0), max(left.Tokens, 0)
	return left, spent
}

// draft prepares the loop for one round of fixes. It works on the pull request's branch, with the gates, protected
// files and agents of the loop that opened the pull request.
func (m pullRequestFix) draft(ctx context.Context, list []loop.Task, limits loop.Limits) (draft.Draft, error) {
	p, first, settings := m.loop.project, m.state.Contract, m.settings
	for _, round := range m.rounds() {
		if round.Status.Live() {
			return draft.Draft{}, Active(round)
		}
	}
	if err := p.WriteImported(m.list(), tasks.Import(secret.Masked(p.Secrets(), list))); err != nil {
		return draft.Draft{}, err
	}
	request := draft.Request{Driver: loop.DriverRunner, List: m.list(), Sandboxed: first.Sandboxed}
	staysInPlace := first.WorksInPlace() && m.git.Head().Branch(ctx) == m.pull.Branch
	if !staysInPlace && !first.Sandboxed {
		request.Workspace = loop.Worktree
	}
	settings.Sandbox.Enabled, settings.Sandbox.Bind = first.Sandboxed, first.Sandboxed && staysInPlace
	settings.PRD = config.PRD{}
	settings.Contract.Goal = loop.Goal{Dir: first.Goal.Dir, Fixes: m.state.ID}
	settings.Contract.SCM = loop.SCM{Commit: true, Branch: m.pull.Branch}
	settings.Contract.Parallel.Workers, settings.Contract.Reviews = 1, loop.Reviews{}
	if first.Driver == loop.DriverRunner {
		settings.Contract.Agents, settings.Contract.Critic = first.Agents, first.Critic
	}
	d, err := p.Draft(ctx, settings, request)
	d.Contract.Limits, d.Contract.Gates, d.Contract.Protect = limits, first.Gates, first.Protect
	d.GateOrigins = slices.Repeat([]string{"loop " + m.state.ID}, len(first.Gates))
	return d, err
}
