package agent

import "ralph/loop"

// splitInput corrects the usage from a CLI whose count of input tokens includes the tokens that were read from the
// cache or written to it. It subtracts those cached tokens from Input.
func splitInput(counted loop.Usage) loop.Usage {
	counted.Input = max(counted.Input-counted.CacheRead-counted.CacheWrite, 0)
	return counted
}

// replyMeter tracks the tokens and the cost of each reply of the model during a run, in order to find the most
// expensive reply.
type replyMeter struct {
	// isPerReply is true if the CLI reports or limits its spending reply by reply. If it is false, no costliest
	// reply is worked out.
	isPerReply bool
	// current is the usage of the latest reply.
	current   loop.Usage
	costliest loop.Budget
	// maxWeight is the highest [priceWeight] of one reply, and totalWeight is the sum over all replies.
	maxWeight, totalWeight float64
}

// add records more tokens or cost that the CLI has reported. If more.Turns or more.CostUSD is set, that usage begins a
// new reply of the model. Otherwise it belongs to the latest reply.
func (m *replyMeter) add(more loop.Usage) {
	if more.Turns > 0 || more.CostUSD != nil {
		m.current = loop.Usage{}
	}
	m.isPerReply = true
	m.current = m.current.Plus(more)
	m.costliest = m.costliest.Max(loop.Budget{CostUSD: m.current.Cost(), Tokens: m.current.Tokens()})
	m.maxWeight = max(m.maxWeight, priceWeight(m.current))
	m.totalWeight += priceWeight(more)
}

// priceWeight returns a number that is proportional to the price of the tokens in u. It weights each kind of token by
// the ratios between Anthropic's prices.
func priceWeight(u loop.Usage) float64 {
	return float64(u.Input) + float64(u.CacheRead)/10 + 1.25*float64(u.CacheWrite) + 5*float64(u.Output)
}

// costliestOf returns the highest cost and the highest token count of any single reply of the model. Figures that the
// CLI did not give for each reply are estimated from `run`, the usage of the whole run. The result is zero unless
// m.isPerReply is set.
func (m *replyMeter) costliestOf(run loop.Usage) loop.Budget {
	costliest := m.costliest
	switch {
	case !m.isPerReply:
	case m.totalWeight == 0:
		// The CLI gave no token counts for single replies, so the costliest reply is estimated as the average reply.
		replies := max(run.Turns, 1)
		mean := loop.Budget{CostUSD: run.Cost() / float64(replies), Tokens: run.Tokens() / int64(replies)}
		costliest = costliest.Max(mean)
	case costliest.CostUSD == 0:
		// Claude Code gives a cost only for the whole run. That cost is divided among the replies by their tokens.
		costliest.CostUSD = run.Cost() * m.maxWeight / m.totalWeight
	}
	return costliest
}
