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
	// Allowed are the user's own, and may be private. A wildcard may not:
	// someone else could own a name below it.
	Allowed []Rule
	// Services are a subscription's hosts. They are allowed while a meter is open, at public addresses.
	Services []Rule
	// Downloads are opened, and take no uploads. They too must have public addresses.
	Downloads []Rule
	// Models are opened, so that the keys can stay on the host.
	Models []Model
	// Needless are hosts that a CLI tries and does without, so that their denial suggests no flag.
	Needless []string
	// Own is set for a container that has a network of its own. It carries all that is not for one of Models.
	Own func(target string) (link.Stream, error)
	// Near are the names of the container's own services, for the programs that send those to a proxy too.
	// Inside connects to an address in the container.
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
	// Local returns the networks that the host is attached to. Their addresses
	// may look public, as they mostly do with IPv6.
	Local() ([]netip.Prefix, error)
}

// Denial is a connection or a request that the policy refused.
type Denial struct {
	Target, Why string
	// Final says that no flag would allow it.
	Final bool
}

// Flag is what would allow it, or "".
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

// way is how a target is reached.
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

// mayBePrivate reports whether the user has named this very host.
func (p Policy) mayBePrivate(to Rule) bool {
	exact := func(r Rule) bool { return r.Host == to.Host && r.matches(to.Host, to.Port) }
	named := func(m Model) bool { return m.Named }
	return slices.ContainsFunc(p.Allowed, exact) || slices.ContainsFunc(p.modelsAt(to), named)
}

// ports returns the ports that a name may be reached at. The usual ones stand for all.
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

// addresses returns those of a target's addresses that the policy allows, which are the ones to dial.
// It looks up no name that is refused anyway: a query is a message.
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

// special holds what netip counts as global unicast but is not the internet,
// and the IPv6 ranges that carry an IPv4 address inside.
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
