package tasks

import (
	"path"
	"slices"
	"strings"
)

// These are the names of the fields of a Markdown task that ralph reads. Every other field has the name "".
const (
	fieldStatus    = "status"
	fieldNotes     = "notes"
	fieldDependsOn = "needs"
	// fieldDependencies is a "Dependencies" field, which may name libraries as well as tasks.
	fieldDependencies = "dependencies"
	fieldFiles        = "files"
	fieldVerify       = "verify"
)

// A field is a labelled part of a Markdown task, such as "**Files:** a.go" or a heading with the text below it.
type field struct {
	name string
	// value is the text after the label on the same line, and valueStart is the offset of that text.
	value      string
	valueStart int
	// lines holds all lines of the field, starting with the line of the label.
	lines []line
}

// labelOf returns the field that starts on a line with a label such as "**Files:**", and reports whether there is one.
// An unknown label in bold gives a field with no name, because such a label still ends the previous field.
func labelOf(l *line) (f field, ok bool) {
	if l.literal || l.mark != "" {
		return field{}, false
	}
	label, value, colon := cutAtColon(l.text)
	bold := strings.HasPrefix(label, "**") || strings.HasPrefix(label, "__")
	if len(label) > 40 || !colon && l.level == 0 && (!bold || !strings.HasSuffix(label, label[:2])) {
		return field{}, false
	}
	if bold && strings.Count(label, label[:2]) == 1 {
		value = strings.TrimPrefix(value, label[:2])
	}
	f.value = strings.TrimSpace(value)
	f.valueStart = l.textStart + len(l.text) - len(f.value)

	switch fold(label) {
	case "status":
		if bold && !l.isListItem || readsAsStatus(f.value) {
			f.name = fieldStatus
		}
	case "note", "notes", "completionnotes", "completionnote", "blocked", "blockedreason":
		f.name = fieldNotes
	case "dependson", "depends", "blockedby":
		f.name = fieldDependsOn
	case "dependencies":
		f.name = fieldDependencies
	case "files":
		f.name = fieldFiles
	case "verify":
		f.name = fieldVerify
	}
	return f, f.name != "" || bold && !l.isListItem
}

// cutAtColon cuts text at its first colon. That may be a full-width colon, as Chinese and Japanese keyboards type it.
func cutAtColon(text string) (before, after string, found bool) {
	before, after, found = strings.Cut(text, ":")
	if wide := strings.Index(before, "："); wide >= 0 {
		return text[:wide], text[wide+len("："):], true
	}
	return before, after, found
}

// fieldAt reads the field that starts at lines[0]. It reports false if no field that ralph knows starts there.
func fieldAt(lines []line) (field, bool) {
	head := &lines[0]
	f, ok := labelOf(head)
	if !ok || f.name == "" {
		return field{}, false
	}

	// A field can continue on the lines below its label. A Status field may use only the next line, and only if its
	// label has no value after it.
	n := 1
	for n < len(lines) && f.continuesIn(head, &lines[n]) && (f.name != fieldStatus || f.value == "" && n == 1) {
		n++
	}
	f.lines = lines[:n]
	if f.name == fieldStatus && n == 2 {
		f.value = lines[1].text
		f.valueStart = lines[1].textStart
		if lines[1].literal || lines[1].mark != "" || !readsAsStatus(f.value) {
			return field{}, false
		}
	}
	return f, true
}

// continuesIn reports whether the line l is still part of the field. The parameter `head` is the line with the field's
// label.
func (f field) continuesIn(head, l *line) bool {
	_, labelled := labelOf(l)
	switch {
	case head.level > 0 && f.name == fieldNotes:
		return l.level == 0 || l.level > head.level
	case l.level > 0 || l.mark != "" && f.name != fieldVerify && l.indent <= head.indent:
		return false
	case l.indent > head.indent && head.level == 0:
		return true
	case labelled || head.isListItem:
		return false
	case f.name == fieldNotes:
		return f.value == "" || !l.afterBlank
	}
	return f.value == "" && (head.level > 0 || l.isListItem || l.literal || !l.afterBlank)
}

// values returns the text after the field's label, followed by the text of each further line of the field. It leaves
// out lines of code, and texts such as "none".
func (f field) values() []string {
	values := []string{f.value}
	for _, l := range f.lines[1:] {
		if !l.literal {
			values = append(values, l.text)
		}
	}
	return slices.DeleteFunc(values, meansNone)
}

// dependencyNamesIn splits the value of a "Depends on" field into names of tasks.
func dependencyNamesIn(value string) []string {
	var names []string
	separators := strings.NewReplacer(";", ",", "，", ",", "、", ",", " and ", ",", " & ", ",")
	for name := range strings.SplitSeq(separators.Replace(withoutRemarks(value)), ",") {
		if _, target, ok := strings.Cut(name, "]("); ok {
			target, _, _ = strings.Cut(target, ")")
			name = path.Base(target)
		}
		name = strings.Trim(name, " \t`*_.")
		if strings.HasSuffix(name, ".md") {
			name = path.Base(name)
		}
		if !meansNone(name) {
			names = append(names, name)
		}
	}
	return names
}

// namesATask reports whether a dependency looks like a task ("Task 3", "003-parser") and not a library ("react 18").
func namesATask(name string) bool {
	first, _, _ := strings.Cut(name, " ")
	return strings.IndexAny(first, "#0123456789") == 0 || isTaskID(first) ||
		fold(first) == "task" || fold(first) == "tasks"
}

// withoutRemarks returns text without its remarks in round brackets.
func withoutRemarks(text string) string {
	var kept strings.Builder
	for {
		before, inside, _ := strings.Cut(text, " (")
		_, after, closed := strings.Cut(inside, ")")
		if !closed {
			return kept.String() + text
		}
		kept.WriteString(before)
		text = after
	}
}

// pathsIn returns the paths in the value of a "Files" field. If the value has text in backticks, that text is the
// paths. Otherwise a path is a word that stands alone between commas, or that has a dot or a slash in it.
func pathsIn(value string) []string {
	var found []string
	if parts := strings.Split(value, "`"); len(parts) >= 3 {
		for i := 1; i+1 < len(parts); i += 2 {
			found = append(found, strings.TrimSpace(parts[i]))
		}
		return slices.DeleteFunc(found, func(name string) bool { return name == "" })
	}
	for part := range strings.SplitSeq(withoutRemarks(value), ",") {
		names := strings.Fields(part)
		for _, name := range names {
			name = strings.TrimRight(name, ".:;")
			if name != "" && (len(names) == 1 || strings.ContainsAny(name, "./")) {
				found = append(found, name)
			}
		}
	}
	return found
}
