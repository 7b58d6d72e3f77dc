// Package proxy is the sandbox's only way out to the network, unless the user gives a container a network of its own.
// It runs on the host, and decides which addresses a container may reach.
//
// Most connections are tunnelled unread. Connections to model services and package hosts are decrypted, with
// certificates from an [Authority] that only the container trusts. For a model service, the proxy replaces a
// placeholder with the real API key, and counts tokens. For a package host, it lets only downloads through.
package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"

	"ralph/sandbox/internal/link"
)

const maxHeader = 64 << 10

// Options are the settings of a proxy that, unlike its [Policy], never change.
type Options struct {
	// Authority returns the certificate authority for the connections that the proxy decrypts. It is called for each
	// TLS handshake.
	Authority func() (*Authority, error)
	// Roots returns the certificate authorities that the proxy trusts when it connects to a server. It is called once,
	// when they are first needed.
	Roots func() *x509.CertPool
	// Ledger records the proxy's traffic and refusals. It may be shared with other proxies.
	Ledger *Ledger
	// Refused, if set, is told of the first denial for each host and reason.
	Refused func(*Denial)
}

// Proxy checks and forwards the network connections of one container.
type Proxy struct {
	options    Options
	transports func() transports
	// checked caches the targets that have passed the policy's check for connections through the host's own proxy.
	checked sync.Map

	mu     sync.Mutex
	policy Policy
	meter  *meter
	lesson *lesson
	// issued holds the tokens that services with [Model.Opaque] have given out in exchange for an API key.
	issued map[string]bool
}

// New returns a proxy. It does no work until the first connection.
func New(policy Policy, options Options) *Proxy {
	p := &Proxy{options: options, policy: policy, issued: map[string]bool{}}
	p.transports = sync.OnceValue(p.newTransports)
	return p
}

// Change changes the policy, for the connections and requests to come.
func (p *Proxy) Change(change func(*Policy)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.policy)
}

// Policy returns the policy that is in force.
func (p *Proxy) Policy() Policy {
	p.mu.Lock()
	defer p.mu.Unlock()
	policy := p.policy
	policy.Public = policy.Public || p.lesson != nil
	return policy
}

// lesson is the state of one call of [Proxy.Learn]. While it lasts, every public host is allowed, and the hosts that
// the container reaches are recorded in `used`.
type lesson struct {
	over context.Context //nolint:containedctx // the lesson's own lifetime
	used map[string]bool
}

// Learn allows every public host while the function `work` runs. It returns the hosts that the container reached in
// that time, except those in Policy.Allowed. Afterwards it closes the connections that the policy does not allow,
// because a daemon could otherwise keep using them.
func (p *Proxy) Learn(ctx context.Context, work func() error) ([]string, error) {
	over, end := context.WithCancel(ctx)
	defer end()
	l := &lesson{over: over, used: map[string]bool{}}
	p.mu.Lock()
	p.lesson = l
	p.mu.Unlock()
	err := work()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lesson = nil
	return slices.Sorted(maps.Keys(l.used)), err
}

// admit checks a new tunnel against the current policy, and returns a Denial if it is not allowed.
//
// While [Proxy.Learn] runs, admit instead records each target that is not in Policy.Allowed, and lets it through. If
// the policy would not allow the tunnel, `cut` is called to close it when Learn ends.
func (p *Proxy) admit(to Rule, cut func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch way := p.policy.way(to); {
	case p.lesson != nil && !anyMatches(p.policy.Allowed, to):
		p.lesson.used[to.String()] = true
		if way != tunnel {
			context.AfterFunc(p.lesson.over, cut)
		}
	case way != tunnel && way != service: // The lesson ended during the dial.
		return &Denial{Target: to.String(), Why: notListed}
	}
	return nil
}

// Ports returns the ports at which the container may reach a host name, if any. It is used to answer the container's
// DNS queries, and makes no DNS query itself.
func (p *Proxy) Ports(name string) []uint16 {
	host := canonical(name)
	if !validHost(host) {
		return nil
	}
	ports := p.Policy().ports(host)
	if len(ports) == 0 {
		_ = p.record(&Denial{Target: host, Why: notListed})
	}
	return ports
}

// record returns err unchanged. If err is a [Denial], record also enters it in the ledger, and passes the first denial
// of each kind to Options.Refused.
func (p *Proxy) record(err error) error {
	denial, denied := errors.AsType[*Denial](err)
	if denied && denial.Why == notListed {
		rule, _ := ParseRule(denial.Target)
		denial.Final = slices.Contains(p.Policy().Needless, rule.Host)
	}
	if denied && p.options.Ledger.refused(denial) && p.options.Refused != nil {
		p.options.Refused(denial)
	}
	return err
}

// Carry serves the connection `near` from a program that ignores the proxy settings and has tried to reach `target`
// directly. If the connection fails, Carry returns the reason, which is a *Denial if the policy refused it.
func (p *Proxy) Carry(ctx context.Context, near io.ReadWriteCloser, target string) error {
	to, err := parseTarget(target)
	if err != nil {
		return err
	}
	policy := p.Policy()
	// The proxy reads the requests itself if the target is a model service or a package host. It also does so for a
	// connection to port 80 that goes through the host's own proxy, because many proxies refuse CONNECT to that port.
	if p.opens(to) || to.Port == 80 && policy.via(to, "http") != nil {
		return p.record(p.open(ctx, near, nil, to))
	}
	far, err := p.tunnel(ctx, to, policy.via(to, "https"))
	if err == nil {
		link.Splice(near, far)
	}
	return p.record(err)
}

// Serve answers the one proxy request on the client's connection `near`. That is a CONNECT for any protocol, or a plain
// HTTP request. If the request fails, Serve returns the reason, which is a *Denial if the policy refused it.
func (p *Proxy) Serve(ctx context.Context, near io.ReadWriteCloser) error {
	var read bytes.Buffer
	head := bufio.NewReader(io.TeeReader(io.LimitReader(near, maxHeader), &read))
	request, err := http.ReadRequest(head)
	if err != nil {
		return refuse(near, http.StatusBadRequest, errors.New("this is an HTTP proxy"))
	}
	early, _ := head.Peek(head.Buffered())
	if request.Method == http.MethodConnect {
		return p.record(p.serveConnect(ctx, near, request.Host, early))
	}
	to, err := Target(request.URL)
	if err != nil || request.URL.Scheme != "http" {
		return refuse(near, http.StatusBadRequest, errors.New("a proxy takes CONNECT, or an http:// address"))
	}
	// Requests to model services and package hosts are read and checked one by one, instead of being tunnelled. So are
	// requests that must go through the host machine's proxy, because a client with a raw connection to that proxy
	// could ask it for any host.
	if p.opens(to) || p.Policy().via(to, "http") != nil {
		return p.record(p.open(ctx, near, read.Bytes(), to))
	}
	far, err := p.tunnel(ctx, to, nil)
	if err != nil {
		return refuse(near, statusOf(err), p.record(err))
	}
	_, _ = far.Write(append(forwarded(request), early...))
	link.Splice(near, far)
	return nil
}

func (p *Proxy) serveConnect(ctx context.Context, near io.ReadWriteCloser, target string, early []byte) error {
	const agreed = "HTTP/1.1 200 OK\r\n\r\n"
	to, err := parseTarget(target)
	if err != nil {
		return refuse(near, http.StatusBadRequest, err)
	}
	if p.opens(to) {
		_, _ = io.WriteString(near, agreed)
		return p.open(ctx, near, early, to)
	}
	far, err := p.tunnel(ctx, to, p.Policy().via(to, "https"))
	if err != nil {
		return refuse(near, statusOf(err), err)
	}
	_, _ = io.WriteString(near, agreed)
	if len(early) > 0 {
		_, _ = far.Write(early)
	}
	link.Splice(near, far)
	return nil
}

func (p *Proxy) opens(to Rule) bool {
	way := p.Policy().way(to)
	return way == model || way == download
}

// forwarded returns the request line and the headers of a proxy request, rewritten for the target server. The caller
// sends the body after them, unchanged.
func forwarded(r *http.Request) []byte {
	r.Header.Del("Proxy-Connection")
	r.Header.Del("Proxy-Authorization")
	r.Header.Set("Host", r.Host)
	r.Header["Transfer-Encoding"] = r.TransferEncoding
	if r.Header.Get("Upgrade") == "" {
		r.Header.Set("Connection", "close") // the client's next request may be for another host
	}
	head := bytes.NewBufferString(r.Method + " " + r.URL.RequestURI() + " " + r.Proto + "\r\n")
	_ = r.Header.Write(head)
	return append(head.Bytes(), "\r\n"...)
}

func statusOf(err error) int {
	if _, denied := errors.AsType[*Denial](err); denied {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}

func refuse(w io.Writer, status int, why error) error {
	body := "ralph: " + why.Error() + "\n"
	_, _ = fmt.Fprintf(w,
		"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		status, http.StatusText(status), len(body), body)
	return why
}
