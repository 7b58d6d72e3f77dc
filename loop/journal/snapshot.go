package journal

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"

	"ralph/loop"
)

const (
	// snapshotVersion changes whenever loop.State or its fold does. A snapshot of
	// another version is passed over, so it needs no migration.
	snapshotVersion = 10
	// snapshotEvery is how many bytes of events a reader folds at most beyond the snapshot.
	snapshotEvery = 16 << 10
	sealSize      = 256
)

// snapshot is the state after the first Offset bytes of the log. It is only a
// cache: one that is missing, torn or of another log is as good as none.
type snapshot struct {
	Version int   `json:"version"`
	Offset  int64 `json:"offset"`
	// Seal is the checksum of the log's bytes just before Offset.
	Seal  uint32     `json:"seal"`
	State loop.State `json:"state"`
}

func (j *Journal) snapshotPath() string { return filepath.Join(j.dir, "snapshot.json") }

func (j *Journal) readSnapshot() snapshot {
	var snap snapshot
	data, err := os.ReadFile(j.snapshotPath())
	if err != nil || json.Unmarshal(data, &snap) != nil || snap.Version != snapshotVersion {
		return snapshot{}
	}
	if seal, ok := j.seal(snap.Offset); !ok || seal != snap.Seal {
		return snapshot{}
	}
	return snap
}

// saveSnapshot is called with the lock held.
func (j *Journal) saveSnapshot() {
	if j.folded.Offset-j.saved < snapshotEvery {
		return
	}
	snap := j.folded
	snap.Version = snapshotVersion
	snap.Seal, _ = j.seal(snap.Offset)
	data, err := json.Marshal(snap)
	if err == nil && replace(j.snapshotPath(), data) == nil {
		j.saved = snap.Offset
	}
}

func (j *Journal) seal(offset int64) (uint32, bool) {
	file, err := os.Open(j.Path())
	if err != nil || offset <= 0 {
		return 0, false
	}
	defer func() { _ = file.Close() }()
	tail := make([]byte, min(offset, sealSize))
	_, err = file.ReadAt(tail, offset-int64(len(tail)))
	return crc32.ChecksumIEEE(tail), err == nil
}

// replace writes a file whole or not at all. It does not sync.
func replace(path string, data []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = cmp.Or(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
