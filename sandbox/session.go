package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"ralph/loop"
	"ralph/sandbox/internal/link"
	"ralph/sandbox/internal/proxy"
)

// closable returns a reader whose Close interrupts a Read in progress. Closing a standard stream does not do that.
func closable(r io.Reader) io.ReadCloser {
	pipe, w := io.Pipe()
	go func() {
		_, err := io.Copy(w, r)
		_ = w.CloseWithError(err)
	}()
	return pipe
}

// session is the host's connection to a running container. It consists of one link, and the proxy and shared sockets
// that use that link.
type session struct {
	sandbox  *Sandbox
	instance Instance
	link     *link.Link
	// probed is the environment of the user's shell in the container. passed holds the variables for the proxy and the
	// shared sockets.
	probed map[string]string
	passed []string
	// proxy carries the container's network traffic. trust makes the container's programs accept the proxy's
	// certificates.
	proxy *proxy.Proxy
	trust trustStore
	// sidecars keeps the container's services up.
	sidecars *sidecarKeeper
	// alive is a context that ends when leave is called.
	alive    context.Context //nolint:containedctx // the session's own lifetime
	end      context.CancelFunc
	cleanups []func() error
}

// atEnd registers a function for leave to call when the session ends. The functions run in reverse order.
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

// leaveInto ends the session, and adds any error to *err. It is meant to be deferred.
func (s *session) leaveInto(err *error) {
	leaveErr := s.leave()
	*err = errors.Join(*err, leaveErr)
}

func (s *Sandbox) newSession(ctx context.Context) *session {
	started := &session{sandbox: s}
	started.trust.session = started
	started.alive, started.end = context.WithCancel(context.WithoutCancel(ctx))
	return started
}

// join links the session to a running container, and sets up its proxy and shared sockets. The parameter `early` is a
// link that is already open, or nil if join should open one. The parameter `packages` lists the hosts that the
// container may download from.
func (s *session) join(ctx context.Context, instance Instance, early *link.Link, packages []string) (err error) {
	s.instance, s.link = instance, early
	if s.link == nil {
		if s.link, err = instance.Dial(ctx, instance.User); err != nil {
			return err
		}
	}
	s.atEnd(func() error { s.link.Close(); return nil })
	s.sidecars = s.newSidecarKeeper()
	network, err := s.connect(ctx, packages)
	if err != nil {
		return err
	}
	sockets, err := s.shareSockets()
	s.passed = slices.Concat(network, sockets)
	return err
}

// env returns the variables that every command in the container gets. They include none of an agent's credentials.
func (s *session) env() []string {
	own := s.instance.Config.ExecEnv(s.probed, s.instance.Env, s.sandbox.options.LookupEnv)
	// IS_SANDBOX is set because Claude Code otherwise refuses to bypass its permission checks when it runs as root.
	return slices.Concat(own, []string{"IS_SANDBOX=1"}, s.sandbox.host().namedVariables(), s.passed)
}

// asRoot runs a script as root in the container. It may be called only if [Instance.HasRoot] is set. It opens a new
// link, unless the session's user is already root.
func (s *session) asRoot(ctx context.Context, stdin io.Reader, script string, args ...string) error {
	root := &session{sandbox: s.sandbox, instance: s.instance, link: s.link}
	if s.instance.User != "0" && s.instance.User != "root" {
		var err error
		if root.link, err = s.instance.Dial(ctx, "0"); err != nil {
			return err
		}
		defer root.link.Close()
	}
	return root.stream(ctx, stdin, nil, script, args...)
}

// maxAnswer is the most output, in bytes, of a command that ralph runs for its own purposes.
const maxAnswer = 1 << 20

// script runs one of ralph's own shell scripts in the container, and returns up to maxAnswer bytes of output. The
// script gets args as $1, $2 and so on.
func (s *session) script(ctx context.Context, stdin io.Reader, script string, args ...string) ([]byte, error) {
	stdout := bounded{room: maxAnswer}
	err := s.stream(ctx, stdin, &stdout, script, args...)
	return stdout.data, err
}

// stream runs one of ralph's own shell scripts in the container. Unlike script, it writes the output to stdout, so the
// output may have any size.
func (s *session) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	stderr := bounded{room: maxAnswer}
	code, err := s.link.Run(ctx, link.Command{
		Argv: append([]string{"/bin/sh", "-ec", script, "ralph"}, args...), Env: s.env(),
		Stdin: stdin, Stdout: stdout, Stderr: &stderr,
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

// maxLine is the length at which a line of progress is broken.
const maxLine = 4 << 10

// lines is a writer that calls emit with each line.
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
