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

// These are the roles that a container can have.
const (
	roleShell = "shell"
	roleLoop  = "loop"
	// roleShared is a loop's container that has the project's own folder.
	roleShared = "shared"
	// roleService is a sidecar.
	roleService = "service"
)

// container is one of a project's containers, whether or not it exists yet.
type container struct {
	sandbox             *Sandbox
	role, containerName string
	// bind shares the real work tree. Without it, the workspace is among the container's own files.
	bind bool
	// hasAgent is as in [Spec].
	hasAgent bool

	record record
	// disarm undoes at once any change to a shared work tree that would make the host run the container's code.
	disarm func() error
	// early returns the link that dialEarly has opened, or nil.
	early func() *link.Link
}

// record is what the host remembers about a container, so that a warm start takes only one exec.
type record struct {
	Image image
	// ID and StartedAt say which container, and which start of it, the other fields describe.
	ID, StartedAt string
	ReadOnly      guard.Mounts
	Probed        map[string]string
	// Packages are the hosts that the container may download from.
	Packages []string
	// Created and Started say that all lifecycle commands for the creation, or for this start, have succeeded.
	Created, Started bool
}

func (c *container) remember() error { return c.sandbox.state.save(c.role+".json", c.record) }

// lock keeps other ralph processes from changing the project's containers.
func (s *Sandbox) lock(ctx context.Context) (*flock.Flock, error) {
	lock := flock.New(s.state.path("lock"))
	if ok, err := lock.TryLock(); ok || err != nil {
		return lock, err
	}
	slow := time.AfterFunc(time.Second, func() {
		s.user.progress("Waiting for another ralph that is starting this project's sandbox")
	})
	defer slow.Stop()
	_, err := lock.TryLockContext(ctx, 10*time.Millisecond)
	return lock, err
}

// enter makes and starts whatever is missing, and opens a session. If it fails
// before a new container is complete, it removes the container.
func (c *container) enter(ctx context.Context) (_ *session, err error) {
	// A shell needs the work tree, and so runs on the engine even if the loops run on a cluster.
	if err := c.sandbox.reachEngine(ctx); err != nil {
		return nil, err
	}
	if c.bind && c.sandbox.engine.Remote() {
		return nil, loop.Problemf("the engine at %s cannot mount this machine's files", c.sandbox.engine.Host).
			Fix("use a local engine, or `ralph run --sandbox` without --bind")
	}
	lock, err := c.sandbox.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Unlock() }()
	s := c.sandbox.newSession(ctx)
	defer func() {
		if err != nil {
			leaveErr := s.leave()
			err = errors.Join(err, leaveErr)
			if c.record.ID != "" && !c.record.Created {
				_ = c.removeContainers(context.WithoutCancel(ctx))
			}
		}
	}()
	present := c.sandbox.state.presenceIn(c.role)
	alone := present.alone()
	s.atEnd(present.Unlock)
	if err := present.RLock(); err != nil {
		return nil, err
	}
	if err := c.sandbox.state.load(c.role+".json", &c.record); err != nil {
		return nil, err
	}
	c.dialEarly(ctx, s)
	if c.bind {
		if err := c.watchWorkTree(ctx, s); err != nil {
			return nil, err
		}
	}
	container, err := c.up(ctx, alone)
	if err != nil {
		return nil, err
	}
	if c.role == roleShared {
		// If stopping fails, the engine has died, and the container with it.
		s.atEnd(func() error { _ = c.sandbox.driver.Stop(context.WithoutCancel(ctx), c.containerName); return nil })
	}
	if err := c.open(ctx, s, container); err != nil {
		return nil, err
	}
	return s, nil
}

// up returns the running container. It first makes or restarts the container if that no longer fits the settings.
func (c *container) up(ctx context.Context, alone bool) (engine.Container, error) {
	definition, err := c.define(ctx, true)
	if err != nil {
		return engine.Container{}, err
	}
	imageKey, err := imageKeyOf(definition)
	if err != nil {
		return engine.Container{}, err
	}
	found, err := c.sandbox.engine.Container(ctx, c.containerName)
	if err != nil {
		return found, err
	}
	if found.ID != "" && found.Labels[labelOwner] != c.sandbox.name {
		return found, loop.Problemf("a container that is not ralph's has the name %s", c.containerName).
			Fix("rename or remove it")
	}
	key := c.key(imageKey)
	current := found.ID != "" && found.ID == c.record.ID && c.record.Created && found.Labels[labelKey] == key &&
		!c.sandbox.options.Rebuild && !c.isOutgrown(c.record.Image)
	mounts, mountable := guard.Identify(slices.Collect(maps.Keys(c.record.ReadOnly)))
	// A restart mounts the read-only files again if the host has replaced them. It also ends any process that a loop's
	// last run left.
	restart := alone && (c.role == roleShared || mountable && !maps.Equal(mounts, c.record.ReadOnly))
	switch {
	case current && found.Running && !restart:
		return found, nil
	case found.Running && !alone:
		return found, loop.Problemf("the sandbox must be made anew, since its settings differ or --rebuild asks, " +
			"but another ralph is using it").
			Fix("close that first")
	}
	if definition, err = c.admit(ctx, definition); err != nil {
		return found, err
	}
	if current && mountable {
		c.record.ReadOnly, err = mounts, c.sandbox.engine.Stop(ctx, found.ID)
	} else {
		err = c.create(ctx, definition, found.ID)
	}
	if err != nil {
		return found, err
	}
	if err := c.sandbox.engine.Start(ctx, c.record.ID); err != nil {
		return found, loop.Problemf("%v", err).Fix("check the mounts and runArgs, then try `ralph sandbox --rebuild`")
	}
	return c.sandbox.engine.Container(ctx, c.record.ID)
}

// removeContainers removes the container and its sidecars. The volumes that a Compose file names stay.
func (c *container) removeContainers(ctx context.Context) error {
	return c.sandbox.withSidecars(ctx, c.containerName, func(ctx context.Context, id string) error {
		if id != c.containerName {
			// If the engine is failing, the removal reports that.
			_ = c.sandbox.engine.StopGently(ctx, id)
		}
		return c.sandbox.engine.Remove(ctx, id)
	})
}

// create makes a new container. An old one is removed only after the image has been built.
func (c *container) create(ctx context.Context, definition *devcontainer.Definition, old string) error {
	img, err := c.imageFor(ctx, definition, c.record.Image)
	if err == nil && old != "" {
		c.sandbox.user.progress("Replacing the container")
		err = c.removeContainers(ctx)
	}
	if err != nil {
		return err
	}
	c.sandbox.images().removeOutdated(ctx, c.record.Image.Key, img.Key)
	c.record = record{Image: img}
	if asked := img.Container.RemoteUser; c.user() != asked && asked != "root" {
		c.sandbox.user.note(
			"Commands run as root and not as %s, because only root can write your files in this container.", asked)
	}
	spec, err := c.spec(ctx)
	if err != nil {
		return err
	}
	// An interrupted call could make a container whose id nobody learns.
	c.record.ID, err = c.sandbox.engine.Create(context.WithoutCancel(ctx), spec)
	if err != nil {
		err = loop.Problemf("%v", err).
			Fix("check the mounts and runArgs, and that the engine can see the project's folder")
	}
	saveErr := c.remember()
	return errors.Join(err, saveErr)
}
