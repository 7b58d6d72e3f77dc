package sandbox

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/sandbox/engine"
	"ralph/sandbox/internal/twin"
)

// partOf returns the name of a sidecar or a volume that belongs to a container. The two names are joined with a dot,
// which no container's own name contains.
func partOf(container, part string) string { return container + "." + part }

// wholeOf is the reverse of partOf. Given the name of a sidecar or a volume, it returns the name of the container that
// owns it.
func wholeOf(name string) string {
	container, _, _ := strings.Cut(name, ".")
	return container
}

// dockerSidecars are the [Sidecars] on a Docker engine. They are containers that join the workspace's network.
//
// A sidecar's snapshot is an image, plus a folder in the host's state with an archive of each volume, because an image
// leaves those out.
type dockerSidecars struct {
	owner   *container
	running engine.Container
	// from is the snapshot that new sidecars start from, or "".
	from string
}

func (d dockerSidecars) name(service string) string { return partOf(d.owner.containerName, service) }

func (d dockerSidecars) services() []devcontainer.Service {
	return d.owner.record.Image.Container.Services
}

func (d dockerSidecars) Start(ctx context.Context, name string, copies Copies) (isNew bool, err error) {
	e := d.owner.sandbox.engine
	service := d.services()[slices.IndexFunc(d.services(), func(s devcontainer.Service) bool { return s.Name == name })]
	found, err := d.owner.sandbox.ownContainer(ctx, d.name(name))
	isAtRest := found.HasExited && found.ExitCode == 0 && !service.Restarts
	switch {
	case err != nil:
	// The sidecar's container is replaced in three cases. It has never run, and so may be only half made. The project's
	// files that are copied into it have changed. Or it uses the network of another container than the workspace's
	// current one.
	case !found.Running && !found.HasExited, found.Labels[labelKey] != copies.Key,
		found.Labels[labelJoins] != d.running.ID:
		found.ID, err = d.replace(ctx, found, service, copies)
	case found.StartedBefore(d.running):
		// The workspace's container has restarted, so the network that the sidecar joined is gone. The sidecar is
		// stopped here, and started again below.
		err = e.StopGently(ctx, found.ID)
	case found.Running || isAtRest:
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, e.Start(ctx, found.ID)
}

// replace removes a sidecar's old container, if there is one, and creates a new one, whose id it returns. In a loop the
// sidecar also gets new volumes, so that a database runs its new init scripts.
func (d dockerSidecars) replace(
	ctx context.Context, old engine.Container, service devcontainer.Service, copies Copies,
) (string, error) {
	e, spec := d.owner.sandbox.engine, d.spec(service, copies.Key)
	if old.ID != "" {
		if err := e.StopGently(ctx, old.ID); err != nil {
			return "", err
		}
		if err := e.Remove(ctx, old.ID); err != nil {
			return "", err
		}
		for _, mount := range spec.Mounts {
			if mount.Own && d.owner.role != roleShell {
				// The error is ignored. The removal fails if another container uses the volume too, and then the volume
				// should stay.
				_ = e.RemoveVolume(ctx, mount.Source)
			}
		}
	}
	tag, dir := d.snapshot(d.from, service.Name, copies.Key)
	saved, err := e.Image(ctx, tag)
	if err != nil {
		return "", err
	}
	if saved.ID != "" {
		spec.Image = tag
	}
	// The sidecar is made writable if files must be copied into it, because the engine cannot copy into a read-only
	// container.
	spec.ReadOnly = spec.ReadOnly && saved.ID == "" && copies.Write == nil
	// The call cannot be cancelled. The engine might finish an interrupted call later, and create the container after
	// ralph has cleaned up.
	id, err := e.Create(context.WithoutCancel(ctx), spec)
	if err == nil && saved.ID != "" {
		err = d.restoreVolumes(ctx, id, dir)
	}
	if err == nil && copies.Write != nil {
		err = twin.Pipe(copies.Write, func(r io.Reader) error { return e.Unpack(ctx, id, "/", r) })
	}
	return id, err
}

// spec returns the description from which the engine creates a service's sidecar. It has what the service asks for,
// within the limits of the user's settings. The parameter `key` is the [Copies.Key] of the files that the sidecar gets.
func (d dockerSidecars) spec(service devcontainer.Service, key string) engine.Spec {
	b := d.owner
	spec := engine.Spec{
		Name: d.name(service.Name), Image: service.Image, User: service.User, Dir: service.Dir,
		Entrypoint: service.Entrypoint, Cmd: service.Cmd, Env: envList(service.Env),
		Terminal: service.Terminal, NoCheck: true, RunArgs: service.Run, VolumeLabels: b.sandbox.labels(),
	}
	spec.Labels = b.sandbox.labels()
	spec.Labels[labelRole], spec.Labels[labelKey], spec.Labels[labelJoins] = roleService, key, d.running.ID
	spec.Network, spec.Hostname, spec.DNS, spec.ExtraHosts = "container:"+d.running.ID, "", nil, nil
	b.limit(&spec.RunArgs, b.record.Image.Engine)
	for _, mount := range service.Mounts {
		if mount.Type == devcontainer.MountVolume && !mount.Own && b.role != roleShell {
			// The named volume is replaced by an anonymous one, because a loop's containers must not share data with
			// other containers.
			mount.Source = ""
		}
		spec.Mounts = append(spec.Mounts, b.named(mount))
	}
	// The sidecar mounts the /etc/hosts of the workspace's container. Podman does not share that file by itself if the
	// container has no network interface.
	if b.record.Image.Engine.Podman && d.running.HostsFile != "" {
		spec.Mounts = append(spec.Mounts, devcontainer.Mount{
			Type: devcontainer.MountBind, Source: d.running.HostsFile, Target: "/etc/hosts", ReadOnly: true,
		})
	}
	return spec
}

func (d dockerSidecars) State(ctx context.Context, name string) (SidecarState, error) {
	e := d.owner.sandbox.engine
	found, err := e.Container(ctx, d.name(name))
	if err == nil && found.ID == "" {
		err = errors.New("its container is gone")
	}
	state := SidecarState{Running: found.Running, ExitCode: found.ExitCode}
	if err == nil && !found.Running {
		state.LastWords = e.LastWords(ctx, found.ID)
	}
	return state, err
}

func (d dockerSidecars) Call(ctx context.Context, name string, argv []string) (int, string, error) {
	return d.owner.sandbox.engine.Call(ctx, d.name(name), argv)
}

// snapshot returns where a sidecar's snapshot is stored: the tag of its image, and the host folder for its volumes. The
// parameter `key` identifies the version of the project's files that were copied into the sidecar (see [Copies.Key]).
func (d dockerSidecars) snapshot(snapshot, service, key string) (tag, dir string) {
	whole, part := sidecarsPrefix+snapshot, digest(service, key)
	return d.owner.sandbox.images().tag(partOf(whole, part)), filepath.Join(d.owner.sandbox.state.path(whole), part)
}

func (d dockerSidecars) Save(ctx context.Context, snapshot string) error {
	var group errgroup.Group
	for _, service := range d.services() {
		group.Go(func() error { return d.save(ctx, service.Name, snapshot) })
	}
	return group.Wait()
}

func (d dockerSidecars) save(ctx context.Context, name, snapshot string) error {
	e := d.owner.sandbox.engine
	found, err := e.Container(ctx, d.name(name))
	if err != nil || found.ID == "" {
		return err
	}
	tag, dir := d.snapshot(snapshot, name, found.Labels[labelKey])
	if err := e.StopGently(ctx, found.ID); err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, volume := range found.Volumes {
		if err := d.saveVolume(ctx, found.ID, volume, dir); err != nil {
			return err
		}
	}
	return e.Commit(ctx, found.ID, tag)
}

func (d dockerSidecars) saveVolume(ctx context.Context, id, volume, dir string) error {
	archive, err := os.Create(filepath.Join(dir, url.PathEscape(volume)))
	if err != nil {
		return err
	}
	packErr := d.owner.sandbox.engine.Pack(ctx, id, volume, archive)
	closeErr := archive.Close()
	return errors.Join(packErr, closeErr)
}

func (d dockerSidecars) restoreVolumes(ctx context.Context, id, dir string) error {
	archives, err := os.ReadDir(dir)
	if err != nil {
		return loop.Problemf("the data of its set-up is lost: %v", err).Fix("run `ralph sandbox clean`")
	}
	for _, entry := range archives {
		volume, _ := url.PathUnescape(entry.Name())
		archive, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		err = d.owner.sandbox.engine.Unpack(ctx, id, path.Dir(volume), archive)
		_ = archive.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// withSidecars calls act for all of a container's sidecars at once, and then for the container itself. The container
// comes last, because Podman does not remove one whose network is still in use.
func (s *Sandbox) withSidecars(ctx context.Context, name string, act func(ctx context.Context, id string) error) error {
	all, err := s.engine.Containers(ctx, s.ownerLabel())
	var group errgroup.Group
	for _, c := range all {
		if c.Name != name && wholeOf(c.Name) == name {
			group.Go(func() error { return act(ctx, c.ID) })
		}
	}
	sidecarsErr := group.Wait()
	ownErr := act(ctx, name)
	return errors.Join(err, sidecarsErr, ownErr)
}
