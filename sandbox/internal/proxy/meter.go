package proxy

import (
	"context"
	"sync"
	"time"

	"ralph/loop"
)

const (
	// lastWait is how long the function that stops a meter waits for the model replies that are still arriving.
	lastWait = 10 * time.Second
	// orphanWait is how long the proxy keeps reading a model's reply, to count its tokens, after the client has
	// disconnected.
	orphanWait = 10 * time.Minute
)

// meter counts the tokens of one run of an agent.
type meter struct {
	limit int64
	spent func()
	// over is a context whose end cancels the model calls that are still in flight.
	over  context.Context //nolint:containedctx // the meter's own lifetime
	calls sync.WaitGroup

	mu      sync.Mutex
	used    loop.Usage
	stopped bool
}

// Meter lets model calls through until `stop` is called. The function `stop` returns the tokens that the calls have
// used. Once they have used `limit` tokens, the proxy refuses further calls, and calls `spent` if that is not nil. A
// limit of zero means no limit. The replies to calls in flight are still read to their end.
func (p *Proxy) Meter(limit int64, spent func()) (stop func(context.Context) loop.Usage) {
	over, end := context.WithCancel(context.Background())
	m := &meter{limit: limit, spent: spent, over: over}
	p.mu.Lock()
	p.meter = m
	p.mu.Unlock()
	return func(ctx context.Context) loop.Usage {
		p.mu.Lock()
		if p.meter == m {
			p.meter = nil
		}
		p.mu.Unlock()
		m.mu.Lock()
		m.stopped = true
		m.mu.Unlock()
		ctx, cancel := context.WithTimeout(ctx, lastWait)
		defer cancel() // This in turn calls end.
		context.AfterFunc(ctx, end)
		m.calls.Wait()
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.used
	}
}

func (p *Proxy) openMeter() *meter {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.meter
}

func idle(to Rule) error {
	return &Denial{Target: to.String(), Why: "no agent is running", Final: true}
}

func (m *meter) exhausted() bool { return m.limit > 0 && m.used.Tokens() >= m.limit }

// begin starts counting one model call, or returns a Denial if the meter is nil, is stopped or has reached its limit.
// The caller must end the call. The parameter `sent` is the size of the request's body, or 0 if the call uses no
// tokens.
func (m *meter) begin(client context.Context, to Rule, sent int64) (*call, error) {
	if m == nil {
		return nil, idle(to)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped {
		return nil, idle(to)
	} else if m.exhausted() {
		return nil, &Denial{Target: to.String(), Why: "the limit of tokens is reached", Final: true}
	}
	m.calls.Add(1)
	// The call goes on even if its client hangs up. Otherwise a client could hide its use of tokens by hanging up
	// before the reply states the count.
	ctx, cancel := context.WithCancel(context.WithoutCancel(client))
	c := &call{meter: m, ctx: ctx, sent: sent}
	withMeter := context.AfterFunc(m.over, func() {
		cancel()
		c.finish() // Its handler may be stuck, writing to a client that does not read.
	})
	withClient := context.AfterFunc(client, func() {
		if sent == 0 {
			cancel() // There is nothing to count.
		}
		select {
		case <-ctx.Done():
		case <-time.After(orphanWait):
			cancel()
		}
	})
	c.release = func() {
		withMeter()
		withClient()
		cancel()
	}
	return c, nil
}

// add adds tokens to the meter's total. It is called as soon as a reply states them, so that the next call is checked
// against the current total.
func (m *meter) add(usage loop.Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used = m.used.Plus(usage)
}

// ended records that a model call has finished. If the limit of tokens is reached, it calls m.spent, but only the first
// time.
func (m *meter) ended() {
	defer m.calls.Done()
	var spent func()
	m.mu.Lock()
	if m.exhausted() {
		spent, m.spent = m.spent, nil
	}
	m.mu.Unlock()
	if spent != nil {
		spent()
	}
}
