package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"ralph/devcontainer"
	"ralph/sandbox/internal/link"
	"ralph/sandbox/internal/proxy"
)

// The network modes, but for allowlist, which is public without its public addresses.
const (
	networkNone   = "none"
	networkPublic = "public"
	networkOpen   = "open"
)

// proxyPort is where the first session in a container has its proxy. A second has the next.
const proxyPort = 3128

// maxDenials bounds what a container can make the host say, by asking for one host after another.
const maxDenials = 100

// ConnectCommand is the hidden subcommand of `ralph sandbox` that must call [Connect].
const ConnectCommand = "connect"

// Connect is SSH's ProxyCommand inside a container.
func Connect(ctx context.Context, proxyAddress, host, port string, in io.Reader, out io.Writer) error {
	return proxy.Connect(ctx, proxyAddress, net.JoinHostPort(host, port), in, out)
}

// connect gives the container its way out, and returns the variables that lead there.
// The container has no interface of its own, so if anything here fails it has no network.
func (s *session) connect(_ context.Context, _ []string) ([]string, error) {
	if s.settings.Network == networkNone {
		return nil, nil
	}
	policy := s.policy()
	// The container's localhost is its own, so one of the host's ports is brought in.
	for _, rule := range policy.Allowed {
		if !rule.Loopback() || rule.Port == 0 {
			continue
		}
		_, err := s.link.Listen("port-"+rule.String(), int(rule.Port), func(near link.Stream) {
			if far, err := policy.Dial(s.alive, rule.String()); err == nil {
				link.Splice(near, far)
			}
		})
		if err != nil {
			s.note("%s is not reachable from the sandbox: %v", rule, err)
		}
	}
	if s.settings.Network == networkOpen {
		return nil, nil
	}
	var denials atomic.Int32
	address, err := s.link.Listen("proxy", proxyPort, func(near link.Stream) {
		denial, denied := errors.AsType[*proxy.Denial](policy.Serve(s.alive, near))
		if denied && denials.Load() < maxDenials && s.note("%v", denial) {
			denials.Add(1)
		}
	})
	if err != nil {
		return nil, err
	}
	const direct = "localhost,127.0.0.1,::1"
	host, port, _ := net.SplitHostPort(address)
	env := []string{
		"NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1",
		"GIT_SSH_COMMAND=ssh -o ProxyCommand='" + s.instance.Binary + " sandbox " + ConnectCommand + " " + address + " %h %p'",
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"=http://"+address)
	}
	// Java reads no proxy variable.
	java := strings.NewReplacer("HOST", host, "PORT", port).Replace("-Dhttp.proxyHost=HOST -Dhttp.proxyPort=PORT -Dhttps.proxyHost=HOST -Dhttps.proxyPort=PORT")
	return append(env, "MAVEN_OPTS="+java, "GRADLE_OPTS="+java), nil
}

// trust makes the container's programs trust the proxy. It is due after each start.
func (s *session) trust(context.Context) error { return nil }

// learnHosts runs setUp, and returns the hosts that the container may download from afterwards.
func (s *session) learnHosts(_ context.Context, setUp func() error) ([]string, error) {
	return nil, setUp()
}

func (s *Sandbox) policy() proxy.Policy {
	policy := proxy.Policy{Public: s.settings.Network == networkPublic, Allowed: slices.Clone(s.allowed), Net: proxy.Host{}}
	for _, backend := range s.backends {
		for _, host := range backend.Hosts {
			policy.Services = append(policy.Services, proxy.Rule{Host: host, Port: 443})
		}
		// A model service that the user's own environment names may be on the host or the LAN.
		for _, name := range backend.Settings {
			if at, err := url.Parse(s.getenv(name)); err == nil && at.Host != "" {
				port := cmp.Or(at.Port(), map[string]string{"http": "80", "https": "443"}[at.Scheme])
				if rule, err := proxy.ParseRule(net.JoinHostPort(at.Hostname(), port)); err == nil && !slices.Contains(policy.Allowed, rule) {
					policy.Allowed = append(policy.Allowed, rule)
				}
			}
		}
	}
	return policy
}

// publishPorts forwards the devcontainer's ports from the host, if the user agrees, for as long as the session lasts.
func (s *session) publishPorts() {
	ports := s.instance.Config.Ports
	var requests devcontainer.Requests
	for _, port := range ports {
		requests = append(requests, port.Request())
	}
	if err := s.approve(requests); err != nil {
		s.note("no port is forwarded: %v", err)
		return
	}
	for _, port := range ports {
		s.publish(port)
	}
}

func (s *session) publish(port devcontainer.Port) {
	if port.Protocol == "udp" {
		s.note("UDP port %d is not forwarded: only TCP is", port.Container)
		return
	}
	listener, err := new(net.ListenConfig).Listen(s.alive, "tcp", port.Address())
	if err != nil {
		s.note("port %d is not forwarded: %v", port.Container, err)
		return
	}
	if port.Host == 0 {
		s.note("port %d is forwarded from %s", port.Container, listener.Addr())
	}
	s.atEnd(listener.Close)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				if far, err := s.link.Dial("localhost:" + strconv.Itoa(port.Container)); err == nil {
					link.Splice(near, far)
				}
				_ = near.Close()
			}()
		}
	}()
}
