package gate

import (
	"io/fs"
	"path"
	"strings"
)

// A makefile is the rules and variables of a Makefile. Conditions are not
// evaluated: all their branches count.
type makefile struct {
	rules     map[string]*rule
	variables map[string]string
	first     string
}

type rule struct{ needs, recipe []string }

func findMakefile(fsys fs.FS, dir string) string {
	// Listed, not looked up: on macOS "makefile" would also find "Makefile".
	entries, _ := fs.ReadDir(fsys, dir)
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		for _, entry := range entries {
			if entry.Name() == name {
				return path.Join(dir, name)
			}
		}
	}
	return ""
}

func parseMakefile(text string) *makefile {
	m := &makefile{rules: map[string]*rule{}, variables: map[string]string{}}
	var current []*rule
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		if line[0] == '\t' {
			addRecipe(current, line)
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		at := strings.IndexAny(line, ":=")
		if at < 0 {
			continue
		}
		names, rest := strings.Fields(strings.TrimRight(line[:at], "?+! ")), strings.TrimLeft(line[at:], ":")
		if value, assigns := strings.CutPrefix(rest, "="); assigns && len(names) > 0 {
			name := names[len(names)-1] // after any "export" or "override"
			m.variables[name] = strings.TrimSpace(m.variables[name] + " " + strings.TrimSpace(value))
			current = nil
			continue
		}
		needs, recipe, _ := strings.Cut(rest, ";")
		current = nil
		for _, name := range names[:min(len(names), maxTargets)] {
			if m.rules[name] == nil {
				m.rules[name] = &rule{}
			}
			if m.first == "" && !strings.HasPrefix(name, ".") {
				m.first = name
			}
			m.rules[name].needs = append(m.rules[name].needs, strings.Fields(needs)...)
			current = append(current, m.rules[name])
		}
		addRecipe(current, recipe)
	}
	return m
}

// maxTargets is how many targets of one rule are read.
const maxTargets = 32

func addRecipe(rules []*rule, line string) {
	if line = strings.Join(strings.Fields(strings.TrimLeft(line, "\t @+")), " "); line != "" && line[0] != '#' {
		for _, r := range rules {
			r.recipe = append(r.recipe, line)
		}
	}
}

// expand fills in the variables of text, and calls used with the name of each.
// What it cannot know is left as a shell variable.
func (m *makefile) expand(text string, used func(name string)) string {
	var out strings.Builder
	for budget := 256; budget > 0 && len(text) <= maxLine; budget-- {
		before, rest, found := strings.Cut(text, "$")
		end := strings.IndexAny(rest, ")}")
		if !found {
			break
		}
		out.WriteString(before)
		if strings.IndexAny(rest, "({") != 0 || end < 0 {
			out.WriteByte('$')
			text = strings.TrimPrefix(rest, "$")
			continue
		}
		name := rest[1:end]
		value, known := m.variables[name]
		switch {
		case known:
			used(name)
		case name == "MAKE":
			value = "make"
		case name == "CURDIR", name == "PWD":
			value = "."
		case name == "SHELL":
			value = "sh"
		default:
			value = "$$unknown"
		}
		text = value + rest[end+1:]
	}
	return out.String() + text
}
