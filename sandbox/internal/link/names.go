package link

import "golang.org/x/crypto/ssh"

// Names holds the host's callbacks for programs in the container that ignore the proxy settings. The ralph in the
// container answers their DNS queries with loopback addresses, and forwards connections to those addresses to the host.
type Names struct {
	// Ports returns the ports at which a host name may be reached. If it returns none, the DNS reply says that the name
	// does not exist.
	Ports func(name string) []uint16
	// Carry is called for each connection that a program makes to a resolved name. The parameter `near` is that
	// connection, and `target` is its destination as NAME:PORT.
	Carry func(near Stream, target string)
}

// Resolve starts answering DNS queries at a UDP address in the container. If another link is using that address, this
// link takes over once the other has ended. Resolve does not wait for the container's reply, so a failure shows only
// when lookups fail.
func (l *Link) Resolve(address string, names Names) error {
	l.mu.Lock()
	l.names = &names
	l.mu.Unlock()
	if _, _, err := l.conn.SendRequest(askNames, false, []byte(address)); err != nil {
		return ErrBroken
	}
	return nil
}

// answer replies to the container's requests until the link ends. It tells the container at which ports a name may be
// reached, and refuses every other request.
func (l *Link) answer(requests <-chan *ssh.Request) {
	for request := range requests {
		l.mu.Lock()
		names := l.names
		l.mu.Unlock()
		if request.Type == askPorts && names != nil {
			_ = request.Reply(true, encode(names.Ports(string(request.Payload))))
		} else {
			_ = request.Reply(false, nil)
		}
	}
}

// handler returns the function that serves a new connection from the container, or nil if none is registered for it.
func (l *Link) handler(offer ssh.NewChannel) func(Stream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	name := string(offer.ExtraData())
	if names := l.names; offer.ChannelType() == tellCarry && names != nil {
		return func(near Stream) { names.Carry(near, name) }
	}
	return l.handlers[name]
}
