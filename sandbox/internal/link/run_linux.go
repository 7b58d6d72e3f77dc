package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// maxBuffered is the most bytes that the buffer of a pipe or a terminal can hold.
const maxBuffered = 1 << 20

// family keeps track of the commands that this process has started. This process adopts orphans, so any child that it
// did not start is one that a command has left behind. Such children are killed when a command with [Command.Contain]
// ends.
type family struct {
	mu      sync.Mutex
	started map[int]bool
	adopt   sync.Once
}

func (f *family) run(offer ssh.NewChannel) {
	var c Command
	err := json.Unmarshal(offer.ExtraData(), &c)
	var p *process
	if err == nil {
		p, err = f.start(c)
	}
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	channel, requests, err := offer.Accept()
	if err != nil {
		p.signal(syscall.SIGKILL)
		f.wait(p, c.Contain)
		return
	}
	go p.obey(requests)
	go p.feed(channel)
	var output sync.WaitGroup
	output.Go(func() { drain(channel, p.stdout) })
	if p.stderr != nil {
		output.Go(func() { drain(channel.Stderr(), p.stderr) })
	}
	code := f.wait(p, c.Contain)
	output.Wait()
	_, _ = channel.SendRequest(tellExit, false, []byte{code})
	_ = channel.Close()
}

// process is a running command. With a terminal, stdin and stdout are one file and stderr is nil.
type process struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *os.File
	ended                 chan struct{}
}

func (f *family) start(c Command) (*process, error) {
	if c.Contain {
		f.adopt.Do(f.adoptOrphans)
	}
	// The folder is checked here, because the error from starting the command would wrongly say that the program is
	// missing.
	if _, err := os.Stat(c.Dir); c.Dir != "" && errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no folder %s to run in; check the devcontainer's workspaceFolder", c.Dir)
	}
	// The command is started through a shell, which looks the program up on the command's own PATH, and exits with 127
	// if it is not there.
	args := append([]string{"-c", `exec "$@"`, "ralph"}, c.Argv...)
	cmd := exec.Command("/bin/sh", args...)
	cmd.Dir, cmd.Env = c.Dir, append(os.Environ(), c.Env...)
	p := &process{cmd: cmd, ended: make(chan struct{})}
	f.mu.Lock()
	defer f.mu.Unlock()
	var err error
	if c.Terminal == nil {
		err = p.startPiped()
	} else {
		err = p.startOnTerminal(*c.Terminal)
	}
	if err == nil {
		f.started[cmd.Process.Pid] = true
	}
	return p, err
}

func (p *process) startPiped() error {
	var r, w [3]*os.File
	for i := range r {
		var err error
		if r[i], w[i], err = os.Pipe(); err != nil {
			return err
		}
	}
	defer func() { _, _, _ = r[0].Close(), w[1].Close(), w[2].Close() }()
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = r[0], w[1], w[2]
	p.stdin, p.stdout, p.stderr = w[0], r[1], r[2]
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return p.cmd.Start()
}

func (p *process) startOnTerminal(size Size) error {
	blocking, err := pty.StartWithSize(p.cmd, &pty.Winsize{Rows: size.Rows, Cols: size.Cols})
	if err != nil {
		return err
	}
	defer func() { _ = blocking.Close() }()
	// The terminal's descriptor is duplicated and made non-blocking, because drain needs a read deadline, and only a
	// non-blocking file obeys one.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_ = unix.SetNonblock(fd, true)
	p.stdin = os.NewFile(uintptr(fd), "terminal")
	p.stdout = p.stdin
	return nil
}

func (p *process) feed(input io.Reader) {
	_, _ = io.Copy(p.stdin, input)
	if p.stdin != p.stdout {
		_ = p.stdin.Close()
	}
}

// drain copies a command's output until [family.wait] interrupts it with a read deadline, and then copies what is still
// buffered. It cannot wait for the end of the output, because a daemon may hold the pipe open.
func drain(to io.Writer, from *os.File) {
	defer func() { _ = from.Close() }()
	if _, err := io.Copy(to, from); errors.Is(err, io.EOF) {
		// The host has gone. The rest of the output is discarded, so that the command does not block on a write while
		// it stops.
		_, _ = io.Copy(io.Discard, from)
	} else if raw, rawErr := from.SyscallConn(); rawErr == nil && errors.Is(err, os.ErrDeadlineExceeded) {
		buffer := make([]byte, 64<<10)
		for left, n := maxBuffered, 1; left > 0 && n > 0; left -= n {
			_ = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), buffer) })
			_, _ = to.Write(buffer[:max(n, 0)])
		}
	}
}

// obey carries out the host's requests to interrupt the command or to resize its terminal. When the channel of requests
// closes, the host has gone, so obey stops the command.
func (p *process) obey(requests <-chan *ssh.Request) {
	for request := range requests {
		var size Size
		if request.Type == askSignal {
			go p.stop(syscall.SIGINT)
		} else if raw, err := p.stdin.SyscallConn(); err == nil && json.Unmarshal(request.Payload, &size) == nil {
			_ = raw.Control(func(fd uintptr) {
				_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Cols})
			})
		}
	}
	p.stop(syscall.SIGTERM)
}

func (p *process) stop(first syscall.Signal) {
	if p.stderr == nil {
		// A command on a terminal gets SIGHUP, because an interactive shell ignores SIGINT and SIGTERM.
		first = syscall.SIGHUP
	}
	p.signal(first)
	select {
	case <-p.ended:
	case <-time.After(grace):
		p.signal(syscall.SIGKILL)
	}
}

func (p *process) signal(sig syscall.Signal) {
	select {
	case <-p.ended:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, sig)
	}
}

func (f *family) wait(p *process, contain bool) byte {
	_ = p.cmd.Wait()
	close(p.ended)
	f.mu.Lock()
	delete(f.started, p.cmd.Process.Pid)
	f.mu.Unlock()
	// Orphans are killed until none is left, because the children of a killed orphan become orphans in turn.
	for contain && f.reap(true) {
		time.Sleep(time.Millisecond)
	}
	for _, file := range []*os.File{p.stdout, p.stderr} {
		_ = file.SetReadDeadline(time.Now())
	}
	status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + byte(status.Signal())
	}
	return byte(status.ExitStatus())
}

func (f *family) adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	go func() {
		for range deaths {
			f.reap(false)
		}
	}()
}

// reap collects the orphaned processes that have died. If `kill` is set, it first kills the orphans, and reports
// whether it killed any. It cannot kill a process that belongs to root.
func (f *family) reap(kill bool) (killed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pid := range children() {
		if !f.started[pid] {
			killed = kill && syscall.Kill(pid, syscall.SIGKILL) == nil || killed
			_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
		}
	}
	return killed
}

func children() []int {
	var pids []int
	self := strconv.Itoa(os.Getpid())
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		// The process's name is in parentheses, and may contain any character. The two fields after the last ")" are
		// the process's state and its parent's id.
		fields := strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
		if len(fields) > 1 && fields[1] == self {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}
