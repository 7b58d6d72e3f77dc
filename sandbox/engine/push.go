package engine

import (
	"context"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"

	"ralph/loop"
)

// Push sends the image `local` to a registry as `name`, with the user's `docker login`. Afterwards it removes the tag
// `name` from the engine.
func (e *Engine) Push(ctx context.Context, local, name string) error {
	if err := e.push(ctx, local, name); err != nil {
		return loop.Problemf("push %s: %v", name, err).
			Fix("check the registry's name and the network, or run `docker login`")
	}
	return nil
}

func (e *Engine) push(ctx context.Context, local, name string) error {
	ref, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return err
	}
	auth, err := registry.EncodeAuthConfig(e.login(reference.Domain(ref)))
	if err != nil {
		return err
	}
	if err := e.api.ImageTag(ctx, local, name); err != nil {
		return err
	}
	defer func() { _ = e.RemoveImage(context.WithoutCancel(ctx), name) }()
	body, err := e.api.ImagePush(ctx, name, image.PushOptions{RegistryAuth: auth})
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	return follow(body, Progress{Step: func(string) {}, Output: func(string) {}})
}
