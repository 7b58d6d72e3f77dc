package land

import (
	"context"
	"errors"
	"sync"
	"time"

	"ralph/loop"
)

// ErrDisplaced says that a claim was being checked on top of work that will not land. It must join the line again.
var ErrDisplaced = errors.New("the claim has lost its place in the queue")

// Line makes the workers of one driver wait for each other, as a [loop.Queue] decides. The zero Line is empty, and
// checks one claim at a time.
type Line struct {
	// Window returns how many claims may be checked at once.
	Window func() int

	mu      sync.Mutex
	queue   loop.Queue
	tickets map[int]*Ticket
	// changed is closed, and replaced, whenever the queue changes.
	changed chan struct{}
}

// Ticket is one attempt of a claim to get through the line. Only one goroutine may use it.
type Ticket struct {
	line  *Line
	place loop.Place
	// lost is closed once the claim has lost its place.
	lost chan struct{}
	// Waited is how long the claim has waited for others.
	Waited time.Duration
}

// Join returns a ticket as soon as a turn's claim may be checked. The caller must call [Ticket.Leave] in the end.
func (l *Line) Join(ctx context.Context, turn loop.Turn) (*Ticket, error) {
	t := &Ticket{line: l, place: loop.Place{Worker: turn.Worker}, lost: make(chan struct{})}
	l.change(func(q loop.Queue) loop.Queue { return q.Join(turn) })
	_, err := t.await(ctx, func(outlook loop.Outlook) bool {
		if outlook.MayEnter {
			l.set(l.queue.Enter(turn.Worker))
			l.tickets[turn.Worker] = t
		}
		return outlook.MayEnter
	})
	if err != nil {
		t.Leave(false)
		return nil, err
	}
	return t, nil
}

func (l *Line) change(to func(loop.Queue) loop.Queue) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.set(to(l.queue))
}

// set replaces the queue, and wakes every waiting claim. The caller holds the mutex.
func (l *Line) set(q loop.Queue) {
	if l.changed == nil {
		l.tickets = map[int]*Ticket{}
	} else {
		close(l.changed)
	}
	l.queue, l.changed = q, make(chan struct{})
	for worker, t := range l.tickets {
		if !q.Next(worker, 1).HasPlace {
			close(t.lost)
			delete(l.tickets, worker)
		}
	}
}

// await waits until isReady accepts the claim's outlook, and returns that outlook. It calls isReady under the mutex.
func (t *Ticket) await(ctx context.Context, isReady func(loop.Outlook) bool) (loop.Outlook, error) {
	l, began := t.line, time.Now()
	defer func() { t.Waited += time.Since(began) }()
	for {
		window := 1
		if l.Window != nil {
			window = l.Window()
		}
		l.mu.Lock()
		outlook, changed := l.queue.Next(t.place.Worker, window), l.changed
		ready := isReady(outlook)
		l.mu.Unlock()
		if ready {
			return outlook, nil
		}
		select {
		case <-ctx.Done():
			return outlook, context.Cause(ctx)
		case <-t.lost:
			return outlook, ErrDisplaced
		case <-changed:
		}
	}
}

// Ahead returns the claim on whose tree this one is to be checked, or nil for the branch's tip.
func (t *Ticket) Ahead(ctx context.Context) (*loop.Place, error) {
	outlook, err := t.await(ctx, func(o loop.Outlook) bool { return o.HasPlace })
	return outlook.Ahead, err
}

// AwaitAhead is like Ahead, but first waits until the claim ahead has passed its gates.
func (t *Ticket) AwaitAhead(ctx context.Context) (*loop.Place, error) {
	outlook, err := t.await(ctx, func(o loop.Outlook) bool { return o.MayWeigh })
	return outlook.Ahead, err
}

// AwaitFront returns once no claim is ahead.
func (t *Ticket) AwaitFront(ctx context.Context) error {
	_, err := t.await(ctx, func(o loop.Outlook) bool { return o.MayConclude })
	return err
}

// Check says that the gates are about to run on a tree. The next claim is put on top of that.
func (t *Ticket) Check(tree loop.Checkpoint) {
	t.place.Tree = tree
	t.reach(loop.Checking)
}

// Retry says that a gate is red, and is to be tried alone.
func (t *Ticket) Retry() { t.reach(loop.Retrying) }

// Pass says that the claim has passed the gates, with this result.
func (t *Ticket) Pass(gates []loop.GateResult) {
	t.place.Gates = gates
	t.reach(loop.Passed)
}

// Refuse says that the claim will not land on top of the claims ahead of it.
func (t *Ticket) Refuse() { t.reach(loop.Refused) }

func (t *Ticket) reach(phase loop.Phase) {
	t.place.Phase = phase
	t.line.change(func(q loop.Queue) loop.Queue { return q.Update(t.place) })
}

// Watch returns a context that ends with [ErrDisplaced] if the claim loses its place.
func (t *Ticket) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-t.lost:
			cancel(ErrDisplaced)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Leave gives the place up.
func (t *Ticket) Leave(landed bool) {
	t.line.change(func(q loop.Queue) loop.Queue { return q.Leave(t.place.Worker, landed) })
}
