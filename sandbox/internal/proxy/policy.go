package proxy

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"ralph/sandbox/internal/link"
)

// Policy says where a container may connect. Its zero value allows nothing.
type Policy struct {
	// Public allows every public address.
	Public bool
	// Allowed lists the hosts that the user has allowed. A host that is named exactly may have a private IP address. A
	// host that only matches a wildcard may not, because someone else could own that name.
	Allowed []Rule
	// Services lists the hosts that an agent needs in order to use a subscription. They must have public IP addresses,
	// and may be reached only while [Proxy.Meter] allows model calls. These limits do not apply to a host that the
	// policy allows anyway.
	Services []Rule
	// Downloads lists the package hosts. They must have public IP addresses, and the proxy decrypts their traffic to
	// refuse uploads. These limits do not apply to a host that the policy allows anyway.
	Downloads []Rule
	// Models lists the model services. The proxy decrypts their traffic and adds the API keys, so that the keys can
	// stay on the host.
	Models []Model
	// Needless lists hosts that an agent's CLI tries to reach but does not need. If one is refused, ralph suggests no
	// flag to allow it.
	Needless []string
	// Own connects to a target through the container's own network, and is nil if the container has none. The proxy
	// does not use it for a target in Models, Near or Allowed, or for one that must go through the host's proxy (see
	// Via).
	Own func(target string) (link.Stream, error)
	// Near lists the host names of the container and its sidecars. If a program asks the proxy for one of these hosts,
	// the proxy calls Inside, which makes the connection from inside the container.
	Near   []string
	Inside func(target string) (link.Stream, error)

	Net Network
	// Via, if set, returns the proxy that the host itself must use for an address, or nil.
	Via func(*url.URL) (*url.URL, error)
}

// Network is the host's network.
type Network interface {
	Lookup(ctx context.Context, host string) ([]netip.Addr, error)
	Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	// Local returns the networks that the host is attached to. An address in one of them is local even if it looks
	// public, as most IPv6 addresses do.
	Local() ([]netip.Prefix, error)
}

// Denial is a connection or a request that the policy refused.
type Denial struct {
	Target, Why string
	// Final says that no command-line flag would allow the refused connection or request.
	Final bool
}

// Flag returns the command-line flag that would allow the refused connection or request, or "" if there is none.
func (d *Denial) Flag() string {
	if d.Final {
		return ""
	}
	return "--allow-host " + d.Target
}

func (d *Denial) Error() string {
	refusal := fmt.Sprintf("the sandbox may not reach %s (%s)", d.Target, d.Why)
	if d.Final {
		return refusal
	}
	return refusal + ": allow it with " + d.Flag()
}

const notListed = "not on the allowlist"

// way says how the proxy handles connections to a target. For example, it may refuse them, tunnel them, or decrypt
// them.
type way int

const (
	closed way = iota
	tunnel
	service
	download
	model
	inside
)

func (p Policy) way(to Rule) way {
	switch {
	case len(p.modelsAt(to)) > 0:
		return model
	case slices.ContainsFunc(p.Near, func(name string) bool { return canonical(name) == to.Host }):
		return inside
	case p.Public || p.Own != nil || anyMatches(p.Allowed, to):
		return tunnel
	case anyMatches(p.Services, to):
		return service
	case anyMatches(p.Downloads, to):
		return download
	}
	return closed
}

func (p Policy) modelsAt(to Rule) []Model {
	return slices.DeleteFunc(slices.Clone(p.Models), func(m Model) bool { return m.target() != to })
}

// mayBePrivate reports whether the target may have a private IP address. It may if the user has named exactly this
// host, as an allowed host or as a model service.
func (p Policy) mayBePrivate(to Rule) bool {
	exact := func(r Rule) bool { return r.Host == to.Host && r.matches(to.Host, to.Port) }
	named := func(m Model) bool { return m.Named }
	return slices.ContainsFunc(p.Allowed, exact) || slices.ContainsFunc(p.modelsAt(to), named)
}

// ports returns the ports at which a host name may be reached. For a rule that allows every port, it returns 22, 80 and
// 443.
func (p Policy) ports(host string) []uint16 {
	rules := slices.Concat(p.Allowed, p.Services, p.Downloads)
	for _, m := range p.Models {
		rules = append(rules, m.target())
	}
	if p.Public && strings.Contains(host, ".") {
		rules = append(rules, Rule{Host: host})
	}
	var ports []uint16
	for _, rule := range rules {
		switch {
		case !rule.matches(host, rule.Port):
		case rule.Port == 0:
			ports = append(ports, 22, 80, 443)
		default:
			ports = append(ports, rule.Port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// addresses looks up a target, and returns the IP addresses that the policy allows the proxy to dial. It does not look
// up a name that the policy refuses, because a DNS query could itself carry data out of the sandbox.
func (p Policy) addresses(ctx context.Context, to Rule) ([]netip.Addr, error) {
	if p.way(to) == closed {
		return nil, &Denial{Target: to.String(), Why: notListed}
	}
	addrs, err := p.resolve(ctx, to.Host)
	if err != nil {
		return nil, err
	}
	if !p.mayBePrivate(to) {
		local, err := p.Net.Local()
		if err != nil {
			return nil, err
		}
		addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return !public(addr, local) })
	}
	if len(addrs) == 0 {
		return nil, &Denial{Target: to.String(), Why: "not a public address"}
	}
	return addrs, nil
}

func (p Policy) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	return p.Net.Lookup(ctx, host)
}

// dial connects straight to a target, if the policy allows.
func (p Policy) dial(ctx context.Context, to Rule) (net.Conn, error) {
	addrs, err := p.addresses(ctx, to)
	if err != nil {
		return nil, err
	}
	return p.race(ctx, addrs, to.Port)
}

// special returns the address ranges that are not treated as public, although netip calls them global unicast. They are
// ranges that are not part of the internet, and IPv6 ranges that embed an IPv4 address.
func special() []netip.Prefix {
	var prefixes []netip.Prefix
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 198.18.0.0/15
		240.0.0.0/4 ::/96 ::ffff:0:0:0/96 64:ff9b:1::/48 100::/64 2001::/32 2002::/16 fec0::/10`) {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
}

func public(addr netip.Addr, local []netip.Prefix) bool {
	addr = addr.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(addr) { // NAT64
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	holds := func(p netip.Prefix) bool { return p.Contains(addr) }
	return addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!slices.ContainsFunc(special(), holds) && !slices.ContainsFunc(local, holds)
}
