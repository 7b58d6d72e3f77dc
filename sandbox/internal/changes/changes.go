// Package changes copies the files that one container has written into another container of the same image. It takes
// the place of a container snapshot where no engine can make one, as on Kubernetes. It runs inside the containers,
// without root.
//
// An archive does not record that a file of the image was removed.
package changes

import (
	"archive/tar"
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
)

// Request says what to pack. Its paths are absolute.
type Request struct {
	Root string
	// Since is the path of a file that serves as a time stamp. Only the files that have changed since it was created
	// are packed.
	Since string
	// Skip lists the files and folders to leave out.
	Skip []string
}

// Serve reads a [Request] as JSON from stdin, and writes an archive of the changed files to stdout.
func Serve(stdin io.Reader, stdout io.Writer) error {
	var request Request
	if err := json.NewDecoder(stdin).Decode(&request); err != nil {
		return err
	}
	return Pack(stdout, request)
}

// Pack writes a compressed tar archive of the files below request.Root that have changed since the file request.Since
// was made. It includes only files that the current user may have written.
func Pack(w io.Writer, request Request) error {
	since, err := os.Stat(request.Since)
	if err != nil {
		return err
	}
	compressed, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	p := packer{Request: request, since: statusOf(since).changed, first: map[inode]string{}}
	p.archive = tar.NewWriter(compressed)
	if err := filepath.WalkDir(request.Root, p.visit); err != nil {
		return err
	}
	if err := p.archive.Close(); err != nil {
		return err
	}
	return compressed.Close()
}

// inode identifies a file on a machine.
type inode struct{ device, number uint64 }

// status is what the system knows of a file beyond [fs.FileInfo].
type status struct {
	inode
	changed         time.Time
	isOwn, isLinked bool
}

type packer struct {
	Request
	since   time.Time
	archive *tar.Writer
	// first maps each file that has several hard links to the first name under which it was archived.
	first map[inode]string
}

func (p packer) visit(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return nil //nolint:nilerr // A folder that this user cannot read holds nothing of its own.
	}
	if slices.Contains(p.Skip, path) {
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	}
	info, err := entry.Info()
	if err != nil || !p.isChanged(path, info) {
		return nil //nolint:nilerr // It has gone since it was listed.
	}
	if err := p.add(path, info); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p packer) isChanged(path string, info fs.FileInfo) bool {
	s := statusOf(info)
	if s.changed.Before(p.since) || path == p.Root {
		return false
	}
	if info.Mode().IsRegular() {
		return s.isOwn || mayWrite(path)
	}
	return s.isOwn && (info.IsDir() || info.Mode().Type() == fs.ModeSymlink)
}

func (p packer) add(path string, info fs.FileInfo) (err error) {
	// The PAX format keeps the fractions of a second in a file's time, which build tools need in order to tell what is
	// up to date.
	header := &tar.Header{Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
	if header.Name, err = filepath.Rel(p.Root, path); err != nil {
		return err
	}
	switch s := statusOf(info); {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case !info.Mode().IsRegular():
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(path); err != nil {
			return err
		}
	case p.first[s.inode] != "":
		header.Typeflag, header.Linkname = tar.TypeLink, p.first[s.inode]
	default:
		if s.isLinked {
			p.first[s.inode] = header.Name
		}
		header.Size = info.Size()
		return p.addContent(path, header)
	}
	return p.archive.WriteHeader(header)
}

func (p packer) addContent(path string, header *tar.Header) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	// A daemon may be writing the file. If the file has shrunk, it is padded with zeros to the size in the header.
	n, err := io.CopyN(p.archive, file, header.Size)
	if errors.Is(err, io.EOF) {
		_, err = p.archive.Write(make([]byte, header.Size-n))
	}
	return err
}

// zstdMagic holds the bytes with which a zstd stream begins.
const zstdMagic = "\x28\xb5\x2f\xfd"

// Unpack extracts a tar archive into the folder `root`. The archive may be compressed with zstd.
func Unpack(r io.Reader, root string) error {
	buffered := bufio.NewReader(r)
	r = buffered
	if start, _ := buffered.Peek(len(zstdMagic)); bytes.Equal(start, []byte(zstdMagic)) {
		plain, err := zstd.NewReader(buffered)
		if err != nil {
			return err
		}
		defer plain.Close()
		r = plain
	}
	var folders []*tar.Header
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := write(root, header, archive); err != nil {
			return fmt.Errorf("write /%s: %w", header.Name, err)
		}
		if header.Typeflag == tar.TypeDir {
			folders = append(folders, header)
		}
	}
	// The folders get their modes only after all the files have been written, because a folder may be read-only, as
	// Go's module folders are.
	for _, header := range slices.Backward(folders) {
		restoreStatus(filepath.Join(root, header.Name), header)
	}
	return nil
}

// restoreStatus sets a file's mode and times. It ignores failures, since a writable file may belong to another user.
func restoreStatus(path string, header *tar.Header) {
	_ = os.Chmod(path, header.FileInfo().Mode().Perm())
	_ = os.Chtimes(path, header.ModTime, header.ModTime)
}

func write(root string, header *tar.Header, content io.Reader) error {
	path := filepath.Join(root, header.Name)
	old, err := os.Lstat(path)
	switch {
	case err != nil:
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	case old.IsDir() && header.Typeflag == tar.TypeDir:
		return nil
	// If the old file cannot be removed, it is overwritten in place. That happens if it is a mount point, or is in
	// another user's folder.
	case old.Mode().IsRegular() && header.Typeflag == tar.TypeReg:
		_ = os.Remove(path)
	default:
		err = os.RemoveAll(path)
	}
	if err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return os.Mkdir(path, 0o700)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, path)
	case tar.TypeLink:
		return link(filepath.Join(root, header.Linkname), path, header)
	}
	return writeFile(path, header, content)
}

// link makes `path` a hard link to the file `first`. If that fails, as it does across mounts, link copies the file
// instead.
func link(first, path string, header *tar.Header) error {
	if os.Link(first, path) == nil {
		return nil
	}
	content, err := os.Open(first)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	return writeFile(path, header, content)
}

func writeFile(path string, header *tar.Header, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	closeErr := file.Close()
	err = errors.Join(err, closeErr)
	restoreStatus(path, header)
	return err
}
