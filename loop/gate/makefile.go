package gate

import (
	"io/fs"
	"path"
	"strings"
)

// A makefile holds the rules and variables of a Makefile. Conditions are not evaluated: every branch is read.
type makefile struct {
	rules       map[string]*rule
	variables   map[string]string
	firstTarget string
}

type rule struct{ prerequisites, recipe []string }

func findMakefile(fsys fs.FS, dir string) string {
	// The folder is listed because a lookup would ignore case on macOS, and find "Makefile" under the name "makefile".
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
		// The first colon or equals sign decides whether the line is a rule or an assignment.
		at := strings.IndexAny(line, ":=")
		if at < 0 {
			continue
		}
		names := strings.Fields(strings.TrimRight(line[:at], "?+! "))
		rest := strings.TrimLeft(line[at:], ":")
		current = nil
		if value, assigns := strings.CutPrefix(rest, "="); assigns && len(names) > 0 {
			name := names[len(names)-1] // Any words before the name are "export" or "override".
			m.variables[name] = strings.TrimSpace(m.variables[name] + " " + strings.TrimSpace(value))
			continue
		}

		prerequisites, recipe, _ := strings.Cut(rest, ";")
		for _, name := range names[:min(len(names), maxTargets)] {
			if m.rules[name] == nil {
				m.rules[name] = &rule{}
			}
			if m.firstTarget == "" && !strings.HasPrefix(name, ".") {
				m.firstTarget = name
			}
			m.rules[name].prerequisites = append(m.rules[name].prerequisites, strings.Fields(prerequisites)...)
			current = append(current, m.rules[name])
		}
		addRecipe(current, recipe)
	}
	return m
}

// maxTargets limits how many targets of a single rule are read.
const maxTargets = 32

func addRecipe(rules []*rule, line string) {
	line = strings.Join(strings.Fields(strings.TrimLeft(line, "\t @+")), " ")
	if line == "" || line[0] == '#' {
		return
	}
	for _, r := range rules {
		r.recipe = append(r.recipe, line)
	}
}

// expand replaces the make variables in `text` with their values. For each of them that the Makefile defines, it calls
// the function `used` with the variable's name. An unknown variable or make function is replaced with the shell
// variable $unknown.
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
