package config

import (
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/loop"
)

func document(t *testing.T, text string) Document {
	t.Helper()
	doc, err := ParseDocument(".", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestEditChangesOnlyItsValue(t *testing.T) {
	for _, c := range []struct {
		before       string
		key          Key
		value, after string
	}{
		{"# top\n[limits]\n  time\t= '1h' # why\n# end\n", KeyTime, "90",
			"# top\n[limits]\n  time\t= \"1m30s\" # why\n# end\n"},
		{"[limits]\ntime = 3600", KeyTime, "1h", "[limits]\ntime = 3600"},
		{"[Limits] # a\ntime = 1 # b\n\n# c\n[scm]", KeyCost, "2.50",
			"[Limits] # a\ntime = 1 # b\ncostUsd = 2.5\n\n# c\n[scm]"},
		{"\ufeff[scm]\r\npush = true\r\n", KeyCommit, "false", "\ufeff[scm]\r\npush = true\r\ncommit = false\r\n"},
		{"limits.time = 1", KeyIterations, "3", "limits.time = 1\nlimits.iterations = 3\n"},
		{"[scm]", KeyCommand, `a "b" && c\d`, "[scm]\n\n[agent]\ncommand = \"a \\\"b\\\" && c\\\\d\"\n"},
		{"[agent]\n# mine\ncommand = '''\nx\n''' # gone\nmodel = 'm'\n", KeyCommand, "",
			"[agent]\n# mine\nmodel = 'm'\n"},
	} {
		doc, err := document(t, c.before).With(c.key, c.value)
		equal(t, c.before, []any{string(doc.Bytes()), err}, []any{c.after, nil})
	}
}

func TestEditThatCannotBeMadeChangesNothing(t *testing.T) {
	const text = "limits = {time = 5}"
	for value, want := range map[string]string{"soon": "must be a duration", "1h": "by hand", "": "by hand"} {
		if doc, err := document(t, text).With(KeyTime, value); err == nil || !strings.Contains(err.Error(), want) ||
			string(doc.Bytes()) != text {
			t.Errorf("%q: %v, %q", value, err, doc.Bytes())
		}
	}
}

func TestEditGates(t *testing.T) {
	doc := document(t, "# one\n[[gate]]\ncommand = 'a'\n\n# two\n[[gate]]\ncommand = 'b' # slow\ntimeout = 60\nhint "+
		"= 'old'\n\n[test]\ncommand = 't'\n")
	gates := doc.Gates()
	gates[0].Command, gates[1].Hint, gates[1].FailAction = "", "", loop.Replace
	doc, err := doc.WithGates(append(gates, loop.Gate{}, loop.Gate{Command: "c", Hint: "new"}))
	equal(t, "tables", []any{string(doc.Bytes()), err}, []any{
		"# one\n\n# two\n[[gate]]\ncommand = 'b' # slow\ntimeout = 60\nfailAction = \"REPLACE\"\n\n[test]\ncommand = " +
			"'t'\n\n[[gate]]\ncommand = \"c\"\nhint = \"new\"\n", nil,
	})

	const short = "gate = ['a', {command = 'b', timeout = 1}]\n"
	same, _ := document(t, short).WithGates(append(document(t, short).Gates(), loop.Gate{}))
	equal(t, "unchanged", string(same.Bytes()), short)
	want := []loop.Gate{{Command: "b", Timeout: time.Second}}
	doc, err = same.WithGates(append([]loop.Gate{{}}, want...))
	equal(t, "rewritten", []any{doc.Gates(), err}, []any{want, nil})
}

func FuzzEdit(f *testing.F) {
	f.Add(everything, "make \"x\"\n\ty")
	f.Add("gate = 'a'\nagent.model = 'm'", "é<&>")
	f.Fuzz(func(t *testing.T, text, command string) {
		doc, err := ParseDocument(".", []byte(text))
		if command = strings.ToValidUTF8(strings.TrimSpace(command), "?"); err != nil || command == "" {
			return
		}
		if edited, err := doc.With(KeyCommand, command); err == nil &&
			(edited.Get(KeyCommand) != command || !slices.Equal(edited.Gates(), doc.Gates())) {
			t.Errorf("command:\n%s", edited.Bytes())
		}
		want := append(doc.Gates(), loop.Gate{Command: command})
		if edited, err := doc.WithGates(want); err == nil &&
			(!slices.Equal(edited.Gates(), want) || edited.Get(KeyTime) != doc.Get(KeyTime)) {
			t.Errorf("gates:\n%s", edited.Bytes())
		}
	})
}
