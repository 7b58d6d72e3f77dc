package journal

import (
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"

	"ralph/loop"
	"ralph/loop/folder"
)

const (
	// snapshotVersion must be raised whenever loop.State changes, or the way in which events are applied to it. A
	// snapshot with another version is ignored, so it needs no migration.
	snapshotVersion = 12
	// snapshotEvery is the number of bytes of new events after which the snapshot is written again.
	snapshotEvery = 16 << 10
	// tailSize is how many of the log's last bytes go into [snapshot.TailChecksum].
	tailSize = 256
)

// snapshot is the state after the first Offset bytes of the log. It is only a cache.
// A snapshot that is missing, damaged or made from another log is ignored.
type snapshot struct {
	Version int   `json:"version"`
	Offset  int64 `json:"offset"`
	// TailChecksum is the checksum of the log's bytes just before Offset.
	TailChecksum uint32     `json:"seal"`
	State        loop.State `json:"state"`
}

func (j *Journal) snapshotPath() string { return filepath.Join(j.dir, "snapshot.json") }

func (j *Journal) readSnapshot() snapshot {
	var snap snapshot
	data, err := os.ReadFile(j.snapshotPath())
	if err != nil {
		return snapshot{}
	}
	if err := json.Unmarshal(data, &snap); err != nil || snap.Version != snapshotVersion {
		return snapshot{}
	}
	if sum, ok := j.tailChecksum(snap.Offset); !ok || sum != snap.TailChecksum {
		return snapshot{}
	}
	return snap
}

// saveSnapshot writes a new snapshot if the log has grown enough. The caller must hold the journal's lock.
func (j *Journal) saveSnapshot() {
	if j.folded.Offset-j.snapshotOffset < snapshotEvery {
		return
	}
	snap := j.folded
	snap.Version = snapshotVersion
	snap.TailChecksum, _ = j.tailChecksum(snap.Offset)
	data, err := json.Marshal(snap)
	if err != nil {
		return
	}
	if err := folder.WriteAtomically(j.snapshotPath(), data); err == nil {
		j.snapshotOffset = snap.Offset
	}
}

func (j *Journal) tailChecksum(offset int64) (uint32, bool) {
	if offset <= 0 {
		return 0, false
	}
	file, err := os.Open(j.Path())
	if err != nil {
		return 0, false
	}
	defer func() { _ = file.Close() }()
	tail := make([]byte, min(offset, tailSize))
	_, err = file.ReadAt(tail, offset-int64(len(tail)))
	return crc32.ChecksumIEEE(tail), err == nil
}
