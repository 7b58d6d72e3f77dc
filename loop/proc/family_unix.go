//go:build unix

package proc

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ralph/loop"
)

// killTimeout is how long a process may take to die of SIGKILL.
const killTimeout = 10 * time.Second

// Sweep ends what a dead process left behind of the commands that it ran for
// owner, and returns how many processes that was. It spares the caller, the
// caller's ancestors and the caller's own runs.
func Sweep(owner string) (int, error) {
	if owner == "" {
		return 0, nil
	}
	leaders := systemRoster().left(owner)
	left := family{root: func(pid int) bool {
		return len(leaders) > 0 && leaders[session(pid)] || bears(pid, func(m mark) bool { return m.ownedBy(owner) }) && !bears(pid, mark.inProgress)
	}}
	return left.end(defaultGrace)
}

// process is one row of the system's process table.
type process struct {
	id
	parent int
	zombie bool
}

// id tells a process from a later one with the same pid.
type id struct {
	pid  int
	born int64
}

// family is the processes that root selects, with their descendants.
type family struct {
	root func(pid int) bool
	// known keeps a member in the family after its parent has died.
	known map[id]bool
}

// members returns those that are alive now.
func (f *family) members() ([]id, error) {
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
	settled := map[int]bool{0: true, 1: true}
	for pid := os.Getpid(); !settled[pid]; pid = parents[pid] {
		settled[pid] = true // Never this process or an ancestor.
	}
	if f.known == nil {
		f.known = make(map[id]bool)
	}
	var alive []id
	var add func(process)
	add = func(p process) {
		if settled[p.pid] {
			return
		}
		settled[p.pid], f.known[p.id] = true, true
		if !p.zombie {
			alive = append(alive, p.id)
		}
		for _, child := range children[p.pid] {
			add(child)
		}
	}
	for _, p := range table {
		if !settled[p.pid] && (f.known[p.id] || f.root(p.pid)) {
			add(p)
		}
	}
	return alive, nil
}

// end sends each member SIGTERM and, after grace, SIGKILL, until none is left.
// It returns how many it signalled.
func (f *family) end(grace time.Duration) (int, error) {
	began := time.Now()
	signalled := make(map[id]bool)
	// A process that forks and exits can slip through one reading of the table, so it takes two to be sure.
	for pause, empty := time.Millisecond, 0; empty < 2; {
		members, err := f.members()
		if err != nil {
			return len(signalled), err
		}
		waited, pending := time.Since(began), 0
		for _, p := range members {
			sig := syscall.SIGTERM
			if waited >= grace {
				sig = syscall.SIGKILL
			} else if signalled[p] {
				sig = syscall.SIGCONT // A stopped process cannot act on SIGTERM.
			}
			if syscall.Kill(p.pid, sig) != syscall.EPERM {
				signalled[p], pending = true, p.pid
			}
		}
		if pending == 0 {
			empty++
			continue
		}
		if waited > grace+killTimeout {
			return len(signalled), loop.Problemf("process %d survives SIGKILL", pending).
				Fix("wait for it to end, then try again")
		}
		time.Sleep(pause)
		pause, empty = min(2*pause, 50*time.Millisecond), 0
	}
	return len(signalled), nil
}

// session returns the id of the process's session, or -1.
func session(pid int) int {
	sid, err := unix.Getsid(pid)
	if err != nil {
		return -1
	}
	return sid
}
