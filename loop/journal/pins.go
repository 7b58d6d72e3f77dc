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

	"ralph/loop"
	"ralph/loop/folder"
)

// Files is a set of project files, by slash-separated path.
type Files map[string]folder.File

// Pin stores files and returns the sum by which events name them. The empty set's sum is "".
func (j *Journal) Pin(files Files) (string, error) {
	if len(files) == 0 {
		return "", nil
	}
	const tarBlock = 512
	var archive bytes.Buffer
	size := 2 * tarBlock
	for _, file := range files {
		size += len(file.Data) + 2*tarBlock
	}
	archive.Grow(size)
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
		return "", fmt.Errorf("keep a trusted copy: %w", err)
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
	unread := bytes.NewReader(archive)
	for reader := tar.NewReader(unread); err == nil; {
		var head *tar.Header
		if head, err = reader.Next(); errors.Is(err, io.EOF) {
			return files, nil
		} else if err == nil {
			file := folder.File{Data: []byte(head.Linkname), Mode: head.FileInfo().Mode()}
			if head.Typeflag != tar.TypeSymlink {
				// The content follows its header, so it need not be copied.
				rest := archive[len(archive)-unread.Len():]
				file.Data = slices.Clip(rest[:min(head.Size, int64(len(rest)))])
			}
			files[head.Name] = file
		}
	}
	return nil, loop.Problemf("the trusted copy %s %v: %v", j.pinPath(sum), ErrDamaged, err).
		Fix("start afresh with `ralph run --new`")
}

// Settle begins to make the journal durable, with the sets of files that are
// named. The disk does that while the next agent starts; the next Settle or Sync
// waits for it and reports its failure. Sets that were not named the last time
// either are deleted. The caller must keep others from pinning meanwhile.
func (j *Journal) Settle(keep ...string) error {
	j.settling.Lock()
	if err := j.settled.err; err != nil {
		j.settled = settlement{}
		j.settling.Unlock()
		return err
	}
	// An old copy may go only once the event that replaced it is on disk.
	durable := j.settled.sums
	entries, _ := os.ReadDir(filepath.Join(j.dir, "pins"))
	for _, entry := range entries {
		if name := entry.Name(); durable != nil && !slices.Contains(keep, name) && !slices.Contains(durable, name) {
			_ = os.Remove(j.pinPath(name))
		}
	}
	go func() {
		defer j.settling.Unlock()
		var err error
		for _, sum := range keep {
			if sum == "" || slices.Contains(durable, sum) {
				continue
			}
			// Another process may have replaced it already.
			if syncErr := syncFile(j.pinPath(sum)); !errors.Is(syncErr, fs.ErrNotExist) {
				err = errors.Join(err, syncErr)
			}
		}
		j.settled = settlement{append([]string{}, keep...), errors.Join(err, syncFile(j.Path()))}
	}()
	return nil
}

// settlement is the result of a Settle: the sums that are durable, or why they are not.
type settlement struct {
	sums []string
	err  error
}

func (j *Journal) pinPath(sum string) string { return filepath.Join(j.dir, "pins", filepath.Base(sum)) }

func sumOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}
