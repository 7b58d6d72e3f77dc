package sandbox

import (
	"crypto/x509"
	"os"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/sandbox/internal/proxy"
)

// These are the network modes other than the default. The default mode is "allowlist", in which a container reaches
// only the listed hosts.
const (
	networkNone   = "none"
	networkPublic = "public"
	networkOpen   = "open"
)

// network says what the user lets a project's containers reach.
type network struct {
	mode    string
	allowed []proxy.Rule
	// authorities are the files of the user's own certificate authorities.
	authorities []string
}

func newNetwork(settings config.Sandbox) (network, error) {
	n := network{mode: settings.Network, authorities: settings.CACertificates}
	for _, host := range settings.AllowHosts {
		rule, err := proxy.ParseRule(host)
		if err != nil {
			return n, loop.Errorf("--allow-host: %v", err)
		}
		n.allowed = append(n.allowed, rule)
	}
	return n, nil
}

// isNarrow reports whether a container may reach only listed hosts, rather than any public host.
func (n network) isNarrow() bool { return n.mode != networkPublic && n.mode != networkOpen }

// opensTLS reports whether the proxy may decrypt any connections of a container that has the given agents.
func (n network) opensTLS(agents agentSet) bool {
	return n.mode != networkNone && (n.mode != networkOpen || len(agents.backends) > 0)
}

// roots returns the authorities that the proxy trusts when it connects to a host for a container.
func (n network) roots() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, path := range n.authorities {
		// A file that cannot be read is skipped, because building the image has already reported it.
		certificates, _ := os.ReadFile(path)
		pool.AppendCertsFromPEM(certificates)
	}
	return pool
}

// hint returns advice to use --network open, for the error message of a failed command. Some commands, such as firewall
// scripts, need a network interface, which a container has only in that mode. If that mode is already in use, hint
// returns "".
func (n network) hint() string {
	if n.mode == networkOpen {
		return ""
	}
	return "; if it needs a network interface, add --network open"
}
