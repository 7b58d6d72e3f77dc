package proc

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// TestMain lets the test binary play a ralph that runs a script, or one that sweeps.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 4 && os.Args[1] == "run":
		_, _ = Run(context.Background(), Command{Argv: Shell(os.Args[3]), Owner: os.Args[2], Stdout: os.Stdout})
	case len(os.Args) == 3 && os.Args[1] == "sweep":
		fmt.Println(Sweep(os.Args[2]))
	default:
		m.Run()
	}
}

// escapes holds shell scripts that each start a process which tries to outlive the script. That process prints its pid
// once it has detached itself.
var escapes = map[string]string{
	"background":        `sh -c 'echo $$; exec sleep 300' &`,
	"setsid":            `setsid sh -c 'echo $$; exec sleep 300' &`,
	"setsid and no env": `(env -i setsid sh -c 'echo $$; exec sleep 300' &) ;`,
	"ignores signals":   `setsid sh -c 'trap "" INT TERM; echo $$; exec sleep 300' &`,
	"stopped":           `setsid sh -c 'echo $$; kill -STOP $$' &`,
	"nested ralph":      os.Args[0] + ` run inner 'env -i setsid sh -c "echo \$\$; exec sleep 300" & wait' &`,
}

// running is a script in progress that has printed a pid.
type running struct {
	pid   int
	stdin io.Closer
	exit  chan Exit
}

func begin(ctx context.Context, t *testing.T, owner, script string) running {
	t.Helper()
	outR, outW := io.Pipe()
	inR, inW := io.Pipe()
	r := running{stdin: inW, exit: make(chan Exit, 1)}
	go func() {
		exit, err := Run(ctx, Command{
			Argv: Shell(script), Stdin: inR, Stdout: outW, Owner: owner, Grace: 100 * time.Millisecond,
		})
		outW.CloseWithError(err)
		r.exit <- exit
	}()
	r.pid = readPID(t, outR)
	_ = outR.Close()
	return r
}

func readPID(t *testing.T, r io.Reader) int {
	t.Helper()
	line, err := bufio.NewReader(r).ReadString('\n')
	pid, _ := strconv.Atoi(strings.TrimSpace(line))
	if pid == 0 {
		t.Fatalf("read a pid: %q, %v", line, err)
	}
	return pid
}

func alive(pid int) bool {
	stat := string(procFile(pid, "stat"))
	return stat != "" && !strings.Contains(stat, ") Z ")
}

func TestNothingOutlivesRun(t *testing.T) {
	for name, escape := range escapes {
		for _, cancelled := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/cancelled=%v", name, cancelled), func(t *testing.T) {
				t.Parallel()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				r := begin(ctx, t, "", escape+" read line; exit 7")
				if cancelled {
					cancel()
				} else {
					_ = r.stdin.Close()
				}
				exit := <-r.exit
				if exit.Stopped != cancelled || !cancelled && exit.Code != 7 {
					t.Errorf("exit = %+v", exit)
				}
				if alive(r.pid) {
					t.Errorf("process %d is still alive", r.pid)
				}
			})
		}
	}
}

func TestSignalsEscalate(t *testing.T) {
	for ignored, want := range map[string]int{"USR1": 130, "INT": 143, "INT TERM": 137} {
		ctx, cancel := context.WithCancel(t.Context())
		r := begin(ctx, t, "", `exec env --default-signal sh -c 'trap "" `+ignored+`; echo $$; exec sleep 300'`)
		cancel()
		if exit := <-r.exit; exit.Code != want || !exit.Stopped {
			t.Errorf("ignoring %s: exit = %+v, want code %d", ignored, exit, want)
		}
	}
}

func TestRunsLeaveEachOtherAlone(t *testing.T) {
	owner := rand.Text()
	service := begin(t.Context(), t, owner, escapes["setsid and no env"]+" read line")
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 10 {
				exit, err := Run(t.Context(), Command{Argv: Shell("setsid sleep 300 & exit 3"), Owner: owner})
				if err != nil || exit.Code != 3 {
					t.Errorf("Run = %+v, %v", exit, err)
				}
			}
		})
		wg.Go(func() {
			for range 10 {
				if err := exec.Command("sleep", "0.01").Run(); err != nil {
					t.Errorf("a plain child: %v", err)
				}
			}
		})
	}
	wg.Wait()
	if n, err := Sweep(owner); n != 0 || err != nil || !alive(service.pid) {
		t.Errorf("Sweep = %d, %v; the service is alive: %v", n, err, alive(service.pid))
	}
	_ = service.stdin.Close()
	<-service.exit
	if err := syscall.Kill(service.pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the service was not ended and reaped: %v", err)
	}
}

func TestOrphansAreReapedWhileTheCommandRuns(t *testing.T) {
	script := `pid=$(sleep 300 >/dev/null & echo $!); kill $pid; while kill -0 $pid; do sleep 0.02; done`
	if exit, err := Run(t.Context(), Command{Argv: Shell(script)}); err != nil || exit != (Exit{}) {
		t.Errorf("Run = %+v, %v", exit, err)
	}
}

func TestSweepAfterKill(t *testing.T) {
	for _, name := range []string{"setsid", "setsid and no env", "stopped"} {
		owner := rand.Text()
		ralph := exec.Command(os.Args[0], "run", owner, escapes[name]+" sleep 300")
		out, _ := ralph.StdoutPipe()
		if err := ralph.Start(); err != nil {
			t.Fatal(err)
		}
		pid := readPID(t, out)
		_ = ralph.Process.Kill()
		_ = ralph.Wait()
		if n, err := Sweep("another loop"); n != 0 || err != nil || !alive(pid) {
			t.Errorf("%s: sweeping another owner = %d, %v", name, n, err)
		}
		if n, err := Sweep(owner); n == 0 || err != nil || alive(pid) {
			t.Errorf("%s: Sweep = %d, %v; alive: %v", name, n, err, alive(pid))
		}
	}
}

func TestCommandIsSignalledWhenRalphIsKilled(t *testing.T) {
	ralph := exec.Command(os.Args[0], "run", "", "echo $$; exec sleep 300")
	out, _ := ralph.StdoutPipe()
	if err := ralph.Start(); err != nil {
		t.Fatal(err)
	}
	pid := readPID(t, out)
	_ = ralph.Process.Kill()
	_, _ = io.Copy(io.Discard, out) // The output ends when the command has exited.
	_ = ralph.Wait()
	if len(environment(pid)) > 0 {
		t.Errorf("process %d is still running", pid)
	}
}

func TestSweepSparesItsCallerAndAncestors(t *testing.T) {
	owner := rand.Text()
	var out strings.Builder
	script := os.Args[0] + " sweep " + owner + "; echo alive"
	_, err := Run(t.Context(), Command{Argv: Shell(script), Owner: owner, Stdout: &out})
	if want := "0 <nil>\nalive\n"; err != nil || out.String() != want {
		t.Errorf("output = %q, %v; want %q", out.String(), err, want)
	}
}

func TestStreams(t *testing.T) {
	big, dir := strings.Repeat("x", 3<<20), t.TempDir()
	for script, want := range map[string]string{
		"cat":                        big,
		"echo unread":                "unread\n",
		"echo 1; echo 2 >&2; echo 3": "1\n2\n3\n",
		"echo $ADDED $PWD":           "yes " + dir + "\n",
	} {
		var out strings.Builder
		c := Command{
			Argv: Shell(script), Dir: dir, Env: []string{"ADDED=yes"},
			Stdin: strings.NewReader(big), Stdout: &out, Stderr: &out,
		}
		if exit, err := Run(t.Context(), c); err != nil || exit.Code != 0 || out.String() != want {
			t.Errorf("%s: %+v, %v, output %.40q", script, exit, err, out.String())
		}
	}
}

func TestOutputHeldOpenByAStrangerDoesNotBlock(t *testing.T) {
	r := begin(t.Context(), t, "", "echo $$; read line; head -c 1000000 /dev/zero")
	held, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", r.pid), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	_ = r.stdin.Close()
	if exit := <-r.exit; exit.Code != 0 {
		t.Errorf("exit = %+v, although only our writer failed", exit)
	}
}

func TestStartErrorsNameTheCause(t *testing.T) {
	for want, c := range map[string]Command{
		"no-such-program": {Argv: []string{"no-such-program"}, Stdout: io.Discard},
		"no-such-folder":  {Argv: Shell("true"), Dir: "no-such-folder"},
		"empty":           {},
	} {
		if _, err := Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want it to name %s", err, want)
		}
	}
}

func TestDetach(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	pid, err := Detach(Shell("echo $WORD; exec sleep 300"), "", []string{"WORD=hello"}, log)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Kill(pid, syscall.SIGKILL) }()
	for text := []byte(nil); string(text) != "hello\n"; text, _ = os.ReadFile(log) {
		if _, err := Run(t.Context(), Command{Argv: Shell("sleep 300 &")}); err != nil || !alive(pid) {
			t.Fatalf("a run ended the detached process: %v", err)
		}
	}
	if session(pid) != pid {
		t.Error("it has no session of its own")
	}
}

func BenchmarkRun(b *testing.B) {
	b.Run("os/exec", func(b *testing.B) {
		for b.Loop() {
			cmd := exec.Command("/bin/true")
			cmd.Stdin, cmd.Stdout = strings.NewReader("prompt"), io.Discard
			_ = cmd.Run()
		}
	})
	b.Run("proc", func(b *testing.B) {
		for b.Loop() {
			c := Command{Argv: []string{"/bin/true"}, Stdin: strings.NewReader("prompt"), Stdout: io.Discard}
			_, _ = Run(b.Context(), c)
		}
	})
}
