package sandbox

import (
	"context"
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/sandbox/engine"
)

// Places in every image.
const (
	insideBinary = "/usr/local/bin/ralph"
	historyDir   = "/var/ralph/history"
	loginDir     = "/var/ralph/login"
	insideState  = "/var/ralph/state"
)

// image is a finished image, and how to run it.
type image struct {
	// Key changes with anything that went into it.
	Key       string
	Container devcontainer.Container
	Engine    engine.Info
	// Refused are the requests that a loop's container does without.
	Refused devcontainer.Requests
}

func (s *Sandbox) tag(key string) string { return s.name + ":" + key }

// define reads the project's devcontainer. With remap, its user gets the host user's ids.
func (b *container) define(ctx context.Context, remap bool) (*devcontainer.Definition, error) {
	o := devcontainer.Options{
		Project: b.options.Project, LookupEnv: b.options.LookupEnv, File: b.settings.Devcontainer, Default: b.settings.Devcontainer == "default",
		BaseImage: b.settings.Image, BuildNetwork: b.settings.BuildNetwork, CACerts: b.settings.CACertificates,
		DockerCLI: b.shares(shareDocker), Dirs: []string{historyDir, insideState},
	}
	for _, backend := range b.backends {
		o.Dirs = append(o.Dirs, loginDir+"/"+backend.Name)
		// A program that the user mounts would hide the one that is installed.
		isMounted := slices.Contains(b.mountTargets(), "/usr/local/bin/"+backend.Program)
		if backend.Package != "" && !isMounted {
			o.Agents = append(o.Agents, devcontainer.Agent{Program: backend.Program, Package: backend.Package})
		}
	}
	o.Private, o.Withhold = b.outsideClone(ctx), !b.bind
	if b.role != roleShell {
		approved, err := b.approvals()
		if err != nil {
			return nil, err
		}
		o.Granted = approved.has
		if o.Services, err = b.serviceSidecars(); err != nil {
			return nil, err
		}
	}
	if id := b.settings.Kubernetes.User; b.role == roleLoop && b.settings.OnCluster() {
		o.Owner = &devcontainer.Owner{UID: id, GID: id}
	} else if remap && os.Getuid() > 0 && b.sharesOwners() {
		o.Owner = &devcontainer.Owner{UID: os.Getuid(), GID: os.Getgid()}
	}
	return devcontainer.Load(o)
}

// sharesOwners reports whether a mounted file has the same owner inside as on the host.
// The engines of other systems run in a VM that gives it to whoever asks.
func (s *Sandbox) sharesOwners() bool { return runtime.GOOS == "linux" && !s.engine.Remote() }

// imageKey stands for all that goes into the image, and costs no call to the engine.
func (s *Sandbox) imageKey(definition *devcontainer.Definition) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(self)
	if err != nil {
		return "", err
	}
	return digest(definition.Hash, info.Size(), info.ModTime().UnixNano()), nil
}

// imageFor returns the image of a definition: the earlier one if that will do, or else a new one.
func (b *container) imageFor(ctx context.Context, definition *devcontainer.Definition, earlier image) (image, error) {
	key, err := b.imageKey(definition)
	if err != nil {
		return image{}, err
	}
	img := earlier
	if img.Key != key || b.options.Rebuild || b.isOutgrown(img) || !b.hasImages(ctx, img) {
		img, err = b.makeImage(ctx, definition, key)
	}
	if ctx.Err() == nil {
		b.tellDifferences(definition, img)
	}
	return img, err
}

// isOutgrown reports whether the user has since approved something that the image does without.
func (s *Sandbox) isOutgrown(img image) bool {
	if len(img.Refused) == 0 {
		return false
	}
	approved, _ := s.approvals() // define has reported a fault
	return slices.ContainsFunc(img.Refused, approved.has)
}

// hasImages reports whether the engine still has an image and those of its services.
func (s *Sandbox) hasImages(ctx context.Context, img image) bool {
	names := []string{s.tag(img.Key)}
	for _, service := range img.Container.Services {
		names = append(names, service.Image)
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		found, _ := s.engine.Image(ctx, name) // making it reports a fault
		return found.ID == ""
	})
}

// removeOutdated removes the images of an earlier key, unless that is still the current one.
func (s *Sandbox) removeOutdated(ctx context.Context, earlier, current string) {
	if earlier != "" && earlier != current {
		s.removeImages(ctx, earlier)
	}
}

// removeImages removes the project's image of that key, and those that are its parts. One that a container uses stays.
func (s *Sandbox) removeImages(ctx context.Context, key string) {
	tags, _ := s.engine.Tags(ctx, s.name)
	for _, tag := range tags {
		if wholeOf(tag[strings.LastIndex(tag, ":")+1:]) == key {
			_ = s.engine.RemoveImage(ctx, tag)
		}
	}
}

// makeImage builds the project's image, then Features and agents on it, then ralph on top. Even if it fails,
// it returns what it knows to be refused.
func (b *container) makeImage(
	ctx context.Context, definition *devcontainer.Definition, key string,
) (img image, err error) {
	approved, err := b.approvals()
	if err != nil {
		return img, err
	}
	img.Refused = approved.missing(definition.Requests)
	if img.Engine, err = b.engine.Info(ctx); err == nil && img.Engine.Rootless && !img.Engine.Podman {
		definition, err = b.define(ctx, false) // the host's user is the container's root
	}
	if err != nil {
		return img, err
	}
	builder, err := b.newBuilder(!b.bind)
	if err != nil {
		return img, err
	}
	defer builder.close()
	defer func() {
		for _, step := range []string{"base", "layer"} {
			_ = b.engine.RemoveImage(context.WithoutCancel(ctx), b.tag(step))
		}
	}()
	base, container, err := b.makeBase(ctx, builder, definition)
	if err != nil {
		return img, err
	}
	if err := b.approveNeeds(container.Requests); err != nil {
		return img, err
	}
	img.Refused = slices.DeleteFunc(approved.missing(container.Requests), func(request devcontainer.Request) bool {
		return b.role == roleShell || !request.Optional
	})
	group, building := errgroup.WithContext(ctx)
	group.Go(func() error { return b.makeTop(building, builder, base, container, key) })
	images := make([]devcontainer.Image, len(container.Services))
	for i := range images {
		group.Go(func() (err error) {
			images[i], err = b.makeServiceImage(building, builder, &container.Services[i], key)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return img, err
	}
	if err := container.FitServices(images); err != nil {
		return img, err
	}
	img.Key, img.Container = key, *container
	return img, nil
}

// makeBase pulls or builds the image that a definition names, and merges what that asks for into the configuration.
func (b *container) makeBase(
	ctx context.Context, builder *builder, definition *devcontainer.Definition,
) (engine.Image, *devcontainer.Container, error) {
	var err error
	ref := definition.Image
	if definition.Build == nil {
		err = builder.fetch(ctx, ref, definition.Platform())
	} else {
		ref = b.tag("base")
		err = builder.build(ctx, "the image of "+definition.Name(), definition.Build, ref)
	}
	if err != nil {
		return engine.Image{}, nil, err
	}
	found, err := b.engine.Image(ctx, ref)
	if err != nil {
		return engine.Image{}, nil, err
	}
	container, err := definition.Resolve(ctx, found.Image)
	return found, container, err
}

// makeTop adds the Features, the agents and ralph to the base.
func (b *container) makeTop(
	ctx context.Context, builder *builder, base engine.Image, container *devcontainer.Container, key string,
) error {
	binary, err := linuxBinary(base.Arch)
	if err != nil {
		return err
	}
	ref := base.Ref
	if layer := container.Layer; layer != nil {
		ref = b.tag("layer")
		if err := builder.build(ctx, "the Features, the agents and the user's folders", layer, ref); err != nil {
			return err
		}
	}
	// In a layer, ralph costs a new container nothing, and the agent cannot replace it.
	program, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	top := devcontainer.AddProgram(ref, insideBinary, program)
	top.Platform = container.Run.Platform
	return builder.build(ctx, "ralph's layer", top, b.tag(key))
}

// makeServiceImage pulls or builds a service's image, and returns what that says about itself.
func (b *container) makeServiceImage(
	ctx context.Context, builder *builder, service *devcontainer.Service, key string,
) (_ devcontainer.Image, err error) {
	if service.Build == nil {
		err = builder.fetch(ctx, service.Image, service.Run.Platform)
	} else {
		service.Image = b.tag(partOf(key, service.Name))
		err = builder.build(ctx, "the image of the service "+service.Name, service.Build, service.Image)
	}
	if err != nil && b.isOptionalService(service.Name) {
		b.note("%v", err)
	} else if err != nil {
		return devcontainer.Image{}, err
	}
	found, err := b.engine.Image(ctx, service.Image)
	return found.Image, err
}

// linuxBinary finds a ralph that runs in an image of that architecture: this
// one, or one that was installed beside it.
func linuxBinary(arch string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	native := runtime.GOOS == "linux" && runtime.GOARCH == arch
	if native && static(self) {
		return self, nil
	}
	name, dir := "ralph-linux-"+arch, filepath.Dir(self)
	for _, path := range []string{filepath.Join(dir, name), filepath.Join(dir, "..", "libexec", "ralph", name)} {
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	if native {
		return self, nil // it runs wherever the image's C library is as new as ours
	}
	path := filepath.Join(dir, name)
	return "", loop.Problemf("the container needs ralph for linux/%s, and %s is missing", arch, path).
		Fix("install with `make install`, or build it with "+
			"`CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %s ./cmd/ralph`", arch, path)
}

func static(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
