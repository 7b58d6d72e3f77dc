// Package secret recognises secrets in text, and masks them. It knows the values of secret variables, the formats of
// vendors' tokens, and private keys. Package leak uses it to check files and commits.
//
// The package uses no regular expressions, so that it costs nothing at start-up and keeps up with an agent's output.
package secret

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Set holds the secret values that a process knows. The zero Set knows no values, but still recognises tokens and
// private keys. A Set is safe for concurrent use.
//
// For speed, a search does not try every offset of a text. It stops at every Nth offset, where N is the field `step`,
// and looks up the four bytes there in an index. The index has the four bytes at each of the first N offsets of every
// value, so the search cannot miss a value.
type Set struct {
	values []value
	// byGroup is the index for finding the secret values in a text. It maps four consecutive bytes to the places near
	// the start of a secret value where those bytes occur.
	byGroup map[uint32][]position
	// filter has a true entry for the hash of each group of four bytes in byGroup. It rules out most other groups
	// faster than a look-up in that map.
	filter [filterSize]bool
	// step is the number of bytes by which a search for the secret values jumps ahead in a text. It is small enough
	// that the search cannot jump over the shortest value.
	step int
	// inValue is true for each byte that occurs in any of the secret values.
	inValue [256]bool
}

// value is one spelling of a secret from an environment variable, such as its plain text or its URL-escaped text.
type value struct {
	text, variable string
	// maskOnly is true for a secret value that is masked in output, but that [Set.Find] does not report. Such a value,
	// for example a development password, may well occur in the project's code too.
	maskOnly bool
}

// position is a place in one of a Set's secret values. It holds the value's index in Set.values, and a byte offset into
// that value.
type position struct{ value, offset int }

const (
	groupSize  = 4
	filterBits = 14
	filterSize = 1 << filterBits
	maxStep    = 32
)

// filterSlot hashes a group of four bytes to an index into the array Set.filter.
func filterSlot(group uint32) uint32 { return group * 2654435761 >> (32 - filterBits) }

// New returns a Set of the secret values that it finds in `environ` and envFiles. The parameter `environ` holds a
// process's variables as NAME=VALUE, and each of envFiles is the text of a .env file.
func New(environ []string, envFiles ...string) *Set {
	s := &Set{byGroup: map[uint32][]position{}, step: maxStep}
	s.add(environ, false)
	for _, text := range envFiles {
		s.add(assignments(text), true)
	}

	for _, v := range s.values {
		s.step = min(s.step, len(v.text)-groupSize+1)
	}
	for i, v := range s.values {
		text := []byte(v.text)
		for offset := range s.step {
			group := binary.LittleEndian.Uint32(text[offset:])
			s.byGroup[group] = append(s.byGroup[group], position{i, offset})
			s.filter[filterSlot(group)] = true
		}
		for _, b := range text {
			s.inValue[b] = true
		}
	}
	return s
}

func (s *Set) add(variables []string, fromFile bool) {
	for name, text := range secretsAmong(variables) {
		isWeak := isCommon(text) || fromFile && !looksRandom(text)
		for _, form := range forms(text) {
			if !slices.ContainsFunc(s.values, func(v value) bool { return v.text == form }) {
				s.values = append(s.values, value{form, name, isWeak})
			}
		}
	}
}

// Match is a secret in a text.
type Match struct {
	Start, End int
	// Kind describes the secret without revealing it, as in "a GitHub token" or "the value of $NPM_TOKEN".
	Kind string
	// IsValue says that the secret is the value of a variable.
	IsValue bool
	// IsKey says that the secret is a private key.
	IsKey    bool
	maskOnly bool
}

// Find returns the secrets in `text` that must not be published, ordered by their start. Matches may overlap. It leaves
// out weak values that are only masked, such as a development password, and short matches inside a longer word.
func (s *Set) Find(text []byte) []Match {
	found := slices.Concat(s.findValues(text), findTokens(text), findKeys(text))
	return inOrder(slices.DeleteFunc(found, func(m Match) bool { return m.maskOnly || isInsideWord(text, m) }))
}

// isInsideWord reports whether a match is short and has a letter or digit right next to it. Such a match is probably a
// chance part of a longer word, such as a checksum, and not the secret.
func isInsideWord(text []byte, m Match) bool {
	const short = 12
	inWord := m.Start > 0 && isAlphanumeric(text[m.Start-1]) || m.End < len(text) && isAlphanumeric(text[m.End])
	return m.End-m.Start < short && inWord
}

func inOrder(matches []Match) []Match {
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(a.Start, b.Start) })
	return matches
}

// findValues finds the set's values in text. Its cost hardly depends on the number of values.
func (s *Set) findValues(text []byte) []Match {
	if len(s.values) == 0 {
		return nil
	}
	var found []Match
	for at := 0; at+groupSize <= len(text); at += s.step {
		group := binary.LittleEndian.Uint32(text[at:])
		if !s.filter[filterSlot(group)] {
			continue
		}
		for _, p := range s.byGroup[group] {
			v := s.values[p.value]
			start := at - p.offset
			if start >= 0 && hasPrefix(text[start:], v.text) {
				found = append(found, Match{
					Start: start, End: start + len(v.text), Kind: "the value of $" + v.variable,
					IsValue: true, maskOnly: v.maskOnly,
				})
			}
		}
	}
	return found
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}
