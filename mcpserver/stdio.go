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
	// maxMessage bounds a line on stdio and a body over HTTP.
	maxMessage = 1 << 20
	// workers is the most that mcp-go allows. Only maxWaits of them ever wait, so
	// a call that ends a wait, such as ralph_cancel, always finds one free.
	workers  = 100
	maxWaits = 80
)

// ServeStdio serves one client until it closes in, or ctx ends. mcp-go allows one such server in a process.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	transport := server.NewStdioServer(s.mcp)
	server.WithWorkerPoolSize(workers)(transport)
	server.WithErrorLogger(log.New(s.options.Log, "", 0))(transport)
	shared := &lockedWriter{w: out}
	err := transport.Listen(ctx, newLineCap(in, shared), shared)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// lineCap passes on lines of up to maxMessage bytes. It answers a longer one
// with an error and drops it unread, and it drops blank lines.
type lineCap struct {
	in     *bufio.Reader
	refuse io.Writer
	line   []byte
}

func newLineCap(in io.Reader, refuse io.Writer) *lineCap {
	return &lineCap{in: bufio.NewReaderSize(in, maxMessage), refuse: refuse}
}

func (c *lineCap) Read(p []byte) (int, error) {
	for len(c.line) == 0 {
		line, err := c.in.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			_, _ = fmt.Fprintf(c.refuse, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`+"\n",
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

// lockedWriter keeps lineCap's refusals from landing inside one of mcp-go's messages.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
