package engine

import (
	"context"
	"io"

	"github.com/docker/docker/api/types/container"
)

// Unpack unpacks a tar archive in a folder of a container, which need not be running. The files keep their owners.
func (e *Engine) Unpack(ctx context.Context, id, dir string, archive io.Reader) error {
	err := e.api.CopyToContainer(ctx, id, dir, io.NopCloser(archive), container.CopyToContainerOptions{})
	return failure("copy files into the container", err)
}

// Pack writes a tar archive of a folder of a container. Its entries start with that folder's own name.
func (e *Engine) Pack(ctx context.Context, id, dir string, archive io.Writer) error {
	content, _, err := e.api.CopyFromContainer(ctx, id, dir)
	if err == nil {
		defer func() { _ = content.Close() }()
		_, err = io.Copy(archive, content)
	}
	return failure("copy "+dir+" out of the container", err)
}
