package sandbox

import (
	"context"
	_ "embed"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"ralph/sandbox/internal/proxy"
)

//go:embed packages.sh
var packagesScript string

// sampleScript makes Cargo and uv look up one small package, so that the proxy sees which hosts they use. These two
// tools have no command that prints their default hosts.
const sampleScript = `cd "$1"
[ ! -f Cargo.toml ] || CARGO_NET_RETRY=0 cargo info cfg-if@1.0.0 || true
[ ! -f pyproject.toml ] || echo six | UV_HTTP_RETRIES=0 uv pip compile --no-cache --no-python-downloads - || true`

// askTimeout limits each script that finds out which hosts the package managers use.
const askTimeout = time.Minute

// learnHosts finds out which hosts the project downloads packages from, and allows downloads from them. It calls the
// function setUp with every public host allowed. It returns the hosts that setUp used and those in the package
// managers' settings, as HOST:PORT. If the network mode makes such a list unnecessary, it only calls setUp.
func (s *session) learnHosts(ctx context.Context, setUp func() error) ([]string, error) {
	// No list of package hosts is needed if there is no network, or in a shell that may reach every public host. If the
	// network mode changes later, the shell gets a new container, which is set up again.
	if s.sandbox.network.mode == networkNone || s.trust.shared && !s.sandbox.network.isNarrow() {
		return nil, setUp()
	}
	used, err := s.proxy.Learn(s.alive, func() error {
		if err := setUp(); err != nil || !s.instance.isConfined() {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		// The script runs only so that the proxy sees which hosts it contacts. Its output and any error are ignored.
		_, _ = s.script(limited, nil, sampleScript, s.instance.Config.Folder)
		return nil
	})
	if err != nil {
		return nil, err
	}
	// The proxy's certificate authority is installed again, because the set-up may have installed Java or another
	// program with its own list of trusted certificates.
	if len(used) > 0 && s.sandbox.network.opensTLS(s.sandbox.agents) {
		if err := s.trust.install(ctx); err != nil {
			return nil, err
		}
	}
	limited, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	printed, err := s.script(limited, nil, packagesScript, s.instance.Config.Folder)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		s.sandbox.user.note("not every package manager said which hosts it uses: %v", err)
	}
	hosts := slices.Compact(slices.Sorted(slices.Values(append(used, hostsIn(string(printed))...))))
	s.proxy.Change(func(policy *proxy.Policy) { policy.Downloads = parseRules(hosts) })
	if len(hosts) > 0 && s.sandbox.network.isNarrow() {
		s.sandbox.user.progress("The sandbox may download from " + strings.Join(hosts, ", "))
	}
	return hosts, nil
}

// hostsIn returns the HOST:PORT of each web address in a text, except for loopback addresses.
func hostsIn(text string) (hosts []string) {
	for _, address := range regexp.MustCompile(`https?://[^\s/,|"'<>]+`).FindAllString(text, -1) {
		at, err := url.Parse(address)
		if err != nil {
			continue
		}
		if to, err := proxy.Target(at); err == nil && !to.Loopback() {
			hosts = append(hosts, to.String())
		}
	}
	return hosts
}
