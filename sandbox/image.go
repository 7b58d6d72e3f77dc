package sandbox

import (
	"archive/tar"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"ralph/devcontainer"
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
}

func (s *Sandbox) tag(key string) string { return s.name + ":" + key }

// define reads the project's devcontainer. With remap, its user gets the host user's ids.
func (s *Sandbox) define(remap bool) (*devcontainer.Definition, error) {
	o := devcontainer.Options{
		Project: s.options.Project, LookupEnv: s.options.LookupEnv, File: s.settings.Devcontainer, Default: s.settings.Devcontainer == "default",
		BaseImage: s.settings.Image, BuildNetwork: s.settings.BuildNetwork, CACerts: s.settings.CACertificates,
		DockerCLI: s.shares(shareDocker), Dirs: []string{historyDir, insideState},
	}
	for _, b := range s.backends {
		o.Dirs = append(o.Dirs, loginDir+"/"+b.Name)
		if b.Package != "" {
			o.Agents = append(o.Agents, devcontainer.Agent{Program: b.Program, Package: b.Package})
		}
	}
	if remap && os.Getuid() > 0 && s.sharesOwners() {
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
func (s *Sandbox) makeImage(ctx context.Context, definition *devcontainer.Definition, key string) (image, error) {
	info, err := s.engine.Info(ctx)
	if err == nil && info.Rootless && !info.Podman {
		definition, err = s.define(false) // the host's user is the container's root
	}
	if err != nil {
		return image{}, err
	}
	defer func() {
		for _, step := range []string{"base", "layer"} {
			_ = s.engine.RemoveImage(context.WithoutCancel(ctx), s.tag(step))
		}
	}()
	source := cmp.Or(definition.File, "the default devcontainer")
	ref := definition.Image
	if definition.Build == nil {
		err = s.fetch(ctx, ref, "")
	} else {
		ref = s.tag("base")
		err = s.build(ctx, "the image of "+source, definition.Build, definition.Build.WriteContext, ref)
	}
	if err != nil {
		return image{}, err
	}
	base, err := s.engine.Image(ctx, ref)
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
	if err := s.approve(container.Requests); err != nil {
		return image{}, err
	}
	if layer := container.Layer; layer != nil {
		ref = s.tag("layer")
		if err := s.build(ctx, "the Features and agents of "+source, layer, layer.WriteContext, ref); err != nil {
			return image{}, err
		}
	}
	top := &devcontainer.Build{Dockerfile: "Dockerfile", Platform: container.Run.Platform}
	err = s.build(ctx, "ralph's layer", top, func(w io.Writer) error { return writeTopLayer(w, ref, binary) }, s.tag(key))
	return image{key, *container, info}, err
}

// fetch pulls an image unless the engine has it.
func (s *Sandbox) fetch(ctx context.Context, name, platform string) error {
	if found, err := s.engine.Image(ctx, name); err != nil || found.ID != "" {
		return err
	}
	s.progress("Pulling " + name)
	return s.engine.Pull(ctx, name, platform, s.progress)
}

func (s *Sandbox) build(ctx context.Context, what string, b *devcontainer.Build, writeContext func(io.Writer) error, tag string) error {
	for _, name := range b.Pull {
		if err := s.fetch(ctx, name, b.Platform); err != nil {
			return err
		}
	}
	s.progress("Building " + what)
	b.NoCache = b.NoCache || s.options.Rebuild
	// Projects share layers but no image, or one could remove it just as another tags it.
	labels := map[string]string{labelImage: tag}
	maps.Copy(labels, b.Labels)
	b.Labels = labels
	r, w := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := writeContext(w)
		written <- err
		_ = w.CloseWithError(err)
	}()
	err := s.engine.Build(ctx, b, r, tag, s.progress)
	_ = r.Close()
	if unwritten := <-written; unwritten != nil && !errors.Is(unwritten, io.ErrClosedPipe) {
		return fmt.Errorf("build %s: %w", what, unwritten)
	} else if err != nil {
		return fmt.Errorf("build %s: %w; fix that step (`ralph sandbox -- true` shows its output) and try again", what, err)
	}
	return nil
}

// writeTopLayer writes the build context that adds binary to an image. In a
// layer it costs a new container nothing, and the agent cannot replace it.
func writeTopLayer(w io.Writer, from, binary string) error {
	program, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	add := func(name string, content []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	return cmp.Or(add("Dockerfile", []byte("FROM "+from+"\nCOPY ralph "+insideBinary+"\n")), add("ralph", program), archive.Close())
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
	return "", fmt.Errorf("the container needs ralph for linux/%s, and %s is missing: install with `make install`, or build it "+
		"with `CGO_ENABLED=0 GOOS=linux GOARCH=%[1]s go build -o %[2]s ./cmd/ralph`", arch, filepath.Join(dir, name))
}

func static(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
