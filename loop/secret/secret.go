// Package secret recognises secrets in text, and masks them. It knows the values of secret variables, the formats of
// vendors' tokens, and private keys. Package leak applies it to files and commits.
//
// It uses no regular expression, so it costs nothing at start-up and keeps up with an agent's stream.
package secret

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Set holds the secret values that a process knows. The zero Set knows none, and still recognises tokens and keys.
// It is safe for concurrent use.
type Set struct {
	values []value
	// byStart finds the values by each group of four bytes among their first few, and filter rules most groups out.
	byStart map[uint32][]place
	filter  [filterSize]bool
	// step is how far apart two groups of a text may be, so that one of them still lies among those first few.
	step int
	// inValue marks the bytes that occur in any value.
	inValue [256]bool
}

// value is one way of writing the value of a variable.
type value struct {
	text, variable string
	// maskOnly marks a value that a project's code may well share, such as a development password.
	maskOnly bool
}

// place is a position in one of a set's values.
type place struct{ value, offset int }

const (
	groupSize  = 4
	filterBits = 14
	filterSize = 1 << filterBits
	maxStep    = 32
)

func slot(group uint32) uint32 { return group * 2654435761 >> (32 - filterBits) }

// New returns the set of the secrets among a process's variables, which are written as NAME=VALUE,
// and among those in the texts of .env files.
func New(environ []string, envFiles ...string) *Set {
	s := &Set{byStart: map[uint32][]place{}, step: maxStep}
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
			s.byStart[group] = append(s.byStart[group], place{i, offset})
			s.filter[slot(group)] = true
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
	// Kind says what it is, without giving it away: "a GitHub token", "the value of $NPM_TOKEN".
	Kind string
	// IsValue says that it is the value of a variable, and IsKey that it is a private key.
	IsValue, IsKey bool
	maskOnly       bool
}

// Find returns the secrets that text must not be published with, in order. They may overlap.
func (s *Set) Find(text []byte) []Match {
	found := slices.Concat(s.findValues(text), findTokens(text), findKeys(text))
	return inOrder(slices.DeleteFunc(found, func(m Match) bool { return m.maskOnly || isByChance(text, m) }))
}

// isByChance reports whether a short value is only a part of a longer word, such as a checksum.
func isByChance(text []byte, m Match) bool {
	const short = 12
	inWord := m.Start > 0 && isAlphanumeric(text[m.Start-1]) || m.End < len(text) && isAlphanumeric(text[m.End])
	return m.End-m.Start < short && inWord
}

func inOrder(matches []Match) []Match {
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(a.Start, b.Start) })
	return matches
}

// findValues looks at one group of bytes in every step, so its cost does not depend on the number of values.
func (s *Set) findValues(text []byte) []Match {
	if len(s.values) == 0 {
		return nil
	}
	var found []Match
	for at := 0; at+groupSize <= len(text); at += s.step {
		group := binary.LittleEndian.Uint32(text[at:])
		if !s.filter[slot(group)] {
			continue
		}
		for _, p := range s.byStart[group] {
			v, start := s.values[p.value], at-p.offset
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
