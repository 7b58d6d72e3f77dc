package tamper

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/proc"
)

// DefinesGates reports whether a file is a Makefile or a package.json, whose targets or scripts a gate may run.
func DefinesGates(file string) bool {
	names := []string{"Makefile", "makefile", "GNUmakefile", "package.json"}
	return slices.Contains(names, path.Base(file)) || path.Ext(file) == ".mk"
}

// definitionsIn returns the make targets, make variables and package.json scripts in one file that the gates depend on.
// The parameter `data` is the file's content, and no other file is read.
func definitionsIn(file string, data []byte, gates []loop.Gate) map[gate.Definition]string {
	return gate.Definitions(fstest.MapFS{file: {Data: data}}, gates)
}

// definitionConcerns returns a concern for each edited make target, make variable or package.json script that the gates
// depend on. It also covers the usual targets and scripts for tests, because a gate's own script may well run those.
func definitionConcerns(c Change, gates []loop.Gate, gateText string) []string {
	dir, base := path.Split(c.Path)
	if !DefinesGates(c.Path) || base != "package.json" && !containsAny(gateText, "make", "MAKE") {
		return nil
	}
	if c.Before == nil {
		if base == "GNUmakefile" || base == "makefile" {
			return []string{c.Path + " is new, and make reads it in place of any Makefile"}
		}
		return nil
	}

	usual := "npm test"
	if base != "package.json" {
		usual = "make -f " + proc.Quote(base) + " test check"
	}
	gates = append(slices.Clone(gates), loop.Gate{Command: "cd " + proc.Quote("./"+dir) + " && " + usual})
	before := definitionsIn(c.Path, c.Before, gates)
	// In the new version of the file, the Makefile's default target counts as one more gate. So a target or variable
	// that the gates have stopped using is not reported as removed if the default target still uses it.
	after := definitionsIn(c.Path, c.After, append(gates, loop.Gate{Command: "make -f " + proc.Quote(c.Path)}))

	var concerns []string
	for d, was := range before {
		now, kept := after[d]
		if d.File != c.Path || !kept && was == "" || kept && onlyGrew(d, was, now) {
			continue
		}
		concerns = append(concerns,
			fmt.Sprintf("%s changed the %s `%s`, which the checks rest on", c.Path, d.Kind, loop.Headline(d.Name)))
	}
	slices.Sort(concerns)
	return concerns
}

// onlyGrew reports whether the edit of a definition from the text `was` to the text `now` is harmless. It is harmless
// if the definition is unchanged, or has only gained prerequisites or files to test. It is also harmless to replace
// npm's placeholder test script with a real test runner.
func onlyGrew(d gate.Definition, was, now string) bool {
	if d.Kind == "script" && strings.Contains(was, "no test specified") {
		return containsAny(now, "test", "jest", "mocha", "ava", "tap") && !containsAny(now, "echo", "||")
	}
	if d.Kind == "target" {
		var oldPrerequisites, newPrerequisites string
		oldPrerequisites, was, _ = strings.Cut(was, "\n")
		newPrerequisites, now, _ = strings.Cut(now, "\n")
		if len(subtract(strings.Fields(oldPrerequisites), strings.Fields(newPrerequisites))) > 0 {
			return false
		}
	}

	// The new command must keep every old word, and may add only a file that follows another file. A test runner that
	// is given its first file would run only that file's tests, and so fewer than before.
	rest := strings.Fields(was)
	afterFile := false
	for _, word := range strings.Fields(now) {
		isFile := len(path.Ext(word)) > 1 && !strings.ContainsAny(word, "=;|&>") && word[0] != '-'
		if len(rest) > 0 && rest[0] == word {
			rest = rest[1:]
		} else if !isFile || !afterFile {
			return false
		}
		afterFile = isFile
	}
	return len(rest) == 0 && strings.Count(was, "\n") == strings.Count(now, "\n")
}
