//go:build unix

package proc

import (
	"bytes"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
)

// lineage lists the marks of the runs that a process is inside, outermost first.
const lineage = "RALPH_LINEAGE"

// mark identifies one run: a hash of its owner, then 32 random bits.
type mark uint64

func newMark(owner string) mark { return ownerBits(owner) | mark(rand.Uint32()) }

// ownerBits is large and positive, so that it is neither a real resource limit nor "unlimited".
func ownerBits(owner string) mark {
	return (mark(crc32.ChecksumIEEE([]byte(owner)))>>2 | 1<<30) << 32
}

func (m mark) ownedBy(owner string) bool { return m>>32 == ownerBits(owner)>>32 }

// variable is the environment entry that adds m to the marks which this process bears.
func (m mark) variable() string {
	return lineage + "=" + strings.TrimSpace(os.Getenv(lineage)+" "+strconv.FormatUint(uint64(m), 16))
}

// enter records that m's run is in progress.
func (m mark) enter() {
	live.Lock()
	defer live.Unlock()
	live.marks = append(live.marks, m)
	adoptOrphans(true)
}

func (m mark) leave() {
	live.Lock()
	defer live.Unlock()
	live.marks = slices.DeleteFunc(live.marks, func(other mark) bool { return other == m })
	adoptOrphans(len(live.marks) > 0)
}

func (m mark) inProgress() bool {
	live.Lock()
	defer live.Unlock()
	return slices.Contains(live.marks, m)
}

// bears reports whether the process has a mark that is wanted.
func bears(pid int, wanted func(mark) bool) bool {
	if m, ok := indelibleMark(pid); ok && wanted(m) {
		return true
	}
	for entry := range bytes.SplitSeq(environment(pid), []byte{0}) {
		list, ok := bytes.CutPrefix(entry, []byte(lineage+"="))
		if !ok {
			continue
		}
		for field := range bytes.FieldsSeq(list) {
			if m, err := strconv.ParseUint(string(field), 16, 64); err == nil && wanted(mark(m)) {
				return true
			}
		}
	}
	return false
}
