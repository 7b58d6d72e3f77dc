package tasks

import (
	"path"
	"slices"
	"strings"
)

// The fields of a Markdown task that ralph reads. Any other has no name.
const (
	fieldStatus = "status"
	fieldNotes  = "notes"
	fieldNeeds  = "needs"
	// fieldDependencies may name libraries as well as tasks.
	fieldDependencies = "dependencies"
	fieldFiles        = "files"
	fieldVerify       = "verify"
)

// A field is a labelled part of a task: "**Files:** a.go", or a heading and what is below it.
type field struct {
	name string
	// value is the rest of the label's line, and at its offset.
	value string
	at    int
	// lines starts with the label's.
	lines []line
}

// labelOf reads the label with which l starts. It reports a bold label that
// it does not know too, because that ends the field before it.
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
	f.at = l.at + len(l.text) - len(f.value)
	switch fold(label) {
	case "status":
		if bold && !l.bullet || readsAsStatus(f.value) {
			f.name = fieldStatus
		}
	case "note", "notes", "completionnotes", "completionnote", "blocked", "blockedreason":
		f.name = fieldNotes
	case "dependson", "depends", "blockedby":
		f.name = fieldNeeds
	case "dependencies":
		f.name = fieldDependencies
	case "files":
		f.name = fieldFiles
	case "verify":
		f.name = fieldVerify
	}
	return f, f.name != "" || bold && !l.bullet
}

// cutAtColon cuts text at its first colon, which Chinese and Japanese keyboards type in full width.
func cutAtColon(text string) (before, after string, found bool) {
	before, after, found = strings.Cut(text, ":")
	if wide := strings.Index(before, "："); wide >= 0 {
		return text[:wide], text[wide+len("："):], true
	}
	return before, after, found
}

// fieldAt reads the field that starts at the first of lines, if one does.
func fieldAt(lines []line) (field, bool) {
	head := &lines[0]
	f, ok := labelOf(head)
	if !ok || f.name == "" {
		return field{}, false
	}
	n := 1
	for n < len(lines) && f.holds(head, &lines[n]) && (f.name != fieldStatus || f.value == "" && n == 1) {
		n++
	}
	if f.lines = lines[:n]; f.name == fieldStatus && n == 2 {
		f.value, f.at = lines[1].text, lines[1].at
		if lines[1].literal || lines[1].mark != "" || !readsAsStatus(f.value) {
			return field{}, false
		}
	}
	return f, true
}

// holds reports whether l goes on with the field whose label is on head.
func (f field) holds(head, l *line) bool {
	_, labelled := labelOf(l)
	switch {
	case head.level > 0 && f.name == fieldNotes:
		return l.level == 0 || l.level > head.level
	case l.level > 0 || l.mark != "" && f.name != fieldVerify && l.indent <= head.indent:
		return false
	case l.indent > head.indent && head.level == 0:
		return true
	case labelled || head.bullet:
		return false
	case f.name == fieldNotes:
		return f.value == "" || !l.afterBlank
	}
	return f.value == "" && (head.level > 0 || l.bullet || l.literal || !l.afterBlank)
}

// values returns the field's value and the lines below it that are not code.
func (f field) values() []string {
	values := []string{f.value}
	for _, l := range f.lines[1:] {
		if !l.literal {
			values = append(values, l.text)
		}
	}
	return slices.DeleteFunc(values, meansNone)
}

// commands returns the field's commands: code that stands alone or is expected
// to pass, and text that can be nothing else. Prose is left to the agent and the critic.
func (f field) commands(p *page) []string {
	var found []string
	for _, value := range f.values() {
		parts := strings.Split(value, "`")
		if len(parts) < 3 {
			if isCommand(value) {
				found = append(found, value)
			}
			continue
		}
		var code, after []string
		for i := 1; i+1 < len(parts); i += 2 {
			code, after = append(code, strings.TrimSpace(parts[i])), append(after, parts[i+1])
		}
		lead, rest := fold(parts[0]), strings.Join(after, " ")
		if describes(strings.TrimSpace(rest), f.name != fieldVerify || isCommand(code[0])) {
			rest = ""
		}
		standsAlone := (lead == "" || lead == "run") && (len(code) == 1 || fold(rest) == "")
		for _, command := range code {
			if command != "" && meansSuccess(rest) && (isCommand(command) || standsAlone) {
				found = append(found, command)
			}
		}
	}
	for i := 1; i < len(f.lines); i++ {
		start := i
		for i < len(f.lines) && f.lines[i].role == roleFenced {
			i++
		}
		if script := strings.TrimPrefix(p.plain(f.lines[start:i]), "$ "); i-start > 1 {
			found = append(found, "set -e\n"+strings.ReplaceAll(script, "\n$ ", "\n"))
		} else if script != "" {
			found = append(found, script)
		}
	}
	return found
}

// describes reports whether a remark after code only says what that is for: it
// stands in brackets or, after a sure command, follows a dash or colon, and it
// expects no failure and no fruitless search.
func describes(remark string, sure bool) bool {
	expects := func(phrase string) bool { return strings.Contains(strings.ToLower(remark), phrase) }
	return (strings.HasPrefix(remark, "(") || sure && strings.IndexAny(remark, "-–—:#") == 0) &&
		!slices.ContainsFunc([]string{"fail", "nothing", "empty", "no match", "no result", "no output"}, expects)
}

// isCommand reports whether text, which is not marked as code, starts like a shell command.
func isCommand(text string) bool {
	program, args, _ := strings.Cut(text, " ")
	if next, _, more := strings.Cut(args, " "); more && slices.Contains([]string{"sure", "to", "that", "the"}, next) {
		return false
	}
	return strings.HasPrefix(program, "./") || slices.Contains([]string{
		"make", "just", "go", "cargo", "npm", "npx", "pnpm", "yarn", "bun", "node", "deno", "python", "python3",
		"pytest", "uv", "sh", "bash", "test", "[", "grep", "cd", "true", "false", "mvn", "gradle",
		"dotnet", "bundle", "ruff", "tsc", "golangci-lint",
	}, program)
}

// references splits the value of "Depends on" into names of tasks.
func references(value string) []string {
	var names []string
	separators := strings.NewReplacer(";", ",", "，", ",", "、", ",", " and ", ",", " & ", ",")
	for name := range strings.SplitSeq(separators.Replace(withoutRemarks(value)), ",") {
		if _, target, ok := strings.Cut(name, "]("); ok {
			target, _, _ = strings.Cut(target, ")")
			name = path.Base(target)
		}
		if name = strings.Trim(name, " \t`*_."); strings.HasSuffix(name, ".md") {
			name = path.Base(name)
		}
		if !meansNone(name) {
			names = append(names, name)
		}
	}
	return names
}

// namesATask tells "Task 3" and "003-parser" from "react 18".
func namesATask(name string) bool {
	first, _, _ := strings.Cut(name, " ")
	return strings.IndexAny(first, "#0123456789") == 0 || isTaskID(first) ||
		fold(first) == "task" || fold(first) == "tasks"
}

// withoutRemarks removes each " (remark)".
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

// paths returns the paths in the value of "Files": its code, or else the words
// that stand alone or look like one.
func paths(value string) []string {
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
