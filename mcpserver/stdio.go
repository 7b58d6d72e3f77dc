package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

const (
	// maxMessage is the most bytes that a line on stdio, or the body of an HTTP request, may have.
	maxMessage = 1 << 20
	// workers is the size of mcp-go's pool for tool calls, and the largest that mcp-go allows.
	workers = 100
	// maxWaits is how many calls may wait at once. It is less than the size of mcp-go's pool of goroutines, so that a
	// call which ends a wait, such as ralph_cancel, always finds a free goroutine.
	maxWaits = 80
)

// ServeStdio serves one client until the client closes its input or ctx ends. mcp-go allows only one stdio server in
// a process.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	transport := server.NewStdioServer(s.mcp)
	server.WithWorkerPoolSize(workers)(transport)
	server.WithErrorLogger(log.New(s.options.Log, "", 0))(transport)
	shared := &lockedWriter{w: out}
	err := transport.Listen(ctx, newLineLimiter(in, shared), shared)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// lineLimiter is a reader that passes on lines of up to maxMessage bytes. It drops blank lines. It also drops a line
// that is too long, and writes a JSON-RPC error for that line to the writer `refusals`.
type lineLimiter struct {
	in       *bufio.Reader
	refusals io.Writer
	line     []byte
}

func newLineLimiter(in io.Reader, refusals io.Writer) *lineLimiter {
	return &lineLimiter{in: bufio.NewReaderSize(in, maxMessage), refusals: refusals}
}

func (c *lineLimiter) Read(p []byte) (int, error) {
	for len(c.line) == 0 {
		line, err := c.in.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			_, _ = fmt.Fprintf(c.refusals, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`+"\n",
				mcp.INVALID_REQUEST, "a message may be at most 1 MiB; put long text in a file and name that")
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = c.in.ReadSlice('\n')
			}
			line = nil
		}
		if len(bytes.TrimSpace(line)) > 0 {
			c.line = line
		} else if err != nil {
			return 0, err
		}
	}
	n := copy(p, c.line)
	c.line = c.line[n:]
	return n, nil
}

// lockedWriter lets one write through at a time, so that an error from the lineLimiter never lands in the middle of
// one of mcp-go's messages.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
