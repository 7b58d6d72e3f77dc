package hooks

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestCommand(t *testing.T) {
	const copilotUI = "The user explicitly invoked the \"/ralph:loop\" skill. Follow its instructions now.\n\n" +
		"<skill-context name=\"ralph:loop\">\nBase directory for this skill: /x\n\nBODY\n\n\n" +
		"ARGUMENTS: don't -n 3\n</skill-context>"
	for _, test := range []struct {
		d                       dialect
		prompt, name, arguments string
	}{
		{claude(), " /ralph:loop fix\r\nit\n", "loop", "fix\nit"},
		{claude(), "/ralph:status", "status", ""},
		{claude(), "/ralph:commit it", "", ""},
		{claude(), "/ralph:loopy", "", ""},
		{claude(), "/ralph-loop x", "", ""},
		{claude(), "what does /ralph:loop x do?", "", ""},
		{codex(), "$ralph:cancel", "cancel", ""},
		{cursor(), "/ralph-loop x", "loop", "x"},
		{copilot(), copilotUI, "loop", "don't -n 3"},
		{gemini(), Expansion("loop", "BODY\n", "see @a") + "\nthe content of a", "loop", "see @a"},
		{gemini(), "explain " + Expansion("loop", "", "x"), "", ""},
	} {
		if name, arguments := test.d.command(test.prompt); name != test.name || arguments != test.arguments {
			t.Errorf("%s %q: got %q, %q", test.d.name, test.prompt, name, arguments)
		}
	}
}

func testFlags() (flags *pflag.FlagSet, gates *[]string) {
	flags = pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.IntP("max-iterations", "n", 5, "")
	flags.Bool("no-commit", false, "")
	return flags, flags.StringArray("gate", nil, "")
}

func TestParseArguments(t *testing.T) {
	for _, test := range []struct {
		text, task string
		gates      []string
	}{
		{`"Fix it; $(rm x) --now" --max-iterations 3`, `Fix it; $(rm x) --now`, nil},
		{`don't touch the users' *.go > it's -n 3`, `don't touch the users' *.go > it's`, nil},
		{`'don't stop' -n3`, `don't stop`, nil},
		{
			"--no-commit fix:\n- a  b\n- c -1 --gate 'go test ./...' --gate=\"a \\\"b\\\"\"",
			"fix:\n- a  b\n- c -1", []string{"go test ./...", `a "b"`},
		},
		{"make `ls -l --all` and \"x --y\" work", "make `ls -l --all` and \"x --y\" work", nil},
		{`-n=2 -- add --verbose`, `add --verbose`, nil},
		{`“curly --quotes” --gate true`, `curly --quotes`, []string{"true"}},
		{`a —b gate —gate true`, `a —b gate`, []string{"true"}},
		{`"a" and "b"`, `"a" and "b"`, nil},
		{`C:\new "open`, `C:\new "open`, nil},
	} {
		flags, gates := testFlags()
		task, err := ParseArguments(test.text, flags)
		if err != nil || task != test.task || !slices.Equal(*gates, test.gates) {
			t.Errorf("%s: got %q, gates %q, %v", test.text, task, *gates, err)
		}
	}
	for text, want := range map[string]string{
		"x --max-iteration 3":               "unknown flag: --max-iteration",
		"x -n":                              "needs an argument",
		"x -n many":                         `"many"`,
		strings.Repeat("x", maxArguments+1): "over 64 KiB",
	} {
		flags, _ := testFlags()
		if _, err := ParseArguments(text, flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParseArguments(f *testing.F) {
	f.Add(`"a b" -n 3 --gate='x y' don't “c” -- -d`)
	f.Fuzz(func(t *testing.T, text string) {
		flags, _ := testFlags()
		task, err := ParseArguments(text, flags)
		isPlain := !strings.ContainsAny(text, "-–—\"'“‘") && len(text) <= maxArguments
		if isPlain && (err != nil || task != strings.TrimSpace(text)) {
			t.Errorf("%q became %q, %v", text, task, err)
		}
	})
}
