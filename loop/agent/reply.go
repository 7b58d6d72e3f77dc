package agent

import "ralph/loop"

// replyMeter finds the dearest reply of a run. It is zero for a CLI that reports only the whole run.
type replyMeter struct {
	// isOn says that the CLI checks its spending after each reply.
	isOn    bool
	current loop.Usage
	dearest loop.Budget
	// heaviest is the weight of the heaviest reply, and total that of all.
	heaviest, total float64
}

// add counts a reply, or the further output of the latest one.
func (m *replyMeter) add(more loop.Usage) {
	if more.Turns > 0 || more.CostUSD != nil {
		m.current = loop.Usage{}
	}
	m.isOn = true
	m.current = m.current.Plus(more)
	m.dearest = m.dearest.Max(loop.Budget{CostUSD: m.current.Cost(), Tokens: m.current.Tokens()})
	m.heaviest = max(m.heaviest, weight(m.current))
	m.total += weight(more)
}

// weight is in proportion to the price of some tokens, going by the ratios of Anthropic's prices.
func weight(u loop.Usage) float64 {
	return float64(u.Input) + float64(u.CacheRead)/10 + 1.25*float64(u.CacheWrite) + 5*float64(u.Output)
}

// dearestOf returns the dearest reply of a run with that usage. Claude Code gives a cost only for the whole run, which
// is divided among the replies by their weights.
func (m *replyMeter) dearestOf(run loop.Usage) loop.Budget {
	dearest, replies := m.dearest, max(run.Turns, 1)
	switch {
	case !m.isOn:
	case m.total == 0:
		mean := loop.Budget{CostUSD: run.Cost() / float64(replies), Tokens: run.Tokens() / int64(replies)}
		dearest = dearest.Max(mean)
	case dearest.CostUSD == 0:
		dearest.CostUSD = run.Cost() * m.heaviest / m.total
	}
	return dearest
}
