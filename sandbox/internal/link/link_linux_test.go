package link

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

type stdio struct {
	io.Reader
	io.WriteCloser
}

// TestMain plays the container's end when it is started as one.
func TestMain(m *testing.M) {
	if os.Getenv("LINK_SERVE") != "" {
		_ = Serve(stdio{os.Stdin, os.Stdout})
		return
	}
	os.Exit(m.Run())
}

func open(t *testing.T) (*Link, *exec.Cmd) {
	t.Helper()
	server := exec.Command(os.Args[0])
	server.Env = append(os.Environ(), "LINK_SERVE=1", "TMPDIR=/tmp")
	in, _ := server.StdinPipe()
	out, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	l, err := Open(stdio{out, in})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close(); _ = server.Wait() })
	return l, server
}

func sh(script string) []string { return []string{"sh", "-c", script} }

// background runs c, and returns its lines of output and a way to its result.
func background(ctx context.Context, l *Link, c Command) (*bufio.Scanner, func() (int, error)) {
	r, w := io.Pipe()
	c.Stdout = w
	var code int
	var err error
	go func() {
		code, err = l.Run(ctx, c)
		_ = w.Close()
	}()
	return bufio.NewScanner(r), func() (int, error) {
		_, _ = io.Copy(io.Discard, r)
		return code, err
	}
}

func alive(t *testing.T, pid string) bool {
	t.Helper()
	number, err := strconv.Atoi(strings.TrimSpace(pid))
	if err != nil {
		t.Fatal(err)
	}
	return syscall.Kill(number, 0) == nil
}

func TestRunCarriesStreamsAndExitCode(t *testing.T) {
	l, _ := open(t)
	input := bytes.Repeat([]byte("0123456789"), 500_000)
	var stdout, stderr bytes.Buffer
	code, err := l.Run(t.Context(), Command{
		Argv: sh(`cat; echo "$A $PWD" >&2; exit 7`), Dir: "/", Env: []string{"A=a b"},
		Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr,
	})
	if code != 7 || err != nil || !bytes.Equal(stdout.Bytes(), input) || stderr.String() != "a b /\n" {
		t.Errorf("got %d, %v, %d bytes, %q", code, err, stdout.Len(), &stderr)
	}
	if code, _ := l.Run(t.Context(), Command{Argv: []string{"no-such-program"}}); code != 127 {
		t.Errorf("a missing program gave %d", code)
	}
	_, err = l.Run(t.Context(), Command{Argv: sh("true"), Dir: "/absent"})
	if err == nil || !strings.Contains(err.Error(), "no folder /absent") {
		t.Errorf("a missing folder gave %v", err)
	}
	if code, _ := l.Run(t.Context(), Command{Argv: sh("kill -9 $$")}); code != 137 {
		t.Errorf("a killed program gave %d", code)
	}
	if _, err := l.Run(t.Context(), Command{Argv: []string{strings.Repeat("x", maxCommand)}}); err == nil {
		t.Error("a huge command was sent")
	}
}

func TestOnlyAContainedCommandLosesItsDaemons(t *testing.T) {
	l, _ := open(t)
	var kept, stopped bytes.Buffer
	daemon := sh("setsid sleep 20 & echo $!")
	_, _ = l.Run(t.Context(), Command{Argv: daemon, Stdout: &kept})
	_, _ = l.Run(t.Context(), Command{Argv: daemon, Stdout: &stopped, Contain: true})
	if !alive(t, kept.String()) || alive(t, stopped.String()) {
		t.Errorf("kept: %v, contained: %v", alive(t, kept.String()), alive(t, stopped.String()))
	}
	_, _ = l.Run(t.Context(), Command{Argv: sh("kill " + kept.String())})
}

func TestCommandsEndWithTheHost(t *testing.T) {
	l, server := open(t)
	lines, result := background(t.Context(), l, Command{Argv: sh("setsid sleep 60 & echo $!; wait"), Contain: true})
	lines.Scan()
	l.Close()
	if _, err := result(); !errors.Is(err, ErrBroken) {
		t.Errorf("got %v", err)
	}
	_ = server.Wait()
	if alive(t, lines.Text()) {
		t.Error("the daemon outlived the host")
	}
}

func TestCancelInterrupts(t *testing.T) {
	l, _ := open(t)
	ctx, cancel := context.WithCancel(t.Context())
	lines, result := background(ctx, l, Command{Argv: sh("trap 'exit 9' INT; echo ready; while :; do sleep 1; done")})
	lines.Scan()
	cancel()
	if code, err := result(); code != 9 || err != nil {
		t.Errorf("got %d, %v", code, err)
	}
}

func TestTerminalResizesAndTakesCtrlC(t *testing.T) {
	l, _ := open(t)
	keys, keyboard := io.Pipe()
	resize := make(chan Size)
	lines, result := background(t.Context(), l, Command{
		Argv:     sh(`trap 'stty size' WINCH; trap 'exit 3' INT; stty size; while :; do sleep 0.05; done`),
		Terminal: &Size{24, 80}, Stdin: keys, Resize: resize,
	})
	lines.Scan()
	if lines.Text() != "24 80" {
		t.Errorf("first size %q", lines.Text())
	}
	resize <- Size{50, 132}
	lines.Scan()
	if lines.Text() != "50 132" {
		t.Errorf("second size %q", lines.Text())
	}
	_, _ = keyboard.Write([]byte{3})
	if code, _ := result(); code != 3 {
		t.Errorf("exit code %d", code)
	}
}

func TestConnectionsCrossBothWaysWithHalfClose(t *testing.T) {
	l, _ := open(t)
	shout := func(s Stream) {
		all, _ := io.ReadAll(s)
		_, _ = s.Write(bytes.ToUpper(all))
	}
	ask := func(s Stream) string {
		_, _ = io.WriteString(s, "hello")
		_ = s.CloseWrite()
		answer, _ := io.ReadAll(s)
		return string(answer)
	}
	busy, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = busy.Close() }()
	address, err := l.Listen("tcp", busy.Addr().(*net.TCPAddr).Port, shout)
	if err != nil || address == busy.Addr().String() {
		t.Fatal(address, err)
	}
	stream, err := l.Dial(address)
	if err != nil || ask(stream) != "HELLO" {
		t.Errorf("over TCP: %v", err)
	}
	socket, _ := l.Listen("unix", 0, shout)
	conn, err := net.Dial("unix", socket)
	if err != nil || ask(conn.(Stream)) != "HELLO" {
		t.Errorf("over a socket: %v", err)
	}
}
