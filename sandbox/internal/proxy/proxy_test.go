package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

// fakeNet resolves from a table. Every dial goes to server, or to a pipe.
type fakeNet struct {
	server          string
	mu              sync.Mutex
	looked, dialled []string
}

func (n *fakeNet) Lookup(_ context.Context, host string) (addrs []netip.Addr, _ error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.looked = append(n.looked, host)
	for text := range strings.FieldsSeq(map[string]string{
		"example.com": "203.0.113.1", "a.example.com": "203.0.113.2", "model.test": "203.0.113.3",
		"dual.test": "2001:db8::dead 203.0.113.4",
		"lan.test":  "192.168.1.5", "lan.example.com": "10.0.0.5", "mixed.test": "127.0.0.1 203.0.113.5",
		"localhost":     "127.0.0.1",
		"packages.test": "203.0.113.6", "proxy.test": "10.0.0.9",
	}[host]) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	if addrs == nil {
		return nil, errors.New("no such host")
	}
	return addrs, nil
}

func (n *fakeNet) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if to.Addr().String() == "2001:db8::dead" {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dialled = append(n.dialled, to.String())
	if n.server != "" {
		return net.Dial("tcp", n.server)
	}
	conn, _ := net.Pipe()
	return conn, nil
}

func (*fakeNet) Local() ([]netip.Prefix, error) {
	return []netip.Prefix{netip.MustParsePrefix("2001:db8:1::7/64"), netip.MustParsePrefix("198.51.100.9/24")}, nil
}

func TestPolicy(t *testing.T) {
	open := Policy{Public: true, Allowed: []Rule{{"lan.test", 5432}, {"localhost", 11434}}}
	listed := Policy{Services: []Rule{{"model.test", 443}, {"lan.test", 443}}, Allowed: []Rule{{"*.example.com", 0}}}
	type dial struct {
		policy       Policy
		target, want string
	}
	cases := []dial{
		{open, "Example.COM.:443", "203.0.113.1:443"},
		{open, "mixed.test:80", "203.0.113.5:80"},
		{open, "dual.test:80", "203.0.113.4:80"},
		{open, "[64:ff9b::cb00:7101]:80", "[64:ff9b::cb00:7101]:80"},
		{open, "lan.test:5432", "192.168.1.5:5432"},
		{open, "localhost:11434", "127.0.0.1:11434"},
		{listed, "model.test:443", "203.0.113.3:443"},
		{listed, "a.example.com:22", "203.0.113.2:22"},
	}
	for target := range strings.FieldsSeq(`localhost:80 127.0.0.1:80 0.0.0.0:80 10.1.1.1:80 172.17.0.1:80
		169.254.1.1:80 100.64.0.1:80 224.0.0.1:80 255.255.255.255:80 [::1]:80 [::]:80
		[::ffff:127.0.0.1]:80 [fe80::1]:80 [fd00::1]:80 [64:ff9b::a00:1]:80
		[2002:a00:1::]:80 [2001:db8:1::99]:80 198.51.100.20:80 lan.test:22`) {
		cases = append(cases, dial{open, target, ""})
	}
	for target := range strings.FieldsSeq(`model.test:80 example.com:443 badexample.com:443 lan.example.com:443
		lan.test:443 203.0.113.3:443`) {
		cases = append(cases, dial{listed, target, ""})
	}
	for _, c := range append(cases, dial{Policy{}, "example.com:443", ""}) {
		synctest.Test(t, func(t *testing.T) {
			network := &fakeNet{}
			c.policy.Net = network
			to, _ := parseTarget(c.target)
			_, err := c.policy.dial(t.Context(), to)
			_, denied := errors.AsType[*Denial](err)
			if got := strings.Join(network.dialled, " "); got != c.want || denied != (c.want == "") {
				t.Errorf("%s: dialled %q, want %q: %v", c.target, got, c.want, err)
			}
		})
	}
}

func TestARefusedNameIsNotLookedUp(t *testing.T) {
	network := &fakeNet{}
	p := New(Policy{Net: network}, Options{Ledger: &Ledger{}})
	err := p.Carry(t.Context(), nil, "secret.example.com:443")
	if len(p.Ports("secret.example.com")) > 0 || len(network.looked) > 0 ||
		!strings.HasSuffix(err.Error(), "--allow-host secret.example.com:443") {
		t.Error(network.looked, err)
	}
}

func serve(t testing.TB, p *Proxy) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = p.Serve(t.Context(), conn); _ = conn.Close() }()
		}
	}()
	return listener.Addr().String()
}

func TestServeCarriesHTTPAndTLS(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprint(w, r.Host, r.RequestURI, " ", len(body))
	})
	for scheme, server := range map[string]*httptest.Server{"http": httptest.NewServer(echo),
		"https": httptest.NewTLSServer(echo)} {
		defer server.Close()
		address := serve(t, New(Policy{Public: true, Net: &fakeNet{server: server.Listener.Addr().String()}},
			Options{Ledger: &Ledger{}}))
		client := server.Client()
		client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: address})
		large := strings.Repeat("x", 5*maxHeader)
		for _, body := range []io.Reader{strings.NewReader(large),
			io.MultiReader(strings.NewReader(large))} { // sized, then chunked
			answer, err := client.Post(scheme+"://example.com/a%2Fb?c=d", "text/plain", body)
			if err != nil {
				t.Fatal(err)
			}
			got, _ := io.ReadAll(answer.Body)
			_ = answer.Body.Close()
			if want := fmt.Sprint("example.com/a%2Fb?c=d ", len(large)); string(got) != want {
				t.Errorf("%s: got %q, want %q", scheme, got, want)
			}
		}
		if scheme == "http" {
			var out strings.Builder
			err := Connect(t.Context(), address, "example.com:80", strings.NewReader("GET /raw HTTP/1.0\r\n\r\n"), &out)
			if err != nil || !strings.HasSuffix(out.String(), "/raw 0") {
				t.Errorf("Connect: %q, %v", &out, err)
			}
		}
		if err := Connect(t.Context(), address, "lan.test:22", nil, nil); err == nil ||
			!strings.Contains(err.Error(), "--allow-host lan.test:22") {
			t.Errorf("a denial reads %v", err)
		}
	}
}

func FuzzParseRule(f *testing.F) {
	for _, seed := range []string{"a.test", "*.a.test:443", "[::1]:80", "::1", "a\x1b[0m", "https://a.test", "*",
		"a:0", "fe80::1%\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := ParseRule(text)
		if err == nil && (rule.Host == "" || rule.Host == "*" ||
			strings.ContainsFunc(rule.Host, func(r rune) bool { return r <= ' ' || r > 'z' || r == '/' })) {
			t.Errorf("%q gave %+v", text, rule)
		}
	})
}
