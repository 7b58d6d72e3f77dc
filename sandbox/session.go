package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"ralph/loop"
	"ralph/sandbox/engine"
	"ralph/sandbox/internal/link"
)

// ServeCommand is the hidden subcommand of `ralph sandbox` that must call [Serve].
const ServeCommand = "serve"

// Serve is the container's end of a session.
func Serve(stdin io.Reader, stdout io.Writer) error {
	return link.Serve(struct {
		io.ReadCloser
		io.Writer
	}{closable(stdin), stdout})
}

// closable returns a reader whose Close ends a Read in progress, as that of a standard stream does not.
func closable(r io.Reader) io.ReadCloser {
	pipe, w := io.Pipe()
	go func() {
		_, err := io.Copy(w, r)
		_ = w.CloseWithError(err)
	}()
	return pipe
}

// session is one exec in a running container, with everything that travels over it.
type session struct {
	*container
	link *link.Link
	// early gives the link of dialEarly, or nil.
	early func() *link.Link
	// env is every command's. It holds no credential.
	env []string
	// alive lasts until the session is left.
	alive    context.Context //nolint:containedctx // the session's own lifetime
	end      context.CancelFunc
	cleanups []func() error
}

// atEnd has cleanup run when the session is left, before those that were added earlier.
func (s *session) atEnd(cleanup func() error) { s.cleanups = append(s.cleanups, cleanup) }

func (s *session) leave() error {
	s.end()
	var errs []error
	for _, cleanup := range slices.Backward(s.cleanups) {
		errs = append(errs, cleanup())
	}
	s.cleanups = nil
	return errors.Join(errs...)
}

// dial starts ralph in a container, and links to it.
func (s *Sandbox) dial(ctx context.Context, id, user string) (*link.Link, error) {
	process, err := s.engine.Exec(ctx, id, user, []string{insideBinary, "sandbox", ServeCommand})
	var l *link.Link
	if err == nil {
		defer context.AfterFunc(ctx, func() { _ = process.Close() })()
		l, err = link.Open(process)
	}
	if err == nil || ctx.Err() != nil {
		return l, errors.Join(err, ctx.Err())
	}
	if now, _ := s.engine.Container(ctx, id); now.ID != "" && !now.Running {
		return nil, loop.Problemf("the container stopped as soon as it started (%q): its command must keep running",
			strings.TrimSpace(s.engine.LastWords(ctx, id))).
			Fix("see overrideCommand")
	}
	return nil, loop.Problemf("start ralph in the container as user %q: %v", user, err).
		Fix("the image must have that user, and ralph must be built with CGO_ENABLED=0")
}

// dialEarly starts the exec in the container as it was last seen. That is the
// slow part of a warm start, and so it overlaps the checks that mostly find nothing changed.
func (s *session) dialEarly(ctx context.Context) {
	if s.role != roleShell || !s.record.Started {
		return
	}
	id, user := s.record.ID, s.user()
	s.early = sync.OnceValue(func() *link.Link {
		l, _ := s.dial(ctx, id, user) // open tries again, and reports
		return l
	})
	go s.early()
	s.atEnd(func() error {
		if l := s.early(); l != nil {
			l.Close()
		}
		return nil
	})
}

// open links to the container, connects it, and runs the lifecycle commands that are due.
func (s *session) open(ctx context.Context, container engine.Container) (err error) {
	if s.early != nil && container.StartedAt == s.record.StartedAt {
		s.link = s.early()
	}
	if s.link == nil {
		if s.link, err = s.dial(ctx, container.ID, s.user()); err != nil {
			return err
		}
	}
	s.atEnd(func() error { s.link.Close(); return nil })
	network, err := s.connect()
	if err != nil {
		return err
	}
	sockets, err := s.shareSockets()
	if err != nil {
		return err
	}
	setEnv := func() {
		own := s.record.Image.Container.ExecEnv(s.record.Probed, container.Env, s.options.LookupEnv)
		// Claude Code refuses its bypass flag to root unless IS_SANDBOX is set.
		s.env = slices.Concat(own, []string{"IS_SANDBOX=1"}, network, sockets)
	}
	setEnv()
	if r := &s.record; r.StartedAt != container.StartedAt || !r.Started {
		r.StartedAt, r.Started = container.StartedAt, false
		if err := s.setUp(ctx, setEnv); err != nil {
			return err
		}
	}
	return s.runHooks(ctx, attachHooks)
}

// maxAnswer bounds the output of a command that ralph runs for itself.
const maxAnswer = 1 << 20

// script runs one of ralph's own shell scripts and returns its output. Its arguments are $1 and on.
func (s *session) script(ctx context.Context, stdin io.Reader, script string, args ...string) ([]byte, error) {
	stdout := bounded{room: maxAnswer}
	err := s.stream(ctx, stdin, &stdout, script, args...)
	return stdout.data, err
}

// stream is script for output of any size.
func (s *session) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	stderr := bounded{room: maxAnswer}
	code, err := s.link.Run(ctx, link.Command{
		Argv: append([]string{"/bin/sh", "-ec", script, "ralph"}, args...), Env: s.env, Stdin: stdin, Stdout: stdout, Stderr: &stderr,
	})
	if err == nil && code != 0 {
		return fmt.Errorf("exit code %d: %s", code, loop.Headline(string(stderr.data)))
	}
	return err
}

// bounded is a buffer that fails once it is full.
type bounded struct {
	data []byte
	room int
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.room -= len(data); b.room < 0 {
		return 0, bytes.ErrTooLarge
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

// maxLine is where a line of progress is broken.
const maxLine = 4 << 10

// lines hands what is written to it to emit, a line at a time.
type lines struct {
	emit    func(string)
	mu      sync.Mutex
	partial []byte
}

func (l *lines) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, char := range data {
		if char != '\n' && char != '\r' {
			l.partial = append(l.partial, char)
		}
		if char == '\n' || char == '\r' || len(l.partial) == maxLine {
			l.flush()
		}
	}
	return len(data), nil
}

func (l *lines) flush() {
	if len(l.partial) > 0 {
		l.emit(string(l.partial))
	}
	l.partial = l.partial[:0]
}
