// Package twin keeps a folder in a container the same as one on the host. Each side lists its files with their
// checksums, and only those that differ are copied. The host's side treats all that it receives as hostile.
package twin

import (
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
	"unicode"

	"ralph/loop/filecopy"
)

// Content describes one version of a file by its mode, size and checksum.
type Content struct {
	// Mode has the permissions, or says that the file is a symbolic link.
	Mode fs.FileMode
	Size int64
	Sum  [sha256.Size]byte
}

// Listing holds the files of a folder by their slash paths.
type Listing map[string]Content

// Scanner lists a folder repeatedly. It reads only the files that have changed since the last listing.
type Scanner struct {
	Seen map[string]Seen
}

// Seen is the cached checksum of a file, with the file's times when it was read. It is valid for as long as those times
// stay the same.
type Seen struct {
	Content
	Modified, Changed int64
}

// racy is how long after one write a second write may still get the same time stamp. The checksum of a file that has
// changed so recently is not cached.
const racy = 50 * time.Millisecond

// Scan lists the files below `root` for which the function `keep` returns true, and also the files that `always` names.
// It enters only the folders for which `keep` returns true.
func (s *Scanner) Scan(root string, always []string, keep func(name string, isDir bool) bool) Listing {
	listing, earlier := Listing{}, s.Seen
	s.Seen = make(map[string]Seen, len(earlier))
	add := func(name string) {
		if content, ok := s.read(root, name, earlier[name]); ok {
			listing[name] = content
		}
	}
	var walk func(dir string)
	walk = func(dir string) {
		entries, _ := os.ReadDir(path.Join(root, dir))
		for _, entry := range entries {
			switch name := path.Join(dir, entry.Name()); {
			case isGits(entry.Name()), !keep(name, entry.IsDir()):
			case entry.IsDir():
				walk(name)
			default:
				add(name)
			}
		}
	}
	walk(".")
	for _, name := range always {
		if _, listed := listing[name]; !listed && isPlainFolder(root, path.Dir(name)) {
			add(name)
		}
	}
	return listing
}

// isPlainFolder reports whether dir is a folder below `root` whose path contains no symlink.
func isPlainFolder(root, dir string) bool {
	if dir == "." {
		return true
	}
	info, err := os.Lstat(path.Join(root, dir))
	return err == nil && info.IsDir() && isPlainFolder(root, path.Dir(dir))
}

func (s *Scanner) read(root, name string, earlier Seen) (Content, bool) {
	file := path.Join(root, name)
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink {
		return Content{}, false
	}
	content := Content{Mode: modeOf(info), Size: info.Size(), Sum: earlier.Sum}
	now := Seen{content, info.ModTime().UnixNano(), filecopy.ChangeTime(info).UnixNano()}
	if now != earlier {
		if now.Sum, err = sumOf(file, info); err != nil {
			return Content{}, false
		}
	}
	if time.Since(time.Unix(0, now.Changed)) > racy {
		s.Seen[name] = now
	}
	return now.Content, true
}

func modeOf(info fs.FileInfo) fs.FileMode {
	if !info.Mode().IsRegular() {
		return fs.ModeSymlink
	}
	// The mode always includes the owner's read permission. Otherwise the side that receives a copy of the file could
	// not read it to compute its checksum.
	return info.Mode().Perm() | 0o400
}

func sumOf(file string, info fs.FileInfo) ([sha256.Size]byte, error) {
	if !info.Mode().IsRegular() {
		target, err := os.Readlink(file)
		return sha256.Sum256([]byte(target)), err
	}
	content, err := os.Open(file)
	if err != nil {
		return [sha256.Size]byte{}, err
	}
	defer func() { _ = content.Close() }()
	sum := sha256.New()
	_, err = io.Copy(sum, content)
	return [sha256.Size]byte(sum.Sum(nil)), err
}

// isGits reports whether a file name would mean ".git" on any file system. macOS ignores case and some invisible
// characters in names.
func isGits(part string) bool {
	if len(part) < len(".git") || part[0] != '.' && part[0] < 0x80 {
		return false
	}
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, part)
	return strings.EqualFold(visible, ".git")
}
