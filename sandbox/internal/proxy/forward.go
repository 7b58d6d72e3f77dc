package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"
)

// forward sends a request to the scheme and host of the URL `at`, and writes the reply to w. If inspect is not nil, it
// is called with the reply first. forward returns an error only if nothing has been written to w.
func (p *Proxy) forward(
	w http.ResponseWriter, r *http.Request, to Rule, at *url.URL, inspect func(*http.Response) error,
) (failure error) {
	transport := p.transports().direct
	if policy := p.Policy(); policy.via(to, at.Scheme) != nil {
		transport = p.transports().through
		if err := p.checkOnce(r.Context(), policy, to); err != nil {
			return err
		}
	}
	relay := httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
		Rewrite: func(route *httputil.ProxyRequest) {
			out := route.Out
			out.URL.Scheme, out.URL.Host, out.URL.User, out.Trailer = at.Scheme, at.Host, nil, nil
			out.Host = strings.TrimSuffix(at.Host, map[string]string{"http": ":80", "https": ":443"}[at.Scheme])
			if out.Body != nil {
				out.Body = &countedBody{out.Body, p.options.Ledger, to}
			}
		},
		ModifyResponse: func(reply *http.Response) error {
			p.options.Ledger.sent(to, len(r.URL.RequestURI())+headerSize(r.Header))
			if inspect == nil {
				return nil
			}
			return inspect(reply)
		},
	}
	relay.ServeHTTP(w, r)
	return failure
}

// checkOnce checks that the policy allows a target which will be reached through the host's own proxy. It remembers a
// success, because the check needs a DNS lookup, which may be slow to fail.
func (p *Proxy) checkOnce(ctx context.Context, policy Policy, to Rule) error {
	if _, checked := p.checked.Load(to); checked {
		return nil
	}
	err := policy.checkThrough(ctx, to)
	if err == nil && ctx.Err() == nil {
		p.checked.Store(to, true)
	}
	return err
}

func headerSize(header http.Header) (size int) {
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(value) + len(": \r\n")
		}
	}
	return size
}

// countedBody is a request's body, whose bytes are entered in a ledger as they go out.
type countedBody struct {
	io.ReadCloser
	ledger *Ledger
	to     Rule
}

func (c *countedBody) Read(data []byte) (int, error) {
	n, err := c.ReadCloser.Read(data)
	c.ledger.sent(c.to, n)
	return n, err
}

// transports holds the HTTP transports with which the proxy forwards the requests that it has read. One connects
// straight to the target, and the other connects through the proxy that the host machine uses.
type transports struct {
	direct, through *http.Transport
	roots           *x509.CertPool
}

func (p *Proxy) newTransports() transports {
	t := transports{roots: p.options.Roots()}
	dialing := func(dial func(Policy, context.Context, Rule) (net.Conn, error)) *http.Transport {
		return &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: t.roots}, TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true,
			MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute, DisableCompression: true,
			HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				to, err := parseTarget(address)
				if err != nil {
					return nil, err
				}
				return dial(p.Policy(), ctx, to)
			},
		}
	}
	t.direct, t.through = dialing(Policy.dial), dialing(Policy.dialProxy)
	t.through.Proxy = func(r *http.Request) (*url.URL, error) { return p.Policy().Via(r.URL) }
	return t
}
