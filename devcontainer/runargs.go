package devcontainer

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"ralph/loop"
	"ralph/loop/textfile"
)

// RunArgs holds the container engine's settings for one container, such as its privileges and limits. They come from
// runArgs or from a Compose file. A zero value means that the setting is not given.
type RunArgs struct {
	Init, Privileged, ReadOnly            bool
	CapAdd, CapDrop, SecurityOpt          []string
	GroupAdd, ExtraHosts, DNS             []string
	Devices                               []Device
	Network, IPC, PID, UserNS             string
	Hostname, Platform, GPUs              string
	Memory, MemorySwap, ShmSize, NanoCPUs int64
	PidsLimit                             int64
	Ulimits                               []Ulimit
	Labels, Sysctls                       map[string]string
}

// Device is a device of the host, as the container sees it.
type Device struct{ Host, Container, Permissions string }

// Ulimit is a resource limit of the container's processes.
type Ulimit struct {
	Name       string
	Soft, Hard int64
}

// runFlags holds the settings from the properties runArgs and appPort of devcontainer.json. A flag that also exists as
// a property, such as --cap-add, is not stored here but merged into that property.
type runFlags struct {
	RunArgs
	Ports []Port
}

func (d *Definition) loadRunArgs() error {
	if err := parseFlags(d.runFlagSet(), d.config.RunArgs); err != nil {
		return d.doc.errorAt("runArgs", err)
	}
	for _, text := range d.config.AppPort {
		if !strings.Contains(text, ":") {
			number, _, _ := strings.Cut(text, "/")
			text = number + ":" + text
		}
		if err := collect(&d.run.Ports, parsePort)(text); err != nil {
			return d.doc.errorAt("appPort", err)
		}
	}
	d.asked = append(d.asked, d.run.requests(d.doc.name)...)
	return nil
}

// runFlagSet holds the flags of docker run that ralph understands.
func (d *Definition) runFlagSet() *pflag.FlagSet {
	run, config := &d.run, &d.config
	flags := pflag.NewFlagSet("runArgs", pflag.ContinueOnError)
	for name, target := range map[string]*bool{
		"init": &config.Init, "privileged": &config.Privileged, "read-only": &run.ReadOnly,
	} {
		flags.BoolVar(target, name, *target, "")
	}
	for name, target := range map[string]*[]string{
		"cap-add": &config.CapAdd, "cap-drop": &run.CapDrop, "security-opt": &config.SecurityOpt,
		"group-add": &run.GroupAdd, "add-host": &run.ExtraHosts, "dns": &run.DNS,
	} {
		flags.Func(name, "", collect(target, verbatim))
	}
	for name, target := range map[string]*string{
		"network": &run.Network, "net": &run.Network, "ipc": &run.IPC, "pid": &run.PID,
		"userns": &run.UserNS, "platform": &run.Platform, "gpus": &run.GPUs,
	} {
		flags.StringVar(target, name, "", "")
	}
	flags.StringVarP(&run.Hostname, "hostname", "h", "", "")
	flags.StringVarP(&config.ContainerUser, "user", "u", config.ContainerUser, "")
	flags.FuncP("memory", "m", "", size(&run.Memory))
	flags.Func("memory-swap", "", size(&run.MemorySwap))
	flags.Func("shm-size", "", size(&run.ShmSize))
	flags.Int64Var(&run.PidsLimit, "pids-limit", 0, "")
	flags.Func("cpus", "", func(text string) error {
		cpus, err := strconv.ParseFloat(text, 64)
		if err != nil || !(cpus >= 0 && cpus < 1e6) {
			return errors.New("it must be a number of processors")
		}
		run.NanoCPUs = int64(cpus * 1e9)
		return nil
	})
	flags.Func("ulimit", "", collect(&run.Ulimits, parseUlimit))
	flags.Func("device", "", collect(&run.Devices, parseDevice))
	flags.FuncP("publish", "p", "", collect(&run.Ports, parsePort))
	flags.Func("sysctl", "", pairs(&run.Sysctls))
	flags.FuncP("label", "l", "", labels(&run.Labels))
	flags.Func("mount", "", mounts(&config.Mounts, parseMount))
	flags.FuncP("volume", "v", "", mounts(&config.Mounts, parseVolume))
	flags.Func("tmpfs", "", mounts(&config.Mounts, parseTmpfs))
	flags.FuncP("env", "e", "", d.assign(&config.ContainerEnv))
	flags.Func("env-file", "", d.readEnvFile)

	// These flags are ignored, because ralph names, attaches to and removes its containers itself.
	flags.String("name", "", "")
	flags.Bool("rm", false, "")
	flags.BoolP("interactive", "i", false, "")
	flags.BoolP("tty", "t", false, "")
	return flags
}

// parseFlags parses arguments, and refuses by name any flag that is not in the set.
func parseFlags(flags *pflag.FlagSet, args []string) error {
	flags.SetOutput(io.Discard)
	err := flags.Parse(args)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		dashes := "--"
		if unknown.GetSpecifiedShortnames() != "" {
			dashes = "-"
		}
		return loop.Problemf("%s%s is not supported", dashes, unknown.GetSpecifiedName()).Fix("remove it")
	}
	if err == nil && flags.NArg() > 0 {
		return loop.Problemf("%q is not a flag", flags.Arg(0)).Fix("remove it")
	}
	return err
}

func verbatim(text string) (string, error) { return text, nil }

func collect[T any](target *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		item, err := parse(text)
		*target = append(*target, item)
		return err
	}
}

func mounts(target *[]mountSpec, parse func(string) (Mount, error)) func(string) error {
	return collect(target, func(text string) (mountSpec, error) {
		mount, err := parse(text)
		return mountSpec{mount}, err
	})
}

func size(target *int64) func(string) error {
	return func(text string) (err error) {
		*target = -1
		if text != "-1" {
			*target, err = units.RAMInBytes(text)
		}
		return err
	}
}

func pairs[V ~string](target *map[string]V) func(string) error {
	return func(text string) error {
		key, value, _ := strings.Cut(text, "=")
		if key == "" {
			return errors.New("it must read NAME=VALUE")
		}
		if *target == nil {
			*target = map[string]V{}
		}
		(*target)[key] = V(value)
		return nil
	}
}

// labels returns a flag handler that adds a NAME=VALUE label to `target`. The handler refuses the labels by which ralph
// or an editor finds its containers.
func labels(target *map[string]string) func(string) error {
	return func(text string) error {
		key, _, _ := strings.Cut(text, "=")
		if strings.Contains(key, "ralph.") || strings.HasPrefix(key, "devcontainer.") {
			return errors.New("that label is reserved")
		}
		return pairs(target)(text)
	}
}

// assign returns a flag handler that adds a NAME=VALUE pair to `target`. A bare NAME gets the value that the variable
// has on the host. It is left out if that value is empty, or if the user has not allowed ralph to read it.
func (d *Definition) assign(target *map[string]scalar) func(string) error {
	return func(text string) error {
		if !strings.Contains(text, "=") {
			value := d.vars.hostEnv(text, d.doc.name)
			if value == "" {
				return nil
			}
			text += "=" + value
		}
		return pairs(target)(text)
	}
}

// readEnvFile reads a file in the syntax of docker's --env-file.
func (d *Definition) readEnvFile(name string) error {
	data, err := d.readVariables(absolute(d.options.Project, name), d.doc.name)
	if err != nil {
		return err
	}
	for line := range strings.Lines(textfile.Decode(data)) {
		line = strings.TrimLeft(strings.TrimRight(line, "\r\n"), " \t")
		if line == "" || line[0] == '#' {
			continue
		}
		if name, _, _ := strings.Cut(line, "="); !isVariableName(name) {
			return errors.New("each line of the file must read NAME=VALUE")
		}
		if err := d.assign(&d.config.ContainerEnv)(line); err != nil {
			return err
		}
	}
	return nil
}

func parseUlimit(text string) (Ulimit, error) {
	limit, err := units.ParseUlimit(text)
	if err != nil {
		return Ulimit{}, err
	}
	return Ulimit{Name: limit.Name, Soft: limit.Soft, Hard: limit.Hard}, nil
}

// parseDevice reads HOST[:CONTAINER][:PERMISSIONS].
func parseDevice(text string) (Device, error) {
	host, rest, _ := strings.Cut(text, ":")
	container, permissions, _ := strings.Cut(rest, ":")
	if permissions == "" && !strings.HasPrefix(container, "/") {
		container, permissions = "", container
	}
	if !strings.HasPrefix(host, "/") || strings.Trim(permissions, "rwm") != "" {
		return Device{}, errors.New("it must read like /dev/fuse or /dev/sda:/dev/xvda:r")
	}
	return Device{Host: host, Container: cmp.Or(container, host), Permissions: cmp.Or(permissions, "rwm")}, nil
}

func (r RunArgs) requests(origin string) Requests {
	var all Requests
	// ask adds a request, unless `value` is empty or is listed in `harmless`.
	ask := func(kind requestKind, prefix, value string, harmless ...string) {
		if value != "" && !slices.Contains(harmless, value) {
			all = append(all, Request{Kind: kind, Detail: prefix + value, Origin: origin})
		}
	}
	askNetwork := func(flag string, values ...string) {
		for _, value := range values {
			request := networkRequest(flag, value)
			request.Origin = origin
			all = append(all, request)
		}
	}
	if r.Network != "" && r.Network != "none" {
		askNetwork("--network", r.Network)
	}
	askNetwork("--add-host", r.ExtraHosts...)
	askNetwork("--dns", r.DNS...)
	ask(requestSecurity, "--ipc=", r.IPC, "none", "private")
	ask(requestSecurity, "--pid=", r.PID)
	ask(requestSecurity, "--userns=", r.UserNS)
	ask(requestDevice, "--gpus=", r.GPUs)
	for name, value := range r.Sysctls {
		ask(requestSecurity, "--sysctl=", name+"="+value)
	}
	for _, device := range r.Devices {
		ask(requestDevice, "", device.Host+":"+device.Permissions)
	}
	return all
}
