package tasks

import (
	"slices"
	"strings"
)

// A Part is the content of a task file under one heading or label.
type Part struct {
	// Text is the prose under the heading or label, without list markers, fenced code or comments.
	Text string
	// Items is the number of outermost list items in the part, and Code is the number of words in its code fences.
	Items, Code int
}

// Parts splits Markdown at each heading or "Label:" line that has one of the labels, in upper or lower case. The result
// maps each label that was found to the content under it. The text before the first label is under the key "".
func Parts(markdown string, labels ...string) map[string]Part {
	lines := map[string][]line{}
	current := ""
	for _, l := range scan("", markdown).lines {
		name, value, colon := strings.Cut(l.text, ":")
		at := slices.IndexFunc(labels, func(label string) bool { return len(name) <= 40 && fold(label) == fold(name) })
		if at >= 0 && !l.literal && l.indent < 2 && (colon || l.level > 0 || strings.HasPrefix(name, "**")) {
			current = labels[at]
			l = line{text: strings.TrimLeft(value, "*_ ")}
		}
		lines[current] = append(lines[current], l)
	}

	parts := make(map[string]Part, len(lines))
	for label, lines := range lines {
		parts[label] = partOf(lines)
	}
	return parts
}

func partOf(lines []line) Part {
	var part Part
	var prose []string
	outermost := -1
	for _, l := range lines {
		if l.role == roleFenced {
			part.Code += len(strings.Fields(l.text))
		} else if !l.literal {
			prose = append(prose, l.text)
		}
		if l.isListItem && (outermost < 0 || l.indent <= outermost) {
			part.Items++
			outermost = l.indent
		}
	}
	part.Text = strings.TrimSpace(strings.Join(prose, "\n"))
	return part
}
