package link

import (
	"crypto/ed25519"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

// A host that misses this many pings in a row is gone. They are counted and not timed, so that the time for which a
// machine sleeps does not count.
const missedPings = 8

// portsToTry is how many links can listen for the same thing at once.
const portsToTry = 256

// Serve is the container's end of a link. It returns when the host has gone
// and every command has been stopped.
func Serve(stdio io.ReadWriteCloser) error {
	// A write to a dead host must fail, not end this process before it has stopped its commands.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return err
	}
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(key)
	conn, channels, requests, err := ssh.NewServerConn(pipe{stdio}, config)
	if err != nil {
		return err
	}
	go expectHost(conn)
	var work sync.WaitGroup
	work.Go(func() { serveListeners(conn, requests) })
	family := &family{started: map[int]bool{}}
	for offer := range channels {
		if offer.ChannelType() == openRun {
			work.Go(func() { family.run(offer) })
		} else {
			go dial(offer)
		}
	}
	work.Wait()
	return nil
}

// expectHost closes the connection if the host stops answering, for example because the network is lost.
func expectHost(conn ssh.Conn) {
	var missed atomic.Int32
	for time.Sleep(PingEvery); missed.Add(1) <= missedPings; time.Sleep(PingEvery) {
		go func() {
			if _, _, err := conn.SendRequest("ping", true, nil); err == nil {
				missed.Store(0)
			}
		}()
	}
	_ = conn.Close()
}

func dial(offer ssh.NewChannel) {
	conn, err := net.Dial("tcp", string(offer.ExtraData()))
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	channel, requests, err := offer.Accept()
	join(conn, channel, requests, err)
}

// join splices conn to a channel, unless opening that failed with err.
func join(conn net.Conn, channel ssh.Channel, requests <-chan *ssh.Request, err error) {
	if err != nil {
		_ = conn.Close()
		return
	}
	go ssh.DiscardRequests(requests)
	Splice(conn, channel)
}

func serveListeners(conn ssh.Conn, requests <-chan *ssh.Request) {
	ended := make(chan struct{})
	defer close(ended)
	for request := range requests {
		if request.Type == askNames {
			serveNames(conn, string(request.Payload), ended)
			continue
		}
		var ask listen
		_ = json.Unmarshal(request.Payload, &ask)
		listener, err := ask.open()
		if err != nil {
			_ = request.Reply(false, []byte(err.Error()))
			continue
		}
		defer func() { _ = listener.Close() }() //nolint:staticcheck // a listener lasts as long as the link
		_ = request.Reply(true, []byte(listener.Addr().String()))
		go announce(conn, listener, tellAccept, ask.Name, func() {})
	}
}

// announce hands each of a listener's connections to the host. It calls used for each one first.
func announce(conn ssh.Conn, listener net.Listener, kind, name string, used func()) {
	for {
		accepted, err := listener.Accept()
		if err != nil {
			return
		}
		used()
		go func() {
			channel, requests, err := conn.OpenChannel(kind, []byte(name))
			join(accepted, channel, requests, err)
		}()
	}
}

func (l listen) open() (listener net.Listener, err error) {
	if l.Port == 0 {
		path := filepath.Join(os.TempDir(), "ralph-"+l.Name+"-"+strconv.Itoa(os.Getpid())+".sock")
		_ = os.Remove(path)
		return net.Listen("unix", path)
	}
	for port := l.Port; port < l.Port+portsToTry && listener == nil; port++ {
		listener, err = net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
	}
	return listener, err
}
