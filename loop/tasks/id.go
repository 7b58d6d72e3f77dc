package tasks

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"ralph/loop"
)

// maxSlug is the largest number of characters that an id takes from a title.
const maxSlug = 28

// baseID returns the id that the file gives the task, or an id made from the task's title if the file gives none. This
// is the task's final id unless another task has the same one.
func (it *item) baseID() string {
	if it.givenID != "" {
		return it.givenID
	}
	title := norm.NFC.String(it.Title)
	full := []rune(strings.Join(wordsAsWritten(title), "-"))
	if len(full) > 0 && len(full) <= maxSlug {
		return string(full)
	}
	short := string(full[:min(len(full), maxSlug-4)])
	if i := strings.LastIndexByte(short, '-'); i > 0 {
		short = short[:i]
	}
	return cmp.Or(short, "task") + "-" + shortHash(title)
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:2])
}

// assignIDs gives every item a unique id. If several tasks have the same [item.baseID], each gets a hash of what it
// asks for as a suffix, so that reordering the list does not change their ids. Tasks whose ids are still equal are
// numbered. Items with mustBeUnique keep their id, and it is an error if two of them have the same one.
func assignIDs(items []*item) {
	first := make(map[string]*item, len(items))
	differ := map[string]bool{}
	taken := make(map[string]int, len(items))
	for _, it := range items {
		it.ID = it.baseID()
		if twin, ok := first[it.ID]; !ok {
			first[it.ID] = it
		} else if twin.mustBeUnique && it.mustBeUnique {
			it.err = loop.Problemf("two tasks have the id %q", loop.Headline(it.ID)).Fix("give each its own")
		} else if twin.requirements != it.requirements {
			differ[it.ID] = true
		}
		if strings.HasPrefix(it.ID, "@") || len(it.ID) > 200 || strings.ContainsFunc(it.ID, unicode.IsControl) {
			it.err = fmt.Errorf("%s: an id is one line of at most 200 bytes that does not start with @", it.label())
		}
		if it.mustBeUnique {
			taken[it.ID] = 1
		}
	}

	for _, it := range items {
		if it.mustBeUnique {
			continue
		}
		if differ[it.ID] {
			it.ID += "-" + shortHash(it.requirements)
		}
		// A number is appended until the id is free. The numbered id must also differ from the [item.baseID] of every
		// other task.
		base := it.ID
		for taken[it.ID] > 0 || it.ID != base && first[it.ID] != nil {
			taken[base]++
			it.ID = base + "-" + strconv.Itoa(taken[base])
		}
		taken[it.ID] = 1
	}
}
