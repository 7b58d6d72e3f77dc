package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"ralph/sandbox/internal/link"
)

// Connect connects to `target` through the HTTP proxy at `address`, as an SSH ProxyCommand does. It sends what it reads
// from `in` to the target, and writes the target's data to `out`.
func Connect(ctx context.Context, address, target string, in io.Reader, out io.Writer) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_, _ = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target)
	reader := bufio.NewReader(conn)
	answer, err := http.ReadResponse(reader, nil) //nolint:bodyclose // the body is conn
	if err != nil {
		return err
	}
	if answer.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(answer.Body)
		return errors.New(string(bytes.TrimPrefix(bytes.TrimSpace(why), []byte("ralph: "))))
	}
	go func() {
		_, _ = io.Copy(conn, in)
		_ = conn.(link.Stream).CloseWrite()
	}()
	_, err = io.Copy(out, reader)
	return err
}
