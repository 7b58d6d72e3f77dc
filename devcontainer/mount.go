package devcontainer

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"ralph/loop"
	"ralph/loop/realpath"
)

// MountType is the engine's name for a kind of mount.
type MountType string

// The mount types.
const (
	MountBind   MountType = "bind"
	MountVolume MountType = "volume"
	MountTmpfs  MountType = "tmpfs"
)

// Mount is a bind mount, volume or tmpfs of a container. The mount of the project itself is not described by a Mount. A
// volume with no Source is anonymous.
type Mount struct {
	Type       MountType
	Source     string
	Target     string
	ReadOnly   bool
	TmpfsBytes int64
	// Own says that the volume is private to one workspace and its services. Another workspace gets a separate volume,
	// even for the same Source.
	Own bool `json:",omitempty"`
	// Empty says that a new volume does not start with the image's files.
	Empty bool `json:",omitempty"`
}

// request returns the [Request] that the user must approve for the mount, and reports whether approval is needed. It is
// needed for a bind mount, and for a named volume that other containers could share. A volume whose name contains `id`,
// the devcontainer's id, does not count as shared.
func (m Mount) request(origin, id string) (request Request, asks bool) {
	if m.Type == MountBind {
		return Request{Kind: requestBind, Detail: m.describe(), Origin: origin, Optional: true}, true
	}
	isShared := m.Type == MountVolume && m.Source != "" && !m.Own && !strings.Contains(m.Source, id)
	return Request{Kind: requestVolume, Detail: m.describe(), Origin: origin, Optional: true}, isShared
}

func (m Mount) describe() string {
	if m.ReadOnly {
		return m.Source + " at " + m.Target + ", read-only"
	}
	return m.Source + " at " + m.Target + ", writable"
}

// checked fills in the mount's defaults, and returns an error if it is not valid.
func (m Mount) checked() (Mount, error) {
	m.Type = cmp.Or(m.Type, MountVolume)
	switch {
	case m.Type != MountBind && m.Type != MountVolume && m.Type != MountTmpfs:
		return m, loop.Problemf("the mount type %q is not supported", m.Type).Fix("use bind, volume or tmpfs")
	case !path.IsAbs(m.Target) || path.Clean(m.Target) == "/":
		return m, fmt.Errorf("a mount's target must be an absolute path below /, not %q", m.Target)
	case m.Type != MountBind && strings.ContainsAny(m.Source, `/\`):
		return m, loop.Problemf("%q is a path", m.Source).Fix("add type=bind")
	}
	m.Target = path.Clean(m.Target)
	return m, nil
}

// mountSpec is one item of the "mounts" property. In JSON it is an object, or a string in the syntax of docker's
// --mount.
type mountSpec struct{ Mount }

func (m *mountSpec) UnmarshalJSON(data []byte) (err error) {
	var text string
	if json.Unmarshal(data, &text) == nil {
		m.Mount, err = parseMount(text)
	} else if err = json.Unmarshal(data, &m.Mount); err == nil {
		m.Own = false // Only a Compose file makes such volumes.
		m.Mount, err = m.checked()
	}
	return err
}

// anchorBinds makes the source of each bind mount absolute. It drops a bind mount of the project at the workspace's
// path, because ralph puts the project there anyway. It also drops one whose source is empty, which happens if the
// source was an unset variable.
func (d *Definition) anchorBinds(mounts []mountSpec) (kept []mountSpec) {
	for _, mount := range mounts {
		if mount.Type == MountBind && mount.Source != "" {
			mount.Source = anchor(mount.Source, d.options.Project)
		}
		isWorkspace := mount.Source == d.options.Project && mount.Target == d.workspace
		if mount.Type != MountBind || mount.Source != "" && !isWorkspace {
			kept = append(kept, mount)
		}
	}
	return kept
}

// anchor makes the path `name` absolute, starting from the project's root. If the path is inside the project, anchor
// also resolves its symbolic links, so that the user is asked to approve the place that the path really leads to.
func anchor(name, project string) string {
	name = absolute(project, name)
	if _, ok := realpath.Below(project, name); ok {
		if resolved, err := filepath.EvalSymlinks(name); err == nil {
			return resolved
		}
	}
	return name
}

// parseMount reads the syntax of docker's --mount.
func parseMount(text string) (Mount, error) {
	fields, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil {
		return Mount{}, fmt.Errorf("%q must read like type=bind,source=PATH,target=PATH", text)
	}
	var mount Mount
	for _, field := range fields {
		key, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		switch strings.ToLower(key) {
		case "type":
			mount.Type = MountType(strings.ToLower(value))
		case "source", "src":
			mount.Source = value
		case "target", "dst", "destination":
			mount.Target = value
		case "readonly", "ro":
			mount.ReadOnly, err = strconv.ParseBool(cmp.Or(value, "true"))
		case "tmpfs-size":
			mount.TmpfsBytes, err = units.RAMInBytes(value)
		case "consistency", "":
			// The option "consistency" is accepted and dropped, because the container engines ignore it.
		default:
			return Mount{}, loop.Problemf("the mount option %s is not supported", key).Fix("remove it")
		}
		if err != nil {
			return Mount{}, fmt.Errorf("the mount option %s cannot be %q", key, value)
		}
	}
	return mount.checked()
}

// parseVolume reads the syntax of docker's --volume: [SOURCE:]TARGET[:OPTIONS].
func parseVolume(text string) (Mount, error) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) == 1 {
		return Mount{Target: text}.checked()
	}
	mount := Mount{Source: parts[0], Target: parts[1]}
	if strings.HasPrefix(mount.Source, "/") || strings.HasPrefix(mount.Source, ".") {
		mount.Type = MountBind
	}
	for option := range strings.SplitSeq(strings.Join(parts[2:], ""), ",") {
		switch option {
		case "ro":
			mount.ReadOnly = true
		case "", "rw", "cached", "delegated", "consistent", "z", "Z":
		default:
			return Mount{}, loop.Problemf("the volume option %s is not supported", option).Fix("remove it")
		}
	}
	return mount.checked()
}

// parseTmpfs reads the syntax of docker's --tmpfs: TARGET[:OPTIONS].
func parseTmpfs(text string) (mount Mount, err error) {
	target, options, _ := strings.Cut(text, ":")
	mount = Mount{Type: MountTmpfs, Target: target}
	for option := range strings.SplitSeq(options, ",") {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "size":
			if mount.TmpfsBytes, err = units.RAMInBytes(value); err != nil {
				return Mount{}, err
			}
		case "", "rw", "noexec", "nosuid", "nodev":
			// These options are accepted and dropped, because they are the engine's defaults for a tmpfs.
		default:
			return Mount{}, loop.Problemf("the tmpfs option %s is not supported", key).Fix("remove it")
		}
	}
	return mount.checked()
}

// Port is a container's port that is published on the host. If the field Host is zero, any free port on the host is
// used.
type Port struct {
	HostIP          string
	Host, Container int
	Protocol        string
}

// Address is where the host listens.
func (p Port) Address() string { return net.JoinHostPort(p.HostIP, strconv.Itoa(p.Host)) }

// Request returns the [Request] that the user must approve before ralph listens on this port of the host.
// [Container.Requests] does not include it, because the container works without the port.
func (p Port) Request() Request {
	return Request{Kind: requestPort, Detail: p.Address() + "/" + p.Protocol, Origin: "the devcontainer's ports"}
}

// parsePort reads [[IP:]HOST:]CONTAINER[/PROTOCOL]. Unlike docker, it defaults to the loopback address.
func parsePort(text string) (Port, error) {
	spec, protocol, _ := strings.Cut(text, "/")
	rest, container := cutLast(spec, ":")
	ip, host := cutLast(rest, ":")
	port := Port{HostIP: cmp.Or(strings.Trim(ip, "[]"), "127.0.0.1"), Protocol: cmp.Or(protocol, "tcp")}
	hostPort, hostErr := strconv.ParseUint(cmp.Or(host, "0"), 10, 16)
	containerPort, err := strconv.ParseUint(container, 10, 16)
	isProtocol := port.Protocol == "tcp" || port.Protocol == "udp"
	if hostErr != nil || err != nil || containerPort == 0 || net.ParseIP(port.HostIP) == nil || !isProtocol {
		return Port{}, fmt.Errorf("the port %q must read like 3000, 8080:80 or 127.0.0.1:53:53/udp", text)
	}
	port.Host, port.Container = int(hostPort), int(containerPort)
	return port, nil
}

// cutLast splits a text at the last separator. If there is no separator, the first result is empty and the second is
// the whole text.
func cutLast(text, sep string) (before, after string) {
	if i := strings.LastIndex(text, sep); i >= 0 {
		return text[:i], text[i+len(sep):]
	}
	return "", text
}
