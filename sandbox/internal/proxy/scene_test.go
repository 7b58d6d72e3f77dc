package proxy

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	secret      = "the-real-key-0123456789"
	placeholder = "the-placeholder"
	messages    = "https://model.test/v1/messages"
)

// scene is a proxy, a client in its container, and one server that plays every host outside.
type scene struct {
	testing.TB
	*Proxy
	ledger  *Ledger
	client  *http.Client
	outside *httptest.Server
	address string

	mu   sync.Mutex
	seen []string
}

func newAuthority(t testing.TB) (*Authority, *x509.CertPool) {
	t.Helper()
	authority, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(authority.PEM())
	return authority, pool
}

// newScene has the model service model.test, with a key, and the package host packages.test.
func newScene(t testing.TB, reply http.HandlerFunc) *scene {
	s := &scene{TB: t, ledger: &Ledger{}}
	world, worldRoots := newAuthority(t)
	s.outside = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := httputil.DumpRequest(r, true)
		s.mu.Lock()
		s.seen = append(s.seen, string(request))
		s.mu.Unlock()
		reply(w, r)
	}))
	s.outside.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.outside.TLS = &tls.Config{
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate,
			error) {
			return world.Leaf(hello.ServerName)
		},
	}
	s.outside.StartTLS()
	t.Cleanup(s.outside.Close)

	own, inside := newAuthority(t)
	inside.AppendCertsFromPEM(world.PEM())
	s.Proxy = New(Policy{
		Models: []Model{{URL: &url.URL{Scheme: "https", Host: "model.test"}, Placeholder: placeholder,
			Secret: secret}},
		Downloads: []Rule{{"packages.test", 443}},
		Net:       &fakeNet{server: s.outside.Listener.Addr().String()},
	}, Options{
		Authority: func() (*Authority, error) { return own, nil },
		Roots:     func() *x509.CertPool { return worldRoots },
		Ledger:    s.ledger,
	})
	s.address = serve(t, s.Proxy)
	s.client = &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: s.address}), TLSClientConfig: &tls.Config{RootCAs: inside},
		DisableCompression: true, ForceAttemptHTTP2: true,
	}}
	t.Cleanup(s.client.CloseIdleConnections)
	return s
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if strings.HasPrefix(text, "data:") {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		_, _ = io.WriteString(w, text)
	}
}

// request makes one from "METHOD URL", a body and "Name: value" lines.
func (s *scene) request(line, body string, headers ...string) *http.Request {
	method, address, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(s.Context(), method, address, strings.NewReader(body))
	if err != nil {
		s.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
		if name == "Host" {
			r.Host = value
		}
	}
	return r
}

// send returns the status and the whole reply, or 0 and the error.
func (s *scene) send(line, body string, headers ...string) (int, string) {
	reply, err := s.client.Do(s.request(line, body, headers...))
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = reply.Body.Close() }()
	var whole bytes.Buffer
	_ = reply.Header.Write(&whole)
	_, _ = io.Copy(&whole, reply.Body)
	return reply.StatusCode, whole.String()
}

func (s *scene) call(body string) (int, string) {
	return s.send("POST "+messages, body, "X-Api-Key: "+placeholder)
}

// arrived returns the requests that got outside since the last call.
func (s *scene) arrived() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := slices.Clone(s.seen)
	s.seen = nil
	return strings.Join(seen, "\n")
}
