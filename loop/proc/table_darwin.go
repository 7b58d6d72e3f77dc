package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// On macOS a process cannot adopt orphans or read another process's limits. So a command's descendants are recognised
// only by their session, their environment and their ancestry.

func startMarked(cmd *exec.Cmd, _ mark) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

func markInLimit(int) (mark, bool) { return 0, false }

// systemRoster returns the user's roster of running commands, which is in the folder for temporary files.
func systemRoster() roster {
	return roster(filepath.Join(os.TempDir(), "ralph-running-"+strconv.Itoa(os.Geteuid())))
}

// addToRoster records the command in the [roster], the folder that lists the running commands. It returns a function
// that removes the record again.
func (r *run) addToRoster() (remove func()) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", r.pid)
	if err != nil {
		return func() {} // The command has already ended.
	}
	return systemRoster().add(rosterEntry{r.mark, idOf(&info.Proc)})
}

func idOf(p *unix.ExternProc) processID {
	return processID{pid: int(p.P_pid), born: p.P_starttime.Nano() / 1000}
}

func adoptOrphans(bool) {}

func (*run) reapOrphans() {}

// mayHaveLeftovers reports whether the command may have left a process behind. To stay cheap, it examines only the
// processes that started after the run began.
func (r *run) mayHaveLeftovers() bool {
	table, err := processes()
	return err != nil || slices.ContainsFunc(table, func(p process) bool {
		return p.born >= r.began.UnixMicro() && r.owns(p.pid)
	})
}

func processes() ([]process, error) {
	const zombie = 5 // This is the value of SZOMB in <sys/proc.h>.
	infos, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	table := make([]process, len(infos))
	for i := range infos {
		p := &infos[i].Proc
		table[i] = process{
			processID: idOf(p),
			parent:    int(infos[i].Eproc.Ppid),
			zombie:    p.P_stat == zombie,
		}
	}
	return table, err
}

// environment returns the process's arguments and variables, separated by zero bytes.
func environment(pid int) []byte {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return data
}

// enlarge does nothing, because macOS grows a pipe by itself.
func enlarge(*os.File) {}

// Running lists the processes of the named program. The list is only for information: ralph never ends a process by
// its name.
func Running(name string) []Program {
	var found []Program
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range table {
		if unix.ByteSliceToString(table[i].Proc.P_comm[:]) == name {
			found = append(found, Program{Args: []string{name}})
		}
	}
	return found
}
