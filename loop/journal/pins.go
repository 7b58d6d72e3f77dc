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

// Pin stores a set of files as trusted copies, and returns the checksum by which events refer to the set. For an empty
// set it returns "".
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
			head.Typeflag = tar.TypeSymlink
			head.Linkname = string(file.Data)
			head.Size = 0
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
	mkdirErr := os.MkdirAll(filepath.Dir(path), 0o700)
	writeErr := folder.WriteAtomically(path, archive.Bytes())
	if err := errors.Join(mkdirErr, writeErr); err != nil {
		return "", fmt.Errorf("keep a trusted copy: %w", err)
	}
	return sum, nil
}

// Pinned returns the set of files that [Journal.Pin] has stored under the given checksum.
func (j *Journal) Pinned(sum string) (Files, error) {
	if sum == "" {
		return Files{}, nil
	}
	files, err := readArchive(j.pinPath(sum), sum)
	if err != nil {
		return nil, loop.Problemf("the trusted copy %s %v: %v", j.pinPath(sum), ErrDamaged, err).
			Fix("start afresh with `ralph run --new`")
	}
	return files, nil
}

// readArchive returns the files in a tar file, which must have the given checksum.
func readArchive(path, sum string) (Files, error) {
	archive, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if sumOf(archive) != sum {
		return nil, errors.New("it does not match its sum")
	}

	files := Files{}
	unread := bytes.NewReader(archive)
	reader := tar.NewReader(unread)
	for {
		head, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		file := folder.File{Data: []byte(head.Linkname), Mode: head.FileInfo().Mode()}
		if head.Typeflag != tar.TypeSymlink {
			// A file's content follows its header in the archive, so it can be used without a copy.
			rest := archive[len(archive)-unread.Len():]
			file.Data = slices.Clip(rest[:min(head.Size, int64(len(rest)))])
		}
		files[head.Name] = file
	}
}

// Settle syncs the journal to disk in the background, together with the trusted copies whose checksums are in `keep`.
// The next call of Settle or Sync waits for that sync, and returns its error.
//
// Settle also deletes the trusted copies that were in `keep` neither in this call nor in the previous one. Nobody may
// call [Journal.Pin] while Settle runs.
func (j *Journal) Settle(keep ...string) error {
	j.syncing.Lock()
	if err := j.lastSync.err; err != nil {
		j.lastSync = syncResult{}
		j.syncing.Unlock()
		return err
	}
	// A trusted copy may be deleted only after the event that replaced it has reached the disk. So this call does not
	// delete the copies that were in `keep` in the previous call of Settle.
	durable := j.lastSync.sums
	entries, _ := os.ReadDir(filepath.Join(j.dir, "pins"))
	for _, entry := range entries {
		name := entry.Name()
		if durable != nil && !slices.Contains(keep, name) && !slices.Contains(durable, name) {
			_ = os.Remove(j.pinPath(name))
		}
	}
	go func() {
		defer j.syncing.Unlock()
		var err error
		for _, sum := range keep {
			if sum == "" || slices.Contains(durable, sum) {
				continue
			}
			// It is no error if a set of trusted copies is missing, because another process may have replaced and
			// deleted it already.
			if syncErr := syncFile(j.pinPath(sum)); !errors.Is(syncErr, fs.ErrNotExist) {
				err = errors.Join(err, syncErr)
			}
		}
		logErr := syncFile(j.Path())
		j.lastSync = syncResult{sums: append([]string{}, keep...), err: errors.Join(err, logErr)}
	}()
	return nil
}

// syncResult is the result of the sync that [Journal.Settle] has started. It holds the checksums of the sets of trusted
// copies that are on disk, and any error.
type syncResult struct {
	sums []string
	err  error
}

func (j *Journal) pinPath(sum string) string { return filepath.Join(j.dir, "pins", filepath.Base(sum)) }

func sumOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}
