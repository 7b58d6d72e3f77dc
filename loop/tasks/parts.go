package tasks

import (
	"maps"
	"slices"
	"strings"
)

// TaskFiles returns the path of each task's own file, by id, even if that file is missing.
func (l *List) TaskFiles() map[string]string { return maps.Clone(l.taskFiles) }

func taskFilesOf(doc *document) map[string]string {
	files := map[string]string{}
	for _, it := range doc.items {
		if it.taskFile != "" {
			files[it.ID] = it.taskFile
		}
	}
	return files
}

// A Part is what a task file has under one label.
type Part struct {
	// Text is its prose, without the label, list markers, code fences or comments.
	Text string
	// Items counts its outermost list items, and Code the words in its code fences.
	Items, Code int
}

// Parts splits Markdown at the headings and "Label:" lines that bear one of
// labels, in any case. What comes before the first is under "".
func Parts(markdown string, labels ...string) map[string]Part {
	lines := map[string][]line{}
	current := ""
	for _, l := range scan("", markdown).lines {
		name, value, colon := strings.Cut(l.text, ":")
		at := slices.IndexFunc(labels, func(label string) bool { return len(name) <= 40 && fold(label) == fold(name) })
		if at >= 0 && !l.literal && l.indent < 2 && (colon || l.level > 0 || strings.HasPrefix(name, "**")) {
			current, l = labels[at], line{text: strings.TrimLeft(value, "*_ ")}
		}
		lines[current] = append(lines[current], l)
	}
	parts := make(map[string]Part, len(lines))
	for label, lines := range lines {
		var part Part
		var prose []string
		outermost := -1
		for _, l := range lines {
			if l.role == roleFenced {
				part.Code += len(strings.Fields(l.text))
			} else if !l.literal {
				prose = append(prose, l.text)
			}
			if l.bullet && (outermost < 0 || l.indent <= outermost) {
				part.Items, outermost = part.Items+1, l.indent
			}
		}
		part.Text = strings.TrimSpace(strings.Join(prose, "\n"))
		parts[label] = part
	}
	return parts
}
