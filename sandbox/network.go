package sandbox

import (
	"cmp"
	"context"
	"crypto/x509"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"ralph/loop"
	"ralph/sandbox/internal/link"
	"ralph/sandbox/internal/proxy"
)

// The network modes, but for the default, allowlist, which reaches only the hosts that it is given.
const (
	networkNone   = "none"
	networkPublic = "public"
	networkOpen   = "open"
)

// proxyPort is where the first session in a container has its proxy. A second has the next.
const proxyPort = 3128

// NameServer is where a container's DNS queries are answered.
const NameServer = "127.0.0.53"

// ConnectCommand is the hidden subcommand of `ralph sandbox` that must call [Connect].
const ConnectCommand = "connect"

// Connect is SSH's ProxyCommand inside a container.
func Connect(ctx context.Context, proxyAddress, host, port string, in io.Reader, out io.Writer) error {
	return proxy.Connect(ctx, proxyAddress, net.JoinHostPort(host, port), in, out)
}

// connect gives the container its way out, and returns the variables that lead there. It may download from packages.
// The container has no interface of its own, so if anything here fails it has no network.
func (s *session) connect(_ context.Context, packages []string) ([]string, error) {
	s.proxy = proxy.New(s.policy(packages), proxy.Options{
		Authority: s.authority, Roots: s.roots, Ledger: &s.ledger, Refused: s.tellDenial,
	})
	if s.settings.Network == networkNone {
		return nil, nil
	}
	for _, rule := range s.allowed {
		if !rule.Loopback() || rule.Port == 0 {
			continue
		}
		if _, err := s.bringIn(rule); err != nil {
			s.note("%s is not reachable from the sandbox: %v", rule, err)
		}
	}
	if s.settings.Network == networkOpen {
		return s.trustVariables(), nil
	}
	if s.instance.isConfined() {
		names := link.Names{Ports: s.proxy.Ports, Carry: s.carry}
		if err := s.link.Resolve(net.JoinHostPort(NameServer, "53"), names); err != nil {
			return nil, err
		}
	}
	address, err := s.listenAsProxy()
	if err != nil {
		return nil, err
	}
	// Java reads no proxy variable, and a name that it looks up leads only to the usual ports.
	host, port, _ := net.SplitHostPort(address)
	java := strings.NewReplacer("HOST", host, "PORT", port).Replace("-Dhttp.proxyHost=HOST -Dhttp.proxyPort=PORT " +
		"-Dhttps.proxyHost=HOST -Dhttps.proxyPort=PORT -Daether.connector.http.useSystemProperties=true")
	near := s.instance.Config.HostNames()
	ssh := "ssh -o ProxyCommand='" + s.instance.Binary + " sandbox " + ConnectCommand + " " + address + " %h %p'"
	others := []string{"MAVEN_OPTS=" + java, "GRADLE_OPTS=" + java, "GIT_SSH_COMMAND=" + ssh}
	if s.isNarrow() {
		others = append(others, "npm_config_audit=false") // It is an upload, which would be refused at every install.
	}
	return slices.Concat(proxyVariables(address, near), others, s.trustVariables()), nil
}

// isNarrow reports whether a container reaches only the hosts that it is given.
func (s *Sandbox) isNarrow() bool {
	return s.settings.Network != networkPublic && s.settings.Network != networkOpen
}

// opensTLS reports whether the proxy may open any of a container's connections.
func (s *Sandbox) opensTLS() bool {
	return s.settings.Network != networkNone && (s.settings.Network != networkOpen || len(s.backends) > 0)
}

func (s *session) policy(packages []string) proxy.Policy {
	policy := proxy.Policy{
		Public: s.settings.Network == networkPublic, Allowed: s.allowed, Downloads: parseRules(packages),
		Near: s.instance.Config.HostNames(), Inside: s.link.Dial, Net: proxy.Host{},
	}
	if s.settings.Network == networkOpen {
		policy.Own = s.link.Dial
	}
	variable := func(name string) string { return cmp.Or(s.getenv(name), s.getenv(strings.ToLower(name))) }
	own := httpproxy.Config{
		HTTPProxy: variable("HTTP_PROXY"), HTTPSProxy: variable("HTTPS_PROXY"), NoProxy: variable("NO_PROXY"),
	}
	if own.HTTPProxy != "" || own.HTTPSProxy != "" {
		policy.Via = own.ProxyFunc()
	}
	return policy
}

// parseRules reads those of hosts that are valid.
func parseRules(hosts []string) (rules []proxy.Rule) {
	for _, host := range hosts {
		if rule, err := proxy.ParseRule(host); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

// roots are the authorities that the proxy trusts for the hosts that it opens.
func (s *Sandbox) roots() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, path := range s.settings.CACertificates {
		certificates, _ := os.ReadFile(path) // The image's build has reported a bad one.
		pool.AppendCertsFromPEM(certificates)
	}
	return pool
}

// tellDenial is silent where the user can do nothing, as about a CLI's telemetry. The report has those too.
func (s *Sandbox) tellDenial(denial *proxy.Denial) {
	if !denial.Final {
		s.note("%v", denial)
	}
}

func (s *session) carry(near link.Stream, target string) { _ = s.proxy.Carry(s.alive, near, target) }

// bringIn gives one of the host's own ports an address in the container, whose localhost is its own.
func (s *session) bringIn(port proxy.Rule) (string, error) {
	return s.link.Listen("port-"+port.String(), int(port.Port), func(near link.Stream) { s.carry(near, port.String()) })
}

func (s *session) listenAsProxy() (string, error) {
	return s.link.Listen("proxy", proxyPort, func(near link.Stream) { _ = s.proxy.Serve(s.alive, near) })
}

// proxyVariables lead programs to the proxy, for any host but the container itself and those that are near it.
func proxyVariables(address string, near []string) []string {
	direct := strings.Join(append([]string{"localhost", "127.0.0.1", "::1"}, near...), ",")
	env := []string{"NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1"}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"=http://"+address)
	}
	return env
}

// meter lets model calls pass until stop is called, which returns the tokens that the replies stated. Once those reach
// the budget it refuses further calls, and calls spent, which may be nil and must not wait for stop.
// The tokens of a subscription are not counted, since its traffic is not opened.
func (s *session) meter(budget loop.Budget, spent func()) (stop func(context.Context) loop.Usage) {
	return s.proxy.Meter(budget.Tokens, spent)
}

// takeTraffic returns each host that any of the containers reached or was refused since the last call.
func (s *Sandbox) takeTraffic() []loop.HostUse { return s.ledger.Take() }

// countSent counts the traffic of a loop's earlier runs against what it may send to package hosts.
func (s *Sandbox) countSent(earlier []loop.HostUse) { s.ledger.Continue(earlier) }
