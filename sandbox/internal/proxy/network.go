package proxy

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// headStart is how long a connection to one IP address is tried before the next address is tried in parallel.
	headStart = 250 * time.Millisecond
)

// race dials the addresses in `addrs`, each a little after the one before, and returns the first connection that
// succeeds. So a dead IPv6 route does not make the caller wait for a time-out.
func (p Policy) race(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	won, failed, over := make(chan net.Conn), make(chan error, len(addrs)), make(chan struct{})
	defer close(over)
	try := func(addr netip.Addr) {
		conn, err := p.Net.Dial(ctx, netip.AddrPortFrom(addr.Unmap(), port))
		if err != nil {
			failed <- err
			return
		}
		select {
		case won <- conn:
		case <-over:
			_ = conn.Close()
		}
	}
	for started, failures := 0, 0; ; {
		var next <-chan time.Time
		if started < len(addrs) {
			go try(addrs[started])
			started, next = started+1, time.After(headStart)
		}
		select {
		case conn := <-won:
			return conn, nil
		case err := <-failed:
			failures++
			if failures == len(addrs) {
				return nil, err
			}
		case <-next:
		}
	}
}

// Host implements [Network] with this machine's real network.
type Host struct{}

// Lookup returns the IP addresses of a host name, from this machine's resolver.
func (Host) Lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// Dial opens a TCP connection from this machine.
func (Host) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", to.String())
}

// Local returns the networks that this machine's interfaces are attached to.
func (Host) Local() ([]netip.Prefix, error) {
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("list the host's addresses: %w", err)
	}
	var local []netip.Prefix
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			local = append(local, prefix)
		}
	}
	return local, nil
}
