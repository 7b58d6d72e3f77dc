package engine

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/docker/go-connections/nat"

	"ralph/devcontainer"
)

// Spec is a container to create.
type Spec struct {
	Name, Image, User, Dir string
	Entrypoint, Cmd, Env   []string
	Mounts                 []devcontainer.Mount
	// VolumeLabels go on each volume that the mounts create.
	VolumeLabels map[string]string
	// Terminal gives the container's main process a terminal, and keeps its stdin open.
	Terminal bool
	// NoCheck keeps the engine from running the image's health check.
	NoCheck bool
	// Publish is a TCP port of the container that is published on 127.0.0.1 of the engine's machine, or 0 for none.
	Publish int
	devcontainer.RunArgs
}

// Create creates a container and returns its id.
func (e *Engine) Create(ctx context.Context, s Spec) (string, error) {
	host := &container.HostConfig{
		Init: &s.Init, Privileged: s.Privileged, ReadonlyRootfs: s.ReadOnly,
		CapAdd: s.CapAdd, CapDrop: s.CapDrop, SecurityOpt: s.SecurityOpt, GroupAdd: s.GroupAdd,
		NetworkMode: container.NetworkMode(s.Network), ExtraHosts: s.ExtraHosts, DNS: s.DNS,
		IpcMode: container.IpcMode(s.IPC), PidMode: container.PidMode(s.PID),
		UsernsMode: container.UsernsMode(s.UserNS),
		ShmSize:    s.ShmSize, Sysctls: s.Sysctls,
		Resources: container.Resources{Memory: s.Memory, MemorySwap: s.MemorySwap, NanoCPUs: s.NanoCPUs},
	}
	if s.PidsLimit != 0 {
		host.PidsLimit = &s.PidsLimit
	}
	for _, m := range s.Mounts {
		host.Mounts = append(host.Mounts, s.mount(m))
	}
	for _, u := range s.Ulimits {
		host.Ulimits = append(host.Ulimits, &container.Ulimit{Name: u.Name, Soft: u.Soft, Hard: u.Hard})
	}
	for _, d := range s.Devices {
		device := container.DeviceMapping{PathOnHost: d.Host, PathInContainer: d.Container}
		device.CgroupPermissions = d.Permissions
		host.Devices = append(host.Devices, device)
	}
	if s.GPUs != "" {
		host.DeviceRequests = []container.DeviceRequest{gpus(s.GPUs)}
	}
	config := &container.Config{
		Image: s.Image, User: s.User, WorkingDir: s.Dir, Hostname: s.Hostname, Labels: s.Labels,
		Entrypoint: s.Entrypoint, Cmd: s.Cmd, Env: s.Env, Tty: s.Terminal, OpenStdin: s.Terminal,
	}
	if s.NoCheck {
		config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	}
	if s.Publish != 0 {
		port := nat.Port(strconv.Itoa(s.Publish) + "/tcp")
		config.ExposedPorts = nat.PortSet{port: {}}
		host.PortBindings = nat.PortMap{port: {{HostIP: "127.0.0.1", HostPort: port.Port()}}}
	}
	created, err := e.api.ContainerCreate(ctx, config, host, nil, nil, s.Name)
	return created.ID, failure("create the container", err)
}

func (s Spec) mount(m devcontainer.Mount) mount.Mount {
	made := mount.Mount{Type: mount.Type(m.Type), Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
	switch m.Type {
	case devcontainer.MountVolume:
		made.VolumeOptions = &mount.VolumeOptions{Labels: s.VolumeLabels, NoCopy: m.Empty}
	case devcontainer.MountTmpfs:
		made.TmpfsOptions = &mount.TmpfsOptions{SizeBytes: m.TmpfsBytes}
	case devcontainer.MountBind:
	}
	return made
}

// gpus reads the value of --gpus: all, a count, or device=ID,ID.
func gpus(value string) container.DeviceRequest {
	request := container.DeviceRequest{Count: -1, Capabilities: [][]string{{"gpu"}}}
	if ids, ok := strings.CutPrefix(strings.Trim(value, `"`), "device="); ok {
		request.Count, request.DeviceIDs = 0, strings.Split(ids, ",")
	} else if count, err := strconv.Atoi(value); err == nil {
		request.Count = count
	}
	return request
}

// Container is a container as the engine sees it.
type Container struct {
	// ID is empty if the engine has no such container.
	ID, Name string
	Running  bool
	Created  time.Time
	Labels   map[string]string
	// StartedAt is the time of the container's latest start. [Engine.Containers] does not fill in this field or the
	// fields below it.
	StartedAt string
	Env       []string
	// HasExited says that the container has run and then stopped. ExitCode is the code that it exited with.
	HasExited bool
	ExitCode  int
	// Health is the result of the engine's own health check, if it runs one.
	Health string
	// Volumes lists the folders at which the container has writable volumes.
	Volumes []string
	// HostsFile is the container's /etc/hosts, as a path on the engine's machine.
	HostsFile string
}

// StartedBefore reports whether c was last started before other was.
func (c Container) StartedBefore(other Container) bool {
	ours, _ := time.Parse(time.RFC3339Nano, c.StartedAt)
	theirs, _ := time.Parse(time.RFC3339Nano, other.StartedAt)
	return ours.Before(theirs)
}

// Container inspects a container, by name or id.
func (e *Engine) Container(ctx context.Context, name string) (Container, error) {
	c, err := e.api.ContainerInspect(ctx, name)
	if err != nil {
		return Container{}, failure("inspect container "+name, ignoreMissing(err))
	}
	found := Container{
		ID: c.ID, Name: strings.TrimPrefix(c.Name, "/"), Running: c.State.Running,
		Labels: c.Config.Labels, StartedAt: c.State.StartedAt, Env: c.Config.Env, HostsFile: c.HostsPath,
		HasExited: !c.State.Running && !strings.HasPrefix(c.State.StartedAt, "0001-"), ExitCode: c.State.ExitCode,
	}
	if c.State.Health != nil {
		found.Health = c.State.Health.Status
	}
	for _, m := range c.Mounts {
		if m.Type == mount.TypeVolume && m.RW {
			found.Volumes = append(found.Volumes, m.Destination)
		}
	}
	return found, nil
}

// Containers lists the running and stopped containers that have the given label. The parameter `label` is KEY or
// KEY=VALUE.
func (e *Engine) Containers(ctx context.Context, label string) ([]Container, error) {
	options := container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", label))}
	list, err := e.api.ContainerList(ctx, options)
	var found []Container
	for _, c := range list {
		found = append(found, Container{
			ID: c.ID, Name: strings.TrimPrefix(strings.Join(c.Names, " "), "/"),
			Running: c.State == container.StateRunning,
			Created: time.Unix(c.Created, 0), Labels: c.Labels,
		})
	}
	return found, failure("list containers", err)
}

// Start starts a container.
func (e *Engine) Start(ctx context.Context, id string) error {
	return failure("start the container", e.api.ContainerStart(ctx, id, container.StartOptions{}))
}

// Stop kills everything in a container, and keeps its files.
func (e *Engine) Stop(ctx context.Context, id string) error {
	err := e.api.ContainerStop(ctx, id, container.StopOptions{Timeout: new(0)})
	return failure("stop the container", ignoreMissing(err))
}

// StopGently stops a container, but first gives its main process some seconds to end by itself. A database needs that
// time to close its files.
func (e *Engine) StopGently(ctx context.Context, id string) error {
	return failure("stop the container", ignoreMissing(e.api.ContainerStop(ctx, id, container.StopOptions{})))
}

// Remove removes a container, even if it is running, together with its unnamed volumes. It succeeds if the container
// does not exist.
func (e *Engine) Remove(ctx context.Context, id string) error {
	err := e.api.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	return failure("remove the container", ignoreMissing(err))
}

// LastWords returns the last lines that a container's first process wrote.
func (e *Engine) LastWords(ctx context.Context, id string) string {
	logs, err := e.api.ContainerLogs(ctx, id, container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "3"})
	if err != nil {
		return ""
	}
	defer func() { _ = logs.Close() }()
	raw, _ := io.ReadAll(io.LimitReader(logs, maxComplaint))
	var text bytes.Buffer
	if _, err := stdcopy.StdCopy(&text, &text, bytes.NewReader(raw)); err != nil {
		return string(raw) // The output of a terminal has no frames.
	}
	return text.String()
}

// Call runs a command in a container, as the container's own user. It returns the exit code and the start of the
// output.
func (e *Engine) Call(ctx context.Context, id string, argv []string) (code int, output string, err error) {
	options := container.ExecOptions{Cmd: argv, AttachStdout: true, AttachStderr: true}
	exec, err := e.api.ContainerExecCreate(ctx, id, options)
	if err != nil {
		return 0, "", err
	}
	attached, err := e.api.ContainerExecAttach(ctx, exec.ID, container.ExecAttachOptions{})
	if err != nil {
		return 0, "", err
	}
	defer attached.Close()
	defer context.AfterFunc(ctx, attached.Close)()
	var text head
	_, _ = stdcopy.StdCopy(&text, &text, attached.Reader)
	for {
		// The engine is polled until the command has ended, because the output may end a moment before the engine has
		// the exit code.
		state, err := e.api.ContainerExecInspect(ctx, exec.ID)
		if err != nil || !state.Running {
			return state.ExitCode, string(text), err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// maxComplaint is how many bytes are kept of a failing process's output.
const maxComplaint = 2 << 10

// Process is the stdin and stdout of a process that [Engine.Exec] has started. Once the process has ended, Read returns
// an error that quotes the process's stderr.
type Process struct {
	io.Reader
	attached types.HijackedResponse
}

// Exec starts the command line `argv` in a container as the given user, and returns the process's standard streams.
func (e *Engine) Exec(ctx context.Context, id, user string, argv []string) (*Process, error) {
	exec, err := e.api.ContainerExecCreate(ctx, id, container.ExecOptions{
		User: user, Cmd: argv, WorkingDir: "/", AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, err
	}
	attached, err := e.api.ContainerExecAttach(ctx, exec.ID, container.ExecAttachOptions{})
	if err != nil {
		return nil, err
	}
	stdout, w := io.Pipe()
	go func() {
		var stderr head
		_, _ = stdcopy.StdCopy(w, &stderr, attached.Reader)
		_ = w.CloseWithError(fmt.Errorf("%s ended: %q", argv[0], bytes.TrimSpace(stderr)))
	}()
	return &Process{stdout, attached}, nil
}

func (p *Process) Write(data []byte) (int, error) { return p.attached.Conn.Write(data) }

// Close closes the process's stdin, and stops reading. The engine does not end the process.
func (p *Process) Close() error {
	p.attached.Close()
	return p.Reader.(io.Closer).Close()
}

// head is a writer that keeps the first maxComplaint bytes written to it, and discards the rest.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), maxComplaint-len(*h))]...)
	return len(data), nil
}
