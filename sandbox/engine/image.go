package engine

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/go-connections/nat"

	"ralph/devcontainer"
	"ralph/loop"
)

// Image holds the metadata of a container image, as the engine reports it.
type Image struct {
	// ID is empty if the engine has no such image.
	ID   string
	Arch string
	devcontainer.Image
	// IsPulled says that the image came from a registry, and was not built on the engine.
	IsPulled bool
}

// Image inspects the image with the given name. If the engine has no such image, the result has an empty ID, and the
// error is nil.
func (e *Engine) Image(ctx context.Context, name string) (Image, error) {
	found, err := e.api.ImageInspect(ctx, name)
	if err != nil {
		return Image{}, failure("inspect image "+name, ignoreMissing(err))
	}
	img := Image{ID: found.ID, Arch: found.Architecture, IsPulled: slices.ContainsFunc(found.RepoDigests, isOfRegistry)}
	img.Ref = name
	c := found.Config
	if c == nil {
		return img, nil
	}
	img.User, img.Dir, img.Env, img.Labels = c.User, c.WorkingDir, c.Env, c.Labels
	img.Entrypoint, img.Cmd = c.Entrypoint, c.Cmd
	for _, name := range slices.Sorted(maps.Keys(c.ExposedPorts)) {
		if port := nat.Port(name); port.Proto() == "tcp" {
			img.Ports = append(img.Ports, port.Int())
		}
	}
	if c.Healthcheck != nil {
		img.Check = devcontainer.NewCheck(c.Healthcheck.Test, c.Healthcheck.Timeout)
	}
	return img, nil
}

// isOfRegistry reports whether an image's digest comes from a registry. Podman also gives a digest to an image that it
// has built itself, but that digest begins with "localhost/".
func isOfRegistry(digest string) bool { return !strings.HasPrefix(digest, "localhost/") }

// Tags lists the tags of one repository of local images.
func (e *Engine) Tags(ctx context.Context, repository string) ([]string, error) {
	images, err := e.api.ImageList(ctx, image.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list images: %w", err)
	}
	var tags []string
	for _, img := range images {
		for _, tag := range img.RepoTags {
			// Only the last element of the name is compared, because Podman puts a host and a path before the names of
			// local images.
			if strings.HasPrefix(path.Base(tag), repository+":") {
				tags = append(tags, tag)
			}
		}
	}
	return tags, nil
}

// RemoveImage removes a tag, and the layers that nothing else uses.
func (e *Engine) RemoveImage(ctx context.Context, tag string) error {
	_, err := e.api.ImageRemove(ctx, tag, image.RemoveOptions{PruneChildren: true})
	return failure("remove image "+tag, ignoreMissing(err))
}

// Pull fetches an image with the user's `docker login`, and reports each line of progress.
func (e *Engine) Pull(ctx context.Context, name, platform string, output func(string)) error {
	ref, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return fmt.Errorf("pull %s: %w", name, err)
	}
	auth, err := registry.EncodeAuthConfig(e.login(reference.Domain(ref)))
	if err != nil {
		return fmt.Errorf("pull %s: %w", name, err)
	}
	body, err := e.api.ImagePull(ctx, name, image.PullOptions{RegistryAuth: auth, Platform: platform})
	if err == nil {
		defer func() { _ = body.Close() }()
		err = follow(body, Progress{Step: output, Output: output})
	}
	if err != nil {
		return loop.Problemf("pull %s: %v", name, err).Fix("check the name and the network, or run `docker login`")
	}
	return nil
}

// login returns the user's login at a registry, or an empty one. It ignores errors, so that a locked or missing
// keychain does not prevent pulling a public image.
func (e *Engine) login(host string) registry.AuthConfig {
	file, err := userConfig(e.getenv)
	if err != nil {
		return registry.AuthConfig{}
	}
	if host == "registry-1.docker.io" {
		host = "docker.io"
	}
	auth, _ := file.GetAuthConfig(host)
	return registry.AuthConfig{
		Username: auth.Username, Password: auth.Password, ServerAddress: auth.ServerAddress,
		IdentityToken: auth.IdentityToken, RegistryToken: auth.RegistryToken,
	}
}

// Build builds an image from a tar archive. It asks for BuildKit, because the classic builder silently skips heredocs.
func (e *Engine) Build(ctx context.Context, b *devcontainer.Build, tar io.Reader, tag string, progress Progress) error {
	args := make(map[string]*string, len(b.Args))
	for name, value := range b.Args {
		args[name] = &value
	}
	session, end := e.openSession(ctx)
	defer end()
	answer, err := e.api.ImageBuild(ctx, tar, build.ImageBuildOptions{
		SessionID: session,
		Version:   build.BuilderBuildKit, Dockerfile: b.Dockerfile, Tags: []string{tag}, Target: b.Target,
		NetworkMode: b.Network, BuildArgs: args, CacheFrom: b.CacheFrom, ExtraHosts: b.ExtraHosts,
		Labels: b.Labels, Platform: b.Platform, NoCache: b.NoCache, Remove: true, ForceRemove: true,
	})
	if err != nil {
		return err
	}
	defer func() { _ = answer.Body.Close() }()
	return follow(answer.Body, progress)
}

// Commit saves the files of a container as an image.
func (e *Engine) Commit(ctx context.Context, id, tag string) error {
	_, err := e.api.ContainerCommit(ctx, id, container.CommitOptions{Reference: tag, Pause: true})
	return failure("save the container", err)
}
