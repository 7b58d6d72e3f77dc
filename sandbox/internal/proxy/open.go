package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// tlsHandshake is the first byte that a TLS client sends.
const tlsHandshake = 0x16

// open acts as the server for the client's connection `near`, and decrypts it if it is TLS. It forwards the HTTP
// requests that the policy allows. The parameter `early` holds the bytes that have already been read from `near`. Every
// request goes to the target `to`, whichever host the request itself names.
func (p *Proxy) open(ctx context.Context, near io.ReadWriteCloser, early []byte, to Rule) error {
	from := bufio.NewReader(io.MultiReader(bytes.NewReader(early), near))
	first, err := from.Peek(4)
	if err != nil {
		return nil // a client that leaves without a word has asked for nothing
	}
	secure := first[0] == tlsHandshake
	if !secure && !slices.Contains(strings.Split("GET ,HEAD,POST,PUT ,PATC,DELE,OPTI", ","), string(first)) {
		return &Denial{Target: to.String(), Why: "only HTTP passes"}
	}
	conn, flushed := withDeadlines(from, near)
	defer flushed()
	at := &url.URL{Scheme: "http", Host: to.String()}
	if secure {
		at.Scheme = "https"
		if conn, err = p.handshake(ctx, conn, to); err != nil {
			return err
		}
	}
	serveOne(ctx, conn, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.IsAbs() {
			w.Header().Set("Connection", "close") // A client that talks to a proxy may ask for another host next.
		}
		if err := p.answer(w, r, to, at); err != nil {
			p.fail(w, err)
		}
	})
	return nil
}

// withDeadlines returns a net.Conn that reads from `from` and writes to `near`. An HTTP server needs deadlines, which
// the link's streams lack. The returned function closes the net.Conn, and waits until everything written to it has
// reached `near`.
func withDeadlines(from io.Reader, near io.WriteCloser) (net.Conn, func()) {
	ours, theirs := net.Pipe()
	go func() {
		_, _ = io.Copy(theirs, from)
		_ = theirs.Close()
	}()
	var out sync.WaitGroup
	out.Go(func() {
		_, _ = io.Copy(near, theirs)
		_ = theirs.Close()
	})
	return ours, func() {
		_ = ours.Close()
		out.Wait()
	}
}

func (p *Proxy) handshake(ctx context.Context, conn net.Conn, to Rule) (net.Conn, error) {
	authority, err := p.options.Authority()
	if err != nil {
		return nil, err
	}
	leaf, err := authority.Leaf(to.Host)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{*leaf}, NextProtos: []string{"http/1.1"}}
	if slices.ContainsFunc(p.Policy().modelsAt(to), func(m Model) bool { return m.Opaque }) {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	secured := tls.Server(conn, config)
	err = secured.HandshakeContext(ctx)
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return nil, &Denial{Target: to.String(), Why: "a program does not trust the sandbox's certificates"}
	}
	return secured, err
}

// serveOne serves HTTP on one connection, and returns when that has ended.
func serveOne(ctx context.Context, conn net.Conn, handle http.HandlerFunc) {
	ctx, ended := context.WithCancel(ctx)
	defer ended()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	server := &http.Server{
		MaxHeaderBytes: maxHeader, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				ended()
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Upgrade") != "" {
				w.Header().Set("Connection", "close")
			}
			taken := &takeable{ResponseWriter: w}
			handle(taken, r)
			if taken.taken {
				ended()
			}
		}),
	}
	_ = server.Serve(&single{conn: conn, done: ctx.Done()})
}

// takeable is a ResponseWriter that records whether the handler has hijacked the connection. The HTTP server does not
// report when a hijacked connection closes.
type takeable struct {
	http.ResponseWriter
	taken bool
}

func (t *takeable) Unwrap() http.ResponseWriter { return t.ResponseWriter }

func (t *takeable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	t.taken = true
	t.Header().Del("Connection")
	return http.NewResponseController(t.ResponseWriter).Hijack()
}

// single is a net.Listener that accepts one given connection, and then blocks until the channel `done` is closed.
type single struct {
	conn net.Conn
	done <-chan struct{}
}

func (s *single) Accept() (net.Conn, error) {
	if conn := s.conn; conn != nil {
		s.conn = nil
		return conn, nil
	}
	<-s.done
	return nil, net.ErrClosed
}

func (*single) Close() error   { return nil }
func (*single) Addr() net.Addr { return &net.UnixAddr{} }

// answer forwards one HTTP request to the scheme and host of the URL `at`. If the policy refuses the request, answer
// returns a [Denial].
func (p *Proxy) answer(w http.ResponseWriter, r *http.Request, to Rule, at *url.URL) error {
	switch p.Policy().way(to) {
	case model:
		return p.callModel(w, r, to, at)
	case download:
		return p.download(w, r, to, at)
	case tunnel:
		ctx, cut := context.WithCancel(r.Context())
		defer cut()
		return p.forward(w, r.WithContext(ctx), to, at, func(*http.Response) error { return p.admit(to, cut) })
	default:
		return &Denial{Target: to.String(), Why: notListed}
	}
}

func (p *Proxy) fail(w http.ResponseWriter, err error) {
	status := statusOf(p.record(err))
	if errors.Is(err, errUpgrade) {
		status = http.StatusUpgradeRequired
	}
	http.Error(w, "ralph: "+err.Error(), status)
}
