package sandbox

import (
	"context"
	"strings"

	"ralph/devcontainer"
	"ralph/loop"
)

// Cluster is a [Driver] whose containers are pods.
type Cluster interface {
	Driver
	// Containers lists the project's pods. If `all` is set, it lists the pods of every project.
	Containers(ctx context.Context, all bool) ([]Container, error)
	// Clean removes everything that the project has on the cluster, and returns a list of what it removed.
	Clean(ctx context.Context) (removed []string, err error)
	// Close removes what this process has made on the cluster.
	Close()
}

// podSnapshots is the folder in the sandbox's state that holds a cluster's snapshots.
const podSnapshots = "pod-snapshots"

func (s *Sandbox) reachCluster() error {
	cluster, err := s.options.Cluster(Project{
		Name: s.name, Root: s.options.Project, SnapshotDir: s.state.path(podSnapshots), Settings: s.settings,
		Getenv: s.host().getenv, Note: func(text string) { s.user.note("%s", text) }, Progress: s.user.progress,
		Images: clusterImages{&docker{sandbox: s}}, Binary: linuxBinary,
	})
	if err == nil {
		s.cluster = cluster
	}
	return err
}

// reachAll connects to the Docker engine. It also connects to a Kubernetes cluster if the settings choose one, or if
// one of the project's loops may still have pods there.
func (s *Sandbox) reachAll(ctx context.Context) error {
	engineErr := s.reachEngine(ctx)
	if s.settings.OnCluster() {
		return s.reachCluster()
	}
	for _, name := range s.state.files(s.loopName("*") + ".json") {
		var last lease
		if s.state.load(name, &last) == nil && last.Running && last.Settings.OnCluster() {
			s.settings.Kubernetes = last.Settings.Kubernetes
			if err := s.unlessFormer(s.reachCluster()); err == nil && s.cluster != nil {
				return nil
			}
		}
	}
	return engineErr
}

// unlessFormer decides whether an error from the Kubernetes cluster matters. If the current settings use a cluster, it
// returns the error. Otherwise only an earlier loop used the cluster, so it shows the user a note and returns nil.
func (s *Sandbox) unlessFormer(err error) error {
	if err == nil || s.settings.OnCluster() {
		return err
	}
	s.user.note("The pods of a loop on Kubernetes are left out: %v", err)
	return nil
}

// clusterImages implements [Images] with the Docker engine. The engine is not needed if the Kubernetes settings name a
// prebuilt image.
type clusterImages struct{ docker *docker }

func (i clusterImages) Check(ctx context.Context) error {
	if err := i.reach(ctx); err != nil {
		return err
	}
	return i.docker.Check(ctx)
}

func (i clusterImages) reach(ctx context.Context) error {
	s := i.docker.sandbox
	if s.settings.Kubernetes.Image != "" {
		return nil
	}
	if err := s.reachEngine(ctx); err != nil {
		return loop.Problemf("the project's image cannot be built: %s", loop.Word(err, nil).Cause).
			Fix("start Docker, or name a ready image as `image` under [sandbox.kubernetes]")
	}
	return nil
}

func (i clusterImages) Prepare(ctx context.Context) (img Image, err error) {
	if err := i.reach(ctx); err != nil {
		return img, err
	}
	if ready := i.docker.sandbox.settings.Kubernetes.Image; ready != "" {
		img, err = i.describe(ctx, ready)
	} else {
		img, err = i.publish(ctx)
	}
	img.Config.Mounts = unshared(img.Config)
	return img, err
}

// describe returns an [Image] that combines the name of a prebuilt image, `ready`, with the configuration of the
// project's devcontainer. It builds nothing.
func (i clusterImages) describe(ctx context.Context, ready string) (Image, error) {
	c := i.docker.container(Spec{})
	definition, err := c.define(ctx, false)
	if err == nil {
		definition, err = c.admit(ctx, definition)
	}
	if err != nil {
		return Image{}, err
	}
	config, err := definition.Resolve(ctx, devcontainer.Image{Ref: ready})
	if err != nil {
		return Image{}, err
	}
	approved, err := c.sandbox.approver().approvals()
	if err != nil {
		return Image{}, err
	}
	c.tellDifferences(definition, image{Refused: approved.missing(definition.Requests)})
	for _, service := range config.Services {
		if service.Build != nil {
			return Image{}, loop.Problemf("the service %s has to be built, and the image is a ready one", service.Name).
				Fix("give it an `image`, or set `registry` in place of `image` under [sandbox.kubernetes]")
		}
	}
	return Image{Name: ready, Key: definition.Hash, Config: *config}, c.approveNeeds(config.Requests)
}

// publish builds the project's image and pushes it to the registry. It also pushes the images of the services, except
// for those that were pulled from a registry.
func (i clusterImages) publish(ctx context.Context) (img Image, err error) {
	prepared, err := i.docker.Prepare(ctx)
	if err != nil {
		return img, err
	}
	s, built := i.docker.sandbox, i.docker.image
	img.Key, img.Config = prepared.Key, built.Container
	if img.Name, img.Arch, err = i.push(ctx, s.images().tag(built.Key)); err != nil {
		return img, err
	}
	for n, service := range img.Config.Services {
		// If the service's image is missing or cannot be inspected, it is not pushed. That is not an error, because an
		// optional service may have no image.
		found, _ := s.engine.Image(ctx, service.Image)
		if found.ID == "" || found.IsPulled && !s.images().isOwn(service.Image) {
			continue
		}
		if img.Config.Services[n].Image, _, err = i.push(ctx, service.Image); err != nil {
			return img, err
		}
	}
	return img, nil
}

// push pushes a local image to the registry, and returns its name there and its architecture. The tag is derived from
// the image's content, so that no node of the cluster can have a different image under that name.
func (i clusterImages) push(ctx context.Context, local string) (name, arch string, err error) {
	s := i.docker.sandbox
	found, err := s.engine.Image(ctx, local)
	if err != nil {
		return "", "", err
	}
	name = strings.TrimSuffix(s.settings.Kubernetes.Registry, "/") + ":" + s.name + "-" + digest(found.ID)
	s.user.stage("Pushing " + name)
	return name, found.Arch, s.engine.Push(ctx, local, name)
}
