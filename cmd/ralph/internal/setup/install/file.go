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

// maxFile bounds a settings file.
const maxFile = 4 << 20

// content is a file's text, or its absence.
type content struct {
	exists bool
	text   string
}

// file is one file as it was read, and as the plan would leave it.
type file struct {
	path string
	// target is where the text lives, past every link. Link says that path itself is one.
	target   string
	link     bool
	was, now content
	// original is the file as it was read, whose encoding is kept.
	original []byte
	// mode is for a file that does not exist yet.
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
	f.was, f.mode = content{true, textfile.Decode(data)}, info.Mode().Perm()
	f.now, f.original = f.was, data
	return f, err
}

// write makes the file hold c. It keeps a link and the file's mode.
func (f *file) write(c content) error {
	switch {
	case f.mode&0o200 == 0: // a rename would not ask
		return fs.ErrPermission
	case !c.exists:
		return os.Remove(f.path)
	}
	// A folder is as private as the file that needs it.
	if err := os.MkdirAll(filepath.Dir(f.target), f.mode|0o700|f.mode&0o044>>2); err != nil {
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

// diff has no lines of context, because the lines beside ours may hold secrets.
func (f *file) diff() string {
	label := func(c content) string {
		if c.exists {
			return f.path
		}
		return "/dev/null"
	}
	text, _ := udiff.ToUnified(label(f.was), label(f.now), f.was.text, udiff.Lines(f.was.text, f.now.text), 0)
	return text
}
