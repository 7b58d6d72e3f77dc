package loop

// unit is one of the two things that a cap counts.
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

// No price is known until the first task has ended. Until then, the first worker gets all of the cap but a fifth
// (sidePart). Up to fewWorkers start in all, but only if that fifth gives each of the others the price of an expensive
// task (firstCost or firstTokens). A quarter of that price is kept back for each worker's critic, and for the reply
// that goes over its budget.
const (
	fewWorkers  = 4
	sidePart    = 5
	firstCost   = 10
	firstTokens = 10_000_000
)

// Share returns what a worker's next agent may spend. It reports false if that agent must wait, because a cap is used
// up or because the rest of it is needed to finish other tasks.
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

// WorkersAfforded is how many tasks the rest of the caps would let start at once, at the prices that are known.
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

// allowance divides what is left of one cap among the workers.
type allowance struct {
	*State
	caps Caps
	in   unit
	left float64
	// task is the estimated price of a whole task.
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

// isGuessing reports whether no price is known yet. A task that ended without any spending gives no price.
func (p allowance) isGuessing() bool {
	return p.Prices.Tasks.Count == 0 || p.Prices.Worker.Runs.Count == 0
}

func (p allowance) reply(role Role) float64 { return p.in.of(p.Prices.of(role).Reply) }

// run returns the most that a run with a budget will spend, unless its last reply costs more than any before.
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

// need returns the amount that it takes to finish the task of a worker whose agent is not running.
func (p allowance) need(w *Worker) float64 {
	if w.hasClaimToJudge() {
		return p.critic()
	}
	return p.task
}

// hasClaimToJudge reports whether the worker's next agent would be a critic.
func (w *Worker) hasClaimToJudge() bool { return w.Run != nil && w.MayLand() }

// goesFirst reports whether one worker's task is further on than another's, and so is paid for first.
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

// free returns what is left after the workers ahead of this one have what they need, and how many they are.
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

// places returns how many workers can start with the free amount, beside those ahead. The result is at least one.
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

// share does the work of [Caps.Share] for one cap. A worker that is alone may spend all of it but one reply.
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
	// An agent stops once it has reached its budget. The tiny addition lets it go on when exactly one reply is left.
	if share = max(share-p.reply(role), 0); p.reply(role) > 0 || share == 0 {
		share += tinyAmount
	}
	if ahead == 0 {
		return share, p.caps.affords(p.in, role)
	}
	isCrowded := p.isGuessing() && w.Job.Task == "" && ahead >= fewWorkers
	return share, !isCrowded && free >= tinyAmount && free+float64(ahead)*tinyAmount >= p.need(w)
}
