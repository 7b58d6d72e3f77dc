package proxy

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"ralph/loop"
)

const (
	anthropicStart = `data: {"type":"message_start","message":{"usage":{"input_tokens":100,` +
		`"cache_read_input_tokens":1000,"cache_creation_input_tokens":10,"output_tokens":1}}}` + "\n\n"
	anthropicEnd = `data: {"type":"message_delta","usage":{"output_tokens":50}}` + "\n\n"
	geminiPart   = `{"usageMetadata":{"promptTokenCount":1100,"cachedContentTokenCount":1000,` +
		`"candidatesTokenCount":30,"thoughtsTokenCount":20}}`
)

func TestTokensAreCountedFromEachFormat(t *testing.T) {
	usual := loop.Usage{Input: 100, CacheRead: 1000, Output: 50}
	for reply, want := range map[string]loop.Usage{
		anthropicStart + anthropicEnd: {Input: 100, CacheRead: 1000, CacheWrite: 10, Output: 50},

		`{"usage": {"input_tokens": 100, "cache_read_input_tokens": 1000,` + "\n" + `"output_tokens": 50}}`: usual,
		`data: {"response":{"usage":null}}` + "\r\n\r\n" + `data: {"response":{"usage":{"input_tokens":1100,` +
			`"input_tokens_details":{"cached_tokens":1000},"output_tokens":50}}}`: usual,
		`data: {"usage":{"prompt_tokens":1100,"prompt_tokens_details":{"cached_tokens":1000},"completion_tokens":50}}` +
			"\n\ndata: [DONE]\n\n": usual,
		`data: {"usageMetadata":{"promptTokenCount":1100}}` + "\n\ndata: " + geminiPart + "\n\n": usual,

		"[" + geminiPart + "," + geminiPart + "]": usual,
		// With no count it is estimated, and what a model writes is none.
		`{"text":"{\"usage\":{\"input_tokens\":1,\"output_tokens\":1}}"}`: {Input: 101, Output: 15},
		anthropicStart + "data: " + strings.Repeat("x", 3200-len(anthropicStart)): {Input: 100, CacheRead: 1000,
			CacheWrite: 10, Output: 100},
	} {
		s := newScene(t, says(reply))
		stop := s.Meter(0, nil)
		if _, got := s.call("{" + strings.Repeat(" ", 398) + "}"); !strings.HasSuffix(got, reply) {
			t.Errorf("the reply became %q", got)
		}
		if got := stop(t.Context()); got != want {
			t.Errorf("%.200s counts as %+v", reply, got)
		}
	}
}

func TestAStreamOfChatCompletionsMustGiveItsCount(t *testing.T) {
	s := newScene(t, says("{}"))
	s.Meter(0, nil)
	s.send("POST https://model.test/v1/chat/completions", `{"stream":true,"stream_options":{"include_usage":false}}`,
		"Authorization: Bearer "+placeholder)
	if got := s.arrived(); !strings.HasSuffix(got, `{"stream":true,"stream_options":{"include_usage":true}}`) {
		t.Error(got)
	}
}

func TestCallsPassOnlyWithinAMeterAndItsLimit(t *testing.T) {
	s := newScene(t, says(anthropicStart+anthropicEnd))
	s.Change(func(p *Policy) { p.Services = []Rule{{"example.com", 443}} })
	expect := func(want int, why string) {
		t.Helper()
		if status, reply := s.call("{}"); status != want || !strings.Contains(reply, why) {
			t.Errorf("got %d %s", status, reply)
		}
	}
	expect(http.StatusForbidden, "no agent is running")
	if status, _ := s.send("GET https://example.com/", ""); status != 0 {
		t.Errorf("a subscription's host gave %d", status)
	}
	var told atomic.Int32
	stop := s.Meter(2000, func() { told.Add(1) })
	expect(http.StatusOK, "")
	if status, reply := s.send("GET https://example.com/", ""); status != http.StatusOK || told.Load() != 0 {
		t.Errorf("got %d %s, told %d times", status, reply, told.Load())
	}
	expect(http.StatusOK, "")
	expect(http.StatusForbidden, "limit of tokens")
	expect(http.StatusForbidden, "limit of tokens")
	if used := stop(t.Context()); used.Tokens() != 2320 || told.Load() != 1 {
		t.Errorf("used %+v, told %d times", used, told.Load())
	}
	expect(http.StatusForbidden, "no agent is running")
}

// hangUp makes a call, and leaves as soon as the reply begins. The service sends the rest once finish is closed.
func hangUp(t *testing.T, finish <-chan struct{}) (stop func(context.Context) loop.Usage) {
	s := newScene(t, func(w http.ResponseWriter, r *http.Request) {
		says(anthropicStart)(w, r)
		w.(http.Flusher).Flush()
		select {
		case <-finish:
			_, _ = io.WriteString(w, strings.Repeat("data: {}\n\n", 100_000)+anthropicEnd)
		case <-r.Context().Done():
		}
	})
	stop = s.Meter(0, nil)
	reply, err := s.client.Do(s.request("POST "+messages, "{}", "X-Api-Key: "+placeholder))
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.ReadFull(reply.Body, make([]byte, len(anthropicStart)))
	_ = reply.Body.Close()
	return stop
}

func TestAClientThatHangsUpIsCounted(t *testing.T) {
	finish := make(chan struct{})
	stop := hangUp(t, finish)
	close(finish)
	if got := stop(t.Context()); got.Tokens() != 1160 {
		t.Errorf("got %+v", got)
	}
}

func TestAReplyThatNeverEndsDoesNotHoldTheMeter(t *testing.T) {
	stop := hangUp(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := stop(ctx); got.CacheRead != 1000 || got.Output == 0 {
		t.Errorf("got %+v", got)
	}
}

// BenchmarkFirstByte gives the median time that the proxy adds to the first byte of a reply, for a prompt of 400 KB.
// A new connection takes a TLS handshake with the proxy too.
func BenchmarkFirstByte(b *testing.B) {
	body := `{"messages":[` + strings.Repeat(`{"role":"user","content":"`+strings.Repeat(`a line\n`, 250)+`"},`,
		200) + `{}]}`
	for name, reconnects := range map[string]bool{"kept": false, "new": true} {
		b.Run(name, func(b *testing.B) {
			s := newScene(b, says(anthropicStart+anthropicEnd))
			s.Meter(0, nil)
			direct := s.client.Transport.(*http.Transport).Clone()
			direct.Proxy, direct.TLSClientConfig.ServerName = nil, "model.test"
			firstByte := func(client *http.Client, address string) time.Duration {
				if reconnects {
					client.CloseIdleConnections()
				}
				began := time.Now()
				reply, err := client.Do(s.request("POST "+address, body, "X-Api-Key: "+placeholder))
				if err != nil || reply.StatusCode != http.StatusOK {
					b.Fatal(reply, err)
				}
				defer func() { _ = reply.Body.Close() }()
				_, _ = reply.Body.Read(make([]byte, 1))
				took := time.Since(began)
				_, _ = io.Copy(io.Discard, reply.Body)
				s.arrived()
				return took
			}
			var added []time.Duration
			for b.Loop() {
				through := firstByte(s.client, messages)
				added = append(added, through-firstByte(&http.Client{Transport: direct}, s.outside.URL))
			}
			slices.Sort(added)
			b.ReportMetric(added[len(added)/2].Seconds()*1000, "added-ms")
		})
	}
}
