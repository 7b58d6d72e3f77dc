package link

import "golang.org/x/crypto/ssh"

// Names serves the programs that ignore proxy settings. The container's end answers their DNS queries with loopback
// addresses, and carries the connections to those addresses over the link.
type Names struct {
	// Ports returns the ports at which a name may be reached. Without any, the name does not exist.
	Ports func(name string) []uint16
	// Carry is called with each connection to NAME:PORT.
	Carry func(near Stream, target string)
}

// Resolve starts answering DNS queries at a UDP address in the container. If another link has that address, this one
// takes over when it ends. Resolve does not wait for a reply, so a failure shows only when lookups fail.
func (l *Link) Resolve(address string, names Names) error {
	l.mu.Lock()
	l.names = &names
	l.mu.Unlock()
	if _, _, err := l.conn.SendRequest(askNames, false, []byte(address)); err != nil {
		return ErrBroken
	}
	return nil
}

// answer replies to the container's questions.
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

// handler returns what serves a connection that the container announces, or nil.
func (l *Link) handler(offer ssh.NewChannel) func(Stream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	name := string(offer.ExtraData())
	if names := l.names; offer.ChannelType() == tellCarry && names != nil {
		return func(near Stream) { names.Carry(near, name) }
	}
	return l.handlers[name]
}
