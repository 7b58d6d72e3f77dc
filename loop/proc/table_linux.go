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

// startMarked starts cmd with m as its limit on file locks. Linux has not
// enforced that limit since 2.4, but every descendant inherits it, whatever it
// does to its session and environment, and it can be read from outside.
func startMarked(cmd *exec.Cmd, m mark) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	live.Lock()
	defer live.Unlock()
	var own unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &own) == nil &&
		unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: own.Max}) == nil {
		defer func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &own) }()
	}
	return cmd.Start()
}

// indelibleMark reads what startMarked wrote. It does not count in our own
// session: a child that another goroutine started in that instant has it too.
func indelibleMark(pid int) (mark, bool) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return mark(limit.Cur), err == nil && session(pid) != session(0)
}

// adoptOrphans makes this process the parent of its orphaned descendants.
func adoptOrphans(on bool) {
	var flag uintptr
	if on {
		flag = 1
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, flag, 0, 0, 0)
}

// peek reports whether we have such a child, and whether one has exited. It reaps nothing.
func peek(idType, pid int) (exists, exited bool) {
	var info unix.Siginfo
	err := unix.Waitid(idType, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err != unix.ECHILD, info.Signo != 0
}

// mayHaveLeftovers is cheap: whatever the command left is, or descends from, a child of ours.
func (r *run) mayHaveLeftovers() bool {
	if exists, _ := peek(unix.P_ALL, 0); !exists {
		return false
	}
	all, err := pids()
	return err != nil || slices.ContainsFunc(all, func(pid int) bool {
		exists, _ := peek(unix.P_PID, pid)
		return exists && r.owns(pid)
	})
}

// reapOrphans collects the run's adopted processes that have exited, and no other child.
func (r *run) reapOrphans() {
	if _, exited := peek(unix.P_ALL, 0); !exited {
		return
	}
	all, _ := pids()
	for _, pid := range all {
		if _, exited := peek(unix.P_PID, pid); exited && pid != r.pid && r.owns(pid) {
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
	// Fields of /proc/PID/stat, counted from the one after the program's name.
	const state, parent, threads, startTime = 0, 1, 17, 19
	all, err := pids()
	table := make([]process, 0, len(all))
	for _, pid := range all {
		stat := procFile(pid, "stat")
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) <= startTime {
			continue // It has gone.
		}
		// A process whose first thread has ended shows as a zombie while the others run.
		p := process{id: id{pid: pid}, zombie: string(fields[state]) == "Z" && string(fields[threads]) == "1"}
		p.parent, _ = strconv.Atoi(string(fields[parent]))
		p.born, _ = strconv.ParseInt(string(fields[startTime]), 10, 64)
		table = append(table, p)
	}
	return table, err
}

func environment(pid int) []byte { return procFile(pid, "environ") }

// procFile is empty for a process that has gone or is another user's.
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

// Running lists the processes of the program with that name. It is for looking only: nothing is ended by name.
func Running(name string) []Program {
	var found []Program
	all, _ := pids()
	for _, pid := range all {
		dir := "/proc/" + strconv.Itoa(pid)
		line, _ := os.ReadFile(dir + "/cmdline")
		if args := strings.Split(string(line), "\x00"); filepath.Base(args[0]) == name {
			cwd, _ := os.Readlink(dir + "/cwd")
			found = append(found, Program{args, cwd})
		}
	}
	return found
}

// Linux shows every mark, and so needs no roster.

func systemRoster() roster { return "" }

func (*run) enrol() (leave func()) { return func() {} }
