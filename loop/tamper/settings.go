package tamper

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/tidwall/gjson"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/proc"
	"ralph/loop/textfile"
)

// DefinesGates reports whether a file has targets or scripts that a gate may run.
func DefinesGates(file string) bool {
	return slices.Contains([]string{"Makefile", "makefile", "GNUmakefile", "package.json"}, path.Base(file)) || path.Ext(file) == ".mk"
}

// definitionConcerns reports edits to the make targets and package.json scripts
// that the gates run, and to the usual ones, which a gate's script may well run.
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
	before := gate.Definitions(fstest.MapFS{c.Path: {Data: c.Before}}, gates)
	after := gate.Definitions(fstest.MapFS{c.Path: {Data: c.After}}, append(gates, loop.Gate{Command: "make -f " + proc.Quote(c.Path)}))
	var concerns []string
	for d, was := range before {
		if now, kept := after[d]; d.File != c.Path || !kept && was == "" || kept && onlyGrew(d, was, now) {
			continue
		}
		concerns = append(concerns, fmt.Sprintf("%s changed the %s `%s`, which the checks rest on", c.Path, d.Kind, loop.Headline(d.Name)))
	}
	slices.Sort(concerns)
	return concerns
}

// onlyGrew reports whether a definition is the same but for more prerequisites
// or more files, or was npm's placeholder.
func onlyGrew(d gate.Definition, was, now string) bool {
	if d.Kind == "script" && strings.Contains(was, "no test specified") {
		return containsAny(now, "test", "jest", "mocha", "ava", "tap") && !containsAny(now, "echo", "||")
	}
	if d.Kind == "target" {
		var needed, needs string
		needed, was, _ = strings.Cut(was, "\n")
		needs, now, _ = strings.Cut(now, "\n")
		if len(without(strings.Fields(needed), strings.Fields(needs))) > 0 {
			return false
		}
	}
	rest, afterFile := strings.Fields(was), false
	for _, word := range strings.Fields(now) {
		isFile := len(path.Ext(word)) > 1 && !strings.ContainsAny(word, "=;|&>") && word[0] != '-'
		if len(rest) > 0 && rest[0] == word {
			rest = rest[1:]
		} else if !isFile || !afterFile { // the first file would narrow a runner down
			return false
		}
		afterFile = isFile
	}
	return len(rest) == 0 && strings.Count(was, "\n") == strings.Count(now, "\n")
}

// allLinters is the text of a gate that may run any linter.
const allLinters = "lint"

// mayRun reports whether a gate's text names a linter, or something that commonly runs linters.
func mayRun(gateText, linter string) bool {
	return containsAny(gateText, linter, allLinters, " check", "pre-commit", "tox", "nox", "just ", "task ", "turbo")
}

// settingsOf returns a function that picks the settings of tests and checks out of a file, or nil if such a file has
// none. Those of a linter count only if the gates may run it.
func settingsOf(file, gateText string) func(string) []string {
	base := path.Base(file)
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(base, prefix) })
	}
	switch {
	case starts("pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", ".coveragerc", "jest.config.",
		"vitest.config.", "vitest.workspace.", ".mocharc", "playwright.config.", "karma.conf.", "ava.config.", ".nycrc",
		".c8rc", "nextest.toml", ".rspec"),
		starts(".eslintrc", ".eslintignore", "eslint.config.", ".golangci.") && mayRun(gateText, allLinters),
		starts("ruff.toml", ".ruff.toml") && mayRun(gateText, "ruff"),
		starts("mypy.ini") && mayRun(gateText, "mypy"),
		starts(".flake8") && mayRun(gateText, "flake8"):
		return settingLines
	case base == "pyproject.toml", base == "setup.cfg":
		headers := []string{"[tool.pytest", "[tool:pytest", "[tool.coverage", "[coverage:"}
		for _, linter := range []string{"ruff", "mypy", "flake8"} {
			if mayRun(gateText, linter) {
				headers = append(headers, "[tool."+linter, "["+linter)
			}
		}
		return func(text string) []string { return tables(text, headers...) }
	case base == "package.json":
		return func(text string) (settings []string) {
			for _, key := range []string{"jest", "mocha", "ava", "c8", "nyc"} {
				if value := gjson.Get(text, key+`|@pretty:{"sortKeys":true}`); value.Exists() {
					settings = append(settings, settingLines(value.Raw)...)
				}
			}
			return settings
		}
	case starts("vite.config."):
		return func(text string) []string {
			_, test, _ := strings.Cut(text, " test:")
			return settingLines(test)
		}
	case base == "Cargo.toml":
		return linesWith("test=false", "tests=false", "harness=false", "default-members")
	case base == ".npmrc", strings.HasSuffix(file, ".cargo/config.toml"):
		return linesWith("script-shell", "runner=")
	}
	return nil
}

// settingLines returns the lines that are not comments, without white space.
func settingLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.Join(strings.Fields(line), "")
		if line != "" && line[0] != '#' && line[0] != ';' && !strings.HasPrefix(line, "//") {
			lines = append(lines, line)
		}
	}
	return lines
}

// tables returns the lines of the TOML or INI tables that start with one of headers.
func tables(text string, headers ...string) []string {
	inside := false
	return slices.DeleteFunc(settingLines(text), func(line string) bool {
		if line[0] == '[' {
			inside = slices.ContainsFunc(headers, func(header string) bool { return strings.HasPrefix(line, header) })
		}
		return !inside
	})
}

func linesWith(parts ...string) func(string) []string {
	return func(text string) []string {
		return slices.DeleteFunc(settingLines(text), func(line string) bool { return !containsAny(line, parts...) })
	}
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func isNestedModule(file string) bool { return strings.HasSuffix(file, "/go.mod") }

// settingsConcerns reports any change to existing settings, and new ones that choose among tests.
func settingsConcerns(c Change, gateText string) []string {
	if isNestedModule(c.Path) && c.Before == nil {
		return []string{c.Path + " is new, and `go test ./...` above it leaves out the tests below it"}
	}
	settings := settingsOf(c.Path, gateText)
	if settings == nil {
		return nil
	}
	before, after := settings(textfile.Plain(c.Before)), settings(textfile.Plain(c.After))
	switch {
	case slices.Equal(before, after):
		return nil
	case len(before) > 0:
		return []string{c.Path + " changed how tests or checks are run"}
	case containsAny(strings.ToLower(strings.Join(after, "\n")),
		"ignore", "exclude", "disable", "addopts", "testpaths", "python_", "norecursedirs", "testmatch", "testregex", "include", "pattern",
		"grep", "spec", "roots", "filter", "passwithnotests", "test=false", "tests=false", "harness", "default-members", "script-shell", "runner"):
		return []string{c.Path + " has new settings that choose which tests or checks are run"}
	}
	return nil
}
