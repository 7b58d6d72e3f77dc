package proxy

import (
	"bufio"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
)

func TestTheKeyIsPutInOnModelCalls(t *testing.T) {
	s := newScene(t, says("{}"))
	s.Meter(0, nil)
	for _, c := range []struct{ line, header, want string }{
		{"POST " + messages + "?beta=true", "X-Api-Key: " + placeholder, "X-Api-Key: " + secret},
		{"POST https://model.test/v1/responses", "Authorization: Bearer " + placeholder, "Authorization: Bearer " +
			secret},
		{"GET https://model.test/v1/models", "Api-Key: " + placeholder, "Api-Key: " + secret},
		{"POST https://model.test/v1beta/models/m-2.5:streamGenerateContent?key=" + placeholder, "A: b", "key=" +
			secret},
		// Neither another name nor plain HTTP changes where and how the key travels.
		{"POST " + messages + "?key=" + placeholder, "Host: example.com", "Host: model.test\r\n"},
		{"POST http://model.test:443/v1/messages", "X-Api-Key: " + placeholder, "X-Api-Key: " + secret},
	} {
		status, reply := s.send(c.line, "", c.header, "X-Session-Token: mine", "X-Http-Method-Override: PUT")
		got := s.arrived()
		if status != http.StatusOK || !strings.Contains(got, c.want) {
			t.Errorf("%s: %d %s, after\n%s", c.line, status, reply, got)
		}
		if strings.Contains(got, placeholder) || strings.Contains(got, "mine") || strings.Contains(got, "PUT") {
			t.Errorf("%s passed too much:\n%s", c.line, got)
		}
	}
	s.call(`{"text":"` + placeholder + `"}`)
	if strings.Count(s.arrived(), secret) != 1 {
		t.Error("the key was put in a body, from where a model would repeat it")
	}
}

func TestNothingElseReachesTheModelHost(t *testing.T) {
	s := newScene(t, says("{}"))
	s.Meter(0, nil)
	const ours = "X-Api-Key: " + placeholder
	for _, c := range []struct{ line, body, headers, why string }{
		{"POST " + messages, "{}", "X-Api-Key: theirs", "credential"},
		{"POST " + messages, "{}", ours + "\nX-Api-Key: theirs", "credential"},
		{"POST " + messages, "{}", ours + "\nAuthorization: Bearer theirs", "credential"},
		{"POST " + messages, "{}", ours + "\nCookie: session=theirs", "credential"},
		{"POST " + messages + "?access_token=theirs", "{}", ours, "credential"},
		{"POST " + messages + "?oauth_token=theirs", "{}", ours, "not a model call"},
		{"POST " + messages + "?beta=1;key=theirs", "{}", ours, "not a model call"},
		{"POST " + messages, "{}", "A: b", "not a model call"},
		{"POST https://model.test/v1/files", "{}", ours, "not a model call"},
		{"POST " + messages + "/batches", "{}", ours, "not a model call"},
		{"POST https://model.test/v1%2Fmessages", "{}", ours, "not a model call"},
		{"GET https://model.test/v1/models/..", "", ours, "not a model call"},
		{"DELETE https://model.test/v1/models/m", "", ours, "not a model call"},
		{"POST " + messages, `{"mcp_servers":[{"url":"https://example.com"}]}`, ours, "another host"},
		{"POST " + messages, `{"tools":[],"tool\u0073":[{"type":"mcp"}]}`, ours, "another host"},
		{"POST " + messages, `{"tools":[{"type":"web_fetch_20250910"}]}`, ours, "another host"},
		{"POST " + messages, `{"background":true}`, ours, "cannot be counted"},
		{"POST " + messages, "{}", ours + "\nContent-Encoding: zstd", "plain JSON"},
	} {
		status, reply := s.send(c.line, c.body, strings.Split(c.headers, "\n")...)
		if got := s.arrived(); status != http.StatusForbidden || !strings.Contains(reply, c.why) || got != "" {
			t.Errorf("%+v: %d %s, after %q", c, status, reply, got)
		}
	}
	status, _ := s.send("GET https://model.test/v1/responses", "", ours, "Connection: Upgrade", "Upgrade: websocket")
	if status != http.StatusUpgradeRequired {
		t.Errorf("a WebSocket got %d", status)
	}
}

func TestAnAllowedModelHostTakesOtherKeysButNotOursOnOtherPaths(t *testing.T) {
	s := newScene(t, says("{}"))
	s.Meter(0, nil)
	s.Change(func(p *Policy) { p.Allowed = []Rule{{Host: "model.test"}} })
	theirs, _ := s.send("POST https://model.test/v1/files", "{}", "X-Api-Key: theirs")
	ours, _ := s.send("POST https://model.test/v1/files", "{}", "X-Api-Key: "+placeholder)
	if got := s.arrived(); theirs != http.StatusOK || ours != http.StatusForbidden || strings.Contains(got, secret) {
		t.Errorf("got %d and %d, after %s", theirs, ours, got)
	}
}

func TestAPlainServiceKeepsItsKeyBelowItsBase(t *testing.T) {
	s := newScene(t, says("{}"))
	s.Meter(0, nil)
	plain := httptest.NewServer(s.outside.Config.Handler)
	defer plain.Close()
	s.Change(func(p *Policy) {
		p.Models[0].URL, p.Models[0].Named = &url.URL{Scheme: "http", Host: "lan.test:8080", Path: "/team/"}, true
		p.Net = &fakeNet{server: plain.Listener.Addr().String()}
	})
	for path, want := range map[string]bool{"/team/v1/messages": true, "/v1/messages": false,
		"/team2/v1/messages": false} {
		s.send("POST http://lan.test:8080"+path, "{}", "X-Api-Key: "+placeholder)
		if got := s.arrived(); strings.Contains(got, secret) != want {
			t.Errorf("%s: %q", path, got)
		}
	}
}

func TestTheKeyNeverComesBack(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusUnauthorized} {
		s := newScene(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Seen", r.Header.Get("X-Api-Key"))
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(status)
			packed := gzip.NewWriter(w)
			_, _ = io.WriteString(packed, "bad key "+r.Header.Get("X-Api-Key")+".")
			_ = packed.Close()
		})
		s.Meter(0, nil)
		if got, reply := s.call("{}"); got != status || strings.Contains(reply, secret) ||
			!strings.HasSuffix(reply, "*.") {
			t.Errorf("got %d %s", got, reply)
		}
	}
}

func FuzzMasked(f *testing.F) {
	f.Add("a "+secret+secret[:9]+secret+" the-re", true)
	f.Add(secret, false)
	f.Fuzz(func(t *testing.T, text string, slowly bool) {
		var from io.Reader = strings.NewReader(text)
		if slowly {
			from = iotest.OneByteReader(from)
		}
		want := strings.ReplaceAll(text, secret, strings.Repeat("*", len(secret)))
		if err := iotest.TestReader(&masked{from: from, secrets: [][]byte{[]byte(secret)}}, []byte(want)); err != nil {
			t.Error(err)
		}
	})
}

func TestAnOpaqueServiceTakesItsOwnTokensOnEveryPath(t *testing.T) {
	s := newScene(t, says(`{"accessToken":"issued"}`))
	s.Meter(0, nil)
	s.Change(func(p *Policy) { p.Models[0].Opaque = true })
	for i, c := range []struct {
		token string
		want  int
	}{{"issued", http.StatusForbidden}, {placeholder, http.StatusOK}, {"issued", http.StatusOK},
		{"theirs", http.StatusForbidden}} {
		if status, reply := s.send("POST https://model.test/any", "x",
			"Authorization: Bearer "+c.token); status != c.want {
			t.Errorf("request %d: %d %s", i, status, reply)
		}
	}
}

func TestAnOpaqueServiceMayUpgrade(t *testing.T) {
	s := newScene(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, from, _ := http.NewResponseController(w).Hijack()
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		line, _ := from.ReadString('\n')
		_, _ = io.WriteString(conn, strings.ToUpper(line))
	})
	s.Meter(0, nil)
	s.Change(func(p *Policy) { p.Models[0].Opaque = true })
	reply, err := s.client.Do(s.request("GET https://model.test/socket", "",
		"Authorization: Bearer "+placeholder, "Connection: Upgrade", "Upgrade: websocket"))
	if err != nil || reply.StatusCode != http.StatusSwitchingProtocols {
		t.Fatal(reply, err)
	}
	defer func() { _ = reply.Body.Close() }()
	_, _ = io.WriteString(reply.Body.(io.Writer), "hello\n")
	line, _ := bufio.NewReader(reply.Body).ReadString('\n')
	if line != "HELLO\n" || !strings.Contains(s.arrived(), secret) || len(reply.Header["Connection"]) != 1 {
		t.Errorf("got %q with %v", line, reply.Header)
	}
}
