package proxy

import (
	"context"
	"sync"
	"time"

	"ralph/loop"
)

const (
	// lastWait is how long a meter that is stopped waits for the replies that are still arriving.
	lastWait = 10 * time.Second
	// orphanWait is how long a reply is read after its client has gone.
	orphanWait = 10 * time.Minute
)

// meter counts the tokens of one run of an agent.
type meter struct {
	limit int64
	spent func()
	// over ends the calls in flight.
	over  context.Context //nolint:containedctx // the meter's own lifetime
	calls sync.WaitGroup

	mu      sync.Mutex
	used    loop.Usage
	stopped bool
}

// Meter lets model calls pass until stop is called, which returns what they used. Once that is limit tokens, unless
// limit is zero, it refuses further calls and calls spent, if that is set. Calls in flight are read to their end.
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

// begin admits a call, which must be ended. Sent is its size, if it uses tokens. A nil meter admits none.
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
	// The call outlives its client, who could otherwise hide the count by hanging up before the end.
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

// add counts tokens as soon as a reply states them, so that the next call meets the limit.
func (m *meter) add(usage loop.Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used = m.used.Plus(usage)
}

// ended closes a call, and tells of a limit that is reached.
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
