package proc

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// startMarked starts cmd with the mark m stored as the value of its RLIMIT_LOCKS, the resource limit on file locks.
// Linux has not enforced that limit since version 2.4. But every descendant inherits the limit, whatever it does to its
// session and environment, and another process can read the limit.
func startMarked(cmd *exec.Cmd, m mark) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	runsInProgress.Lock()
	defer runsInProgress.Unlock()

	// This process briefly sets its own RLIMIT_LOCKS to the mark m, so that the child inherits that value. If the limit
	// cannot be set, the child has the mark only in its environment.
	var own unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_LOCKS, &own)
	if err == nil {
		err = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: own.Max})
	}
	if err == nil {
		defer func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &own) }()
	}
	return cmd.Start()
}

// markInLimit returns the [mark] that is stored in a process's RLIMIT_LOCKS. It reports false for a process in ralph's
// own session. Such a process may have inherited a mark by accident, if ralph started it at the same moment as a marked
// command.
func markInLimit(pid int) (mark, bool) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return mark(limit.Cur), err == nil && session(pid) != session(0)
}

// adoptOrphans sets whether this process becomes the parent of its descendants when their own parents die.
func adoptOrphans(on bool) {
	var flag uintptr
	if on {
		flag = 1
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, flag, 0, 0, 0)
}

// peekChild reports whether this process has a child that idType and pid select, as in waitid(2), and whether such a
// child has exited. It does not reap the child.
func peekChild(idType, pid int) (exists, exited bool) {
	var info unix.Siginfo
	err := unix.Waitid(idType, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err != unix.ECHILD, info.Signo != 0
}

// mayHaveLeftovers reports whether the command may have left a process running. To stay cheap, it looks only at ralph's
// own child processes. That is enough, because ralph becomes the parent of any descendant whose parent has died.
func (r *run) mayHaveLeftovers() bool {
	if exists, _ := peekChild(unix.P_ALL, 0); !exists {
		return false
	}
	all, err := pids()
	return err != nil || slices.ContainsFunc(all, func(pid int) bool {
		exists, _ := peekChild(unix.P_PID, pid)
		return exists && r.owns(pid)
	})
}

// reapOrphans waits for those of the command's descendants that this process has adopted and that have exited, so that
// they do not stay zombies. It leaves all other children of this process alone.
func (r *run) reapOrphans() {
	if _, exited := peekChild(unix.P_ALL, 0); !exited {
		return
	}
	all, _ := pids()
	for _, pid := range all {
		if _, exited := peekChild(unix.P_PID, pid); exited && pid != r.pid && r.owns(pid) {
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
		}
	}
}

func pids() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var all []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			all = append(all, pid)
		}
	}
	return all, err
}

func processes() ([]process, error) {
	// These are positions of fields in /proc/PID/stat, counted from the field after the program's name.
	const state, parent, threads, startTime = 0, 1, 17, 19
	all, err := pids()
	table := make([]process, 0, len(all))
	for _, pid := range all {
		stat := procFile(pid, "stat")
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) <= startTime {
			continue // The process has exited since the pids were listed.
		}
		// The process is taken for a zombie only if it has a single thread left. A process whose first thread has ended
		// has the state Z, even while its other threads are still running.
		isZombie := string(fields[state]) == "Z" && string(fields[threads]) == "1"
		p := process{processID: processID{pid: pid}, zombie: isZombie}
		p.parent, _ = strconv.Atoi(string(fields[parent]))
		p.born, _ = strconv.ParseInt(string(fields[startTime]), 10, 64)
		table = append(table, p)
	}
	return table, err
}

func environment(pid int) []byte { return procFile(pid, "environ") }

// procFile returns a file from a process's folder in /proc. It returns nothing if the process has exited, or if this
// user may not read the file.
func procFile(pid int, name string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return data
}

// enlarge lets a pipe hold largePipe bytes, if the user's quota allows.
func enlarge(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, largePipe) })
	}
}

// Running lists the processes of the named program. The list is only for information: ralph never ends a process by
// its name.
func Running(name string) []Program {
	var found []Program
	all, _ := pids()
	for _, pid := range all {
		if args := strings.Split(string(procFile(pid, "cmdline")), "\x00"); filepath.Base(args[0]) == name {
			cwd, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/cwd")
			found = append(found, Program{args, cwd})
		}
	}
	return found
}

// systemRoster returns "", which means that no list of running commands is kept on disk. Linux needs none, because it
// lets ralph read the mark of every process.
func systemRoster() roster { return "" }

func (*run) addToRoster() (remove func()) { return func() {} }
