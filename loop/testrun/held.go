package testrun

import (
	"maps"
	"slices"
	"strings"
)

// These are the limits, in bytes, on the output that is held for one test and for all tests together.
const (
	maxHeldPerTest = 256 << 10
	maxHeld        = 8 << 20
)

// A heldOutput keeps what tests have printed until it is known whether they failed. If a test prints too much, only
// the end is kept.
type heldOutput struct {
	byTest map[string][]byte
	size   int
}

func (h *heldOutput) add(test, text string) {
	if h.size > maxHeld {
		return
	}
	if h.byTest == nil {
		h.byTest = map[string][]byte{}
	}
	output := h.byTest[test]
	h.size -= len(output)
	output = append(output, text...)
	if len(output) > maxHeldPerTest {
		output = append(output[:0], output[len(output)-maxHeldPerTest/2:]...)
	}
	h.size += len(output)
	h.byTest[test] = output
}

// release returns the output that is held for a test, and forgets it.
func (h *heldOutput) release(test string) string {
	output := h.byTest[test]
	delete(h.byTest, test)
	h.size -= len(output)
	return string(output)
}

// releaseAll returns all the output that is still held, and forgets it. That output comes from tests that never ended.
func (h *heldOutput) releaseAll() string {
	var all strings.Builder
	for _, test := range slices.Sorted(maps.Keys(h.byTest)) {
		all.WriteString(h.release(test))
	}
	return all.String()
}
