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
	// absent means that the machine has no container, and waiting that there is no room for the one it asked for.
	absent use = iota
	waiting
	// busy means that the machine is starting its container, or is running a program there.
	busy
	// held means that the machine is between programs that build on each other.
	held
	// idle means that the container could go without loss, and taken that it has been removed to make room.
	idle
	taken
)

// room shares out containers in a loop that cannot have as many as it would like, for example under a quota. A waiting
// machine gets the room of an idle one. The gates come before the agents, because they turn work into commits.
type room struct {
	mu    sync.Mutex
	seats []*seat
	// lastBusy is when a machine was last seen to be busy, and lastTaken when a container was last removed.
	lastBusy, lastTaken time.Time
}

// seat records one machine's use. The seats are in the order in which their uses began.
type seat struct {
	machine   *machine
	use       use
	forChecks bool
}

const (
	// The first machine in line looks for room every roomPoll, and the others every slowRoomPoll.
	roomPoll, slowRoomPoll = 200 * time.Millisecond, 2 * time.Second
	// settleTime is how long the driver gets to notice the room that a removal has made.
	settleTime = 2 * time.Second
	// stuckAfter is how long no machine must be busy before those that hold containers count as stuck.
	stuckAfter = 5 * time.Second
)

// set records a machine's use, and returns the one before. The use taken stays until the machine is absent.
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

// with returns the seats that have any of the uses.
func (r *room) with(uses ...use) []*seat {
	return slices.DeleteFunc(slices.Clone(r.seats), func(s *seat) bool { return !slices.Contains(uses, s.use) })
}

func isForChecks(s *seat) bool { return s.forChecks }
func isForWork(s *seat) bool   { return !s.forChecks }

// first returns the first of seats that is wanted, or else the first of all. It returns nil if there is none.
func first(seats []*seat, isWanted func(*seat) bool) *seat {
	if len(seats) == 0 {
		return nil
	}
	return seats[max(slices.IndexFunc(seats, isWanted), 0)]
}

// spare returns the seat whose container should be removed for a waiting machine, or nil.
func (r *room) spare(waiter *seat) *seat {
	inUse := r.with(busy, held, idle)
	found := first(r.with(idle), isForWork)
	// An agent does not take the gates' last container while it can wait for another agent's.
	gates := slices.DeleteFunc(slices.Clone(inUse), isForWork)
	if found != nil && found.forChecks && !waiter.forChecks && len(gates) == 1 && len(inUse) > 1 {
		return nil
	}
	// A claim in the queue holds its container while it waits for the claim ahead, which may be the waiting machine.
	if found == nil && waiter.forChecks && len(r.with(busy)) == 0 && time.Since(r.lastBusy) > stuckAfter {
		holders := slices.DeleteFunc(r.with(held), isForWork)
		return first(holders, isForChecks)
	}
	return found
}

// makeFor removes a container to make room for a waiting machine, if that is first in line and one can be spared.
func (r *room) makeFor(m *machine, remove func(name string)) (isFirst, hasOthers bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	waiter := first(r.with(waiting), isForChecks)
	isFirst, hasOthers = waiter.machine == m, len(r.with(busy, held, idle)) > 0
	if !isFirst || time.Since(r.lastTaken) < settleTime {
		return isFirst, hasOthers
	}
	// The lock stays held, so that the machine cannot start a container of the same name meanwhile.
	if spare := r.spare(waiter); spare != nil {
		remove(spare.machine.box.name)
		spare.use, r.lastTaken = taken, time.Now()
	}
	return isFirst, hasOthers
}

// awaitRoom is [Spec.AwaitRoom].
func (m *machine) awaitRoom(ctx context.Context, why string) bool {
	r := m.run
	r.room.set(m, waiting)
	isFirst, hasOthers := r.room.makeFor(m, func(name string) {
		// If the cluster cannot be reached now, the driver removes the container later.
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
