package loop

import (
	"slices"
	"strconv"
	"strings"
)

// Issues names issues on GitHub, by their numbers or by a label.
type Issues struct {
	// Numbers holds the issues' numbers in ascending order, separated by commas.
	Numbers string `json:"numbers,omitempty"`
	Label   string `json:"label,omitempty"`
}

// IssuesOf returns the Issues value for the given numbers or label. The order of the numbers and any repeats make no
// difference.
func IssuesOf(numbers []int, label string) Issues {
	var words []string
	for _, number := range slices.Compact(slices.Sorted(slices.Values(numbers))) {
		words = append(words, strconv.Itoa(number))
	}
	return Issues{strings.Join(words, ","), label}
}

// IsZero reports whether no issue is named.
func (i Issues) IsZero() bool { return i == Issues{} }

// Each returns the issues' numbers.
func (i Issues) Each() []int {
	var numbers []int
	for word := range strings.FieldsFuncSeq(i.Numbers, func(r rune) bool { return r == ',' }) {
		number, _ := strconv.Atoi(word)
		numbers = append(numbers, number)
	}
	return numbers
}

// String names the issues for a person.
func (i Issues) String() string {
	switch {
	case i.Label != "":
		return "the issues labelled " + Headline(i.Label)
	case strings.Contains(i.Numbers, ","):
		return "issues " + Abbreviate(strings.Split(i.Numbers, ","))
	}
	return "issue " + i.Numbers
}

// Closes returns the line, such as "Closes #7", with which a commit or a pull request closes an issue once it is
// merged.
func Closes(issue int) string { return "Closes #" + strconv.Itoa(issue) }

const importedPrefix = ".ralph/runs/github-"

// ImportedList returns the path of the task list that ralph makes from GitHub's issues or from a pull request. The
// parameter `source` identifies those, and the same `source` always gives the same path.
func ImportedList(source string) string { return importedPrefix + checksum([]byte(source)) + ".jsonl" }

// IsImported reports whether the task list at the path `list` is one that ralph has made from GitHub's issues or from a
// pull request. ralph ignores edits to such a file, and uses only its trusted copy.
func IsImported(list string) bool { return strings.HasPrefix(list, importedPrefix) }
