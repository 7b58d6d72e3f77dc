package sandbox

import (
	"cmp"
	"context"
	"io"
	"net"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"ralph/loop"
	"ralph/sandbox/internal/link"
	"ralph/sandbox/internal/proxy"
)

// proxyPort is the proxy's port for the first session in a container. A second session gets the next port.
const proxyPort = 3128

// NameServer is the address in a container at which ralph answers DNS queries.
const NameServer = "127.0.0.53"

// ConnectCommand is the hidden subcommand of `ralph sandbox` that must call [Connect].
const ConnectCommand = "connect"

// Connect connects to a host and port through the proxy at proxyAddress, and joins that connection to `in` and `out`.
// SSH runs it as its ProxyCommand inside a container.
func Connect(ctx context.Context, proxyAddress, host, port string, in io.Reader, out io.Writer) error {
	return proxy.Connect(ctx, proxyAddress, net.JoinHostPort(host, port), in, out)
}

// connect starts the container's proxy, and returns the environment variables that make programs use it. The parameter
// `packages` lists the hosts that the container may download from.
//
// With --network none, there are no variables. With --network open, programs connect directly, so the variables only
// make them trust the proxy's certificates.
func (s *session) connect(_ context.Context, packages []string) ([]string, error) {
	s.proxy = proxy.New(s.policy(packages), proxy.Options{
		Authority: s.trust.authority, Roots: s.sandbox.network.roots, Ledger: &s.sandbox.ledger,
		Refused: s.sandbox.user.tellDenial,
	})
	if s.sandbox.network.mode == networkNone {
		return nil, nil
	}
	for _, rule := range s.sandbox.network.allowed {
		if !rule.Loopback() || rule.Port == 0 {
			continue
		}
		if _, err := s.bringIn(rule); err != nil {
			s.sandbox.user.note("%s is not reachable from the sandbox: %v", rule, err)
		}
	}
	if s.sandbox.network.mode == networkOpen {
		return s.trust.variables(), nil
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
	// Maven and Gradle are given the proxy's address as Java options, because Java ignores variables such as
	// HTTP_PROXY.
	host, port, _ := net.SplitHostPort(address)
	java := strings.NewReplacer("HOST", host, "PORT", port).Replace("-Dhttp.proxyHost=HOST -Dhttp.proxyPort=PORT " +
		"-Dhttps.proxyHost=HOST -Dhttps.proxyPort=PORT -Daether.connector.http.useSystemProperties=true")
	near := s.instance.Config.HostNames()
	ssh := "ssh -o ProxyCommand='" + s.instance.Binary + " sandbox " + ConnectCommand + " " + address + " %h %p'"
	others := []string{"MAVEN_OPTS=" + java, "GRADLE_OPTS=" + java, "GIT_SSH_COMMAND=" + ssh}
	if s.sandbox.network.isNarrow() {
		// npm's audit is turned off, because it is an upload, which the proxy would refuse at every install.
		others = append(others, "npm_config_audit=false")
	}
	return slices.Concat(proxyVariables(address, near), others, s.trust.variables()), nil
}

func (s *session) policy(packages []string) proxy.Policy {
	policy := proxy.Policy{
		Public:  s.sandbox.network.mode == networkPublic,
		Allowed: s.sandbox.network.allowed, Downloads: parseRules(packages),
		Near: s.instance.Config.HostNames(), Inside: s.link.Dial, Net: proxy.Host{},
	}
	if s.sandbox.network.mode == networkOpen {
		policy.Own = s.link.Dial
	}
	variable := func(name string) string {
		return cmp.Or(s.sandbox.host().getenv(name), s.sandbox.host().getenv(strings.ToLower(name)))
	}
	own := httpproxy.Config{
		HTTPProxy: variable("HTTP_PROXY"), HTTPSProxy: variable("HTTPS_PROXY"), NoProxy: variable("NO_PROXY"),
	}
	if own.HTTPProxy != "" || own.HTTPSProxy != "" {
		policy.Via = own.ProxyFunc()
	}
	return policy
}

// parseRules returns a rule for each valid host, and skips the others.
func parseRules(hosts []string) (rules []proxy.Rule) {
	for _, host := range hosts {
		if rule, err := proxy.ParseRule(host); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (s *session) carry(near link.Stream, target string) { _ = s.proxy.Carry(s.alive, near, target) }

// bringIn forwards a port in the container to one of the host's own ports, and returns the address in the container.
func (s *session) bringIn(port proxy.Rule) (string, error) {
	return s.link.Listen("port-"+port.String(), int(port.Port), func(near link.Stream) { s.carry(near, port.String()) })
}

func (s *session) listenAsProxy() (string, error) {
	return s.link.Listen("proxy", proxyPort, func(near link.Stream) { _ = s.proxy.Serve(s.alive, near) })
}

// proxyVariables returns the variables that make programs use the proxy at `address`. Programs connect directly only to
// localhost and to the names in `near`, which are those of the container and its sidecars.
func proxyVariables(address string, near []string) []string {
	direct := strings.Join(append([]string{"localhost", "127.0.0.1", "::1"}, near...), ",")
	env := []string{"NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1"}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"=http://"+address)
	}
	return env
}

// meter makes the proxy allow model calls, and count their tokens, until the returned function `stop` is called. A
// subscription's tokens are not counted, because its traffic is not decrypted.
//
// Once the budget is used up, the proxy refuses further calls, and calls `spent` unless that is nil. The function
// `spent` must not wait for `stop` to return.
func (s *session) meter(budget loop.Budget, spent func()) (stop func(context.Context) loop.Usage) {
	return s.proxy.Meter(budget.Tokens, spent)
}
