package loop

import (
	"cmp"
	"slices"
)

// Queue is the order in which claims land. Each claim is checked on top of the claims ahead of it while those are still
// being checked, on the guess that they will land. If the guess is wrong, the claims that were checked on top of the
// failed claim lose their places and enter the queue again.
//
// The queue is not in the journal, so after a crash every claim enters again. A Queue is a value, and each change
// returns a new one.
type Queue struct {
	// waiting holds the claims that have no place in the queue yet, the oldest turn first.
	waiting []Turn
	// places holds the claims in the queue, starting with the claim that lands next.
	places []Place
}

// Place is a claim in the queue.
type Place struct {
	Worker int
	Phase  Phase
	// Tree is the claim's work on top of the work of the claims ahead of it. Gates holds the results of the gates on
	// that tree.
	Tree  Checkpoint
	Gates []GateResult
}

// Phase is how far a claim in the queue has come.
type Phase int

// The phases.
const (
	// Moving means that the work is being put on top of the claim ahead.
	Moving Phase = iota
	// Checking means that the gates are running on the claim's work, on top of the claims ahead of it.
	Checking
	// Retrying means that a red gate is running again, while no other gate runs.
	Retrying
	// Passed means that the claim will land, unless the critic or a hook objects.
	Passed
	// Refused means that the claim has failed, so the claims behind it are checked without its work. It stays in the
	// queue, because a claim ahead of it may still turn out to have caused the failure.
	Refused
)

// Outlook is what a claim may do now.
type Outlook struct {
	// MayEnter says that the claim, which has no place in the queue yet, may now take a place at the end.
	MayEnter bool
	// HasPlace says that the claim has a place in the queue. It is false if the claim still waits for a place, or has
	// lost its place.
	HasPlace bool
	// Ahead is the claim on top of which this claim is to be checked. If it is nil, this claim is checked on top of the
	// branch's latest commit.
	Ahead *Place
	// MayWeigh says that this claim's gate results can now be judged. Every claim ahead of it has passed its gates or
	// was refused, so a red gate must be this claim's fault.
	MayWeigh bool
	// MayConclude says that no claim is ahead, so this claim can now land or be refused.
	MayConclude bool
}

// Next returns what a worker's claim may do now. The parameter `window` is the largest number of claims that may be
// checked at once.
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

// hasRoom reports whether another claim can enter the queue, if at most `window` claims may be checked at once. None
// can enter while a claim is in the phase [Moving] or [Retrying], because it is not yet known which tree the new claim
// would go on top of.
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

// Enter moves a worker's waiting claim to the end of the queue. The caller must have checked [Outlook.MayEnter].
func (q Queue) Enter(worker int) Queue {
	q.waiting = without(q.waiting, func(t Turn) bool { return t.Worker == worker })
	q.places = append(slices.Clip(q.places), Place{Worker: worker})
	return q
}

// Update replaces a worker's entry in the queue with `now`. It does nothing if that worker's claim has left the queue.
//
// The claims behind it lose their places, unless the update confirms the guess on which they were checked. The guess is
// confirmed if a refused claim stays refused, or if any other claim passes with its tree unchanged.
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

// Leave takes a worker's claim out of the queue. The claims behind it were checked with its work, or without its work
// if it was [Refused]. They lose their places if `landed` shows that this was the wrong guess.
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

// Window returns how many claims may be checked at once at present. A failed claim wastes the checks of the claims
// behind it, so each failure halves this number. Each landing raises it by one again, up to [Contract.Window].
func (s State) Window() int { return s.Contract.Window() - s.Narrowed }
