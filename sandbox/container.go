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
	// roleShared is the role of a loop's container that mounts the project's own folder, as it does with --bind.
	roleShared = "shared"
	// roleService marks a container as a sidecar.
	roleService = "service"
)

// container is one of a project's containers, whether or not it exists yet.
type container struct {
	sandbox             *Sandbox
	role, containerName string
	// bind says that the project's work tree is mounted into the container. Otherwise the workspace is a folder in the
	// container's own file system.
	bind bool
	// hasAgent says that the container needs the logins which `ralph sandbox login` has stored.
	hasAgent bool

	record record
	// disarm undoes any change that the container has made to guarded files in the mounted work tree, such as git's
	// hooks. Such a change could make the host run the container's code.
	disarm func() error
	// early returns the link that dialEarly has opened, or nil.
	early func() *link.Link
}

// record is what the host remembers about a container. With it, entering a container that is already running takes only
// one exec.
type record struct {
	Image image
	// ID and StartedAt say which container, and which start of it, the other fields describe.
	ID, StartedAt string
	ReadOnly      guard.Mounts
	Probed        map[string]string
	// Packages are the hosts that the container may download from.
	Packages []string
	// Created says that the devcontainer's one-time commands, such as postCreateCommand, have all succeeded. Started
	// says that the commands which run at each start have succeeded since the container last started.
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

// enter creates and starts the container if necessary, and opens a session in it. If enter fails before a new container
// is fully set up, it removes that container.
func (c *container) enter(ctx context.Context) (_ *session, err error) {
	// The Docker engine may not be connected yet. A shell mounts the work tree, so it needs the engine even if the
	// project's loops run on a cluster.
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
		// The container is stopped when the session ends. An error is ignored, because it means that the engine has
		// died, and the container with it.
		s.atEnd(func() error { _ = c.sandbox.driver.Stop(context.WithoutCancel(ctx), c.containerName); return nil })
	}
	if err := c.open(ctx, s, container); err != nil {
		return nil, err
	}
	return s, nil
}

// up returns the running container. It first creates the container if that is missing or does not fit the settings, and
// restarts it if necessary. The parameter `alone` says that no other ralph process is using the container. If another
// process is using a container that must be replaced, up returns an error.
func (c *container) up(ctx context.Context, alone bool) (engine.Container, error) {
	definition, err := c.define(ctx, true)
	if err != nil {
		return engine.Container{}, err
	}
	imageKey, err := imageKeyOf(definition)
	if err != nil {
		return engine.Container{}, err
	}
	found, err := c.sandbox.ownContainer(ctx, c.containerName)
	if err != nil {
		return found, err
	}
	key := c.key(imageKey)
	current := found.ID != "" && found.ID == c.record.ID && c.record.Created && found.Labels[labelKey] == key &&
		!c.sandbox.options.Rebuild && !c.isOutgrown(c.record.Image)
	mounts, mountable := guard.Identify(slices.Collect(maps.Keys(c.record.ReadOnly)))
	// The container of a loop with --bind is restarted, to end any processes that are left from the loop's last run.
	// Any container is restarted if the host has replaced a file that is mounted read-only, because only a restart
	// mounts the new file. Neither happens while another ralph is using the container.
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
			// The sidecar gets time to shut down. An error is ignored, because if the engine is failing, Remove reports
			// that below.
			_ = c.sandbox.engine.StopGently(ctx, id)
		}
		return c.sandbox.engine.Remove(ctx, id)
	})
}

// create builds the image if necessary, and creates the container. The parameter `old` is the id of a container to
// replace, or "". That container is removed only after the image has been built.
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
	// The call cannot be cancelled, because an interrupted call could create a container whose id ralph never learns.
	c.record.ID, err = c.sandbox.engine.Create(context.WithoutCancel(ctx), spec)
	if err != nil {
		err = loop.Problemf("%v", err).
			Fix("check the mounts and runArgs, and that the engine can see the project's folder")
	}
	saveErr := c.remember()
	return errors.Join(err, saveErr)
}

// ownContainer returns the container with the given name. If there is none, the result has an empty ID. It returns an
// error if the container does not belong to this sandbox.
func (s *Sandbox) ownContainer(ctx context.Context, name string) (engine.Container, error) {
	found, err := s.engine.Container(ctx, name)
	if err == nil && found.ID != "" && found.Labels[labelOwner] != s.name {
		return found, loop.Problemf("a container that is not ralph's has the name %s", name).Fix("rename or remove it")
	}
	return found, err
}
