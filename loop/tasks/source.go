package tasks

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"ralph/loop"
	"ralph/loop/textfile"
)

func (s *source) hasExtension(extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(s.name)))
}

// These limits apply to a list together with all its task files.
const (
	maxBytes = 16 << 20
	maxTasks = 50_000
	// maxPieces limits the number of lines and of commas in one file, because each costs memory to parse.
	maxPieces = 1_000_000
)

// An address says which task list to read, which group of it to select, and whether the list may be empty.
type address struct {
	name, group string
	mayBeEmpty  bool
}

// An origin records the path from which a list was read. It also records the files that were looked for in vain and,
// for a folder, the names of its task files. That lets ralph notice later that a file has been added or removed.
type origin struct {
	address
	isDir bool
	// absent names the files that the reader looked for and did not find, such as a linked task file.
	absent []string
	// folderFiles names the task files of a list that is a folder.
	folderFiles []string
}

// A source reads the files of one list, and keeps the contents of every file that it has read.
type source struct {
	origin
	fsys fs.FS
	// text is the decoded text of the list's own file. It is empty for a folder.
	text string

	files Files
	// size is the total size in bytes of the files that have been read.
	size int64
	// scanned caches the result of [source.page].
	scanned *page
}

func openSource(fsys fs.FS, at address) (*source, error) {
	src := &source{fsys: fsys, origin: origin{address: at}, files: Files{}}
	src.name = path.Clean(at.name)
	if !fs.ValidPath(src.name) {
		return nil, loop.Problemf("task list %s is outside the project", at.name).Fix("move it in")
	}

	info, err := fs.Stat(fsys, src.name)
	// If the list is read from a stored copy and may be empty, a missing folder is read as an empty list. The reason is
	// that git and ralph's trusted copies do not store empty folders.
	if _, isCopy := fsys.(Files); isCopy && err != nil && at.mayBeEmpty && path.Ext(src.name) == "" {
		return openSource(fstest.MapFS{src.name: {Mode: fs.ModeDir}}, at)
	}
	if err != nil {
		return nil, readError(src.name, err)
	}

	src.isDir = info.IsDir()
	if src.isDir {
		return src, nil
	}
	src.text, err = src.read(src.name)
	return src, err
}

// read returns a file's text, and adds the file to those that make up the list.
func (s *source) read(name string) (string, error) {
	data, err := readFile(s.fsys, name, maxBytes-s.size)
	if errors.Is(err, fs.ErrNotExist) {
		s.absent = append(s.absent, name)
	}
	if err != nil {
		return "", readError(name, err)
	}

	text := textfile.Decode(data)
	// A file is refused if its text does not encode back to the same bytes, because a tick would then damage it.
	if strings.Contains(text, "\x00") || !bytes.Equal(textfile.Encode(text, data), data) {
		return "", loop.Problemf("%s is not text in UTF-8, or in UTF-16 with a byte order mark", name).
			Fix("save it as UTF-8")
	}
	if max(strings.Count(text, "\n"), strings.Count(text, "\r"), strings.Count(text, ",")) > maxPieces {
		return "", loop.Problemf("%s has over a million lines or values", name).Fix("split it, or archive what is done")
	}

	s.size += int64(len(data))
	s.files[name] = data
	return text, nil
}

// sameIn reports whether reading the list from `fsys` would find exactly the given files, with the same contents.
func (o origin) sameIn(fsys fs.FS, files Files) bool {
	if len(files.changedIn(fsys)) > 0 {
		return false
	}
	if o.isDir {
		listing, err := listTaskFiles(fsys, o.name)
		return err == nil && slices.Equal(listing, o.folderFiles)
	}
	return !slices.ContainsFunc(o.absent, func(name string) bool { return isFile(fsys, name) })
}
