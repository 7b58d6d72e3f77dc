// Package proxy is the sandbox's only way out: an HTTP proxy that runs on the
// host and decides which addresses a container may reach.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"ralph/loop"
)

// Rule allows a host, on one port or on all.
type Rule struct {
	// Host is a name, an address, or "*.NAME" for every name below NAME.
	Host string
	Port uint16
}

// ParseRule reads HOST or HOST:PORT.
func ParseRule(text string) (Rule, error) {
	bad := loop.Problemf("%q is not a host to allow", text).
		Fix("write NAME, *.NAME or an address, with or without :PORT")
	rule := Rule{Host: strings.Trim(text, "[]")}
	if host, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return Rule{}, bad
		}
		rule = Rule{host, uint16(number)}
	}
	rule.Host = canonical(rule.Host)
	if !validHost(strings.TrimPrefix(rule.Host, "*.")) {
		return Rule{}, bad
	}
	return rule, nil
}

func canonical(host string) string {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// validHost also keeps anything but a plain name out of the messages that quote a host.
func validHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Zone() == ""
	}
	return len(host) <= 253 && !slices.Contains(strings.Split(host, "."), "") &&
		strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

func (r Rule) matches(host string, port uint16) bool {
	below, wild := strings.CutPrefix(r.Host, "*")
	return (r.Port == 0 || r.Port == port) && (r.Host == host || wild && strings.HasSuffix(host, below))
}

// Loopback reports whether the rule names the host's own loopback interface.
func (r Rule) Loopback() bool {
	addr, _ := netip.ParseAddr(r.Host)
	return r.Host == "localhost" || addr.IsLoopback()
}

// String gives HOST:PORT.
func (r Rule) String() string { return net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port))) }

// Policy says where a container may connect. Its zero value allows nothing.
type Policy struct {
	// Public allows every public address.
	Public bool
	// Services are allowed as long as they resolve to public addresses.
	Services []Rule
	// Allowed are the user's own, and may be private. A wildcard may not:
	// someone else could own a name below it.
	Allowed []Rule
	Net     Network
}

// Network is the host's network.
type Network interface {
	Lookup(ctx context.Context, host string) ([]netip.Addr, error)
	Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	// Local returns the networks that the host is attached to. Their addresses
	// may look public, as they mostly do with IPv6.
	Local() ([]netip.Prefix, error)
}

// Denial is a connection that the policy refused.
type Denial struct{ Target, Why string }

func (d *Denial) Error() string {
	return fmt.Sprintf("the sandbox may not reach %s (%s): allow it with --allow-host %s", d.Target, d.Why, d.Target)
}

// Dial connects to HOST:PORT if the policy allows. It dials the addresses that
// it checked, and looks up no name that is refused anyway: a query is a message.
func (p Policy) Dial(ctx context.Context, target string) (net.Conn, error) {
	to, err := ParseRule(target)
	if err != nil || to.Port == 0 || !validHost(to.Host) {
		return nil, errors.New("the target is not HOST:PORT")
	}
	target = to.String()
	matches := func(r Rule) bool { return r.matches(to.Host, to.Port) }
	if !p.Public && !slices.ContainsFunc(p.Services, matches) && !slices.ContainsFunc(p.Allowed, matches) {
		return nil, &Denial{target, "not on the allowlist"}
	}
	addrs, err := p.resolve(ctx, to.Host)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(p.Allowed, func(r Rule) bool { return r.Host == to.Host && matches(r) }) {
		local, err := p.Net.Local()
		if err != nil {
			return nil, err
		}
		addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return !public(addr, local) })
	}
	if len(addrs) == 0 {
		return nil, &Denial{target, "not a public address"}
	}
	return p.race(ctx, addrs, to.Port)
}

func (p Policy) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	return p.Net.Lookup(ctx, host)
}

// special holds what netip counts as global unicast but is not the internet,
// and the IPv6 ranges that carry an IPv4 address inside.
func special() []netip.Prefix {
	var prefixes []netip.Prefix
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4
		::/96 ::ffff:0:0:0/96 64:ff9b:1::/48 100::/64 2001::/32 2002::/16 fec0::/10`) {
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
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !slices.ContainsFunc(special(), holds) && !slices.ContainsFunc(local, holds)
}
