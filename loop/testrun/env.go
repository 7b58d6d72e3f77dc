package testrun

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"ralph/loop/lazy"
)

const (
	goFlags       = "GOFLAGS"
	pytestOptions = "PYTEST_ADDOPTS"
	// goVerbose is a spelling of -v that only go test knows. In GOFLAGS, go build and go run ignore it.
	goVerbose = "-test.v"
)

var (
	goTestCall = lazy.Regexp(`(?m)(?:\bgo|\$[({]?GO\w*[)}]?) +test\b.*`)
	pytestCall = lazy.Regexp(`(?m)(?:^|[\s/@;&(])py\.?test(?:-3)?(?:$|[ \t].*|;)`)
	// goOutputFlag matches the flags with which the user has already changed what go test prints.
	goOutputFlag = lazy.Regexp(`(?:^|\s)--?(?:test\.)?(?:v|json|bench|fuzz)(?:$|[\s=])`)
	// pytestReportFlag matches pytest's -r. Its group holds the letters for the outcomes that the summary lists.
	pytestReportFlag = lazy.Regexp(`(?:^|\s)-[qvxsl]*r ?([a-zA-Z]+)`)

	substitution = lazy.Regexp("\\$\\(([^()]*)\\)|`([^`]*)`")
	commandEnd   = lazy.Regexp(`&&|\|\||[;\n]`)
	// runsTests matches a shell command that may run tests, such as `go test`, `make` or a script. It also matches a
	// word that closes a group of commands, such as "done" or ")", because that group may run tests.
	runsTests = lazy.Regexp(`\bgo +test\b|\bpy\.?test\b|\b(?:g?make|npm|pnpm|yarn|sh|bash|exec)\b|\.sh\b|` +
		`^[\s@-]*(?:\./|"?\$|(?:done|fi|esac)\b)|[)}]\s*$`)
)

// Env returns the environment variables that make go test and pytest print the name of every test, without changing
// whether the gate passes. Each value includes what `environ` already has in that variable.
//
// A test runner's variable is left out if gateText does not call that test runner, or uses the variable itself. It is
// also left out if the gate captures or redirects the tests' output, or if the user has set flags that control the
// output.
func Env(gateText string, environ []string) []string {
	if !strings.Contains(gateText, "test") {
		return nil
	}
	text, captured := flatten(gateText)
	var env []string
	if !strings.Contains(gateText, goFlags) {
		env = append(env, goEnv(text, environ)...)
	}
	if !contains(gateText, pytestOptions, "no:terminal") {
		env = append(env, pytestEnv(text, environ)...)
	}
	if len(env) == 0 || captured || redirects(text) {
		return nil
	}
	return env
}

// goEnv returns the variable that makes the go test commands in text verbose, or nil if none is needed.
func goEnv(text string, environ []string) []string {
	calls := goTestCall().FindAllString(text, -1)
	if len(calls) == 0 {
		return nil
	}
	flags := userGoFlags(environ)
	if slices.ContainsFunc(append(calls, flags), goOutputFlag().MatchString) {
		return nil
	}
	return []string{goFlags + "=" + strings.TrimSpace(flags+" "+goVerbose)}
}

// pytestEnv returns the variable that makes the pytest commands in text list their passing tests, or nil if that is
// not needed or would not work.
func pytestEnv(text string, environ []string) []string {
	calls := pytestCall().FindAllString(text, -1)
	// No variable is set if the gate does not call pytest, or if a call has its own -r flag. pytest obeys only the last
	// -r, so that flag would override the variable.
	if len(calls) == 0 || slices.ContainsFunc(calls, pytestReportFlag().MatchString) {
		return nil
	}
	options := valueOf(environ, pytestOptions)
	listed := "fE" // By default, pytest lists failures and errors.
	if match := pytestReportFlag().FindStringSubmatch(options); match != nil {
		listed = match[1]
	}
	if contains(listed, "p", "A") || strings.Contains(options, "no:terminal") {
		return nil
	}
	return []string{pytestOptions + "=" + strings.TrimSpace(options+" -r"+listed+"p")}
}

// Refused reports whether a line of output shows that a program has rejected the flag that [Env] added to GOFLAGS. That
// can happen if a Makefile passes $(GOFLAGS) to a command, in a rule that Env has not seen.
func Refused(line string) bool {
	return strings.Contains(line, goVerbose) && contains(line, "not defined", "unknown", "unrecognized")
}

// flatten simplifies a gate's shell script. It joins lines that end in a backslash, and replaces each $(command) with a
// placeholder variable. The result `captured` reports that one of those commands may run tests, which means that the
// gate captures their output.
func flatten(gateText string) (text string, captured bool) {
	text = strings.ReplaceAll(gateText, "\\\n", " ")
	for substitution().MatchString(text) {
		text = substitution().ReplaceAllStringFunc(text, func(whole string) string {
			inner := strings.Trim(strings.TrimPrefix(whole, "$("), ")`")
			captured = captured || strings.Contains(inner, " ") && runsTests().MatchString(inner)
			if strings.HasPrefix(inner, "GO") {
				return "$GO"
			}
			return "$X"
		})
	}
	return text, captured
}

// redirects reports whether the output of a command that may run tests goes to a pipe or a file.
func redirects(text string) bool {
	text = strings.NewReplacer("2>&1", "", "1>&2", "", ">&2", "").Replace(text)
	return slices.ContainsFunc(commandEnd().Split(text, -1), func(command string) bool {
		at := strings.IndexAny(command, "|>")
		return at >= 0 && runsTests().MatchString(command[:at])
	})
}

// valueOf returns the value of a variable in environ. If the variable occurs twice, the later entry wins.
func valueOf(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// userGoFlags returns the user's GOFLAGS. That is the environment variable if it is set, and otherwise the value that
// `go env -w` has stored.
func userGoFlags(environ []string) string {
	if flags := valueOf(environ, goFlags); flags != "" {
		return flags
	}

	home := valueOf(environ, "HOME")
	config := cmp.Or(valueOf(environ, "XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	switch runtime.GOOS {
	case "darwin":
		config = filepath.Join(home, "Library", "Application Support")
	case "windows":
		config = cmp.Or(valueOf(environ, "APPDATA"), valueOf(environ, "AppData"))
	}
	file := cmp.Or(valueOf(environ, "GOENV"), filepath.Join(config, "go", "env"))
	if !filepath.IsAbs(file) {
		return ""
	}
	stored := readFile(os.DirFS(filepath.Dir(file)), filepath.Base(file))
	return strings.TrimSpace(valueOf(strings.Split(stored, "\n"), goFlags))
}
