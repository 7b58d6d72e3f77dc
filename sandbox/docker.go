package sandbox

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"ralph/loop"
)

// docker is the [Driver] for a Docker or Podman engine. It stores a container's snapshot as an image.
type docker struct {
	sandbox *Sandbox
	image   image
}

// imageRecord is the file in the sandbox's state folder that describes the image which was last built for the project's
// loops.
const imageRecord = "loop-image.json"

// A snapshot is stored as an image, whose tag begins with snapshotPrefix for a workspace's container and with
// sidecarsPrefix for a sidecar.
const (
	snapshotPrefix = "snapshot-"
	sidecarsPrefix = "sidecars-"
)

func (d *docker) container(spec Spec) *container {
	img := d.image
	img.Container.Services = spec.Sidecars
	return &container{
		sandbox: d.sandbox, role: roleLoop, containerName: spec.Name, hasAgent: spec.HasAgent,
		record: record{Image: img},
	}
}

func (d *docker) Check(ctx context.Context) error {
	c := d.container(Spec{})
	definition, err := c.define(ctx, true)
	if err != nil {
		return err
	}
	return c.approveNeeds(definition.Requests)
}

func (d *docker) Prepare(ctx context.Context) (Prepared, error) {
	s, c := d.sandbox, d.container(Spec{})
	lock, err := s.lock(ctx)
	if err != nil {
		return Prepared{}, err
	}
	defer func() { _ = lock.Unlock() }()
	definition, err := c.define(ctx, true)
	if err == nil {
		definition, err = c.admit(ctx, definition)
	}
	if err == nil {
		err = s.state.load(imageRecord, &d.image)
	}
	if err != nil {
		return Prepared{}, err
	}
	earlier := d.image.Key
	if d.image, err = c.imageFor(ctx, definition, d.image); err != nil {
		return Prepared{}, err
	}
	s.images().removeOutdated(ctx, earlier, d.image.Key)
	built, err := s.engine.Image(ctx, s.images().tag(d.image.Key))
	if err != nil {
		return Prepared{}, err
	}
	return Prepared{Key: built.ID, Sidecars: d.image.Container.Services}, s.state.save(imageRecord, d.image)
}

func (d *docker) Up(ctx context.Context, spec Spec) (Instance, error) {
	s, c := d.sandbox, d.container(spec)
	found, err := s.ownContainer(ctx, spec.Name)
	switch {
	case err != nil:
	case found.ID == "":
		found.ID, err = d.create(ctx, c, spec.Snapshot)
	case found.Running:
		err = d.Stop(ctx, spec.Name)
	}
	if err != nil {
		return Instance{}, err
	}
	if err := s.engine.Start(ctx, found.ID); err != nil {
		return Instance{}, loop.Problemf("%v", err).
			Fix("check the mounts and runArgs, then try `ralph sandbox --rebuild`")
	}
	running, err := s.engine.Container(ctx, found.ID)
	return c.instance(running, spec.SidecarSnapshot), err
}

func (d *docker) create(ctx context.Context, c *container, snapshot string) (string, error) {
	spec, err := c.spec(ctx)
	if err != nil {
		return "", err
	}
	if snapshot != "" {
		spec.Image = d.sandbox.images().tag(snapshotPrefix + snapshot)
	}
	// The call cannot be cancelled. The engine might finish an interrupted call later, and create the container after
	// ralph has cleaned up.
	id, err := d.sandbox.engine.Create(context.WithoutCancel(ctx), spec)
	if err != nil {
		return "", loop.Problemf("%v", err).Fix("check the mounts and runArgs")
	}
	return id, nil
}

func (d *docker) Stop(ctx context.Context, name string) error {
	return d.sandbox.withSidecars(ctx, name, d.sandbox.engine.Stop)
}

func (d *docker) Down(ctx context.Context, name string) error {
	s := d.sandbox
	if err := s.withSidecars(ctx, name, s.engine.Remove); err != nil {
		return err
	}
	volumes, err := s.engine.Volumes(ctx, partOf(name, ""))
	errs := []error{err}
	for _, volume := range volumes {
		errs = append(errs, s.engine.RemoveVolume(ctx, volume))
	}
	return errors.Join(errs...)
}

// List returns the names of the project's containers. It includes a container of which only a sidecar or a volume is
// left, so that the caller can remove those leftovers too.
func (d *docker) List(ctx context.Context) ([]string, error) {
	s := d.sandbox
	containers, err := s.engine.Containers(ctx, s.ownerLabel())
	if err != nil {
		return nil, err
	}
	var names []string
	for _, c := range containers {
		names = append(names, wholeOf(c.Name))
	}
	volumes, err := s.engine.Volumes(ctx, s.name+"-")
	for _, volume := range volumes {
		if container := wholeOf(volume); container != volume {
			names = append(names, container)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (d *docker) Save(ctx context.Context, name, snapshot string) error {
	return d.sandbox.engine.Commit(ctx, name, d.sandbox.images().tag(snapshotPrefix+snapshot))
}

func (d *docker) Snapshots(ctx context.Context) ([]string, error) {
	tags, err := d.sandbox.engine.Tags(ctx, d.sandbox.name)
	var snapshots []string
	for _, tag := range tags {
		if _, snapshot, found := strings.Cut(tag, ":"+snapshotPrefix); found {
			snapshots = append(snapshots, snapshot)
		}
	}
	return snapshots, err
}

func (d *docker) Forget(ctx context.Context, snapshot string) {
	s := d.sandbox
	s.images().remove(ctx, snapshotPrefix+snapshot)
	s.images().remove(ctx, sidecarsPrefix+snapshot)
	_ = os.RemoveAll(s.state.path(sidecarsPrefix + snapshot))
}
