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

// marksVariable is the name of the environment variable that lists a process's marks. There is one mark for each call
// of [Run] that the process descends from, and the outermost comes first.
const marksVariable = "RALPH_LINEAGE"

// mark is a number that identifies one call of [Run], and that the command's processes inherit. Its upper 32 bits are a
// hash of [Command.Owner], and its lower 32 bits are random.
type mark uint64

func newMark(owner string) mark { return ownerBits(owner) | mark(rand.Uint32()) }

// ownerBits hashes a [Command.Owner] into the upper 32 bits of a [mark]. On Linux a mark is stored in one of a
// process's resource limits. The result is always large and positive, so that a mark cannot be mistaken for a real
// limit or for "unlimited".
func ownerBits(owner string) mark {
	return (mark(crc32.ChecksumIEEE([]byte(owner)))>>2 | 1<<30) << 32
}

func (m mark) ownedBy(owner string) bool { return m>>32 == ownerBits(owner)>>32 }

// variable returns the environment entry for a command: the marks that this process has inherited, followed by m.
func (m mark) variable() string {
	return marksVariable + "=" + strings.TrimSpace(os.Getenv(marksVariable)+" "+strconv.FormatUint(uint64(m), 16))
}

// register records that the call of [Run] with this mark is in progress. As long as any such call is in progress, this
// process becomes the parent of any descendant whose own parent dies, if the system allows that.
func (m mark) register() {
	runsInProgress.Lock()
	defer runsInProgress.Unlock()
	runsInProgress.marks = append(runsInProgress.marks, m)
	adoptOrphans(true)
}

func (m mark) unregister() {
	runsInProgress.Lock()
	defer runsInProgress.Unlock()
	runsInProgress.marks = slices.DeleteFunc(runsInProgress.marks, func(other mark) bool { return other == m })
	adoptOrphans(len(runsInProgress.marks) > 0)
}

func (m mark) inProgress() bool {
	runsInProgress.Lock()
	defer runsInProgress.Unlock()
	return slices.Contains(runsInProgress.marks, m)
}

// hasMark reports whether a process has inherited a [mark] for which `wanted` returns true. ralph stores marks in a
// resource limit and in an environment variable, so hasMark looks in both places.
func hasMark(pid int, wanted func(mark) bool) bool {
	if m, ok := markInLimit(pid); ok && wanted(m) {
		return true
	}
	for entry := range bytes.SplitSeq(environment(pid), []byte{0}) {
		list, ok := bytes.CutPrefix(entry, []byte(marksVariable+"="))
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
