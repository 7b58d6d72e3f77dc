package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"ralph/sandbox/internal/link"
)

// tunnel connects to a target whose traffic the proxy does not decrypt. If `via` is not nil, it is the URL of the
// host's own proxy, through which the connection goes. The connection is closed when ctx ends.
func (p *Proxy) tunnel(ctx context.Context, to Rule, via *url.URL) (link.Stream, error) {
	policy := p.Policy()
	var far io.ReadWriteCloser
	var err error
	switch {
	case policy.way(to) == inside:
		return policy.Inside(Rule{"127.0.0.1", to.Port}.String())
	case policy.way(to) == service && p.openMeter() == nil:
		err = idle(to)
	case via != nil:
		far, err = p.dialThrough(ctx, via, to)
	case policy.Own != nil && !anyMatches(policy.Allowed, to):
		far, err = policy.Own(to.String())
	default:
		far, err = policy.dial(ctx, to)
	}
	if err != nil {
		return nil, err
	}
	cut := func() { _ = far.Close() }
	if err := p.admit(to, cut); err != nil {
		cut()
		return nil, err
	}
	p.options.Ledger.sent(to, 0)
	return &counted{ReadWriteCloser: far, ledger: p.options.Ledger, to: to, forget: context.AfterFunc(ctx, cut)}, nil
}

// counted is a connection whose outgoing bytes are entered in a ledger.
type counted struct {
	io.ReadWriteCloser
	ledger *Ledger
	to     Rule
	forget func() bool
}

func (c *counted) Write(data []byte) (int, error) {
	c.ledger.sent(c.to, len(data))
	return c.ReadWriteCloser.Write(data)
}

func (c *counted) CloseWrite() error {
	if half, ok := c.ReadWriteCloser.(link.Stream); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *counted) Close() error {
	c.forget()
	return c.ReadWriteCloser.Close()
}

// via returns the URL of the proxy that the host itself uses for a target, or nil. A name without a dot is taken to be
// local, and is never sent to that proxy.
func (p Policy) via(to Rule, scheme string) *url.URL {
	if p.Via == nil || p.way(to) == inside || !strings.ContainsAny(to.Host, ".:") {
		return nil
	}
	via, _ := p.Via(&url.URL{Scheme: scheme, Host: to.String()})
	return via
}

// checkThrough checks a target that will be reached through the host's own proxy, and returns a Denial if the policy
// refuses it. A failed DNS lookup is normally no reason to refuse, because a host behind such a proxy often cannot look
// up public names.
func (p Policy) checkThrough(ctx context.Context, to Rule) error {
	_, err := p.addresses(ctx, to)
	if _, denied := errors.AsType[*Denial](err); denied {
		return err
	}
	// A name that could not be looked up is refused if it ends in a number or in "localhost". The host's proxy might
	// read such a name, for example 127.1, as a private address.
	last := to.Host[strings.LastIndexByte(to.Host, '.')+1:]
	if err != nil && (last[0] >= '0' && last[0] <= '9' || last == "localhost") && !p.mayBePrivate(to) {
		return &Denial{Target: to.String(), Why: "not a public address"}
	}
	return nil
}

// dialProxy connects to the host's own proxy. The policy is not checked, so that proxy may have any address, even a
// private one.
func (p Policy) dialProxy(ctx context.Context, at Rule) (net.Conn, error) {
	addrs, err := p.resolve(ctx, at.Host)
	if err != nil {
		return nil, err
	}
	return p.race(ctx, addrs, at.Port)
}

// dialThrough connects to the target `to` through the host's own proxy, whose URL is `via`. It returns a Denial if the
// policy refuses the target.
func (p *Proxy) dialThrough(ctx context.Context, via *url.URL, to Rule) (net.Conn, error) {
	policy := p.Policy()
	if err := policy.checkThrough(ctx, to); err != nil {
		return nil, err
	}
	at, err := Target(via)
	if err != nil {
		return nil, fmt.Errorf("the host's proxy %s: %w", via.Host, err)
	}
	conn, err := policy.dialProxy(ctx, at)
	if err != nil {
		return nil, fmt.Errorf("the host's proxy %s: %w", via.Host, err)
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: at.Host, RootCAs: p.transports().roots})
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := askToConnect(conn, via, to); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the host's proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

func askToConnect(conn net.Conn, via *url.URL, to Rule) error {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{},
	}
	if via.User != nil {
		password, _ := via.User.Password()
		login := base64.StdEncoding.EncodeToString([]byte(via.User.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+login)
	}
	sent := request.Write(conn)
	answer, err := http.ReadResponse(bufio.NewReader(byteWise{conn}), request) //nolint:bodyclose // the body is conn
	if err := cmp.Or(sent, err); err != nil {
		return err
	} else if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	return nil
}

// byteWise is a reader that returns one byte at a time. A bufio.Reader on top of it therefore cannot read ahead, past
// the data that it is asked for.
type byteWise struct{ io.Reader }

func (b byteWise) Read(data []byte) (int, error) { return b.Reader.Read(data[:min(len(data), 1)]) }
