package loop

// unit says whether a spending limit counts dollars or tokens.
type unit int

const (
	dollars unit = iota
	tokens
)

func (u unit) of(amount Budget) float64 {
	if u == tokens {
		return float64(amount.Tokens)
	}
	return amount.CostUSD
}

// These constants divide a spending limit among the workers until the first task has ended and has shown what a task
// costs. Until then, a task is assumed to cost firstCost dollars or firstTokens tokens, and at most fewWorkers workers
// start. The first worker gets most of the limit, and the others share the remaining 1/sidePart of it.
const (
	fewWorkers  = 4
	sidePart    = 5
	firstCost   = 10
	firstTokens = 10_000_000
)

// Share returns what a worker's next agent may spend. It reports false if that agent must wait, because a limit on cost
// or tokens is used up or because the rest is needed to finish other tasks.
func (c Caps) Share(worker int) (Budget, bool) {
	var share Budget
	paid, counted := true, true
	if c.state.Contract.Limits.CostUSD > 0 {
		share.CostUSD, paid = c.allowance(dollars).share(worker)
	}
	if c.state.Contract.Limits.Tokens > 0 {
		var count float64
		count, counted = c.allowance(tokens).share(worker)
		if share.Tokens = int64(count); float64(share.Tokens) < count {
			share.Tokens++
		}
	}
	return share, paid && counted
}

// WorkersAfforded returns how many tasks could start at once with what is left of the limits on cost and tokens, at the
// prices seen so far.
func (c Caps) WorkersAfforded() int {
	most, limits := c.state.Contract.Workers(), c.state.Contract.Limits
	for in, isCapped := range []bool{dollars: limits.CostUSD > 0, tokens: limits.Tokens > 0} {
		if isCapped {
			p := c.allowance(unit(in))
			most = min(most, p.places(p.left, 0))
		}
	}
	return most
}

// allowance divides what is left of one spending limit, on dollars or on tokens, among the workers.
type allowance struct {
	*State
	caps Caps
	in   unit
	left float64
	// task is the estimated cost of finishing one task, in dollars or tokens.
	task float64
}

func (c Caps) allowance(in unit) allowance {
	p := allowance{State: c.state, caps: c, in: in, left: c.left(in), task: c.state.Prices.Tasks.expected(in)}
	if p.isGuessing() {
		p.task = in.of(Budget{firstCost, firstTokens})
	}
	for i := range c.state.Workers {
		p.task = max(p.task, in.of(c.state.Workers[i].Job.Spent))
	}
	p.task = max(p.task+p.reply(RoleWorker), p.run(RoleWorker, 0)+p.critic())
	return p
}

// isGuessing reports whether the loop does not know yet what a task costs, because no task has ended or no working
// agent has spent anything.
func (p allowance) isGuessing() bool {
	return p.Prices.Tasks.Count == 0 || p.Prices.Worker.Runs.Count == 0
}

func (p allowance) reply(role Role) float64 { return p.in.of(p.Prices.of(role).Reply) }

// run returns the most that one run of an agent in the given role is expected to spend. That is more than its budget,
// because an agent's last reply may go over the budget.
func (p allowance) run(role Role, budget float64) float64 {
	return max(budget+p.reply(role), p.in.of(p.Prices.of(role).Late))
}

// critic returns the amount that is kept back for the critic of a claim.
func (p allowance) critic() float64 {
	var least float64
	if p.isGuessing() {
		least = p.in.of(Budget{firstCost, firstTokens}) / 4
	}
	return max(p.run(RoleCritic, p.Prices.Critic.Runs.expected(p.in)), least)
}

// need returns how much it is expected to cost to finish the task of a worker whose agent is not running.
func (p allowance) need(w *Worker) float64 {
	if w.hasClaimToJudge() {
		return p.critic()
	}
	return p.task
}

// hasClaimToJudge reports whether the worker's agent has ended with work that may land, so that the next agent to be
// called would be a critic.
func (w *Worker) hasClaimToJudge() bool { return w.Run != nil && w.MayLand() }

// goesFirst reports whether the worker `one` gets its share of a spending limit before the worker `other`. The worker
// whose task seems closer to being finished goes first.
func (p allowance) goesFirst(one, other int) bool {
	a, b := &p.Workers[one], &p.Workers[other]
	switch {
	case a.Job.Task == "", b.Job.Task == "":
		return a.Job.Task != ""
	case a.hasClaimToJudge() != b.hasClaimToJudge():
		return a.hasClaimToJudge()
	case a.Job.Spent.CostUSD != b.Job.Spent.CostUSD:
		return a.Job.Spent.CostUSD > b.Job.Spent.CostUSD
	case a.Job.Spent.Tokens != b.Job.Spent.Tokens:
		return a.Job.Spent.Tokens > b.Job.Spent.Tokens
	}
	return one < other
}

// free returns how much of the spending limit is left for the given worker. It first subtracts what is needed by the
// workers whose agents are running, and by the workers that go before this one (see [allowance.goesFirst]). The result
// `ahead` is the number of all those workers.
func (p allowance) free(worker int) (free float64, ahead int) {
	free = p.left
	for i := range p.Workers {
		switch w := &p.Workers[i]; {
		case i == worker:
			continue
		case w.Reserved != (Budget{}) && w.Critic != nil:
			free -= p.run(RoleCritic, p.in.of(w.Reserved))
		case w.Reserved != (Budget{}):
			free -= p.run(RoleWorker, p.in.of(w.Reserved)) + p.critic()
		case p.goesFirst(i, worker):
			free -= p.need(w)
		default:
			continue
		}
		ahead++
	}
	return free, ahead
}

// places returns the number of workers among which to divide the amount `free`, which is in dollars or tokens. It is at
// least one. The parameter `ahead` is the number of other workers whose shares have already been taken out of the
// spending limit.
func (p allowance) places(free float64, ahead int) int {
	most, paidFor := p.Contract.Workers(), free/max(p.task, tinyAmount)
	for i := range p.Workers {
		if p.Workers[i].isQueued() && most < len(p.Workers) {
			most++
		}
	}
	if open := p.Counts().Open; open > 0 {
		most = min(most, open)
	}
	if p.isGuessing() {
		most = min(most, fewWorkers)
	}
	if p.isGuessing() && ahead == 0 {
		paidFor = 1 + paidFor/sidePart
	}
	return int(max(min(float64(most-ahead), paidFor+tinyAmount), 1))
}

// share returns what a worker's next agent may spend under one spending limit, and reports false if that agent must
// wait. If no other worker needs anything, the agent gets all that is left, minus the price of one reply.
func (p allowance) share(worker int) (float64, bool) {
	w, role := &p.Workers[worker], RoleWorker
	if w.hasClaimToJudge() {
		role = RoleCritic
	}
	free, ahead := p.free(worker)
	places := p.places(free, ahead)
	share := free / float64(places)
	if p.isGuessing() && ahead == 0 && places > 1 {
		share = free - free/sidePart
	}
	if role == RoleWorker && ahead+places > 1 {
		share -= p.critic()
	}
	// The agent's last reply may go over its budget, so the price of one reply is subtracted. That can leave a budget
	// of zero although one reply is still affordable. Adding tinyAmount lets the agent make that reply.
	if share = max(share-p.reply(role), 0); p.reply(role) > 0 || share == 0 {
		share += tinyAmount
	}
	if ahead == 0 {
		return share, p.caps.affords(p.in, role)
	}
	isCrowded := p.isGuessing() && w.Job.Task == "" && ahead >= fewWorkers
	return share, !isCrowded && free >= tinyAmount && free+float64(ahead)*tinyAmount >= p.need(w)
}
