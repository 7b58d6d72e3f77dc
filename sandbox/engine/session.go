package engine

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
)

// These are the gRPC methods that ralph answers when BuildKit calls it during a build. BuildKit takes the reply to any
// other method to mean "not found".
const (
	callHealth      = "/grpc.health.v1.Health/Check"
	callCredentials = "/moby.filesync.v1.Auth/Credentials"
)

const maxCall = 64 << 10

// openSession opens a connection on which BuildKit can call ralph during a build. BuildKit needs that in order to look
// up images. openSession returns the session's id, which is "" if the engine has no sessions, as with Podman.
func (e *Engine) openSession(ctx context.Context) (id string, end func()) {
	id = rand.Text()
	conn, err := e.api.DialHijack(ctx, "/session", "h2c", map[string][]string{
		"X-Docker-Expose-Session-Uuid":        {id},
		"X-Docker-Expose-Session-Name":        {"ralph"},
		"X-Docker-Expose-Session-Grpc-Method": {callHealth, callCredentials},
	})
	if err != nil {
		return "", func() {}
	}
	server := &http.Server{Handler: http.HandlerFunc(e.answerCall)} //nolint:gosec // one client
	server.Protocols = new(http.Protocols)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(&oneConnection{conn: conn}) }()
	return id, func() { _ = conn.Close() }
}

// answerCall answers BuildKit's health checks and its requests for credentials. It implements just enough gRPC for
// that: the request and the reply are one message each, preceded by a flag byte and a length.
func (e *Engine) answerCall(w http.ResponseWriter, r *http.Request) {
	const prefix, ok, unimplemented, serving = 5, "0", "12", 1
	w.Header().Set("Content-Type", "application/grpc")
	request, _ := io.ReadAll(io.LimitReader(r.Body, maxCall))
	var reply []byte
	switch {
	case r.URL.Path == callHealth:
		reply = protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), serving)
	case r.URL.Path == callCredentials && len(request) >= prefix:
		reply = e.credentials(request[prefix:])
	default:
		w.Header().Set("Grpc-Status", unimplemented)
		return
	}
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", ok)
	frame := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(reply))) //nolint:gosec // it is short
	_, _ = w.Write(append(frame, reply...))
}

// credentials answers with the user's login at the registry that the request names.
func (e *Engine) credentials(request []byte) (reply []byte) {
	const hostField, userField, secretField = 1, 1, 2
	for host := range fields(request, hostField) {
		login := e.login(string(host))
		user, secret := login.Username, login.Password
		if login.IdentityToken != "" {
			user, secret = "", login.IdentityToken
		}
		reply = protowire.AppendString(protowire.AppendTag(nil, userField, protowire.BytesType), user)
		reply = protowire.AppendString(protowire.AppendTag(reply, secretField, protowire.BytesType), secret)
	}
	return reply
}

// oneConnection is a listener that accepts a connection which is open already, and then no other.
type oneConnection struct {
	conn net.Conn
	once sync.Once
}

func (l *oneConnection) Accept() (conn net.Conn, err error) {
	err = net.ErrClosed
	l.once.Do(func() { conn, err = l.conn, nil })
	return conn, err
}

func (*oneConnection) Close() error     { return nil }
func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }
