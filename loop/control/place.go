package control

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/land"
)

// place is a claim's place in the merge queue, and keeps its candidate on top of what is to land before it.
// Work that is not queued has a place too, in a line of its own, and stays on the tree that its task began with.
type place struct {
	*land.Ticket
	e *evaluation
	// isQueued says that the work is moved onto other work. It is not in the project's own folder, which is the tip.
	isQueued bool
	// isStacked says that the candidate stands on a claim that had not landed when it was put there.
	isStacked bool
}

// joinQueue waits for a place.
func joinQueue(ctx context.Context, e *evaluation) (*place, error) {
	p, line := &place{e: e}, &land.Line{}
	if e.state.Contract.InWorktrees() && e.mayLand() {
		// Work that cannot be committed as it is stays where it is, with all that its workspace holds.
		objection, err := e.objectionTo(ctx, e.captured, nil)
		if err != nil {
			return nil, err
		}
		if p.isQueued = objection == nil; p.isQueued {
			line = e.line
		}
	}
	var err error
	p.Ticket, err = line.Join(ctx, e.turn())
	return p, err
}

// stack puts the work on top of the claim ahead, or else of the tip.
func (p *place) stack(ctx context.Context) error {
	e := p.e
	base, err := p.base(ctx)
	if err != nil || e.candidate.StandsOn(base) {
		return err
	}
	// What an earlier place has done to the work, such as a conflict's markers, does not come along.
	e.candidate, e.conflicts, e.evidence.Onto = e.captured, nil, nil
	e.checked, e.hooksHaveRewritten = nil, false
	if e.candidate.StandsOn(base) {
		return nil
	}
	e.evidence.Onto = &base
	e.candidate, e.conflicts, err = e.queue.MoveOnto(ctx, e.worker, e.candidate, base)
	return err
}

// base returns the tree that the work is to stand on. The tip gets whatever the user has committed meanwhile.
func (p *place) base(ctx context.Context) (loop.Checkpoint, error) {
	ahead, err := p.Ahead(ctx)
	switch p.isStacked = ahead != nil; {
	case err != nil, !p.isQueued:
		return p.e.captured.Base, err
	case p.isStacked:
		return ahead.Tree, nil
	}
	if err := p.e.catchUp(ctx); err != nil {
		return loop.Checkpoint{}, err
	}
	_, err = p.e.refresh()
	return p.e.state.Tree, err
}

// Standard waits until the claim ahead has passed, since a claim answers only for the gates that are green there.
// It returns the job with that result, and reports whether the result is news.
func (p *place) Standard(ctx context.Context) (loop.Job, bool, error) {
	e := p.e
	ahead, err := p.AwaitAhead(ctx)
	if err != nil {
		return loop.Job{}, false, err
	}
	e.ahead = ahead
	if _, err := e.refresh(); err != nil {
		return loop.Job{}, false, err
	}
	return e.subject().Job, p.isStacked, nil
}

// reachFront waits until all that the work stands on has landed, and then puts it on the tip. If the tip is not what
// the gates have seen under the work, the error is [land.ErrDisplaced].
func (p *place) reachFront(ctx context.Context) error {
	e := p.e
	if err := p.AwaitFront(ctx); err != nil {
		return err
	}
	e.ahead, p.isStacked = nil, false
	// A claim makes way for the user's commits once. If they kept coming, it would never land.
	if !e.hasMadeWay {
		if err := e.catchUp(ctx); err != nil {
			return err
		}
	}
	_, err := e.refresh()
	tip := e.state.Tree
	switch {
	case err != nil:
		return err
	case p.missesOwnChecks():
		e.checked = nil
		return land.ErrDisplaced
	case e.candidate.StandsOn(tip):
		return nil
	}
	base := e.candidate.Base
	isSame, err := e.queue.DiffersOnlyInTicks(ctx, base.Tree, base, tip)
	if err != nil {
		return err
	}
	if !isSame {
		e.hasMadeWay = true
		return land.ErrDisplaced
	}
	wasChecked := e.checked != nil && *e.checked == e.candidate.Checkout()
	e.evidence.Onto = &tip
	if e.candidate, _, err = e.queue.MoveOnto(ctx, e.worker, e.candidate, tip); err != nil {
		return err
	}
	if wasChecked {
		e.checked = new(e.candidate.Checkout())
	}
	return nil
}

// missesOwnChecks reports whether the claim would tick a task that has landed provisionally since its gates ran.
func (p *place) missesOwnChecks() bool {
	e := p.e
	isNew := func(task string) bool { return !slices.Contains(e.result.Provisional, task) }
	return loop.AllGreen(e.evidence.Gates) && slices.ContainsFunc(e.state.Provisional(), isNew)
}

// leave gives the place up.
func (p *place) leave() {
	p.Leave(p.e.landed)
	p.e.ahead = nil
	if p.isStacked {
		p.e.copies.Spoil(p.e.turn())
	}
	if p.e.verifier.Crowd != nil {
		p.e.verifier.Tally.Add(loop.Effort{Queue: p.Waited})
	}
}
