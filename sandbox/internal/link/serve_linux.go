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

// missedPings is how many pings in a row the host may leave unanswered before the container's end closes the link.
// Pings are counted instead of timed, so that a machine that has slept does not lose its link.
const missedPings = 8

// portsToTry is how many consecutive ports are tried to find a free one for a listener. Each link needs its own port
// for its proxy, so this also limits how many links into one container can have a proxy.
const portsToTry = 256

// Serve is the container's end of a link. It returns when the host has gone
// and every command has been stopped.
func Serve(stdio io.ReadWriteCloser) error {
	// SIGPIPE is caught, so that a write to a host that has gone only fails. Otherwise the signal would end this
	// process before it has stopped its commands.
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

// join copies data in both directions between conn and an SSH channel. The parameter err is the error from opening the
// channel. If it is not nil, join only closes conn.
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

// announce accepts a listener's connections, and hands each one to the host on a new SSH channel. It calls the function
// `used` for each connection first.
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
