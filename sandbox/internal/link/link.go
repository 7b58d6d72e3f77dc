// Package link joins the host to a container over the standard streams of one exec. Commands, terminals, the proxy,
// forwarded ports and shared sockets all travel on it, so a container needs no network and no mount. When the link
// ends, for whatever reason, so do the commands that it started.
//
// The link uses the SSH transport for its channels and their flow control. The engine has already connected the two
// ends, so neither checks the other's identity.
package link

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"
)

// These are the kinds of SSH channel and request on a link. The host lets the container do only two things: hand over a
// connection that it has accepted, and ask at which ports a host name may be reached.
const (
	openRun    = "run"
	openDial   = "dial"
	askListen  = "listen"
	askSignal  = "signal"
	askResize  = "resize"
	askNames   = "names"
	askPorts   = "ports"
	tellCarry  = "carry"
	tellExit   = "exit"
	tellAccept = "accept"
)

// maxConnections is the most connections from a container that the host keeps open at once.
const maxConnections = 512

// PingEvery is how often the container's end of a link sends the host a ping, to find out whether the host is still
// there.
const PingEvery = 15 * time.Second

// ErrBroken says that the link is lost, because the container or the engine has stopped.
var ErrBroken = errors.New("lost the connection to the container")

// Stream is a connection whose sending half can be closed alone.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Link is the host's end of the connection to a container.
type Link struct {
	conn     ssh.Conn
	mu       sync.Mutex
	handlers map[string]func(Stream)
	names    *Names
	broken   atomic.Bool
}

// Open starts a link on the stdio of a process that calls [Serve].
func Open(stdio io.ReadWriteCloser) (*Link, error) {
	config := &ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()} //nolint:gosec // see the package comment
	// Curve25519 is the only key exchange that is offered, because it is the quickest.
	config.KeyExchanges = []string{ssh.KeyExchangeCurve25519}
	conn, channels, requests, err := ssh.NewClientConn(pipe{ReadWriteCloser: stdio}, "", config)
	if err != nil {
		return nil, err
	}
	l := &Link{conn: conn, handlers: map[string]func(Stream){}}
	go func() {
		l.answer(requests)
		l.broken.Store(true)
	}()
	go l.accept(channels)
	return l, nil
}

// Close ends the link. It does not wait for the ralph process in the container to exit.
func (l *Link) Close() { _ = l.conn.Close() }

// IsBroken reports whether the link is known to have ended.
func (l *Link) IsBroken() bool { return l.broken.Load() }

func (l *Link) accept(channels <-chan ssh.NewChannel) {
	slots := make(chan struct{}, maxConnections)
	for offer := range channels {
		handle := l.handler(offer)
		if handle == nil || len(slots) == cap(slots) {
			_ = offer.Reject(ssh.Prohibited, "")
			continue
		}
		channel, requests, err := offer.Accept()
		if err != nil {
			continue
		}
		go ssh.DiscardRequests(requests)
		slots <- struct{}{}
		go func() {
			handle(channel)
			_ = channel.Close()
			<-slots
		}()
	}
}

// listen is the host's request that the container listen for connections. If Port is 0, the container listens on a Unix
// socket whose path includes Name. Otherwise it uses the first free loopback port that is at least Port.
type listen struct {
	Name string
	Port int
}

// Listen listens in the container, calls `handle` for each connection, and returns the listener's address. If `port` is
// 0, it listens on a Unix socket. Otherwise it uses the first free TCP port that is at least `port`.
func (l *Link) Listen(name string, port int, handle func(Stream)) (string, error) {
	l.mu.Lock()
	l.handlers[name] = handle
	l.mu.Unlock()
	ok, answer, err := l.conn.SendRequest(askListen, true, encode(listen{name, port}))
	if err != nil {
		return "", ErrBroken
	} else if !ok {
		return "", fmt.Errorf("listen for %s in the container: %q", name, answer)
	}
	return string(answer), nil
}

// Dial connects to HOST:PORT from inside the container.
func (l *Link) Dial(address string) (Stream, error) {
	channel, requests, err := l.open(openDial, []byte(address))
	if err == nil {
		go ssh.DiscardRequests(requests)
	}
	return channel, err
}

func (l *Link) open(kind string, data []byte) (ssh.Channel, <-chan *ssh.Request, error) {
	channel, requests, err := l.conn.OpenChannel(kind, data)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, nil, fmt.Errorf("in the container: %q", refusal.Message)
	} else if err != nil {
		return nil, nil, ErrBroken
	}
	return channel, requests, nil
}

// Size is the size of a terminal.
type Size struct{ Rows, Cols uint16 }

// Command describes a program to run in the container.
type Command struct {
	Argv []string
	Dir  string
	// Env is added to the container's environment.
	Env []string
	// Terminal gives the command a terminal of this size, unless it is nil. All output then goes to Stdout.
	Terminal *Size
	// Contain says that any processes which the command leaves running are killed when it ends. Processes that the
	// container's user may not kill, such as root's, keep running.
	Contain bool

	Stdin          io.Reader   `json:"-"`
	Stdout, Stderr io.Writer   `json:"-"`
	Resize         <-chan Size `json:"-"`
}

// maxCommand is the greatest size of an encoded Command, in bytes. A Command must fit into one SSH packet.
const maxCommand = 250 << 10

// Run runs a command in the container, and returns its exit code. If a signal killed the command, the code is 128 plus
// the signal's number. If ctx ends, or if the command's output cannot be written, the command is interrupted and then
// killed.
func (l *Link) Run(ctx context.Context, c Command) (int, error) {
	data := encode(c)
	if len(data) > maxCommand {
		return 0, fmt.Errorf("the command and its environment are larger than %d KiB", maxCommand>>10)
	}
	channel, requests, err := l.open(openRun, data)
	if err != nil {
		return 0, err
	}
	defer func() { _ = channel.Close() }()
	go func() {
		if c.Stdin != nil {
			_, _ = io.Copy(channel, c.Stdin)
		}
		_ = channel.CloseWrite()
	}()
	var output errgroup.Group
	deliver := func(w io.Writer, r io.Reader) error {
		_, err := io.Copy(cmp.Or(w, io.Discard), r)
		if err != nil {
			_, _ = channel.SendRequest(askSignal, false, nil)
			_, _ = io.Copy(io.Discard, r)
		}
		return err
	}
	output.Go(func() error { return deliver(c.Stdout, channel) })
	output.Go(func() error { return deliver(c.Stderr, channel.Stderr()) })

	code, err := 0, ErrBroken
	var overdue <-chan time.Time
	for stop := ctx.Done(); ; {
		select {
		case request, ok := <-requests:
			if !ok {
				return code, cmp.Or(err, output.Wait())
			} else if request.Type == tellExit && len(request.Payload) == 1 {
				code, err = int(request.Payload[0]), nil
			}
		case size := <-c.Resize:
			_, _ = channel.SendRequest(askResize, false, encode(size))
		case <-stop:
			_, _ = channel.SendRequest(askSignal, false, nil)
			stop, overdue = nil, time.After(2*grace)
		case <-overdue:
			l.Close()
		}
	}
}

// grace is the time that a command gets between a polite signal and SIGKILL.
const grace = 10 * time.Second

// Splice copies data in both directions between a and b, until both have reached the end of their input or either
// fails. It then closes both.
func Splice(a, b io.ReadWriteCloser) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	pump := func(to, from io.ReadWriteCloser) {
		_, err := io.Copy(to, from)
		if half, ok := to.(Stream); !ok || err != nil || half.CloseWrite() != nil {
			closeBoth()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { pump(a, b) })
	pump(b, a)
	other.Wait()
	closeBoth()
}

func encode[T any](value T) []byte {
	// Only this package's plain structs are encoded, which cannot fail.
	data, _ := json.Marshal(value)
	return data
}

// pipe presents the standard streams as a net.Conn. It does not support deadlines, which the SSH transport never sets.
type pipe struct{ io.ReadWriteCloser }

func (pipe) LocalAddr() net.Addr              { return &net.UnixAddr{} }
func (pipe) RemoteAddr() net.Addr             { return &net.UnixAddr{} }
func (pipe) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (pipe) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (pipe) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
