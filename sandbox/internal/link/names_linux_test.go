package link

import (
	"context"
	"io"
	"net"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestNamesLeadOverTheLinkAndASecondLinkTakesOver(t *testing.T) {
	socket, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address, port := socket.LocalAddr().String(), socket.LocalAddr().(*net.UDPAddr).Port
	_ = socket.Close()
	target := "allowed.test.:" + strconv.Itoa(port)
	serve := func(name string) *Link {
		l, _ := open(t)
		err := l.Resolve(address, Names{
			Ports: func(name string) []uint16 { return map[string][]uint16{"allowed.test": {uint16(port)}}[name] },
			Carry: func(near Stream, target string) { _, _ = io.WriteString(near, name+" "+target) },
		})
		// This waits for an answer, and so for the request before it.
		if _, listenErr := l.Listen(name, 0, nil); err != nil || listenErr != nil {
			t.Fatal(err, listenErr)
		}
		return l
	}
	dialer := net.Dialer{Resolver: &net.Resolver{PreferGo: true,
		Dial: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("udp4", address)
		}}}
	greeting := func(target string) string {
		conn, err := dialer.Dial("tcp", target)
		if err != nil {
			return err.Error()
		}
		defer func() { _ = conn.Close() }()
		text, _ := io.ReadAll(conn)
		return string(text)
	}
	first := serve("first")
	serve("second")
	want := " allowed.test:" + strconv.Itoa(port)
	if got := greeting(target); got != "first"+want {
		t.Errorf("got %q", got)
	}
	if addrs, err := dialer.Resolver.LookupHost(t.Context(), "refused.test."); err == nil {
		t.Errorf("a refused name has %v", addrs)
	}
	first.Close()
	dialer.Timeout = 500 * time.Millisecond // A query may be lost in the change.
	for began := time.Now(); greeting(target) != "second"+want; time.Sleep(takeOverEvery) {
		if time.Since(began) > time.Minute {
			t.Fatalf("got %q", greeting(target))
		}
	}
}

// closeCounter is a listener that is only ever closed.
type closeCounter struct {
	net.Listener
	closed chan struct{}
}

func (c closeCounter) Close() error {
	c.closed <- struct{}{}
	return nil
}

func TestADoorStaysOpenOnlyWhileItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := closeCounter{closed: make(chan struct{}, 2)}
		d := newDoor(listener)
		time.Sleep(doorTime - time.Second)
		wasOpen := d.keepOpen()
		used := time.Now()
		<-listener.closed
		if idle := time.Since(used); !wasOpen || idle != doorTime || d.keepOpen() {
			t.Errorf("it closed after %v", idle)
		}
	})
}
