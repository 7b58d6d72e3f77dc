package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"ralph/sandbox/internal/link"
)

const maxHeader = 64 << 10

// Serve answers the one request on near: CONNECT for any protocol, or plain
// HTTP. It returns why it refused, which is a *Denial if the policy did.
func (p Policy) Serve(ctx context.Context, near io.ReadWriteCloser) error {
	head := bufio.NewReader(io.LimitReader(near, maxHeader))
	request, err := http.ReadRequest(head)
	if err != nil {
		return refuse(near, http.StatusBadRequest, errors.New("this is an HTTP proxy"))
	}
	target := request.Host
	if request.Method != http.MethodConnect {
		if request.URL.Scheme != "http" {
			return refuse(near, http.StatusBadRequest, errors.New("a proxy takes CONNECT, or an http:// address"))
		}
		target = net.JoinHostPort(request.URL.Hostname(), cmp.Or(request.URL.Port(), "80"))
	}
	far, err := p.Dial(ctx, target)
	if _, denied := errors.AsType[*Denial](err); denied {
		return refuse(near, http.StatusForbidden, err)
	} else if err != nil {
		return refuse(near, http.StatusBadGateway, err)
	}
	defer context.AfterFunc(ctx, func() { _ = far.Close() })()
	if request.Method == http.MethodConnect {
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	} else {
		_, _ = far.Write(forwarded(request))
	}
	_, _ = io.CopyN(far, head, int64(head.Buffered()))
	link.Splice(near, far)
	return nil
}

// forwarded is the head of a request as its server expects it. The body follows untouched.
func forwarded(r *http.Request) []byte {
	r.Header.Del("Proxy-Connection")
	r.Header.Del("Proxy-Authorization")
	r.Header.Set("Host", r.Host)
	r.Header["Transfer-Encoding"] = r.TransferEncoding
	if r.Header.Get("Upgrade") == "" {
		r.Header.Set("Connection", "close") // the client's next request may be for another host
	}
	head := bytes.NewBufferString(r.Method + " " + r.URL.RequestURI() + " " + r.Proto + "\r\n")
	_ = r.Header.Write(head)
	return append(head.Bytes(), "\r\n"...)
}

func refuse(w io.Writer, status int, why error) error {
	body := "ralph: " + why.Error() + "\n"
	_, _ = fmt.Fprintf(w, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		status, http.StatusText(status), len(body), body)
	return why
}

// Connect joins in and out to target through the proxy at address, as an SSH ProxyCommand does.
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
