package testrun

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	goFlags       = "GOFLAGS"
	pytestOptions = "PYTEST_ADDOPTS"
	// goVerbose is -v in the spelling that only go test knows, so that go build and go run pass over it.
	goVerbose = "-test.v"
)

var (
	goTestCall = pattern(`(?m)(?:\bgo|\$[({]?GO\w*[)}]?) +test\b.*`)
	pytestCall = pattern(`(?m)(?:^|[\s/@;&(])py\.?test(?:-3)?(?:$|[ \t].*|;)`)
	goLoud     = pattern(`(?:^|\s)--?(?:test\.)?(?:v|json|bench|fuzz)(?:$|[\s=])`)
	pytestList = pattern(`(?:^|\s)-[qvxsl]*r ?([a-zA-Z]+)`)

	substitution = pattern("\\$\\(([^()]*)\\)|`([^`]*)`")
	commandEnd   = pattern(`&&|\|\||[;\n]`)
	// runsTests matches a command that is a runner or may lead to one, and the end of a group of commands.
	runsTests = pattern(`\bgo +test\b|\bpy\.?test\b|\b(?:g?make|npm|pnpm|yarn|sh|bash|exec)\b|\.sh\b|` +
		`^[\s@-]*(?:\./|"?\$|(?:done|fi|esac)\b)|[)}]\s*$`)
)

// Env returns the variables that make a gate's runners name every test, without changing the verdict.
// It keeps what environ has in them. It asks nothing of a runner that the gate's text does not show,
// whose output the gate examines, or whose variable the gate uses itself.
func Env(gateText string, environ []string) []string {
	if !strings.Contains(gateText, "test") {
		return nil
	}
	text, captured := flatten(gateText)
	var env []string
	if calls := goTestCall().FindAllString(text, -1); len(calls) > 0 && !strings.Contains(gateText, goFlags) {
		flags := userGoFlags(environ)
		if !slices.ContainsFunc(append(calls, flags), goLoud().MatchString) {
			env = append(env, goFlags+"="+strings.TrimSpace(flags+" "+goVerbose))
		}
	}
	calls := pytestCall().FindAllString(text, -1)
	if len(calls) > 0 && !contains(gateText, pytestOptions, "no:terminal") {
		// The last -r wins, so the gate's own would undo this one.
		options := valueOf(environ, pytestOptions)
		listed := "fE"
		if match := pytestList().FindStringSubmatch(options); match != nil {
			listed = match[1]
		}
		if !slices.ContainsFunc(calls, pytestList().MatchString) && !contains(listed, "p", "A") &&
			!strings.Contains(options, "no:terminal") {
			env = append(env, pytestOptions+"="+strings.TrimSpace(options+" -r"+listed+"p"))
		}
	}
	if len(env) == 0 || captured || redirects(text) {
		return nil
	}
	return env
}

// Refused reports whether a line of output shows that a program was given what [Env] added, and did not know it.
// That happens where a Makefile that the gate's text does not show puts $(GOFLAGS) on a command line.
func Refused(line string) bool {
	return strings.Contains(line, goVerbose) && contains(line, "not defined", "unknown", "unrecognized")
}

// flatten joins continued lines and puts a plain variable for each substitution.
// It reports whether one of those may run tests.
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

// valueOf returns a variable's value. A later entry wins.
func valueOf(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// userGoFlags returns the flags that go would use. The variable replaces what `go env -w` has stored.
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
