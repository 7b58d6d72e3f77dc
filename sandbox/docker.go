package sandbox

import (
	"context"
	"strings"

	"ralph/loop"
)

// docker is the [Driver] of a Docker or Podman engine. A snapshot is an image.
type docker struct {
	sandbox *Sandbox
	image   image
}

// imageRecord is the file in which the host remembers the loops' image.
const imageRecord = "loop-image.json"

const snapshotPrefix = "snapshot-"

func (d *docker) container(spec Spec) *container {
	return &container{
		Sandbox: d.sandbox, role: roleLoop, containerName: spec.Name, hasAgent: spec.HasAgent, record: record{Image: d.image},
	}
}

func (d *docker) Check(ctx context.Context) error {
	definition, err := d.container(Spec{}).define(ctx, true)
	if err != nil {
		return err
	}
	return d.sandbox.approve(definition.Requests)
}

func (d *docker) Prepare(ctx context.Context) (string, error) {
	s, c := d.sandbox, d.container(Spec{})
	lock, err := s.lock(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	definition, err := c.define(ctx, true)
	if err != nil {
		return "", err
	}
	key, err := s.imageKey(definition)
	if err != nil {
		return "", err
	}
	if err := s.approve(definition.Requests); err != nil {
		return "", err
	}
	if err := s.initialize(ctx, definition.Initialize); err != nil {
		return "", err
	}
	if err := s.load(imageRecord, &d.image); err != nil {
		return "", err
	}
	earlier := d.image.Key
	built, err := s.engine.Image(ctx, s.tag(key))
	if err != nil || built.ID != "" && earlier == key && !s.options.Rebuild {
		return built.ID, err
	}
	if d.image, err = c.makeImage(ctx, definition, key); err != nil {
		return "", err
	}
	if earlier != "" && earlier != key {
		_ = s.engine.RemoveImage(ctx, s.tag(earlier)) // fails if a container uses it
	}
	if built, err = s.engine.Image(ctx, s.tag(key)); err != nil {
		return "", err
	}
	return built.ID, s.save(imageRecord, d.image)
}

func (d *docker) Up(ctx context.Context, spec Spec) (Instance, error) {
	s, c := d.sandbox, d.container(spec)
	found, err := s.engine.Container(ctx, spec.Name)
	switch {
	case err != nil:
	case found.ID == "":
		found.ID, err = d.create(ctx, c, spec.Snapshot)
	case found.Labels[labelOwner] != s.name:
		err = loop.Problemf("a container that is not ralph's has the name %s", spec.Name).Fix("rename or remove it")
	case found.Running:
		err = s.engine.Stop(ctx, found.ID)
	}
	if err != nil {
		return Instance{}, err
	}
	if err := s.engine.Start(ctx, found.ID); err != nil {
		return Instance{}, loop.Problemf("%v", err).Fix("check the mounts and runArgs, then try `ralph sandbox --rebuild`")
	}
	running, err := s.engine.Container(ctx, found.ID)
	return c.instance(running), err
}

func (d *docker) create(ctx context.Context, c *container, snapshot string) (string, error) {
	spec, err := c.spec(ctx)
	if err != nil {
		return "", err
	}
	if snapshot != "" {
		spec.Image = d.sandbox.tag(snapshotPrefix + snapshot)
	}
	// An interrupted call could make a container after ralph has looked for those to remove.
	id, err := d.sandbox.engine.Create(context.WithoutCancel(ctx), spec)
	if err != nil {
		return "", loop.Problemf("%v", err).Fix("check the mounts and runArgs")
	}
	return id, nil
}

func (d *docker) Stop(ctx context.Context, name string) error {
	return d.sandbox.engine.Stop(ctx, name)
}

func (d *docker) Down(ctx context.Context, name string) error {
	return d.sandbox.engine.Remove(ctx, name)
}

func (d *docker) List(ctx context.Context) ([]string, error) {
	containers, err := d.sandbox.engine.Containers(ctx, d.sandbox.ownerLabel())
	var names []string
	for _, c := range containers {
		names = append(names, c.Name)
	}
	return names, err
}

func (d *docker) Save(ctx context.Context, name, snapshot string) error {
	return d.sandbox.engine.Commit(ctx, name, d.sandbox.tag(snapshotPrefix+snapshot))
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
	_ = d.sandbox.engine.RemoveImage(ctx, d.sandbox.tag(snapshotPrefix+snapshot))
}
