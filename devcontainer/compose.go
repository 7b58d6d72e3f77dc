package devcontainer

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"ralph/loop"
)

// minPatience is the shortest time that ralph allows a service for becoming ready. A service's health check may allow
// more.
const minPatience = time.Minute

// loadCompose reads the Compose files. They describe the service that is the workspace's container, and the services
// that run beside it.
func (d *Definition) loadCompose() error {
	r, err := d.readCompose()
	if err != nil {
		return err
	}
	if err := r.checkPorts(); err != nil {
		return err
	}
	for _, name := range r.project.ServiceNames() {
		config := r.project.Services[name]
		service, err := r.service(config)
		if err != nil {
			return loop.Errorf("%s: service %s: %v", r.name, name, err)
		}
		d.run.Ports = append(d.run.Ports, published(config)...)
		if name == d.config.Service {
			d.own, d.Image, d.Build, d.run.RunArgs = service, service.Image, service.Build, service.Run
		} else {
			service.BuiltFrom = service.sourcePatterns(d.options.Project)
			d.Services = append(d.Services, service)
		}
		d.asked = append(d.asked, service.requests("the service "+name, d.vars.id)...)
	}
	return nil
}

func (r *composeReader) service(config types.ServiceConfig) (s Service, err error) {
	if err := checkKeys(config); err != nil {
		return s, err
	}
	s = Service{
		Name: config.Name, Aliases: r.aliases(config), Image: config.Image, Run: runArgsOf(config),
		Entrypoint: config.Entrypoint, Cmd: config.Command, User: config.User, Dir: config.WorkingDir,
		Terminal: config.Tty || config.StdinOpen, Ports: listensOn(config), Joins: joined(config),
		Restarts: config.Restart == types.RestartPolicyAlways || config.Restart == types.RestartPolicyUnlessStopped,
	}
	r.placeInOrder(&s, config)
	if s.Env, err = r.environment(config); err != nil {
		return s, err
	}
	if err := r.addMounts(&s, config); err != nil {
		return s, err
	}
	if config.Build != nil {
		s.Image = ""
		s.Build, err = r.build(config)
	}
	return s, err
}

// aliases returns the host names that a service has besides its own.
func (r *composeReader) aliases(config types.ServiceConfig) []string {
	names := []string{config.ContainerName, config.Hostname}
	for _, network := range config.Networks {
		if network != nil {
			names = append(names, network.Aliases...)
		}
	}
	for _, other := range r.project.Services {
		for _, link := range other.Links {
			if alias, ok := strings.CutPrefix(link, config.Name+":"); ok {
				names = append(names, alias)
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !isVariableName(name) })
}

// placeInOrder fills in the fields of `s` that control its start. They say which services it waits for, how ralph tells
// that it is ready, how long that may take, and whether the workspace needs it.
func (r *composeReader) placeInOrder(s *Service, config types.ServiceConfig) {
	for _, name := range slices.Sorted(maps.Keys(config.DependsOn)) {
		if _, runs := r.project.Services[name]; runs && name != r.config.Service {
			s.After = append(s.After, name)
		}
	}
	for _, other := range r.project.Services {
		s.RunsOnce = s.RunsOnce || other.DependsOn[s.Name].Condition == types.ServiceConditionCompletedSuccessfully
	}
	s.Optional, s.Timeout = !r.needs(r.config.Service, s.Name), minPatience
	if s.RunsOnce {
		s.Timeout = 30 * minPatience
	}
	check := config.HealthCheck
	if check == nil {
		return
	}
	const usual, usualRetries = 30 * time.Second, 3
	s.Check = NewCheck(check.Test, durationOr(check.Timeout, usual))
	if check.Disable {
		s.Check = &Check{}
	}
	retries := time.Duration(min(*cmp.Or(check.Retries, new(uint64(usualRetries))), 1000))
	s.Timeout = max(s.Timeout, durationOr(check.StartPeriod, 0)+retries*durationOr(check.Interval, usual))
}

func durationOr(given *types.Duration, usual time.Duration) time.Duration {
	if given == nil {
		return usual
	}
	return time.Duration(*given)
}

// needs reports whether one service requires another, directly or not.
func (r *composeReader) needs(service, other string) bool {
	for next, seen := []string{service}, map[string]bool{}; len(next) > 0; next = next[1:] {
		for name, dependency := range r.project.Services[next[0]].DependsOn {
			if dependency.Required && name == other {
				return true
			} else if dependency.Required && !seen[name] {
				seen[name], next = true, append(next, name)
			}
		}
	}
	return false
}

func runArgsOf(config types.ServiceConfig) RunArgs {
	run := RunArgs{
		Init: config.Init != nil && *config.Init, Privileged: config.Privileged, ReadOnly: config.ReadOnly,
		CapAdd: config.CapAdd, CapDrop: config.CapDrop, SecurityOpt: config.SecurityOpt, GroupAdd: config.GroupAdd,
		ExtraHosts: slices.Sorted(slices.Values(config.ExtraHosts.AsList(":"))), DNS: config.DNS,
		IPC: config.Ipc, PID: config.Pid, UserNS: config.UserNSMode, Sysctls: config.Sysctls,
		Hostname: config.Hostname, Platform: config.Platform,
		Memory: int64(config.MemLimit), MemorySwap: int64(config.MemSwapLimit), ShmSize: int64(config.ShmSize),
		NanoCPUs: int64(float64(config.CPUS) * 1e9), PidsLimit: config.PidsLimit,
	}
	if config.NetworkMode == "host" {
		run.Network = config.NetworkMode
	}
	if deploy := config.Deploy; deploy != nil && deploy.Resources.Limits != nil {
		limits := deploy.Resources.Limits
		run.Memory = cmp.Or(run.Memory, int64(limits.MemoryBytes))
		run.NanoCPUs = cmp.Or(run.NanoCPUs, int64(float64(limits.NanoCPUs)*1e9))
		run.PidsLimit = cmp.Or(run.PidsLimit, limits.Pids)
	}
	for _, device := range config.Devices {
		run.Devices = append(run.Devices,
			Device{device.Source, cmp.Or(device.Target, device.Source), cmp.Or(device.Permissions, "rwm")})
	}
	for _, name := range slices.Sorted(maps.Keys(config.Ulimits)) {
		limit := config.Ulimits[name]
		run.Ulimits = append(run.Ulimits,
			Ulimit{name, int64(cmp.Or(limit.Single, limit.Soft)), int64(cmp.Or(limit.Single, limit.Hard))})
	}
	return run
}

// listensOn returns the TCP ports that a service says it listens on.
func listensOn(config types.ServiceConfig) (ports []int) {
	for _, port := range config.Ports {
		if port.Protocol != "udp" {
			ports = append(ports, int(port.Target))
		}
	}
	ports = append(ports, tcpPorts(config.Expose)...)
	slices.Sort(ports)
	return slices.Compact(ports)
}

// published returns the ports that a Compose service publishes on the host. ralph forwards them while a person has a
// shell open in the sandbox.
func published(config types.ServiceConfig) (ports []Port) {
	for _, port := range config.Ports {
		host, _ := strconv.Atoi(port.Published) // For a range, any free port will do.
		address := cmp.Or(port.HostIP, "127.0.0.1")
		ports = append(ports, Port{address, host, int(port.Target), cmp.Or(port.Protocol, "tcp")})
	}
	return ports
}

// checkPorts returns an error if two services declare the same port, because in a sandbox all services share one
// network. Two services may declare the same port if one of them joins the other's network with network_mode.
func (r *composeReader) checkPorts() error {
	owners := map[int]string{}
	for _, name := range r.project.ServiceNames() {
		config := r.project.Services[name]
		// If this service joins another service's network, the other service publishes the ports of both. So those two
		// may declare the same port.
		lender := cmp.Or(joined(config), name)
		for _, port := range listensOn(config) {
			if owner := owners[port]; owner != "" && owner != lender && joined(r.project.Services[owner]) != name {
				return loop.Errorf("%s: %v", r.name, samePort(owner, name, port))
			}
			owners[port] = name
		}
	}
	return nil
}

// joined returns the name of the service whose network this service joins with `network_mode: service:NAME`. It returns
// "" if there is none.
func joined(config types.ServiceConfig) string {
	if name, isService := strings.CutPrefix(config.NetworkMode, types.ServicePrefix); isService {
		return name
	}
	return ""
}

func (r *composeReader) build(config types.ServiceConfig) (*Build, error) {
	from := config.Build
	if !filepath.IsAbs(from.Context) {
		return nil, unsupported(fmt.Sprintf("the build context %q", from.Context))
	}
	build := &Build{
		Args: from.Args.ToMapping(), Target: from.Target, CacheFrom: from.CacheFrom, NoCache: from.NoCache,
		Network: from.Network, Platform: config.Platform,
		ExtraHosts: slices.Sorted(slices.Values(from.ExtraHosts.AsList(":"))),
	}
	if from.DockerfileInline != "" {
		name := filepath.Join(from.Context, ".inline.Dockerfile")
		return build, r.fillBuild(build, name, []byte(from.DockerfileInline), from.Context)
	}
	name := absolute(from.Context, from.Dockerfile)
	dockerfile, err := r.read(name)
	return build, cmp.Or(err, r.fillBuild(build, name, dockerfile, from.Context))
}
