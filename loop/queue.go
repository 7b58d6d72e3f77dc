package loop

import (
	"cmp"
	"slices"
)

// Queue is the order in which claims land. Each claim is checked on top of the claims ahead of it while those are still
// being checked, on the guess that they will land. If the guess is wrong, the claims that rest on it lose their places
// and enter again.
//
// The queue is not in the journal, so after a crash every claim enters again. A Queue is a value, and each change
// returns a new one.
type Queue struct {
	// waiting holds the claims that have no place yet, the oldest turn first.
	waiting []Turn
	// places starts with the claim that lands next.
	places []Place
}

// Place is a claim in the queue.
type Place struct {
	Worker int
	Phase  Phase
	// Tree is the claim's work on top of all the claims that it rests on. Gates is the result on that tree.
	Tree  Checkpoint
	Gates []GateResult
}

// Phase is how far a claim in the queue has come.
type Phase int

// The phases.
const (
	// Moving means that the work is being put on top of the claim ahead.
	Moving Phase = iota
	// Checking means that the gates are running on the result.
	Checking
	// Retrying means that a red gate is running again, while no other gate runs.
	Retrying
	// Passed means that the claim will land, unless the critic or a hook objects.
	Passed
	// Refused means that the claim will not land, so no other claim rests on it. It keeps its place, because a claim
	// ahead of it may still turn out to be the cause.
	Refused
)

// Outlook is what a claim may do now.
type Outlook struct {
	// MayEnter says that a claim without a place may take the last one.
	MayEnter bool
	// HasPlace is false for a claim that waits for one, or has lost it.
	HasPlace bool
	// Ahead is the claim on whose tree this one is to be checked. If it is nil, that tree is the branch's tip.
	Ahead *Place
	// MayWeigh says that all claims ahead of this one have passed, so a red gate is this claim's fault.
	MayWeigh bool
	// MayConclude says that no claim is ahead, so this claim can now land or be refused.
	MayConclude bool
}

// Next decides what a worker's claim may do, while at most window claims are checked at once.
func (q Queue) Next(worker, window int) Outlook {
	i := q.index(worker)
	if i < 0 {
		isNext := len(q.waiting) > 0 && q.waiting[0].Worker == worker
		return Outlook{MayEnter: isNext && q.hasRoom(window)}
	}
	outlook := Outlook{HasPlace: true, MayWeigh: true, MayConclude: i == 0}
	for _, ahead := range q.places[:i] {
		if ahead.Phase != Refused {
			outlook.Ahead, outlook.MayWeigh = &ahead, ahead.Phase == Passed
		}
	}
	return outlook
}

// hasRoom reports whether another claim can be checked. No claim can while it is unknown what it would rest on.
func (q Queue) hasRoom(window int) bool {
	for _, place := range q.places {
		switch place.Phase {
		case Moving, Retrying:
			return false
		case Checking, Passed:
			window--
		case Refused:
		}
	}
	return window > 0
}

func (q Queue) index(worker int) int {
	return slices.IndexFunc(q.places, func(p Place) bool { return p.Worker == worker })
}

// Join adds the claim of a turn to those that wait for a place.
func (q Queue) Join(turn Turn) Queue {
	q.waiting = append(slices.Clone(q.waiting), turn)
	slices.SortFunc(q.waiting, func(a, b Turn) int { return cmp.Compare(a.Seq, b.Seq) })
	return q
}

// Enter gives the last place to a claim that may enter.
func (q Queue) Enter(worker int) Queue {
	q.waiting = without(q.waiting, func(t Turn) bool { return t.Worker == worker })
	q.places = append(slices.Clip(q.places), Place{Worker: worker})
	return q
}

// Update records how far a claim has come, if the claim still has its place. The claims behind it lose their places if
// the update changes what they rest on.
func (q Queue) Update(now Place) Queue {
	i := q.index(now.Worker)
	if i < 0 {
		return q
	}
	before := q.places[i]
	q.places = slices.Clone(q.places)
	q.places[i] = now
	staysOut := before.Phase == Refused && now.Phase == Refused
	holds := before.Tree == now.Tree && now.Phase == Passed && before.Phase != Refused
	if !staysOut && !holds {
		q.places = q.places[:i+1]
	}
	return q
}

// Leave takes a claim out of the queue. The claims behind it keep their places only if they had assumed this outcome.
func (q Queue) Leave(worker int, landed bool) Queue {
	q.waiting = without(q.waiting, func(t Turn) bool { return t.Worker == worker })
	switch i := q.index(worker); {
	case i < 0:
	case landed == (q.places[i].Phase != Refused):
		q.places = slices.Delete(slices.Clone(q.places), i, i+1)
	default:
		q.places = q.places[:i]
	}
	return q
}

// Window is how many claims are checked at once. A failure wastes the checks behind it, so each one halves the window,
// and each landing widens it by one again.
func (s State) Window() int { return s.Contract.Window() - s.Narrowed }
