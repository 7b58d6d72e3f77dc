package sandbox

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/sandbox/internal/proxy"
)

// credentials logs the agents in, and returns the variables that a command needs to use those logins. The variables
// hold a placeholder for each API key, and the proxy replaces it with the real key. The result `missing` lists the
// backends that got no login.
func (s *session) credentials(ctx context.Context) (env []string, missing []agent.Backend, err error) {
	env = s.sandbox.host().ghToken(ctx)
	if len(s.sandbox.agents.backends) == 0 {
		return env, nil, nil
	}
	authority, err := s.trust.authority()
	if err != nil {
		return nil, nil, err
	}
	var all []access
	for _, backend := range s.sandbox.agents.backends {
		a, err := s.sandbox.agents.accessOf(ctx, s, backend, authority.Placeholder)
		if problem, refused := errors.AsType[*loop.Problem](cmp.Or(err, a.clashes(all))); refused {
			// The problem is only a note to the user and not an error, because a shell is useful even without a login.
			s.sandbox.user.note("%s gets no login: %v", backend.Title, problem)
			missing = append(missing, backend)
			continue
		}
		var own []string
		if err == nil {
			own, err = s.grant(ctx, a)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("give %s its login: %w", backend.Title, err)
		}
		if !a.HasCredential() {
			missing = append(missing, backend)
		}
		env, all = append(env, own...), append(all, a)
	}
	hasKeys := func(a access) bool { return len(a.Keys) > 0 }
	if s.sandbox.network.mode == networkOpen && slices.ContainsFunc(all, hasKeys) {
		address, err := s.listenAsProxy()
		return append(env, proxyVariables(address, s.instance.Config.HostNames())...), missing, err
	}
	return env, missing, nil
}

// grant sets up the proxy and the container so that a backend can call its model. It writes the backend's settings and
// login into the container, and returns the environment variables that the backend needs.
func (s *session) grant(ctx context.Context, a access) ([]string, error) {
	s.proxy.Change(a.addTo)
	// If the container may reach only listed hosts, the agent's telemetry and update checks are turned off. The proxy
	// would refuse those calls, and show the user a note for each one.
	if a.HasCredential() && s.sandbox.network.isNarrow() {
		a.Env = slices.Concat(a.Quiet, a.Env)
		for file, content := range a.QuietFiles {
			if _, err := s.script(ctx, strings.NewReader(content), addScript, file, "077"); err != nil {
				return nil, err
			}
		}
	}
	for _, choice := range a.Choices {
		if err := s.choose(ctx, choice); err != nil {
			return nil, err
		}
	}
	var err error
	if len(a.Entries) > 0 {
		err = a.login.share(ctx, a.Route)
	} else if len(a.Login) > 0 {
		err = a.login.write(ctx, a.Login)
	}
	if err != nil || a.Base == nil || s.sandbox.network.mode == networkNone {
		return a.Env, err
	}
	to, err := proxy.Target(a.Base)
	if err != nil || !to.Loopback() {
		return a.Env, err
	}
	// The model service listens on the host's loopback interface, so its port is forwarded into the container. The port
	// may get a different number there if its own is taken, so the backend's base URL is rewritten.
	address, err := s.bringIn(to)
	inside := *a.Base
	_, port, _ := net.SplitHostPort(address)
	if to.Host == "localhost" {
		address = net.JoinHostPort(to.Host, port)
	}
	inside.Host = address
	return append(a.Env, a.BaseVariable+"="+inside.String()), err
}

// addTo adds the hosts that the backend needs, and its API keys, to the proxy's policy.
func (a access) addTo(policy *proxy.Policy) {
	https := func(hosts []string) (rules []proxy.Rule) {
		for _, host := range hosts {
			rules = append(rules, proxy.Rule{Host: host, Port: 443})
		}
		return rules
	}
	policy.Services = slices.Concat(policy.Services, https(a.Hosts))
	policy.Downloads = slices.Concat(policy.Downloads, https(a.Catalogs))
	if len(a.Keys) > 0 {
		policy.Needless = slices.Concat(policy.Needless, a.backend.Hosts)
	}
	keyless := a.Base != nil
	for _, key := range a.Keys {
		named := key.URL == a.Base
		keyless = keyless && !named
		policy.Models = append(slices.Clip(policy.Models), proxy.Model{
			URL: key.URL, Placeholder: key.Placeholder, Secret: key.Secret, Named: named, Opaque: key.Opaque,
		})
	}
	// The user has configured a model service that has no API key. Such a service may be on this machine or the LAN, so
	// it goes into policy.Allowed, whose hosts may have private IP addresses.
	if keyless {
		to, _ := proxy.Target(a.Base)
		policy.Allowed = append(slices.Clip(policy.Allowed), to)
	}
}

// openForLogin lets a backend's own login command reach its hosts.
func (s *session) openForLogin(backend agent.Backend) {
	s.proxy.Change(access{Route: agent.Route{Hosts: backend.LoginHosts()}}.addTo)
	s.allowCalls()
}

// allowCalls makes the proxy let model calls through, with no limit on tokens, for as long as the session lasts.
func (s *session) allowCalls() {
	stop := s.meter(loop.Budget{}, nil)
	s.atEnd(func() error {
		stop(s.alive)
		return nil
	})
}

// choose sets one value in one of a backend's JSON settings files in the container.
func (s *session) choose(ctx context.Context, choice agent.Choice) error {
	content, err := s.script(ctx, nil, readScript, choice.File)
	if err != nil {
		return err
	}
	settings, err := hujson.Standardize(content)
	if err != nil {
		settings = []byte("{}")
	}
	if gjson.GetBytes(settings, choice.Key).Raw == choice.Value {
		return nil
	}
	if settings, err = sjson.SetRawBytes(settings, choice.Key, []byte(choice.Value)); err != nil {
		return err
	}
	_, err = s.script(ctx, bytes.NewReader(settings), writeScript, choice.File, "077")
	return err
}

// withoutKeys returns a copy of a tar archive of a backend's files, in which each API key that the backend uses is
// replaced by its placeholder. A key that is shorter than [proxy.MinSecret] is left as it is.
func (s *session) withoutKeys(ctx context.Context, backend agent.Backend, archive []byte) ([]byte, error) {
	authority, err := s.trust.authority()
	if err != nil {
		return nil, err
	}
	// The error is ignored, because a backend whose provider a sandbox cannot use has no keys to hide.
	a, _ := s.sandbox.agents.accessOf(ctx, s, backend, authority.Placeholder)
	var pairs []string
	for _, key := range a.Keys {
		if len(key.Secret) >= proxy.MinSecret {
			pairs = append(pairs, key.Secret, key.Placeholder)
		}
	}
	hide := strings.NewReplacer(pairs...)
	var rewritten bytes.Buffer
	from, to := tar.NewReader(bytes.NewReader(archive)), tar.NewWriter(&rewritten)
	for header, err := from.Next(); err == nil; header, err = from.Next() {
		// The archive is in memory, so reading cannot fail.
		content, _ := io.ReadAll(from)
		hidden := hide.Replace(string(content))
		header.Size = int64(len(hidden))
		if err := to.WriteHeader(header); err != nil {
			return nil, err
		}
		_, _ = io.WriteString(to, hidden)
	}
	err = to.Close()
	return rewritten.Bytes(), err
}
