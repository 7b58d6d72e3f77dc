package kube

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"ralph/loop"
	"ralph/loop/tail"
	"ralph/sandbox"
	"ralph/sandbox/internal/link"
)

// exec runs a program in a container of the pod, until the program or ctx ends.
//
// A nil error does not prove that the program succeeded. An exec reports success when its node dies, and may lose the
// end of the output. So a [link.Link] carries exit codes itself, and a script that runs without a link ends its output
// with [endMark].
func (p *pod) exec(ctx context.Context, container string, argv []string, streams remotecommand.StreamOptions) error {
	request := p.client.pods(http.MethodPost).Timeout(0).Name(p.name).SubResource("exec").Param("container", container).
		Param("stdin", "true").Param("stdout", "true").Param("stderr", "true")
	for _, word := range argv {
		request.Param("command", word)
	}
	// The exec tries a WebSocket first. Like kubectl, it falls back on SPDY if the cluster is old or a proxy does not
	// pass WebSockets.
	socket, err := remotecommand.NewWebSocketExecutor(p.client.config, http.MethodGet, request.URL().String())
	if err != nil {
		return err
	}
	spdy, err := remotecommand.NewSPDYExecutor(p.client.config, http.MethodPost, request.URL())
	if err != nil {
		return err
	}
	either, err := remotecommand.NewFallbackExecutor(socket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.alive, cancel)()
	return either.StreamWithContext(ctx, streams)
}

// isRefusedExec reports whether the cluster has forbidden an exec. It looks at the error's text, because for an exec
// client-go passes on only the text of the cluster's answer.
func isRefusedExec(err error) bool {
	return err != nil && strings.Contains(err.Error(), "is forbidden: ")
}

// dialWorkspace returns a link to ralph in the workspace's container. It implements [sandbox.Instance.Dial], and
// ignores the user's name because a pod has only one user.
func (p *pod) dialWorkspace(ctx context.Context, _ string) (*link.Link, error) {
	p.mu.Lock()
	first := p.first
	p.first = nil
	p.mu.Unlock()
	if first != nil {
		return first, nil
	}
	return p.dial(ctx, workspaceContainer)
}

// dial starts ralph in a container, and links to it. If any link breaks, the whole pod is given up.
func (p *pod) dial(ctx context.Context, container string) (*link.Link, error) {
	argv := []string{insideBinary, "sandbox", sandbox.ServeCommand}
	if container == workspaceContainer {
		argv = append([]string{"/bin/sh", "-c", ". " + envFile + `; exec "$@"`, "ralph"}, argv...)
	}
	var stderr tail.Buffer
	s := openStream(func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
		return p.exec(ctx, container, argv, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	}, p.cut)
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	l, err := link.Open(s)
	if err != nil {
		_ = s.Close()
		failure := fmt.Errorf("%w: start ralph there: %w %s", link.ErrBroken, err, stderr.LastLine())
		return nil, cmp.Or(ctx.Err(), failure)
	}
	return l, nil
}

// missedPings is how many ping intervals in a row may pass in silence before ralph treats a link as broken. The limit
// is needed because an exec does not end by itself when its node stops answering.
const missedPings = 3

// stream is the standard input and output of a program that serves a link.
type stream struct {
	input           *io.PipeWriter
	output          *io.PipeReader
	stop            context.CancelFunc
	isHeard, isShut atomic.Bool
}

// openStream runs the function `program` in a goroutine, and returns a stream that is connected to its input and
// output. It calls `broken` if the program ends, or sends nothing for too long, before the stream is closed.
func openStream(program func(ctx context.Context, stdin io.Reader, stdout io.Writer) error, broken func()) *stream {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	ctx, stop := context.WithCancel(context.Background())
	s := &stream{input: input, output: output, stop: stop}
	go func() {
		err := cmp.Or(program(ctx, stdin, stdout), io.EOF)
		stop()
		if !s.isShut.Load() {
			broken()
		}
		_ = stdin.CloseWithError(err)
		_ = stdout.CloseWithError(err)
	}()
	go func() {
		for missed := 0; missed < missedPings && pause(ctx, link.PingEvery); {
			missed++
			if s.isHeard.Swap(false) {
				missed = 0
			}
		}
		stop()
	}()
	return s
}

func (s *stream) Read(data []byte) (int, error) {
	n, err := s.output.Read(data)
	s.isHeard.Store(true)
	return n, err
}

func (s *stream) Write(data []byte) (int, error) { return s.input.Write(data) }

// Close ends the exec. That closes the program's input, and the program then stops everything that it has started.
func (s *stream) Close() error {
	s.isShut.Store(true)
	s.stop()
	// The error is ignored, because closing a pipe never fails.
	_ = s.input.Close()
	return s.output.Close()
}

// failure is the error of one of ralph's own programs that ran and exited with a code other than 0.
type failure struct {
	code  int
	words string
}

func (f *failure) Error() string { return fmt.Sprintf("exit code %d: %s", f.code, f.words) }

// run runs one of ralph's own programs over a link. Any exit code but 0 is an error.
func run(ctx context.Context, l *link.Link, stdin io.Reader, stdout io.Writer, argv ...string) error {
	var stderr tail.Buffer
	code, err := l.Run(ctx, link.Command{Argv: argv, Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	if err == nil && code != 0 {
		return cmp.Or[error](ctx.Err(), &failure{code, loop.Headline(stderr.LastLine())})
	}
	return err
}

// guest returns the command line that runs one of ralph's own commands in a container.
func guest(command string) []string { return []string{insideBinary, "sandbox", command} }

// maxAnswer bounds the output of a program that ralph runs for itself.
const maxAnswer = 1 << 20

// limited is a writer that fails once more than `room` bytes have been written to it.
type limited struct {
	to   io.Writer
	room int
}

func (l *limited) Write(data []byte) (int, error) {
	if l.room -= len(data); l.room < 0 {
		return 0, bytes.ErrTooLarge
	}
	return l.to.Write(data)
}
