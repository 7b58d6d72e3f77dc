package tasks

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"ralph/loop"
	"ralph/loop/textfile"
)

// The limits of one list, with all its files.
const (
	maxBytes = 16 << 20
	maxTasks = 50_000
	// maxPieces bounds lines and commas, each of which costs memory to parse.
	maxPieces = 1_000_000
)

// Files maps slash-separated paths, relative to the project, to their contents.
type Files map[string][]byte

// Open makes Files an [fs.FS].
func (f Files) Open(name string) (fs.File, error) {
	if data, ok := f[name]; ok {
		return fstest.MapFS{name: {Data: data}}.Open(name)
	}
	below := fstest.MapFS{}
	for file, data := range f {
		if name == "." || strings.HasPrefix(file, name) {
			below[file] = &fstest.MapFile{Data: data}
		}
	}
	return below.Open(name)
}

// A span is a range of bytes in the decoded text of a file.
type span struct{ start, end int }

// A splice replaces a span of a file.
type splice struct {
	file string
	span
	text string
}

// spliced returns a copy of f with the splices made. Those at one place keep
// their order, and one that repeats or overlaps another is dropped.
func (f Files) spliced(splices []splice) Files {
	byFile := map[string][]splice{}
	for _, s := range splices {
		byFile[s.file] = append(byFile[s.file], s)
	}
	files := maps.Clone(f)
	for name, splices := range byFile {
		slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
		old, done := textfile.Decode(f[name]), 0
		var text strings.Builder
		text.Grow(len(old) + len(splices[0].text))
		for _, s := range slices.Compact(splices) {
			if s.start >= done {
				text.WriteString(old[done:s.start])
				text.WriteString(s.text)
				done = s.end
			}
		}
		text.WriteString(old[done:])
		files[name] = textfile.Encode(text.String(), f[name])
	}
	return files
}

// An address says which list to read.
type address struct {
	name, group string
	mayBeEmpty  bool
}

// An origin says where a list was read from.
type origin struct {
	address
	isDir   bool
	absent  []string // task files that are linked but missing
	listing []string // the task files of a folder
}

// A source reads the files of one list, and remembers what it saw.
type source struct {
	origin
	fsys fs.FS
	text string // of the file at name

	files   Files
	size    int64
	scanned *page
}

func openSource(fsys fs.FS, at address) (*source, error) {
	src := &source{fsys: fsys, origin: origin{address: at}, files: Files{}}
	src.name = path.Clean(at.name)
	if !fs.ValidPath(src.name) {
		return nil, loop.Problemf("task list %s is outside the project", at.name).Fix("move it in")
	}
	info, err := fs.Stat(fsys, src.name)
	// Neither git nor a trusted copy keeps a folder with no file in it.
	if _, isCopy := fsys.(Files); isCopy && err != nil && at.mayBeEmpty && path.Ext(src.name) == "" {
		return openSource(fstest.MapFS{src.name: {Mode: fs.ModeDir}}, at)
	}
	if err != nil {
		return nil, readError(src.name, err)
	}
	if src.isDir = info.IsDir(); src.isDir {
		return src, nil
	}
	src.text, err = src.read(src.name)
	return src, err
}

// read returns a file's text and counts it as part of the list.
func (s *source) read(name string) (string, error) {
	data, err := readFile(s.fsys, name, maxBytes-s.size)
	if errors.Is(err, fs.ErrNotExist) {
		s.absent = append(s.absent, name)
	}
	if err != nil {
		return "", readError(name, err)
	}
	text := textfile.Decode(data)
	// Text that does not encode back to the same bytes could not be ticked without other changes.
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

// changedIn returns the files that fsys lacks or has otherwise.
func (f Files) changedIn(fsys fs.FS) []string {
	var changed []string
	for name, want := range f {
		if got, err := readFile(fsys, name, int64(len(want))); err != nil || !bytes.Equal(got, want) {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return changed
}

// sameIn reports whether reading fsys would see just files.
func (o origin) sameIn(fsys fs.FS, files Files) bool {
	if len(files.changedIn(fsys)) > 0 {
		return false
	}
	if o.isDir {
		listing, err := taskFiles(fsys, o.name)
		return err == nil && slices.Equal(listing, o.listing)
	}
	return !slices.ContainsFunc(o.absent, func(name string) bool { return isFile(fsys, name) })
}

var errTooLarge = loop.Problemf("a task list may hold 16 MiB").Fix("split it, or archive what is done")

func readFile(fsys fs.FS, name string, limit int64) ([]byte, error) {
	// Look before opening: to open a named pipe would block.
	info, err := fs.Stat(fsys, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case info.Size() > limit:
		return nil, errTooLarge
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if n, err := data.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
		return nil, err
	} else if n > limit {
		return nil, errTooLarge
	}
	return data.Bytes(), nil
}

func readError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return loop.Errorf("read %s: %v", name, err)
}

func isFile(fsys fs.FS, name string) bool {
	info, err := fs.Stat(fsys, name)
	return err == nil && info.Mode().IsRegular()
}
