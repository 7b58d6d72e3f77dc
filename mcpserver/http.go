package mcpserver

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/server"

	"ralph/loop"
)

// Endpoint is the path at which the server answers over HTTP.
const Endpoint = "/mcp"

const (
	headerTimeout  = 5 * time.Second
	requestTimeout = time.Minute
	maxHeaders     = 16 << 10
)

// Listen opens a TCP listener on an address of the form PORT, :PORT or HOST:PORT. The host must be a loopback address,
// because a caller can run commands and the connection is not encrypted.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || host != "" && !isLoopback(host) {
		return nil, loop.Problemf("%q is not a loopback address", address).
			Fix("use one such as 127.0.0.1:7777, and an SSH tunnel from other machines")
	}
	if strings.EqualFold(host, "localhost") {
		host = ""
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, loop.Problemf("%v", err).Fix("choose another port, or 0 for any free one")
	}
	return listener, nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Serve serves MCP's Streamable HTTP transport on the listener until ctx ends. Unless `token` is empty, every request
// must send it as a bearer token.
func (s *Server) Serve(ctx context.Context, listener net.Listener, token string) error {
	logger := s.options.Log
	warnings := slog.New(slog.NewTextHandler(logger, &slog.HandlerOptions{Level: slog.LevelWarn}))
	mux := http.NewServeMux()
	mux.Handle("POST "+Endpoint, server.NewStreamableHTTPServer(s.mcp,
		server.WithStateLess(true),
		server.WithMaxRequestBodyBytes(maxMessage),
		server.WithStreamableHTTPLogger(warnings),
	))
	web := &http.Server{
		Handler:           admit(mux, token),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      requestTimeout,
		MaxHeaderBytes:    maxHeaders,
		ErrorLog:          log.New(logger, "", 0),
	}

	stopWatching := context.AfterFunc(ctx, func() { _ = web.Close() })
	defer stopWatching()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// admit wraps `next` in a handler that keeps out web pages and the machine's other users. Against web pages, it refuses
// a foreign Origin header, and a Host header that is not a loopback address (as in DNS rebinding). Against other users,
// it requires the bearer token, unless `token` is empty.
func admit(next http.Handler, token string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "the Host header must name a loopback address", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "requests from another origin are refused", http.StatusForbidden)
		case token != "" && !hasToken(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the server's token as `Authorization: Bearer TOKEN`", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func hasToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}
