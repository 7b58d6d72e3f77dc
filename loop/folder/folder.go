// Package folder reads and writes the files of a work tree in which an agent may have planted anything. No read or
// write follows a path out of the folder, and no reader sees half of a write. [Folder.Read] and [Folder.Text] refuse
// special files, so they do not block on a pipe.
package folder

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"ralph/loop/realpath"
)

// MaxFile is the size limit of a file that is read whole.
const MaxFile = 64 << 20

// TempPrefix starts the name of the temporary file that holds new content until the write is complete.
const TempPrefix = ".ralph-new-"

// Folder is the path of a folder. Its methods take slash-separated paths below it.
type Folder string

// File is a regular file or a symbolic link.
type File struct {
	Data []byte
	// Mode holds the permissions. If it includes fs.ModeSymlink, the file is a link and Data is the link's target.
	Mode fs.FileMode
}

// inRoot opens the folder as an [os.Root], calls do with the root, and closes the root again.
func inRoot[T any](f Folder, do func(*os.Root) (T, error)) (T, error) {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		var none T
		return none, err
	}
	defer func() { _ = root.Close() }()
	return do(root)
}

// Path returns the full path of the file `name` in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Open makes a Folder an [fs.FS].
func (f Folder) Open(name string) (fs.File, error) {
	return inRoot(f, func(root *os.Root) (fs.File, error) { return root.FS().Open(name) })
}

// Stat makes a Folder an [fs.StatFS].
func (f Folder) Stat(name string) (fs.FileInfo, error) {
	return inRoot(f, func(root *os.Root) (fs.FileInfo, error) { return root.Stat(name) })
}

// Lstat describes a file without following it if it is a link.
func (f Folder) Lstat(name string) (fs.FileInfo, error) {
	return inRoot(f, func(root *os.Root) (fs.FileInfo, error) { return root.Lstat(name) })
}

// Has reports whether the folder has a file, a link or a folder at the path `name`.
func (f Folder) Has(name string) bool {
	_, err := f.Lstat(name)
	return err == nil
}

// Read returns a file's content and mode. For a symbolic link, it returns the link itself and does not follow it.
func (f Folder) Read(name string) (File, error) {
	return inRoot(f, func(root *os.Root) (File, error) {
		info, err := root.Lstat(name)
		switch {
		case err != nil:
			return File{}, err
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := root.Readlink(name)
			return File{Data: []byte(target), Mode: info.Mode()}, err
		case !info.Mode().IsRegular():
			return File{}, fmt.Errorf("%s is not a regular file", name)
		case info.Size() > MaxFile:
			return File{}, fmt.Errorf("%s is over the limit of %d MiB", name, MaxFile>>20)
		}
		data, err := root.ReadFile(name)
		return File{Data: data, Mode: info.Mode()}, err
	})
}

// Holds reports whether the file called name has the same content, kind and execute bit as `want`.
func (f Folder) Holds(name string, want File) bool {
	const significant = fs.ModeSymlink | 0o100
	have, err := f.Read(name)
	return err == nil && have.Mode&significant == want.Mode&significant && bytes.Equal(have.Data, want.Data)
}

// Write creates or replaces the file called name atomically, so that no reader sees half of it.
func (f Folder) Write(name string, file File) error {
	_, err := inRoot(f, func(root *os.Root) (struct{}, error) {
		// The temporary name depends only on the file's name, so the next write cleans up after a write that was
		// killed.
		temp := path.Join(path.Dir(name), fmt.Sprintf("%s%x", TempPrefix, sha256.Sum224([]byte(name))))
		_ = root.Remove(temp)
		err := create(root, temp, file)
		if err == nil {
			err = root.Rename(temp, name)
		}
		if err != nil {
			_ = root.Remove(temp)
		}
		return struct{}{}, err
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", f.Path(name), err)
	}
	return nil
}

func create(root *os.Root, name string, file File) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if file.Mode&fs.ModeSymlink != 0 {
		return root.Symlink(string(file.Data), name)
	}
	if err := root.WriteFile(name, file.Data, 0o600); err != nil {
		return err
	}
	return root.Chmod(name, file.Mode.Perm())
}

// WriteData replaces the content of a file in one step, and keeps the file's permissions.
// It skips a write that would change nothing.
func (f Folder) WriteData(name string, data []byte) error {
	have, err := f.Read(name)
	if err != nil || !have.Mode.IsRegular() {
		have.Mode = 0o644
	} else if bytes.Equal(have.Data, data) {
		return nil
	}
	return f.Write(name, File{Data: data, Mode: have.Mode})
}

// Remove deletes the file, link or folder at the path `name`, with all that it holds. It is no error if nothing is
// there.
func (f Folder) Remove(name string) error {
	_, err := inRoot(f, func(root *os.Root) (struct{}, error) { return struct{}{}, root.RemoveAll(name) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Relative returns the slash-separated path, relative to f, of the file `name`, and reports whether that file is inside
// f. The path `name` may be absolute, or relative to the folder `base`. Relative follows symbolic links.
func (f Folder) Relative(base, name string) (string, bool) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(base, name)
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	return realpath.Below(string(f), name)
}

// Within reports whether the slash-separated path `name` is the folder `dir` or lies inside it.
func Within(name, dir string) bool {
	return dir != "" && strings.HasPrefix(name, dir) && (len(name) == len(dir) || name[len(dir)] == '/')
}

// Exists reports whether there is anything at a full path.
func Exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
