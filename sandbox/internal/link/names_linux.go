package link

import (
	"encoding/json"
	"errors"
	"hash/fnv"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/net/dns/dnsmessage"
)

const (
	// doorTime is how long the resolver keeps listening for connections to a host name after the last lookup or
	// connection. It is longer than programs cache a DNS answer, which is 30 seconds for Java and 60 for curl. While
	// the resolver listens on a port, no server in the container can bind that port on all addresses.
	doorTime = 70 * time.Second
	// takeOverEvery is how often a link tries to bind the resolver's address while another link has it.
	takeOverEvery = 50 * time.Millisecond
)

// resolver answers a container's DNS queries.
type resolver struct {
	conn ssh.Conn

	mu     sync.Mutex
	owners map[netip.Addr]string
	doors  map[netip.AddrPort]*door
}

// door is a loopback listener that accepts the connections meant for one port of one host name. Its timer closes it
// after doorTime without use.
type door struct {
	listener net.Listener
	timer    *time.Timer
}

// serveNames answers DNS queries at a UDP address, in the background, until the channel `ended` is closed.
func serveNames(conn ssh.Conn, address string, ended <-chan struct{}) {
	socket, err := net.ListenPacket("udp4", address)
	go func() {
		for errors.Is(err, syscall.EADDRINUSE) {
			select {
			case <-ended:
				return
			case <-time.After(takeOverEvery):
				socket, err = net.ListenPacket("udp4", address)
			}
		}
		if err != nil {
			return
		}
		r := &resolver{conn: conn, owners: map[netip.Addr]string{}, doors: map[netip.AddrPort]*door{}}
		go r.serve(socket)
		<-ended
		// The TCP listeners are closed first. As soon as the DNS socket is closed, another link's resolver may take
		// over, and it needs the same TCP ports.
		r.closeDoors()
		_ = socket.Close()
	}()
}

func (r *resolver) serve(socket net.PacketConn) {
	buffer := make([]byte, 4<<10)
	for {
		n, from, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:n]) != nil || query.Response || len(query.Questions) != 1 {
			continue
		}
		reply := r.reply(query)
		if packed, err := reply.Pack(); err == nil {
			_, _ = socket.WriteTo(packed, from)
		}
	}
}

// reply returns the answer to a DNS query, with IPv4 addresses only. The answer has a TTL of zero so that it is not
// cached, because its address accepts connections only for a limited time (doorTime).
func (r *resolver) reply(query dnsmessage.Message) dnsmessage.Message {
	question := query.Questions[0]
	reply := dnsmessage.Message{Questions: query.Questions, Header: dnsmessage.Header{
		ID: query.ID, Response: true, Authoritative: true,
		RecursionDesired: query.RecursionDesired, RecursionAvailable: true,
	}}
	if question.Type != dnsmessage.TypeA {
		return reply
	}
	name := strings.TrimSuffix(strings.ToLower(question.Name.String()), ".")
	addr := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if name != "localhost" && !strings.HasSuffix(name, ".localhost") {
		var ports []uint16
		_, answer, err := r.conn.SendRequest(askPorts, true, []byte(name))
		if err != nil || json.Unmarshal(answer, &ports) != nil || len(ports) == 0 {
			reply.RCode = dnsmessage.RCodeNameError
			return reply
		}
		addr = r.open(name, ports)
	}
	reply.Answers = []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET},
		Body:   &dnsmessage.AResource{A: addr.As4()},
	}}
	return reply
}

// open gives a host name a loopback address, listens on the given ports of that address for doorTime, and returns the
// address.
func (r *resolver) open(name string, ports []uint16) netip.Addr {
	r.mu.Lock()
	defer r.mu.Unlock()
	addr := r.address(name)
	for _, port := range ports {
		at := netip.AddrPortFrom(addr, port)
		if d := r.doors[at]; d != nil && d.keepOpen() {
			continue
		}
		listener, err := net.Listen("tcp4", at.String())
		if err != nil {
			continue // A server in the container has the port.
		}
		d := newDoor(listener)
		r.doors[at] = d
		go announce(r.conn, listener, tellCarry, net.JoinHostPort(name, strconv.Itoa(int(port))), func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			d.keepOpen()
		})
	}
	return addr
}

// address returns the loopback address for a host name, and gives each name a different one. The address is derived
// from a hash of the name, so that a cached address still leads to the same host after another link has taken over.
func (r *resolver) address(name string) netip.Addr {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name))
	for n := hash.Sum32(); ; n++ {
		addr := netip.AddrFrom4([4]byte{127, 64 + byte(n>>16)%64, byte(n >> 8), 1 + byte(n)%254})
		if owner, taken := r.owners[addr]; !taken || owner == name {
			r.owners[addr] = name
			return addr
		}
	}
}

func newDoor(listener net.Listener) *door {
	return &door{listener, time.AfterFunc(doorTime, func() { _ = listener.Close() })}
}

// keepOpen restarts the timer that closes the listener. It returns false if the timer had already fired. The caller
// must hold the resolver's lock.
func (d *door) keepOpen() bool {
	if !d.timer.Stop() {
		// The listener is closed here too, because the timer that has fired may not have closed it yet.
		_ = d.listener.Close()
		return false
	}
	d.timer.Reset(doorTime)
	return true
}

func (r *resolver) closeDoors() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range r.doors {
		_ = d.listener.Close()
	}
}
