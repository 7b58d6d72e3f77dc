package sandbox

import (
	"context"
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/sandbox/engine"
	"ralph/sandbox/internal/proxy"
)

// These are the paths that ralph uses in the images that it builds.
const (
	insideBinary = "/usr/local/bin/ralph"
	historyDir   = "/var/ralph/history"
	loginDir     = "/var/ralph/login"
	insideState  = "/var/ralph/state"
)

// image is a finished image, and how to run it.
type image struct {
	// Key is a hash of everything that the image was built from.
	Key       string
	Container devcontainer.Container
	Engine    engine.Info
	// Refused lists the devcontainer's requests that the user has not approved, and that a loop's container therefore
	// runs without.
	Refused devcontainer.Requests
}

// define reads the project's devcontainer. If `remap` is set, the container's user gets the uid and gid of the host's
// user, but only where [sharesOwners] is true. On Kubernetes, a loop's container gets its uid and gid from the settings
// instead.
func (c *container) define(ctx context.Context, remap bool) (*devcontainer.Definition, error) {
	o := devcontainer.Options{
		Project: c.sandbox.options.Project, LookupEnv: c.sandbox.options.LookupEnv,
		File: c.sandbox.settings.Devcontainer, Default: c.sandbox.settings.Devcontainer == "default",
		BaseImage: c.sandbox.settings.Image, BuildNetwork: c.sandbox.settings.BuildNetwork,
		CACerts:   c.sandbox.settings.CACertificates,
		DockerCLI: c.sandbox.settings.Shares(shareDocker), Dirs: []string{historyDir, insideState},
	}
	for _, backend := range c.sandbox.agents.backends {
		o.Dirs = append(o.Dirs, loginDir+"/"+backend.Name)
		// An agent's CLI is not installed in the image if the user mounts a program at the same path, because the mount
		// would hide it.
		isMounted := slices.Contains(c.sandbox.settings.MountTargets(), "/usr/local/bin/"+backend.Program)
		if backend.Package != "" && !isMounted {
			o.Agents = append(o.Agents, devcontainer.Agent{Program: backend.Program, Package: backend.Package})
		}
	}
	o.Private, o.Withhold = c.sandbox.git().outsideClone(ctx), !c.bind
	if c.role != roleShell {
		approved, err := c.sandbox.approver().approvals()
		if err != nil {
			return nil, err
		}
		o.Granted = approved.has
		reachesHost := c.sandbox.settings.Shares(shareDocker) ||
			slices.ContainsFunc(c.sandbox.network.allowed, proxy.Rule.Loopback)
		if o.Services, err = sidecarsAmong(c.sandbox.options.Settings.Services, reachesHost); err != nil {
			return nil, err
		}
	}
	if c.role == roleLoop && c.sandbox.settings.OnCluster() {
		id := c.sandbox.settings.Kubernetes.User
		o.Owner = &devcontainer.Owner{UID: id, GID: id}
	} else if remap && os.Getuid() > 0 && sharesOwners(c.sandbox.engine) {
		o.Owner = &devcontainer.Owner{UID: os.Getuid(), GID: os.Getgid()}
	}
	return devcontainer.Load(o)
}

// sharesOwners reports whether a mounted file has the same owner in a container as on the host. That is so only for a
// local engine on Linux. On other systems the engine runs in a virtual machine, which lets any user own a mounted file.
func sharesOwners(e *engine.Engine) bool { return runtime.GOOS == "linux" && !e.Remote() }

// imageKeyOf returns a key that changes with everything that goes into the image. It does not call the engine.
func imageKeyOf(definition *devcontainer.Definition) (string, error) {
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

// imageFor returns the image for a devcontainer's definition. It returns the image `earlier` if that is still up to
// date and --rebuild is not set. Otherwise it builds a new one.
func (c *container) imageFor(ctx context.Context, definition *devcontainer.Definition, earlier image) (image, error) {
	key, err := imageKeyOf(definition)
	if err != nil {
		return image{}, err
	}
	img := earlier
	if img.Key != key || c.sandbox.options.Rebuild || c.isOutgrown(img) || !c.sandbox.images().has(ctx, img) {
		img, err = c.makeImage(ctx, definition, key)
	}
	if ctx.Err() == nil {
		c.tellDifferences(definition, img)
	}
	return img, err
}

// isOutgrown reports whether the image was built without a request that the user has since approved.
func (c *container) isOutgrown(img image) bool {
	if len(img.Refused) == 0 {
		return false
	}
	// The error is ignored, because define has already reported it if the approvals cannot be read.
	approved, _ := c.sandbox.approver().approvals()
	return slices.ContainsFunc(img.Refused, approved.has)
}

// makeImage builds the project's image in three steps: the devcontainer's base image, a layer with the Features and the
// agents' CLIs, and a layer with ralph. Even if it fails, img.Refused lists the unapproved requests that are known so
// far.
func (c *container) makeImage(
	ctx context.Context, definition *devcontainer.Definition, key string,
) (img image, err error) {
	approved, err := c.sandbox.approver().approvals()
	if err != nil {
		return img, err
	}
	img.Refused = approved.missing(definition.Requests)
	if img.Engine, err = c.sandbox.engine.Info(ctx); err == nil && img.Engine.Rootless && !img.Engine.Podman {
		// Rootless Docker already maps the host's user to the container's root. So the devcontainer is read again, this
		// time without giving its user the host's uid and gid.
		definition, err = c.define(ctx, false)
	}
	if err != nil {
		return img, err
	}
	builder, err := c.sandbox.newBuilder(!c.bind)
	if err != nil {
		return img, err
	}
	defer builder.close()
	defer func() {
		for _, step := range []string{"base", "layer"} {
			_ = c.sandbox.engine.RemoveImage(context.WithoutCancel(ctx), c.sandbox.images().tag(step))
		}
	}()
	base, container, err := c.makeBase(ctx, builder, definition)
	if err != nil {
		return img, err
	}
	if err := c.approveNeeds(container.Requests); err != nil {
		return img, err
	}
	img.Refused = slices.DeleteFunc(approved.missing(container.Requests), func(request devcontainer.Request) bool {
		return c.role == roleShell || !request.Optional
	})
	group, building := errgroup.WithContext(ctx)
	group.Go(func() error { return c.makeTop(building, builder, base, container, key) })
	images := make([]devcontainer.Image, len(container.Services))
	for i := range images {
		group.Go(func() (err error) {
			images[i], err = c.makeServiceImage(building, builder, &container.Services[i], key)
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

// makeBase pulls or builds the base image that a definition names. It returns that image, and the definition's
// configuration merged with the image's own.
func (c *container) makeBase(
	ctx context.Context, builder *builder, definition *devcontainer.Definition,
) (engine.Image, *devcontainer.Container, error) {
	var err error
	ref := definition.Image
	if definition.Build == nil {
		err = builder.fetch(ctx, ref, definition.Platform())
	} else {
		ref = c.sandbox.images().tag("base")
		err = builder.build(ctx, "the image of "+definition.Name(), definition.Build, ref)
	}
	if err != nil {
		return engine.Image{}, nil, err
	}
	found, err := c.sandbox.engine.Image(ctx, ref)
	if err != nil {
		return engine.Image{}, nil, err
	}
	container, err := definition.Resolve(ctx, found.Image)
	return found, container, err
}

// makeTop builds the final image, by adding the Features, the agents' CLIs and ralph to the base image.
func (c *container) makeTop(
	ctx context.Context, builder *builder, base engine.Image, container *devcontainer.Container, key string,
) error {
	binary, err := linuxBinary(base.Arch)
	if err != nil {
		return err
	}
	ref := base.Ref
	if layer := container.Layer; layer != nil {
		ref = c.sandbox.images().tag("layer")
		if err := builder.build(ctx, "the Features, the agents and the user's folders", layer, ref); err != nil {
			return err
		}
	}
	// The ralph program is added to the image as a layer. So it need not be copied into each new container, and the
	// agent cannot replace it.
	program, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	top := devcontainer.AddProgram(ref, insideBinary, program)
	top.Platform = container.Run.Platform
	return builder.build(ctx, "ralph's layer", top, c.sandbox.images().tag(key))
}

// makeServiceImage pulls or builds a service's image, and returns the image's description.
func (c *container) makeServiceImage(
	ctx context.Context, builder *builder, service *devcontainer.Service, key string,
) (_ devcontainer.Image, err error) {
	if service.Build == nil {
		err = builder.fetch(ctx, service.Image, service.Run.Platform)
	} else {
		service.Image = c.sandbox.images().tag(partOf(key, service.Name))
		err = builder.build(ctx, "the image of the service "+service.Name, service.Build, service.Image)
	}
	if err != nil && isOptionalService(c.sandbox.options.Settings.Services, service.Name) {
		c.sandbox.user.note("%v", err)
	} else if err != nil {
		return devcontainer.Image{}, err
	}
	found, err := c.sandbox.engine.Image(ctx, service.Image)
	return found.Image, err
}

// linuxBinary returns the path of a ralph binary for Linux on the given architecture. That is the running program, or a
// binary that was installed beside it.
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
		// As a last resort, the running program is used although it is linked dynamically. It will run only if the
		// image's C library is new enough.
		return self, nil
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
