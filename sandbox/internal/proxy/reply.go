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
	// maxEvent is how many bytes of one streamed event, or of a reply that is not streamed, are searched for token
	// counts.
	maxEvent = 32 << 20
	// If a reply states no token counts, they are estimated with these numbers of bytes per token. The number is higher
	// for a streamed reply, because most of a stream is framing.
	bytesPerToken, streamedPerToken = 4, 32
	// MinSecret is the shortest API key that is treated as a real secret. A shorter key may be an ordinary word,
	// because people give local model servers such words as dummy keys.
	MinSecret = 16
)

// call is one request to a model service, together with the token counts from its reply.
type call struct {
	meter   *meter
	ctx     context.Context //nolint:containedctx // the call's own lifetime
	release func()
	// issue, if set, is called with each access token or refresh token in the reply.
	issue func(string)

	mu sync.Mutex
	// sent is the size of the request's body in bytes, or 0 if the request uses no tokens. received is how many bytes
	// of the reply have been read.
	sent, received int64
	streams        bool
	// answered says that a reply has arrived. failed says that the reply's status is 300 or above, so that the call
	// costs nothing.
	answered, failed bool
	// pending is the part of the reply that has not yet been searched for token counts.
	pending  []byte
	tally    tally
	entered  loop.Usage
	finished bool
}

// watch wraps the body of a model's reply, so that its tokens are counted as it is read. It also masks the API keys in
// the reply's headers and body. A key that is shorter than MinSecret may be an ordinary word, so it is masked only if
// the HTTP status is 300 or above.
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

// replyBody is the body of a model's reply, whose tokens are counted as it is read. Close reads the rest of the body,
// so that the count is complete.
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

// read searches the next part of the reply for token counts, and adds them to the meter. The parameter `last` says that
// the reply ends with this part.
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

// enter updates the meter with the call's total use of tokens so far. It adds only the difference from the total that
// it last entered.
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

// finish ends the call and tells the meter. If the reply has not stated its final token counts, finish estimates them.
// It may be called more than once.
func (c *call) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished {
		return
	}
	c.finished = true
	// Tokens are estimated only for a call that the service may have billed. That includes a call that was cut off
	// before its reply came, but not one that failed to connect.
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
