package engine

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"

	"github.com/docker/docker/api/types/container"
)

// Unpack unpacks a tar archive in a folder of a container, which need not be running. The files keep their owners.
func (e *Engine) Unpack(ctx context.Context, id, dir string, archive io.Reader) error {
	err := e.api.CopyToContainer(ctx, id, dir, io.NopCloser(archive), container.CopyToContainerOptions{})
	return failure("copy files into the container", err)
}

// Pack writes a tar archive of the folder `dir` in a container. The name of each entry starts with the last element of
// `dir`.
func (e *Engine) Pack(ctx context.Context, id, dir string, archive io.Writer) error {
	content, _, err := e.api.CopyFromContainer(ctx, id, dir)
	if err == nil {
		defer func() { _ = content.Close() }()
		err = copyBelow(tar.NewWriter(archive), tar.NewReader(content), path.Base(dir))
	}
	return failure("copy "+dir+" out of the container", err)
}

// copyBelow copies a tar archive, and puts `folder` in front of each absolute file name in it. Podman uses absolute
// names when it archives a volume.
func copyBelow(to *tar.Writer, from *tar.Reader, folder string) error {
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		} else if err != nil {
			return err
		}
		if path.IsAbs(header.Name) {
			header.Name = folder + header.Name
			if header.Typeflag == tar.TypeLink {
				header.Linkname = path.Join(folder, header.Linkname)
			}
		}
		header.Format = tar.FormatPAX // A name may have outgrown its format.
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil { //nolint:gosec // nothing is compressed
			return err
		}
	}
}
