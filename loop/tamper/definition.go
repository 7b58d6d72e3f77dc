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

// definitionConcerns returns a concern for each make target, make variable or package.json script that the change c has
// edited and that the gates depend on. It assumes that the gates also run `make test check` or `npm test`, because a
// gate's script may well do so.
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
	// The definitions after the change are collected as if plain `make` were a gate too. That way, a target or variable
	// is not reported as removed as long as the Makefile's default target still uses it.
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

	// The edited command must keep all the words of the old command. It may gain only file names, each right after
	// another file name. Adding the first file name is not harmless, because the test runner would then run only that
	// file's tests.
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
