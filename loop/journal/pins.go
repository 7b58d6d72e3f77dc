package journal

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Files is a set of project files, by slash-separated path.
type Files map[string]File

// File is a pinned copy of one file.
type File struct {
	Data []byte
	// Mode holds the permissions. With fs.ModeSymlink, Data is the link's target.
	Mode fs.FileMode
}

// Pin stores files and returns the sum by which events name them. The empty set's sum is "".
func (j *Journal) Pin(files Files) (string, error) {
	if len(files) == 0 {
		return "", nil
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		head := tar.Header{Name: name, Mode: int64(file.Mode.Perm()), Size: int64(len(file.Data))}
		if file.Mode&fs.ModeSymlink != 0 {
			head.Typeflag, head.Linkname, head.Size = tar.TypeSymlink, string(file.Data), 0
		}
		if err := writer.WriteHeader(&head); err != nil {
			return "", fmt.Errorf("keep a copy of %s: %w", name, err)
		}
		_, _ = writer.Write(file.Data[:head.Size])
	}
	_ = writer.Close()
	sum := sumOf(archive.Bytes())
	path := j.pinPath(sum)
	if _, err := os.Stat(path); err == nil {
		return sum, nil
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), replace(path, archive.Bytes())); err != nil {
		return "", fmt.Errorf("keep a good copy: %w", err)
	}
	return sum, nil
}

// Pinned returns the files that have the given sum.
func (j *Journal) Pinned(sum string) (Files, error) {
	files := Files{}
	if sum == "" {
		return files, nil
	}
	archive, err := os.ReadFile(j.pinPath(sum))
	if err == nil && sumOf(archive) != sum {
		err = errors.New("it does not match its sum")
	}
	for reader := tar.NewReader(bytes.NewReader(archive)); err == nil; {
		var head *tar.Header
		if head, err = reader.Next(); errors.Is(err, io.EOF) {
			return files, nil
		} else if err == nil {
			file := File{Data: []byte(head.Linkname), Mode: head.FileInfo().Mode()}
			if head.Typeflag != tar.TypeSymlink {
				file.Data, err = io.ReadAll(reader)
			}
			files[head.Name] = file
		}
	}
	return nil, fmt.Errorf("the good copy %s %w: %w; start afresh with `ralph run --new`", j.pinPath(sum), ErrDamaged, err)
}

// Settle makes the sets that are named durable, and deletes every other.
// The caller must keep others from pinning meanwhile.
func (j *Journal) Settle(keep ...string) error {
	entries, _ := os.ReadDir(filepath.Join(j.dir, "pins"))
	var err error
	for _, entry := range entries {
		if slices.Contains(keep, entry.Name()) {
			err = errors.Join(err, syncFile(j.pinPath(entry.Name())))
		}
	}
	// An old copy may go only once the event that replaced it is on disk.
	if err = errors.Join(err, j.Sync()); err != nil {
		return err
	}
	for _, entry := range entries {
		if !slices.Contains(keep, entry.Name()) {
			_ = os.Remove(j.pinPath(entry.Name()))
		}
	}
	return nil
}

func (j *Journal) pinPath(sum string) string { return filepath.Join(j.dir, "pins", filepath.Base(sum)) }

func sumOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}
