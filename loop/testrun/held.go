package testrun

import (
	"maps"
	"slices"
	"strings"
)

const (
	maxHeldOfTest = 256 << 10
	maxHeld       = 8 << 20
)

// held keeps what tests have printed until it is known whether they failed. Of a long output it keeps the end.
type held struct {
	byTest map[string][]byte
	size   int
}

func (h *held) add(test, text string) {
	if h.size > maxHeld {
		return
	}
	if h.byTest == nil {
		h.byTest = map[string][]byte{}
	}
	output := h.byTest[test]
	h.size -= len(output)
	if output = append(output, text...); len(output) > maxHeldOfTest {
		output = append(output[:0], output[len(output)-maxHeldOfTest/2:]...)
	}
	h.size += len(output)
	h.byTest[test] = output
}

func (h *held) release(test string) string {
	output := h.byTest[test]
	delete(h.byTest, test)
	h.size -= len(output)
	return string(output)
}

// releaseAll returns the output of the tests that never ended.
func (h *held) releaseAll() string {
	var all strings.Builder
	for _, test := range slices.Sorted(maps.Keys(h.byTest)) {
		all.WriteString(h.release(test))
	}
	return all.String()
}
