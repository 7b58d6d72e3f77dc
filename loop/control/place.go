package control

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/land"
)

// place is a claim's place in the merge queue. Its methods keep the candidate on top of the work that will land before
// it.
//
// Work that does not join the queue, such as unclaimed work, gets a place in a private, empty queue. Such work stays on
// the tree that its task began with.
type place struct {
	*land.Ticket
	e *evaluation
	// isQueued says that the work is in the shared merge queue, and so may be moved on top of other work. It is never
	// set for work in the project's own folder.
	isQueued bool
	// isStacked says that the candidate was put on top of a claim that had not landed yet.
	isStacked bool
}

// joinQueue waits until the merge queue has room to check the work, and returns the work's place in the queue.
func joinQueue(ctx context.Context, e *evaluation) (*place, error) {
	p, line := &place{e: e}, &land.Line{}
	if e.state.Contract.InWorktrees() && e.mayLand() {
		// If ralph refuses to commit the work, the work stays out of the merge queue. It is then never moved on top of
		// other work, so no file in its workspace is lost.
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

// stack puts the candidate on top of the claim that is ahead of it in the queue. If no claim is ahead, the candidate
// goes on top of the branch's latest commit.
func (p *place) stack(ctx context.Context) error {
	e := p.e
	base, err := p.base(ctx)
	if err != nil || e.candidate.StandsOn(base) {
		return err
	}
	// Start again from the commit that was captured from the workspace. The candidate may have been put on top of other
	// work before, and must not keep conflict markers or anything else from that.
	e.candidate, e.conflicts, e.evidence.Onto = e.captured, nil, nil
	e.checked, e.hooksHaveRewritten = nil, false
	if e.candidate.StandsOn(base) {
		return nil
	}
	e.evidence.Onto = &base
	e.candidate, e.conflicts, err = e.queue.Builder.MoveOnto(ctx, e.worker, e.candidate, base)
	return err
}

// base returns the tree on top of which the candidate is to be checked. That is the tree of the claim ahead in the
// merge queue. If no claim is ahead, it is the loop's latest tree, including the user's new commits. For work that is
// not in the merge queue, it is the tree that the task started from.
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

// AwaitBaseline waits until the claim ahead in the queue has passed its gates. The results of those gates are this
// claim's baseline, because this claim need only keep green what is green there. AwaitBaseline returns the job with
// that baseline, and reports whether the baseline has changed.
func (p *place) AwaitBaseline(ctx context.Context) (loop.Job, bool, error) {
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

// reachFront waits until all the claims ahead in the merge queue have landed, and then puts the candidate on top of the
// branch's latest commit. It returns [land.ErrDisplaced] if the candidate must be checked again, for example because
// that commit differs in more than the task files from the base on which it was checked.
func (p *place) reachFront(ctx context.Context) error {
	e := p.e
	if err := p.AwaitFront(ctx); err != nil {
		return err
	}
	e.ahead, p.isStacked = nil, false
	// Bring the user's new commits into the loop's tree, unless a move of the branch has already made this claim repeat
	// its checks. Otherwise a user who commits often could keep the claim from ever landing.
	if !e.wasDisplaced {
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
	isSame, err := e.queue.Builder.DiffersOnlyInTicks(ctx, base.Tree, base, tip)
	if err != nil {
		return err
	}
	if !isSame {
		e.wasDisplaced = true
		return land.ErrDisplaced
	}
	wasChecked := e.checked != nil && *e.checked == e.candidate.Checkout()
	e.evidence.Onto = &tip
	if e.candidate, _, err = e.queue.Builder.MoveOnto(ctx, e.worker, e.candidate, tip); err != nil {
		return err
	}
	if wasChecked {
		e.checked = new(e.candidate.Checkout())
	}
	return nil
}

// missesOwnChecks reports whether landing the claim would tick a pending task whose own checks have not run on the
// candidate. That happens if the task became pending after the claim's gates ran.
func (p *place) missesOwnChecks() bool {
	e := p.e
	isNew := func(task string) bool { return !slices.Contains(e.result.Provisional, task) }
	return loop.AllGreen(e.evidence.Gates) && slices.ContainsFunc(e.state.Provisional(), isNew)
}

// leave takes the claim out of the merge queue, whether or not it has landed.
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
