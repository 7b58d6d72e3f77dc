//go:build unix

package proc

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ralph/loop"
)

// killTimeout is how long a process may take to die of SIGKILL.
const killTimeout = 10 * time.Second

// Sweep ends the processes that a killed ralph has left running, and returns how many it ended. It looks only for
// processes that come from commands whose [Command.Owner] was `owner`. It spares the calling process, that process's
// ancestors, and the commands that the calling process is running.
func Sweep(owner string) (int, error) {
	if owner == "" {
		return 0, nil
	}
	sessions := systemRoster().abandoned(owner)
	isOwners := func(m mark) bool { return m.ownedBy(owner) }
	leftovers := family{isRoot: func(pid int) bool {
		if len(sessions) > 0 && sessions[session(pid)] {
			return true
		}
		return hasMark(pid, isOwners) && !hasMark(pid, mark.inProgress)
	}}
	return leftovers.end(defaultGrace)
}

// process is one row of the system's process table.
type process struct {
	processID
	parent int
	zombie bool
}

// processID identifies a process by its pid and its start time, because the system reuses pids.
type processID struct {
	pid  int
	born int64
}

// family is a set of processes together with all their descendants.
type family struct {
	// isRoot selects the processes that the family starts from. The family consists of these processes and their
	// descendants.
	isRoot func(pid int) bool
	// known holds every member seen so far, so that a process stays in the family after its parent has died.
	known map[processID]bool
}

// members returns the processes of the family that are alive now.
func (f *family) members() ([]processID, error) {
	table, err := processes()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	parents := make(map[int]int, len(table))
	children := make(map[int][]process)
	for _, p := range table {
		parents[p.pid] = p.parent
		children[p.parent] = append(children[p.parent], p)
	}

	// The family never includes this process or its ancestors. They are marked as visited, so that the search below
	// skips them.
	visited := map[int]bool{0: true, 1: true}
	for pid := os.Getpid(); !visited[pid]; pid = parents[pid] {
		visited[pid] = true
	}
	if f.known == nil {
		f.known = make(map[processID]bool)
	}

	var alive []processID
	var add func(process)
	add = func(p process) {
		if visited[p.pid] {
			return
		}
		visited[p.pid] = true
		f.known[p.processID] = true
		if !p.zombie {
			alive = append(alive, p.processID)
		}
		for _, child := range children[p.pid] {
			add(child)
		}
	}
	for _, p := range table {
		if !visited[p.pid] && (f.known[p.processID] || f.isRoot(p.pid)) {
			add(p)
		}
	}
	return alive, nil
}

// end sends SIGTERM to each process of the family, and SIGKILL once the time `grace` has passed, until none is left. It
// leaves out the processes that this user may not signal, and returns an error if a process survives SIGKILL. It
// returns how many processes it signalled.
func (f *family) end(grace time.Duration) (int, error) {
	began := time.Now()
	signalled := make(map[processID]bool)
	pause := time.Millisecond
	// A process that forks and exits can be missed by one reading of the process table. So the family counts as gone
	// only after two empty readings in a row.
	for emptyReadings := 0; emptyReadings < 2; {
		members, err := f.members()
		if err != nil {
			return len(signalled), err
		}

		waited := time.Since(began)
		survivor := 0
		for _, p := range members {
			sig := syscall.SIGTERM
			if waited >= grace {
				sig = syscall.SIGKILL
			} else if signalled[p] {
				sig = syscall.SIGCONT // A stopped process acts on its SIGTERM only after it has been continued.
			}
			if err := syscall.Kill(p.pid, sig); !errors.Is(err, syscall.EPERM) {
				signalled[p] = true
				survivor = p.pid
			}
		}

		if survivor == 0 {
			emptyReadings++
			continue
		}
		if waited > grace+killTimeout {
			return len(signalled), loop.Problemf("process %d survives SIGKILL", survivor).
				Fix("wait for it to end, then try again")
		}
		time.Sleep(pause)
		pause = min(2*pause, 50*time.Millisecond)
		emptyReadings = 0
	}
	return len(signalled), nil
}

// session returns the id of a process's session, or -1 if that cannot be read.
func session(pid int) int {
	sid, err := unix.Getsid(pid)
	if err != nil {
		return -1
	}
	return sid
}
