package sandbox

import (
	"cmp"
	"context"
	"debug/elf"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/sandbox/engine"
	"ralph/sandbox/internal/twin"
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
	if !b.bind {
		o.Withhold = b.outsideClone(ctx)
	}
	if remap && os.Getuid() > 0 && b.sharesOwners() {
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

// makeImage builds the project's image, then Features and agents on it, then ralph on top.
func (b *container) makeImage(ctx context.Context, definition *devcontainer.Definition, key string) (image, error) {
	info, err := b.engine.Info(ctx)
	if err == nil && info.Rootless && !info.Podman {
		definition, err = b.define(ctx, false) // the host's user is the container's root
	}
	if err != nil {
		return image{}, err
	}
	defer func() {
		for _, step := range []string{"base", "layer"} {
			_ = b.engine.RemoveImage(context.WithoutCancel(ctx), b.tag(step))
		}
	}()
	source := cmp.Or(definition.File, "the default devcontainer")
	ref := definition.Image
	if definition.Build == nil {
		err = b.fetch(ctx, ref, "")
	} else {
		ref = b.tag("base")
		err = b.build(ctx, "the image of "+source, definition.Build, ref)
	}
	if err != nil {
		return image{}, err
	}
	base, err := b.engine.Image(ctx, ref)
	if err != nil {
		return image{}, err
	}
	binary, err := linuxBinary(base.Arch)
	if err != nil {
		return image{}, err
	}
	container, err := definition.Resolve(ctx, devcontainer.Image{
		Ref: ref, User: base.User, Env: base.Env, Entrypoint: base.Entrypoint, Cmd: base.Cmd, Labels: base.Labels,
	})
	if err != nil {
		return image{}, err
	}
	if err := b.approve(container.Requests); err != nil {
		return image{}, err
	}
	if layer := container.Layer; layer != nil {
		ref = b.tag("layer")
		if err := b.build(ctx, "the Features and agents of "+source, layer, ref); err != nil {
			return image{}, err
		}
	}
	// In a layer, ralph costs a new container nothing, and the agent cannot replace it.
	program, err := os.ReadFile(binary)
	if err != nil {
		return image{}, err
	}
	top := devcontainer.AddProgram(ref, insideBinary, program)
	top.Platform = container.Run.Platform
	return image{key, *container, info}, b.build(ctx, "ralph's layer", top, b.tag(key))
}

// fetch pulls an image unless the engine has it.
func (s *Sandbox) fetch(ctx context.Context, name, platform string) error {
	if found, err := s.engine.Image(ctx, name); err != nil || found.ID != "" {
		return err
	}
	s.progress("Pulling " + name)
	return s.engine.Pull(ctx, name, platform, s.progress)
}

func (b *container) build(ctx context.Context, what string, build *devcontainer.Build, tag string) error {
	for _, name := range build.Pull {
		if err := b.fetch(ctx, name, build.Platform); err != nil {
			return err
		}
	}
	b.progress("Building " + what)
	build.NoCache = build.NoCache || b.options.Rebuild
	// Projects share layers but no image, or one could remove it just as another tags it.
	labels := map[string]string{labelImage: tag}
	maps.Copy(labels, build.Labels)
	build.Labels = labels
	err := twin.Pipe(build.WriteContext, func(r io.Reader) error { return b.engine.Build(ctx, build, r, tag, b.progress) })
	if err != nil && !b.bind {
		return loop.Problemf("build %s: %v", what, err).
			Fix("fix that step (a loop's build gets no file that git ignores) and try again")
	} else if err != nil {
		return loop.Problemf("build %s: %v", what, err).
			Fix("fix that step (`ralph sandbox -- true` shows its output) and try again")
	}
	return nil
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
