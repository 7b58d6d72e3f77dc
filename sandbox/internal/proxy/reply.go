package proxy

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"ralph/loop"
)

const (
	// maxEvent is the most of one event, or of a reply that is no stream, that is searched for a count.
	maxEvent = 32 << 20
	// The bytes that a token is taken to be where a reply gives no count. Most of a stream is framing.
	bytesPerToken, streamedPerToken = 4, 32
	// MinSecret is the length from which a key is no ordinary word, such as local servers are given for one.
	MinSecret = 16
)

// call is one request to a model service, and the count of its reply.
type call struct {
	meter   *meter
	ctx     context.Context //nolint:containedctx // the call's own lifetime
	release func()
	// issue, if set, is given each token that the reply hands out.
	issue func(string)

	mu sync.Mutex
	// sent is the size of a request that uses tokens, and received that of its reply.
	sent, received int64
	streams        bool
	// answered is a reply of any kind, and failed one that costs nothing.
	answered, failed bool
	// pending is the part of the reply that has not been searched.
	pending  []byte
	tally    tally
	entered  loop.Usage
	finished bool
}

// watch has a reply counted as it is read, and keeps the keys out of it.
func (c *call) watch(reply *http.Response, keys []Model) error {
	c.mu.Lock()
	c.answered, c.failed = true, reply.StatusCode >= http.StatusMultipleChoices
	c.streams = strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream")
	c.mu.Unlock()
	reply.Header.Del("Set-Cookie")
	masked := &masked{from: reply.Body}
	for _, key := range keys {
		masked.eager = key.Opaque && reply.StatusCode < http.StatusMultipleChoices
		if len(key.Secret) >= MinSecret || reply.StatusCode >= http.StatusMultipleChoices {
			masked.secrets = append(masked.secrets, []byte(key.Secret))
		}
	}
	for _, values := range reply.Header {
		for i, value := range values {
			values[i] = string(masked.hide([]byte(value)))
		}
	}
	if reply.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	switch encoding := reply.Header.Get("Content-Encoding"); encoding {
	case "", "identity":
	case "gzip":
		plain, err := gzip.NewReader(reply.Body)
		if err != nil {
			return err
		}
		masked.from, reply.ContentLength = plain, -1
		reply.Header.Del("Content-Encoding")
		reply.Header.Del("Content-Length")
	default:
		return fmt.Errorf("the service's reply has the encoding %q, which was not asked for", encoding)
	}
	reply.Body = &replyBody{call: c, from: masked, source: reply.Body}
	return nil
}

// replyBody counts what is read from it. Closing it reads the rest.
type replyBody struct {
	call   *call
	from   io.Reader
	source io.Closer
}

func (b *replyBody) Read(data []byte) (int, error) {
	n, err := b.from.Read(data)
	b.call.read(data[:n], errors.Is(err, io.EOF))
	return n, err
}

func (b *replyBody) Close() error {
	_, _ = io.Copy(io.Discard, b)
	return b.source.Close()
}

// read searches a further part of the reply.
func (c *call) read(data []byte, last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished || c.failed {
		return
	}
	c.received += int64(len(data))
	for c.streams {
		line, rest, whole := bytes.Cut(data, []byte("\n"))
		if !whole {
			break
		}
		c.tally.read(append(c.pending, line...))
		c.pending, data = c.pending[:0], rest
	}
	if len(c.pending) < maxEvent {
		c.pending = append(c.pending, data...)
	}
	if last {
		c.tally.readWhole(c.pending)
		c.noteTokens()
		c.pending = nil
	}
	c.enter(c.tally.Usage)
}

func (c *call) noteTokens() {
	if c.issue == nil {
		return
	}
	for _, token := range gjson.GetManyBytes(c.pending, "accessToken", "refreshToken") {
		if token.Str != "" {
			c.issue(token.Str)
		}
	}
}

// enter brings the meter up to what the call has used so far.
func (c *call) enter(used loop.Usage) {
	c.meter.add(loop.Usage{
		Input: used.Input - c.entered.Input, CacheRead: used.CacheRead - c.entered.CacheRead,
		CacheWrite: used.CacheWrite - c.entered.CacheWrite, Output: used.Output - c.entered.Output,
	})
	c.entered = used
}

func (c *call) end() {
	c.finish()
	c.release()
}

// finish estimates what the reply did not state, and closes the call.
func (c *call) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished {
		return
	}
	c.finished = true
	// A call that was cut off before its reply may well be billed. One that failed to connect is not.
	if billed := !c.failed && (c.answered || c.ctx.Err() != nil); billed && c.sent > 0 && !c.tally.final {
		used, perToken := c.tally.Usage, int64(bytesPerToken)
		if c.streams {
			perToken = streamedPerToken
		}
		if used.Input+used.CacheRead+used.CacheWrite == 0 {
			used.Input = c.sent/bytesPerToken + 1
		}
		used.Output = max(used.Output, c.received/perToken)
		c.enter(used)
	}
	c.meter.ended()
}
