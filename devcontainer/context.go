package devcontainer

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/moby/patternmatcher"

	"ralph/loop"
)

const maxContext = 4 << 30

// WriteContext writes the build's context as a tar archive. It leaves out the files that .dockerignore excludes, and
// those that [Options.Withhold] keeps out of builds. A symbolic link is stored as a link, and is never followed.
func (b *Build) WriteContext(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, entry := range b.files {
		if err := writeHeader(archive, entry, int64(len(entry.Data))); err != nil {
			return err
		}
		if entry.Mode.IsRegular() {
			if _, err := archive.Write(entry.Data); err != nil {
				return err
			}
		}
	}
	if b.dir != "" {
		if err := b.writeFolder(archive); err != nil {
			return loop.Errorf("pack %s: %v", b.dir, err)
		}
	}
	return archive.Close()
}

func (b *Build) writeFolder(archive *tar.Writer) error {
	ignore, err := patternmatcher.New(b.ignore)
	if err != nil {
		return fmt.Errorf(".dockerignore: %w", err)
	}
	root, err := os.OpenRoot(b.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var total int64
	return fs.WalkDir(root.FS(), ".", func(name string, item fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		ignored, err := ignore.MatchesOrParentMatches(name)
		withheld := b.withholds(filepath.Join(b.dir, name))
		switch {
		case err != nil:
			return fmt.Errorf(".dockerignore: %w", err)
		case item.IsDir() && (withheld || ignored && !mayReturn(ignore, name)):
			return fs.SkipDir
		case withheld || ignored || slices.ContainsFunc(b.files, func(f file) bool { return f.Name == name }):
			return nil
		}
		info, err := item.Info()
		if err != nil {
			return err
		}
		if total += info.Size(); total > maxContext {
			return loop.Problemf("it is larger than %s", units.BytesSize(maxContext)).
				Fix("list what the build does not need in .dockerignore")
		}
		return writeEntry(archive, root, name, file{Name: name, Mode: info.Mode()}, info.Size())
	})
}

// mayReturn reports whether an exception in .dockerignore, which is a pattern that begins with "!", could match a file
// under the ignored folder `dir`.
func mayReturn(ignore *patternmatcher.PatternMatcher, dir string) bool {
	return slices.ContainsFunc(ignore.Patterns(), func(pattern *patternmatcher.Pattern) bool {
		fixed := pattern.String()
		if i := strings.IndexAny(fixed, `*?[\`); i >= 0 {
			fixed = fixed[:i]
			return pattern.Exclusion() && (strings.HasPrefix(dir, fixed) || strings.HasPrefix(fixed, dir+"/"))
		}
		return pattern.Exclusion() && strings.HasPrefix(fixed, dir+"/")
	})
}

// writeEntry adds the file, folder or link at the path `source` in `root` to the archive. It leaves out sockets, pipes
// and devices.
func writeEntry(archive *tar.Writer, root *os.Root, source string, entry file, size int64) error {
	switch entry.Mode.Type() {
	case fs.ModeDir:
		return writeHeader(archive, entry, 0)
	case fs.ModeSymlink:
		target, err := root.Readlink(source)
		if err != nil {
			return err
		}
		entry.Data = []byte(target)
		return writeHeader(archive, entry, 0)
	case 0:
		content, err := root.Open(source)
		if err != nil {
			return err
		}
		defer content.Close()
		if err := writeHeader(archive, entry, size); err != nil {
			return err
		}
		_, err = io.CopyN(archive, content, size)
		return err
	}
	return nil
}

// writeHeader writes the tar header of an entry. It records no owner and no time, so that equal files give an equal
// archive.
func writeHeader(archive *tar.Writer, entry file, size int64) error {
	header := tar.Header{Name: entry.Name, Mode: int64(entry.Mode.Perm())}
	switch entry.Mode.Type() {
	case fs.ModeDir:
		header.Typeflag, header.Name = tar.TypeDir, entry.Name+"/"
	case fs.ModeSymlink:
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(entry.Data)
	default:
		header.Typeflag, header.Size = tar.TypeReg, size
	}
	return archive.WriteHeader(&header)
}
