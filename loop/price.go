package loop

// Prices is what the loop's work has cost so far. The loop uses it to estimate how much more work its limits on cost
// and tokens will pay for.
type Prices struct {
	Worker Price `json:"worker,omitzero"`
	Critic Price `json:"critic,omitzero"`
	// Tasks is a tally of the costs of the tasks that have landed or were put away. Each cost includes the task's
	// critics.
	Tasks Tally `json:"tasks,omitzero"`
}

// Price records the costs of past runs, either of the working agents or of the critics.
type Price struct {
	// Reply is the highest cost of a single reply from the model. Some backends report no cost until the run has ended,
	// and Late is the highest cost of such a run.
	Reply Budget `json:"reply,omitzero"`
	Late  Budget `json:"late,omitzero"`
	Runs  Tally  `json:"runs,omitzero"`
}

// Tally holds the number, the sum and the highest of a series of costs.
type Tally struct {
	Count     int    `json:"count,omitempty"`
	Sum       Budget `json:"sum,omitzero"`
	Costliest Budget `json:"dearest,omitzero"`
}

func (t *Tally) add(amount Budget) {
	t.Count++
	t.Sum = t.Sum.plus(amount)
	t.Costliest = t.Costliest.Max(amount)
}

// expected estimates the next cost in the series, in dollars or tokens as `in` says. It takes the midpoint of the mean
// and the highest cost, and adds a margin that shrinks as more costs are known. The estimate is high on purpose,
// because it is worse for an agent to run out of money than for a worker to wait.
func (t Tally) expected(in unit) float64 {
	if t.Count == 0 {
		return 0
	}
	count := float64(t.Count)
	return (in.of(t.Sum)/count + in.of(t.Costliest)) / 2 * (1 + 2/count)
}

// addRun records what a run has spent.
func (p *Prices) addRun(run Run, spent Budget) {
	if spent == (Budget{}) {
		return
	}
	price := &p.Worker
	if run.Role == RoleCritic {
		price = &p.Critic
	}
	price.Runs.add(spent)
	price.Reply = price.Reply.Max(run.Costliest)
	if run.Costliest == (Budget{}) {
		price.Late = price.Late.Max(spent)
	}
}

// of returns what the agents in a role have cost so far. Until a critic has run, a critic's reply is assumed to cost as
// much as the workers' costliest reply. But if that reply made up the whole of the workers' costliest run, the critic's
// price is left at zero.
func (p Prices) of(role Role) Price {
	switch {
	case role != RoleCritic:
		return p.Worker
	case p.Critic.Runs.Count == 0 && p.Worker.Reply != p.Worker.Runs.Costliest:
		return Price{Reply: p.Worker.Reply}
	}
	return p.Critic
}

// Budget is an amount of money and of tokens. Where it limits a run, zero means no limit.
type Budget struct {
	CostUSD float64 `json:"cost_usd,omitempty"`
	Tokens  int64   `json:"tokens,omitempty"`
}

// Max returns a budget with the larger cost and the larger number of tokens.
func (b Budget) Max(other Budget) Budget {
	return Budget{max(b.CostUSD, other.CostUSD), max(b.Tokens, other.Tokens)}
}

func (b Budget) plus(other Budget) Budget {
	return Budget{b.CostUSD + other.CostUSD, b.Tokens + other.Tokens}
}

// Stopped reports whether a run was cut short because it had spent the budget.
func (b Budget) Stopped(run Run) bool {
	// A run that has spent nearly the whole budget is treated as having spent it, because an agent CLI may round the
	// budget.
	const nearly = 0.999
	isCostSpent := b.CostUSD > 0 && run.Usage.Cost() >= nearly*b.CostUSD
	return run.Ending.Kind == Capped && (isCostSpent || b.Tokens > 0 && run.Usage.Tokens() >= b.Tokens)
}
