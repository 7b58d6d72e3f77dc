package devcontainer

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/docker/go-units"
)

// These limit the size of one unpacked Feature, and the number of its files.
const (
	maxFeature      = 64 << 20
	maxFeatureFiles = 10000
)

// file is an entry of a build context that is held in memory. A Feature is never unpacked on the host's disk. Its files
// go straight from its own archive into the archive of the build context.
type file struct {
	Name string
	Mode fs.FileMode
	// Data is the content, or a link's target.
	Data []byte
}

func plainFile(name string, data []byte) file { return file{Name: name, Mode: 0o644, Data: data} }

func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// readFile reads a regular file of limited size. It checks the file before opening it, because a pipe would block.
func readFile(name string, limit int64) ([]byte, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is larger than %s", name, units.BytesSize(float64(limit)))
	}
	return os.ReadFile(name)
}

// unpack reads a tar archive, which may be gzipped. It refuses any entry that
// could land outside the folder that the files are later put in.
func unpack(archive io.Reader) ([]file, error) {
	buffered := bufio.NewReader(archive)
	archive = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if archive, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	var files []file
	var total int64
	seen := map[string]file{}
	for reader, count := tar.NewReader(archive), 0; ; count++ {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, checkParents(files, seen)
		} else if err != nil {
			return nil, fmt.Errorf("read its archive: %w", err)
		}
		entry := file{Name: path.Clean(header.Name), Mode: header.FileInfo().Mode() & (fs.ModeType | fs.ModePerm)}
		linked, isLinked := seen[path.Clean(header.Linkname)]
		_, repeated := seen[entry.Name]
		switch size := max(header.Size, int64(len(linked.Data))); {
		case size > maxFeature-total || count >= maxFeatureFiles:
			return nil, fmt.Errorf("it holds more than %s or %d files", units.BytesSize(maxFeature), maxFeatureFiles)
		case entry.Name == "." || header.Typeflag == tar.TypeXGlobalHeader:
			total += size
			continue
		case !fs.ValidPath(entry.Name):
			return nil, fmt.Errorf("its entry %q lies outside its folder", header.Name)
		case repeated:
			return nil, fmt.Errorf("its entry %q appears twice", header.Name)
		case header.Typeflag == tar.TypeSymlink:
			if path.IsAbs(header.Linkname) || !fs.ValidPath(path.Join(path.Dir(entry.Name), header.Linkname)) {
				return nil, fmt.Errorf("its link %q leads outside its folder", header.Name)
			}
			entry.Data = []byte(header.Linkname)
		case header.Typeflag == tar.TypeLink && isLinked && linked.Mode.IsRegular():
			entry.Mode, entry.Data = linked.Mode, linked.Data
		case header.Typeflag == tar.TypeReg:
			if entry.Data, err = io.ReadAll(reader); err != nil {
				return nil, fmt.Errorf("read its archive: %w", err)
			}
		case header.Typeflag != tar.TypeDir:
			return nil, fmt.Errorf("its entry %q is not a file, a folder or a link to one of its files", header.Name)
		}
		total += int64(len(entry.Data))
		files, seen[entry.Name] = append(files, entry), entry
	}
}

// checkParents returns an error if an archive has an entry whose parent is not a folder. If that parent were a symbolic
// link, unpacking the entry could write outside the target folder.
func checkParents(files []file, byName map[string]file) error {
	for _, entry := range files {
		for dir := path.Dir(entry.Name); dir != "."; dir = path.Dir(dir) {
			if parent, ok := byName[dir]; ok && !parent.Mode.IsDir() {
				return fmt.Errorf("its entry %q lies under %q, which is not a folder", entry.Name, dir)
			}
		}
	}
	return nil
}

// readFolder reads the files of a small folder into memory. It applies the same limits and checks as [unpack] does to
// an archive.
func (d *Definition) readFolder(dir string) ([]file, error) {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError((&Build{dir: dir, withholds: d.withholds}).WriteContext(writer)) }()
	return unpack(reader)
}

// isVariableName reports whether name can stand before the = of an ENV line.
func isVariableName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return !isWord(r) && r != '.' && r != '-' })
}

func isWord(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
