package land

import (
	"context"
	"errors"
	"sync"
	"time"

	"ralph/loop"
)

// ErrDisplaced says that a claim was checked on a base on which it cannot land, for example because a claim ahead has
// failed or the branch has moved. The claim must join the merge queue again.
var ErrDisplaced = errors.New("the claim has lost its place in the queue")

// Line is the merge queue of one driver's workers. It blocks each worker until a [loop.Queue], which holds the rules,
// lets that worker's claim go on. The zero Line is empty, and lets one claim be checked at a time.
type Line struct {
	// Window returns how many claims may be checked at once.
	Window func() int

	mu      sync.Mutex
	queue   loop.Queue
	tickets map[int]*Ticket
	// changed is closed whenever the queue changes, which wakes the waiting workers. A new channel then replaces it.
	changed chan struct{}
}

// Ticket is a claim's place in a [Line]. A claim that joins the Line again gets a new Ticket. Only one goroutine may
// use a Ticket.
type Ticket struct {
	line  *Line
	place loop.Place
	// lost is closed when the claim loses its place in the merge queue and must join again.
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

// await waits until isReady returns true for the claim's [loop.Outlook], which says what the claim may do next. It
// returns that outlook. It calls isReady with the line's mutex held.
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

// Ahead returns the claim on top of which this claim is to be checked. It returns nil if this claim goes directly on
// the branch's latest commit.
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

// Check tells the queue that this claim's gates are about to run on `tree`. The next claim in the queue is put on top
// of that tree.
func (t *Ticket) Check(tree loop.Checkpoint) {
	t.place.Tree = tree
	t.reach(loop.Checking)
}

// Retry tells the queue that one of this claim's gates has failed, and will run again while no other gate runs.
func (t *Ticket) Retry() { t.reach(loop.Retrying) }

// Pass tells the queue that this claim has passed its gates, with the given results.
func (t *Ticket) Pass(gates []loop.GateResult) {
	t.place.Gates = gates
	t.reach(loop.Passed)
}

// Refuse tells the queue that this claim was refused when it was checked on top of the claims ahead of it.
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

// Leave takes the claim out of the queue. The parameter `landed` says whether its work has landed.
func (t *Ticket) Leave(landed bool) {
	t.line.change(func(q loop.Queue) loop.Queue { return q.Leave(t.place.Worker, landed) })
}
