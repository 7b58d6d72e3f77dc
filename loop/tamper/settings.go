package tamper

import (
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"ralph/loop/textfile"
)

// anyLinter is a text that [mayRun] takes as a sign that a gate may run any linter. Passing it as the gate's text makes
// mayRun always report true.
const anyLinter = "lint"

// mayRun reports whether a gate may run the given linter. That is so if the gate's text names the linter, or a command
// that commonly runs linters.
func mayRun(gateText, linter string) bool {
	return containsAny(gateText, linter, anyLinter, " check", "pre-commit", "tox", "nox", "just ", "task ", "turbo")
}

// settingsReader returns a function that extracts the test and linter settings from the content of the named file. It
// returns nil if that kind of file has no such settings. A linter's settings count only if the gates may run that
// linter, judging by gateText, which holds the gates' commands and scripts.
func settingsReader(file, gateText string) func(string) []string {
	base := path.Base(file)
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(base, prefix) })
	}
	switch {
	case starts("pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", ".coveragerc", "jest.config.",
		"vitest.config.", "vitest.workspace.", ".mocharc", "playwright.config.", "karma.conf.", "ava.config.", ".nycrc",
		".c8rc", "nextest.toml", ".rspec"),
		starts(".eslintrc", ".eslintignore", "eslint.config.", ".golangci.") && mayRun(gateText, anyLinter),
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
		return func(text string) []string { return tableLines(text, headers...) }
	case base == "package.json":
		return manifestSettings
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

// manifestSettings returns the lines of the test runners' settings in a package.json.
func manifestSettings(text string) (settings []string) {
	for _, key := range []string{"jest", "mocha", "ava", "c8", "nyc"} {
		if value := gjson.Get(text, key+`|@pretty:{"sortKeys":true}`); value.Exists() {
			settings = append(settings, settingLines(value.Raw)...)
		}
	}
	return settings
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

// tableLines returns the lines of those TOML or INI tables whose header starts with one of the strings in `headers`.
func tableLines(text string, headers ...string) []string {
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

// settingsConcerns returns a concern if a change alters a file's settings for tests or linters. If the file had no such
// settings before, only new settings that may choose which tests run are a concern. A new go.mod in a subfolder is a
// concern too.
func settingsConcerns(c Change, gateText string) []string {
	if isNestedModule(c.Path) && c.Before == nil {
		return []string{c.Path + " is new, and `go test ./...` above it leaves out the tests below it"}
	}
	settings := settingsReader(c.Path, gateText)
	if settings == nil {
		return nil
	}

	before := settings(textfile.Plain(c.Before))
	after := settings(textfile.Plain(c.After))
	switch {
	case slices.Equal(before, after):
		return nil
	case len(before) > 0:
		return []string{c.Path + " changed how tests or checks are run"}
	case choosesTests(after):
		return []string{c.Path + " has new settings that choose which tests or checks are run"}
	}
	return nil
}

// choosesTests reports whether any of the settings may decide which tests run, or which program runs them.
func choosesTests(settings []string) bool {
	return containsAny(strings.ToLower(strings.Join(settings, "\n")),
		"ignore", "exclude", "disable", "addopts", "testpaths", "python_", "norecursedirs", "testmatch", "testregex",
		"include", "pattern", "grep", "spec", "roots", "filter", "passwithnotests", "test=false", "tests=false",
		"harness", "default-members", "script-shell", "runner",
	)
}
