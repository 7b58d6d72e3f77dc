package verify

import (
	"context"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/repo"
)

// maxSearched is how many bytes of each file's diff addedHosts searches for host names, and maxHosts is how many host
// names it collects at most.
const maxSearched, maxHosts = 256 << 10, 1000

// outage returns a [*loop.FaultError] if installing the dependencies has failed because a package registry cannot be
// reached. It returns nil if the task's change, `work`, may be to blame, for example because it added the unreachable
// host. Pass a zero Span if these dependencies have been installed successfully before.
func (r runner) outage(ctx context.Context, failure loop.GateResult, work loop.Span) error {
	if loop.RegistryOutage(failure.Output, nil) == "" {
		return nil
	}
	hosts, err := r.addedHosts(ctx, work)
	if err != nil {
		return err
	}
	line := loop.RegistryOutage(r.loop.Project.Secrets().Mask(failure.Output), hosts)
	if line == "" {
		return nil
	}
	const maxLine = 300
	return loop.Fault(loop.Problemf("`%s` cannot reach its package registry: %s",
		failure.Command, loop.Excerpt(line, maxLine)).Fix("when it can, go on with %s", loop.TermResume))
}

// addedHosts lists the host names that appear in the lines which the change `work` adds. It skips lock files, because
// the installer itself writes the registry's address into those.
func (r runner) addedHosts(ctx context.Context, work loop.Span) ([]string, error) {
	git, err := r.loop.Repo(ctx)
	if err != nil || work.From == work.To {
		return nil, err
	}
	var hosts []string
	err = git.Patches().Each(ctx, work.From, work.To, nil, maxSearched, func(patch repo.FilePatch) {
		if isLockFile(patch.Name) {
			return
		}
		for line := range strings.Lines(patch.Text) {
			if !strings.HasPrefix(line, "+") {
				continue
			}
			for _, host := range loop.HostsIn(line) {
				if len(hosts) < maxHosts && !slices.Contains(hosts, host) {
					hosts = append(hosts, host)
				}
			}
		}
	})
	return hosts, err
}

func isLockFile(name string) bool {
	base := path.Base(name)
	return path.Ext(base) == ".lock" || strings.Contains(base, "-lock.") || base == "npm-shrinkwrap.json"
}
