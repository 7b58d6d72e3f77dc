package tasks

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing/fstest"

	"ralph/loop"
	"ralph/loop/textfile"
)

// Files maps slash-separated paths, relative to the project, to their contents.
type Files map[string][]byte

// Open opens a file of the map, or a folder that contains such files. It makes Files an [fs.FS].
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

// A splice is a text edit. It replaces a range of bytes in a file with new text.
type splice struct {
	file string
	span
	text string
}

// spliced returns a copy of the files with the splices applied. Splices at the same offset keep their order. A splice
// that repeats or overlaps an earlier splice is dropped.
func (f Files) spliced(splices []splice) Files {
	byFile := map[string][]splice{}
	for _, s := range splices {
		byFile[s.file] = append(byFile[s.file], s)
	}

	files := maps.Clone(f)
	for name, splices := range byFile {
		slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
		old := textfile.Decode(f[name])
		done := 0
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

// changedIn returns the sorted names of the files that are missing from fsys or have other contents there.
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

var errTooLarge = loop.Problemf("a task list may hold 16 MiB").Fix("split it, or archive what is done")

// readFile reads a regular file of at most limit bytes.
func readFile(fsys fs.FS, name string, limit int64) ([]byte, error) {
	// The file's type is checked first, because opening a named pipe would block.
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
	n, err := data.ReadFrom(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, err
	}
	if n > limit {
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
