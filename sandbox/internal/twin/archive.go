package twin

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Pack writes a tar archive of the named files in the folder `root`. It leaves out any file that does not exist.
func Pack(w io.Writer, root string, names []string) error {
	archive := tar.NewWriter(w)
	for _, name := range names {
		if err := packFile(archive, root, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return archive.Close()
}

func packFile(archive *tar.Writer, root, name string) error {
	file := path.Join(root, name)
	info, err := os.Lstat(file)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(modeOf(info).Perm()), Format: tar.FormatGNU}
	if !info.Mode().IsRegular() {
		if header.Linkname, err = os.Readlink(file); err != nil {
			return err
		}
		header.Typeflag = tar.TypeSymlink
		return archive.WriteHeader(header)
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	header.Size = info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	// A service may be writing the file. If the file has shrunk, it is padded with zeros to the size in the header. The
	// next listing then shows that the two copies differ.
	_, err = io.CopyN(archive, io.MultiReader(content, zeros{}), header.Size)
	return err
}

type zeros struct{}

func (zeros) Read(data []byte) (int, error) {
	clear(data)
	return len(data), nil
}

// IsSafe reports whether a file may be written under the given name. The name must be a clean relative path that stays
// inside the folder, and must not lead into .git.
func IsSafe(name string) bool {
	return filepath.IsLocal(name) && name == path.Clean(name) && name != "." && !strings.ContainsRune(name, 0) &&
		!slices.ContainsFunc(strings.Split(name, "/"), isGits)
}

// Writer changes the files of a folder. It follows no symlink, so no name can lead into .git or out of the folder.
type Writer struct {
	root *os.Root
	// folders holds the folders that are known not to be links.
	folders map[string]bool
}

// NewWriter returns a Writer for the folder at the path `root`. Close it afterwards.
func NewWriter(root string) (*Writer, error) {
	opened, err := os.OpenRoot(root)
	return &Writer{root: opened, folders: map[string]bool{}}, err
}

// Close frees the writer.
func (w *Writer) Close() { _ = w.root.Close() }

// Remove removes the named files, and the folders that this leaves empty. It skips a name that [IsSafe] rejects, or
// that leads through a symlink.
func (w *Writer) Remove(names []string) error {
	for _, name := range names {
		if !IsSafe(name) || !isPlainFolder(w.root.Name(), path.Dir(name)) {
			continue
		}
		if err := w.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for dir := path.Dir(name); dir != "." && w.root.Remove(dir) == nil; {
			dir = path.Dir(dir)
		}
	}
	clear(w.folders)
	return nil
}

// Unpack writes the files of a tar archive, and returns their names. It fails at the first file that has an unsafe
// name, or that isWanted rejects.
func (w *Writer) Unpack(r io.Reader, isWanted func(name string, size int64) bool) (names []string, err error) {
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return names, nil
		case err != nil:
			return names, err
		case !IsSafe(header.Name) || !isWanted(header.Name, header.Size):
			return names, fmt.Errorf("a file came that was not asked for: %q", header.Name)
		}
		if err := w.write(header, archive); err != nil {
			return names, fmt.Errorf("write %q: %w", header.Name, err)
		}
		names = append(names, header.Name)
	}
}

func (w *Writer) write(header *tar.Header, content io.Reader) error {
	name := header.Name
	if err := w.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	// If the new file replaces a folder, the cache in w.folders becomes stale. The whole cache is cleared, because on a
	// case-insensitive disk it may hold that folder under another spelling.
	if info, err := w.root.Lstat(name); err == nil && info.IsDir() {
		clear(w.folders)
	}
	if err := w.root.RemoveAll(name); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		return w.root.Symlink(header.Linkname, name)
	case tar.TypeReg:
	default:
		return errors.New("it is neither a file nor a link")
	}
	file, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err == nil {
		err = file.Chmod(header.FileInfo().Mode().Perm() | 0o400)
	}
	closeErr := file.Close()
	return errors.Join(err, closeErr)
}

// makeFolder creates the folder `dir` and its parents if they are missing. It first removes any file or symlink that
// has the name of one of them.
func (w *Writer) makeFolder(dir string) error {
	if dir == "." || w.folders[dir] {
		return nil
	}
	if err := w.makeFolder(path.Dir(dir)); err != nil {
		return err
	}
	if info, err := w.root.Lstat(dir); err != nil || !info.IsDir() {
		// Any file or link with this name is removed first. The error is ignored, because there may be nothing to
		// remove.
		_ = w.root.Remove(dir)
		if err := w.root.Mkdir(dir, 0o777); err != nil {
			return err
		}
	}
	w.folders[dir] = true
	return nil
}
