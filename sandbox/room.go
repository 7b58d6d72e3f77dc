package sandbox

import (
	"context"
	"slices"
	"sync"
	"time"
)

// use is what a machine is doing with its container.
type use int

const (
	// absent means that the machine has no container. waiting means that it has asked for one, but there is no room
	// yet.
	absent use = iota
	waiting
	// busy means that the machine is starting its container, or is running a program there.
	busy
	// held means that no program is running, but the machine keeps its container because the next program depends on
	// the last one.
	held
	// idle means that the container could be removed without losing anything. taken means that it has been removed to
	// make room for another.
	idle
	taken
)

// room decides which of a loop's workspaces get a container when there are too few, for example under a quota. It
// removes an idle container so that a waiting workspace can have one. Workspaces for gates go before those for agents,
// because no work can land without the gates.
type room struct {
	mu    sync.Mutex
	seats []*seat
	// lastBusy is when a machine was last seen to be busy, and lastTaken when a container was last removed.
	lastBusy, lastTaken time.Time
}

// seat records the state of one machine's container, such as busy or idle. The list room.seats is ordered by when each
// seat last changed state, oldest first.
type seat struct {
	machine   *machine
	use       use
	forChecks bool
}

const (
	// A waiting machine asks for a container again after roomPoll if it is first in line, and otherwise after
	// slowRoomPoll.
	roomPoll, slowRoomPoll = 200 * time.Millisecond, 2 * time.Second
	// settleTime is the least time between two removals of containers. It lets the driver notice that the first removal
	// has made room.
	settleTime = 2 * time.Second
	// stuckAfter is how long the loop must go without a busy machine before a held container may be removed to break a
	// deadlock.
	stuckAfter = 5 * time.Second
)

// set records the state of a machine's container, such as busy or idle, and returns the previous state. If the
// container was removed to make room (the state `taken`), set ignores every new state but `absent`.
func (r *room) set(m *machine, now use) (before use) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.seats, func(s *seat) bool { return s.machine == m }); i >= 0 {
		if before = r.seats[i].use; before == now || before == taken && now != absent {
			return before
		}
		r.seats = slices.Delete(r.seats, i, i+1)
	}
	if before == busy {
		r.lastBusy = time.Now()
	}
	if now != absent {
		r.seats = append(r.seats, &seat{machine: m, use: now, forChecks: m.guest.ForChecks})
	}
	return before
}

// with returns the seats of the machines that are in any of the given states.
func (r *room) with(uses ...use) []*seat {
	return slices.DeleteFunc(slices.Clone(r.seats), func(s *seat) bool { return !slices.Contains(uses, s.use) })
}

func isForChecks(s *seat) bool { return s.forChecks }
func isForWork(s *seat) bool   { return !s.forChecks }

// first returns the first element of `seats` for which isWanted is true, or seats[0] if there is none. It returns nil
// for an empty list.
func first(seats []*seat, isWanted func(*seat) bool) *seat {
	if len(seats) == 0 {
		return nil
	}
	return seats[max(slices.IndexFunc(seats, isWanted), 0)]
}

// spare chooses the machine whose container should be removed to make room for `waiter`, and returns that machine's
// seat. It returns nil if no container can be spared.
func (r *room) spare(waiter *seat) *seat {
	inUse := r.with(busy, held, idle)
	found := first(r.with(idle), isForWork)
	// The gates keep their only container if an agent wants it while another agent has a container. The waiting agent
	// can replace that other agent later.
	gates := slices.DeleteFunc(slices.Clone(inUse), isForWork)
	if found != nil && found.forChecks && !waiter.forChecks && len(gates) == 1 && len(inUse) > 1 {
		return nil
	}
	// A claim in the merge queue keeps its container while it waits for the claim ahead, which may itself be waiting
	// for a container. To break that deadlock, such a container is removed once no program has run for stuckAfter.
	if found == nil && waiter.forChecks && len(r.with(busy)) == 0 && time.Since(r.lastBusy) > stuckAfter {
		holders := r.with(held)
		if i := slices.IndexFunc(holders, isForChecks); i >= 0 {
			return holders[i]
		}
	}
	return found
}

// makeFor tries to make room for the machine m, which is waiting for a container. If m is first in line, makeFor calls
// `remove` on a container that another machine can spare, if there is one. It reports whether m is first in line, and
// whether other machines have containers.
func (r *room) makeFor(m *machine, remove func(name string)) (isFirst, hasOthers bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	waiter := first(r.with(waiting), isForChecks)
	isFirst, hasOthers = waiter.machine == m, len(r.with(busy, held, idle)) > 0
	if !isFirst || time.Since(r.lastTaken) < settleTime {
		return isFirst, hasOthers
	}
	// The container is removed while the lock is held, so that its machine cannot start a new container of the same
	// name meanwhile.
	if spare := r.spare(waiter); spare != nil {
		remove(spare.machine.box.name)
		spare.use, r.lastTaken = taken, time.Now()
	}
	return isFirst, hasOthers
}

// awaitRoom implements [Spec.AwaitRoom]. It tries to make room for the machine's container, and pauses before the
// driver tries again. It reports whether other machines of the loop have containers.
func (m *machine) awaitRoom(ctx context.Context, why string) bool {
	r := m.run
	r.room.set(m, waiting)
	isFirst, hasOthers := r.room.makeFor(m, func(name string) {
		// The error is ignored. If the cluster cannot be reached now, the driver removes the container later.
		_ = r.sandbox.driver.Down(context.WithoutCancel(ctx), name)
	})
	if hasOthers {
		r.toldOfRoom.Do(func() {
			r.sandbox.user.note("There is no room for more containers, so fewer tasks run at once: %s", why)
		})
	}
	pause := slowRoomPoll
	if isFirst {
		pause = roomPoll
	}
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return hasOthers
}
