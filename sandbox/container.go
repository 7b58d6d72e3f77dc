package sandbox

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/sandbox/engine"
	"ralph/sandbox/internal/guard"
	"ralph/sandbox/internal/link"
)

// Roles of containers.
const (
	roleShell = "shell"
	roleLoop  = "loop"
	// roleShared is that of a loop's container that has the project's own folder.
	roleShared = "shared"
	// roleService is that of a sidecar.
	roleService = "service"
)

// container is one of a project's containers, whether or not it exists yet.
type container struct {
	*Sandbox
	role, containerName string
	// bind shares the real work tree. Without it, the workspace is among the container's own files.
	bind bool
	// hasAgent is as in [Spec].
	hasAgent bool

	record record
	// disarm takes back at once what the session has left in a shared work tree for the host to run.
	disarm func() error
	// early gives the link of dialEarly, or nil.
	early func() *link.Link
}

// record is what the host remembers of a container, so that a warm start is one exec.
type record struct {
	Image image
	// ID and StartedAt say which container, and which start of it, the rest is true of.
	ID, StartedAt string
	ReadOnly      guard.Mounts
	Probed        map[string]string
	// Packages are the hosts that the container may download from.
	Packages []string
	// Created and Started say that all the lifecycle commands of that moment succeeded.
	Created, Started bool
}

func (b *container) remember() error { return b.save(b.role+".json", b.record) }

// lock keeps other ralph processes from changing the project's containers.
func (s *Sandbox) lock(ctx context.Context) (*flock.Flock, error) {
	lock := flock.New(s.statePath("lock"))
	if ok, err := lock.TryLock(); ok || err != nil {
		return lock, err
	}
	slow := time.AfterFunc(time.Second, func() { s.progress("Waiting for another ralph that is starting this project's sandbox") })
	defer slow.Stop()
	_, err := lock.TryLockContext(ctx, 10*time.Millisecond)
	return lock, err
}

func (s *Sandbox) presenceIn(role string) presence {
	return presence{flock.New(s.statePath(role + ".use"))}
}

// enter makes and starts whatever is missing, and opens a session. If it fails
// before a new container is complete, it removes the container.
func (b *container) enter(ctx context.Context) (_ *session, err error) {
	// A shell needs the work tree, and so runs on the engine even if the loops run on a cluster.
	if err := b.reachEngine(ctx); err != nil {
		return nil, err
	}
	if b.bind && b.engine.Remote() {
		return nil, loop.Problemf("the engine at %s cannot mount this machine's files", b.engine.Host).
			Fix("use a local engine, or `ralph run --sandbox` without --bind")
	}
	lock, err := b.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Unlock() }()
	s := b.newSession(ctx)
	defer func() {
		if err != nil {
			err = errors.Join(err, s.leave())
			if b.record.ID != "" && !b.record.Created {
				_ = b.removeContainers(context.WithoutCancel(ctx))
			}
		}
	}()
	present := b.presenceIn(b.role)
	alone := present.alone()
	s.atEnd(present.Unlock)
	if err := errors.Join(present.RLock(), b.load(b.role+".json", &b.record)); err != nil {
		return nil, err
	}
	b.dialEarly(ctx, s)
	if b.bind {
		if err := b.watchWorkTree(ctx, s); err != nil {
			return nil, err
		}
	}
	container, err := b.up(ctx, alone)
	if err != nil {
		return nil, err
	}
	if b.role == roleShared {
		// An engine that has died has stopped it too.
		s.atEnd(func() error { _ = b.driver.Stop(context.WithoutCancel(ctx), b.containerName); return nil })
	}
	if err := b.open(ctx, s, container); err != nil {
		return nil, err
	}
	return s, nil
}

// up returns the container, running and as configured.
func (b *container) up(ctx context.Context, alone bool) (engine.Container, error) {
	definition, err := b.define(ctx, true)
	if err != nil {
		return engine.Container{}, err
	}
	imageKey, err := b.imageKey(definition)
	if err != nil {
		return engine.Container{}, err
	}
	found, err := b.engine.Container(ctx, b.containerName)
	if err != nil {
		return found, err
	}
	if found.ID != "" && found.Labels[labelOwner] != b.name {
		return found, loop.Problemf("a container that is not ralph's has the name %s", b.containerName).
			Fix("rename or remove it")
	}
	key := b.key(imageKey)
	current := found.ID != "" && found.ID == b.record.ID && b.record.Created && found.Labels[labelKey] == key &&
		!b.options.Rebuild && !b.isOutgrown(b.record.Image)
	mounts, mountable := guard.Identify(slices.Collect(maps.Keys(b.record.ReadOnly)))
	// A restart mounts again the read-only files that the host has replaced.
	// It also ends whatever a loop's last run left.
	restart := alone && (b.role == roleShared || mountable && !maps.Equal(mounts, b.record.ReadOnly))
	switch {
	case current && found.Running && !restart:
		return found, nil
	case found.Running && !alone:
		return found, loop.Problemf("the sandbox must be made anew, since its settings differ or --rebuild asks, " +
			"but another ralph is using it").
			Fix("close that first")
	}
	if definition, err = b.admit(ctx, definition); err != nil {
		return found, err
	}
	if current && mountable {
		b.record.ReadOnly, err = mounts, b.engine.Stop(ctx, found.ID)
	} else {
		err = b.create(ctx, definition, found.ID)
	}
	if err != nil {
		return found, err
	}
	if err := b.engine.Start(ctx, b.record.ID); err != nil {
		return found, loop.Problemf("%v", err).Fix("check the mounts and runArgs, then try `ralph sandbox --rebuild`")
	}
	return b.engine.Container(ctx, b.record.ID)
}

// removeContainers removes the container and its sidecars. The volumes that a Compose file names stay.
func (b *container) removeContainers(ctx context.Context) error {
	return b.withSidecars(ctx, b.containerName, func(ctx context.Context, id string) error {
		if id != b.containerName {
			_ = b.engine.StopGently(ctx, id) // Removal reports a fault.
		}
		return b.engine.Remove(ctx, id)
	})
}

// create makes a new container. The old one, if any, goes only once the image is built.
func (b *container) create(ctx context.Context, definition *devcontainer.Definition, old string) error {
	img, err := b.imageFor(ctx, definition, b.record.Image)
	if err == nil && old != "" {
		b.progress("Replacing the container")
		err = b.removeContainers(ctx)
	}
	if err != nil {
		return err
	}
	b.removeOutdated(ctx, b.record.Image.Key, img.Key)
	b.record = record{Image: img}
	if asked := img.Container.RemoteUser; b.user() != asked && asked != "root" {
		b.note("Commands run as root and not as %s, because only root can write your files in this container.", asked)
	}
	spec, err := b.spec(ctx)
	if err != nil {
		return err
	}
	// An interrupted call could make a container whose id nobody learns.
	b.record.ID, err = b.engine.Create(context.WithoutCancel(ctx), spec)
	if err != nil {
		err = loop.Problemf("%v", err).
			Fix("check the mounts and runArgs, and that the engine can see the project's folder")
	}
	return errors.Join(err, b.remember())
}
