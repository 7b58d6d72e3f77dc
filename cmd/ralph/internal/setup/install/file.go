package install

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2/maybe"

	"ralph/loop"
	"ralph/loop/realpath"
	"ralph/loop/textfile"
)

// maxFile is the size of the largest settings file that install reads.
const maxFile = 4 << 20

// content is the text of a file, or the fact that the file does not exist.
type content struct {
	exists bool
	text   string
}

// file is a file that an install or an uninstall has read. It holds the content that was read, and the content that is
// to be written.
type file struct {
	path string
	// target is the path after every symbolic link in it has been followed.
	target string
	// link is true if the file's path, before any links are followed, is itself a symbolic link.
	link bool
	// before is the content that was read, and planned is the content that the plan will leave.
	before, planned content
	// original holds the raw bytes that were read. They are kept so that the file can be written back in the same text
	// encoding.
	original []byte
	// mode holds the file's permissions, or the permissions that the file gets if it is new.
	mode fs.FileMode
}

func readFile(path string) (*file, error) {
	f := &file{path: path, target: realpath.Of(path), mode: 0o644}
	entry, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	if err != nil {
		return nil, err
	}
	f.link = entry.Mode()&fs.ModeSymlink != 0
	info, err := os.Stat(path)
	if err != nil {
		return nil, loop.Problemf("%s is a link that leads nowhere", path).Fix("repair or remove it")
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, loop.Problemf("%s is not a file of at most %d MiB", path, maxFile>>20).Fix("move it away")
	}

	data, err := os.ReadFile(f.target)
	f.original = data
	f.mode = info.Mode().Perm()
	f.before = content{true, textfile.Decode(data)}
	f.planned = f.before
	return f, err
}

// write stores the content c in the file, or deletes the file if c.exists is false. Writing keeps the file's
// permissions, and does not replace a symbolic link that leads to the file. A read-only file is refused.
func (f *file) write(c content) error {
	switch {
	case f.mode&0o200 == 0:
		// A read-only file is refused here. The file is replaced by a rename, which would otherwise succeed even though
		// the user has made the file read-only.
		return fs.ErrPermission
	case !c.exists:
		return os.Remove(f.path)
	}
	// Any missing parent folders are created below. The group and other users may enter them only if they may read the
	// file, so the file's read bits are shifted to become execute bits.
	mayEnter := f.mode & 0o044 >> 2
	if err := os.MkdirAll(filepath.Dir(f.target), f.mode|0o700|mayEnter); err != nil {
		return err
	}
	return maybe.WriteFile(f.target, textfile.Encode(c.text, f.original), f.mode)
}

// missingFolders lists the folders that writing the file would make.
func (f *file) missingFolders() []string {
	var missing []string
	for dir := filepath.Dir(f.target); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// diff returns the planned change as a unified diff. It shows no lines of context, because the user's lines next to
// ralph's may hold secrets.
func (f *file) diff() string {
	label := func(c content) string {
		if c.exists {
			return f.path
		}
		return "/dev/null"
	}
	edits := udiff.Lines(f.before.text, f.planned.text)
	text, _ := udiff.ToUnified(label(f.before), label(f.planned), f.before.text, edits, 0)
	return text
}
