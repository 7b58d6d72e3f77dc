package proxy

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"ralph/loop"
)

// Rule allows a host on one port, or on all ports if Port is 0. The proxy also uses a Rule to hold the host and port
// that a connection is for.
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

// validHost reports whether `host` is an IP address or a plain lower-case host name. This also keeps any other text
// from a container out of the messages that quote a host.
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

// String returns the rule as HOST:PORT.
func (r Rule) String() string { return net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port))) }

// parseTarget reads the HOST:PORT of a connection.
func parseTarget(text string) (Rule, error) {
	to, err := ParseRule(text)
	if err != nil || to.Port == 0 || !validHost(to.Host) {
		return Rule{}, errors.New("the target is not HOST:PORT")
	}
	return to, nil
}

// Target returns the host and port of an http or https address.
func Target(at *url.URL) (Rule, error) {
	usual := map[string]string{"http": "80", "https": "443"}[at.Scheme]
	if usual == "" {
		return Rule{}, errors.New("the address is neither http nor https")
	}
	return parseTarget(net.JoinHostPort(at.Hostname(), cmp.Or(at.Port(), usual)))
}

// anyMatches reports whether any of the rules allows the target `to`.
func anyMatches(rules []Rule, to Rule) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.matches(to.Host, to.Port) })
}
