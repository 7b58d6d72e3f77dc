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

// macOS has no subreaper and no way to read another process's limits, so a
// descendant is known by its session, its environment and its ancestry alone.

func startMarked(cmd *exec.Cmd, _ mark) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

func indelibleMark(int) (mark, bool) { return 0, false }

// systemRoster is in the user's own folder for temporary files.
func systemRoster() roster {
	return roster(filepath.Join(os.TempDir(), "ralph-running-"+strconv.Itoa(os.Geteuid())))
}

// enrol puts the run on the roster, and returns what takes it off.
func (r *run) enrol() (leave func()) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", r.pid)
	if err != nil {
		return func() {} // it has ended already
	}
	return systemRoster().add(entry{r.mark, idOf(&info.Proc)})
}

func idOf(p *unix.ExternProc) id { return id{pid: int(p.P_pid), born: p.P_starttime.Nano() / 1000} }

func adoptOrphans(bool) {}

func (*run) reapOrphans() {}

// mayHaveLeftovers looks only at processes that are younger than the run.
func (r *run) mayHaveLeftovers() bool {
	table, err := processes()
	return err != nil || slices.ContainsFunc(table, func(p process) bool {
		return p.born >= r.began.UnixMicro() && r.owns(p.pid)
	})
}

func processes() ([]process, error) {
	const zombie = 5 // SZOMB
	infos, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	table := make([]process, len(infos))
	for i := range infos {
		p := &infos[i].Proc
		table[i] = process{
			id:     idOf(p),
			parent: int(infos[i].Eproc.Ppid),
			zombie: p.P_stat == zombie,
		}
	}
	return table, err
}

// environment returns the process's arguments and variables, separated by zero bytes.
func environment(pid int) []byte {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return data
}

// enlarge does nothing: macOS sizes a pipe by itself.
func enlarge(*os.File) {}

// Running lists the processes of the program with that name. It is for looking only: nothing is ended by name.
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
