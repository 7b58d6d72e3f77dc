package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/sandbox/internal/link"
)

const packages = "https://packages.test/"

func TestOnlyDownloadsPass(t *testing.T) {
	s := newScene(t, says("content"))
	long := strings.Repeat("x", maxHeaders)
	for _, c := range []struct {
		line, body, header string
		passes             bool
	}{
		{"GET " + packages + "@scope%2fname?v=1", "", "Authorization: Bearer x", true},
		{"HEAD " + packages + "a", "", "X-Source: leaked", true},
		{"GET " + packages + "a", "", "Host: leaked.test", true},
		{"POST " + packages + "a.git/git-upload-pack", "want", "Cookie: leaked", true},
		{"GET " + packages + "a", "source", "A: b", false},
		{"PUT " + packages + "a", "source", "A: b", false},
		{"POST " + packages + "a.git/git-receive-pack", "source", "A: b", false},
		{"GET " + packages + "a.git/info/refs?service=git-receive-pack", "", "A: b", false},
		{"POST " + packages + "upload?x=/git-upload-pack", "source", "A: b", false},
		{"POST " + packages + "upload;/git-upload-pack", "source", "A: b", false},
		{"POST " + packages + "upload%2Fgit-upload-pack", "source", "A: b", false},
		{"POST " + packages + "a.git/git-upload-pack", strings.Repeat("x", maxFetch+1), "A: b", false},
		{"GET " + packages + long, "", "A: b", false},
		{"GET " + packages + "a", "", "User-Agent: " + long, false},
	} {
		status, _ := s.send(c.line, c.body, c.header)
		got := s.arrived()
		if (status == http.StatusOK) != c.passes || (got != "") != c.passes || strings.Contains(got, "leaked") {
			t.Errorf("%.80s with %.40s: %d, after %.200q", c.line, c.header, status, got)
		}
	}
}

func TestWhatALoopSendsToPackageHostsIsBounded(t *testing.T) {
	s := newScene(t, says("content"))
	s.ledger.Continue([]loop.HostUse{{Counted: MaxCounted - 3000}})
	name := packages + strings.Repeat("a", 1000)
	for range 20 {
		if status, reply := s.send("GET "+name, ""); status != http.StatusOK {
			t.Fatalf("the same download again gave %d %s", status, reply)
		}
	}
	first, _ := s.send("GET "+name+"1", "")
	second, _ := s.send("GET "+name+"2", "")
	uses := s.ledger.Take()
	if first != http.StatusOK || second != http.StatusForbidden || len(uses) != 2 {
		t.Fatalf("got %d, %d and %+v", first, second, uses)
	}
	if uses[0].Sent < 21_000 || uses[0].Counted < 2000 || uses[0].Counted > 3000 {
		t.Errorf("the traffic is %+v", uses[0])
	}
	if uses[1].Allow != "--allow-host packages.test:443" || len(s.ledger.Take()) > 0 {
		t.Errorf("the refusal is %+v", uses[1])
	}
}

func TestAPackageHostTakesNoOtherProtocol(t *testing.T) {
	s := newScene(t, says("content"))
	var out strings.Builder
	_ = Connect(t.Context(), s.address, "packages.test:443", strings.NewReader("SSH-2.0-client\r\n"), &out)
	if uses := s.ledger.Take(); len(uses) != 1 || uses[0].Refused != "only HTTP passes" || out.Len() > 0 {
		t.Errorf("got %+v and %q", uses, &out)
	}
}

func TestALessonNamesItsHostsAndEndsTheirConnections(t *testing.T) {
	s := newScene(t, says("content"))
	s.Change(func(p *Policy) { p.Allowed = []Rule{{Host: "a.example.com"}} })
	used, err := s.Learn(t.Context(), func() error {
		for host, want := range map[string]int{"example.com": http.StatusOK, "a.example.com": http.StatusOK,
			"lan.test": 0} {
			if status, reply := s.send("PUT https://"+host, "x"); status != want {
				t.Errorf("%s gave %d %s", host, status, reply)
			}
		}
		return nil
	})
	if err != nil || !slices.Equal(used, []string{"example.com:443"}) {
		t.Errorf("learnt %q, %v", used, err)
	}
	if status, _ := s.send("PUT https://example.com", "x"); status != 0 {
		t.Errorf("the kept connection gave %d", status)
	}
}

func TestNamesHaveThePortsThatAreAllowed(t *testing.T) {
	s := newScene(t, nil)
	s.Change(func(p *Policy) { p.Allowed = []Rule{{"lan.test", 5432}, {Host: "*.example.com"}} })
	for name, want := range map[string]string{
		"Model.test.": "[443]", "lan.test": "[5432]", "a.example.com": "[22 80 443]", "example.com": "[]",
		"a\x1b.example.com": "[]",
	} {
		if got := fmt.Sprint(s.Ports(name)); got != want {
			t.Errorf("%q has %s", name, got)
		}
	}
	for i := range 3 * maxRefusals {
		s.Ports(fmt.Sprint("data", i, ".test"))
	}
	if uses := s.ledger.Take(); len(uses) != maxRefusals+1 {
		t.Errorf("%d refusals are listed", len(uses))
	}
}

func TestEverythingGoesThroughTheHostsOwnProxy(t *testing.T) {
	s := newScene(t, says("content"))
	s.Meter(0, nil)
	asked := make(chan string, 10)
	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		if r.Method == http.MethodConnect {
			far, _ := net.Dial("tcp", s.outside.Listener.Addr().String())
			near, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
			link.Splice(near, far)
		}
	}))
	defer company.Close()
	network := &fakeNet{server: company.Listener.Addr().String()}
	s.Change(func(p *Policy) {
		p.Net, p.Allowed = network, []Rule{{Host: "*.test"}, {Host: "*.1"}}
		p.Via = func(*url.URL) (*url.URL, error) { return url.Parse("http://u:p@proxy.test:3128") }
	})
	for line, want := range map[string]string{
		"POST " + messages: "CONNECT model.test:443", "GET https://unknown-here.test": "CONNECT unknown-here.test:443",
		"GET http://plain.test/a": "GET http://plain.test/a",
	} {
		if status, reply := s.send(line, "", "X-Api-Key: "+placeholder); status != http.StatusOK {
			t.Fatalf("%s: %d %s", line, status, reply)
		}
		if got := <-asked; got != want+" Basic dTpw" {
			t.Errorf("%s asked for %q", line, got)
		}
	}
	for _, address := range []string{"https://lan.test", "http://lan.test", "https://example.com", "http://127.1"} {
		if status, _ := s.send("GET "+address, ""); status == http.StatusOK || len(asked) > 0 {
			t.Errorf("%s gave %d", address, status)
		}
	}
	if dialled := slices.Compact(network.dialled); !slices.Equal(dialled, []string{"10.0.0.9:3128"}) {
		t.Errorf("dialled %q", dialled)
	}
}

func TestAProgramThatKnowsOfNoProxyMeetsTheSameRules(t *testing.T) {
	s := newScene(t, says("content"))
	transport := s.client.Transport.(*http.Transport)
	transport.Proxy = nil
	transport.DialContext = func(_ context.Context, _, target string) (net.Conn, error) {
		near, inside := net.Pipe()
		go func() {
			_ = s.Carry(t.Context(), near, target)
			_ = near.Close()
		}()
		return inside, nil
	}
	for line, want := range map[string]int{
		"GET " + packages: http.StatusOK, "PUT " + packages: http.StatusForbidden, "GET https://example.com": 0,
	} {
		if status, reply := s.send(line, ""); status != want {
			t.Errorf("%s gave %d %s", line, status, reply)
		}
	}
}
