package install

import (
	"strings"
	"testing"
)

func hookItem() part {
	return part{
		File: "f", Form: jsonItem, At: []string{"hooks", "Stop"}, Key: " hook x stop", Text: `{"c":"r hook x stop"}`,
	}
}

func serverTable() part {
	return part{
		File: "f", Form: tomlTable, At: []string{"mcp_servers"}, Key: "ralph",
		Text: "[mcp_servers.ralph]\ncommand = 'r'\n",
	}
}

func existing(text string) *file { return &file{path: "f", target: "f", planned: content{true, text}} }

func TestEntriesAreLaidOutLikeTheirNeighbours(t *testing.T) {
	for before, want := range map[string]string{
		"{}": "{\n  \"s\": {\n    \"ralph\": [\n      1\n    ]\n  }\n}",
		"{\r\n\t\"a\": 1 // why\r\n}\r\n": "{\r\n\t\"a\": 1, // why\r\n" +
			"\t\"s\": {\r\n\t\t\"ralph\": [\r\n\t\t\t1\r\n\t\t]\r\n\t}\r\n}\r\n",
		"{\n    \"s\": {\n        \"a\": 1,\n    },\n}": "{\n    \"s\": {\n        \"a\": 1,\n" +
			"        \"ralph\": [\n            1\n        ],\n    },\n}",
		`{"s": {"a": 1}}`: `{"s": {"a": 1, "ralph": [1]}}`,
	} {
		got, err := addJSON(before, memberPart("f", "s", "ralph", []int{1}), emptyContainers{})
		if err != nil || got != want {
			t.Errorf("add to %q\n got %q, %v\nwant %q", before, got, err, want)
		}
	}
}

func TestRemovalKeepsWhatTheUserAddedSince(t *testing.T) {
	for before, want := range map[string]string{
		"{\"s\": {\n  \"ralph\": 1,\n  // mine\n  \"b\": 2\n}}": "{\"s\": {\n  // mine\n  \"b\": 2\n}}",
		"{\"s\": {\n  \"a\": 0, // mine\n  \"ralph\": 1}}":      "{\"s\": {\n  \"a\": 0 // mine\n  }}",
		"{\"s\": {\n  \"ralph\": 1 // mine\n}}":                 "{\"s\": {\n   // mine\n}}",
	} {
		got, err := removeJSON(before, memberPart("f", "s", "ralph", 1), emptyContainers{"f#s": ""})
		if err != nil || got != want {
			t.Errorf("remove from %q\n got %q, %v\nwant %q", before, got, err, want)
		}
	}
}

func TestTableWithAKeyOfTheUsersIsNotOurs(t *testing.T) {
	found, err := serverTable().findIn(existing(serverTable().Text + "enabled = false\n"))
	if found != different || err != nil {
		t.Fatalf("got %v, %v; want different", found, err)
	}
}

func TestInlineTableIsRefused(t *testing.T) {
	_, err := addTOML("mcp_servers = {a = {command = 'a'}}\n", serverTable())
	if err == nil || !strings.Contains(err.Error(), "[mcp_servers]") {
		t.Fatalf("got %v, want an error that names the fix", err)
	}
}

// roundTrip checks that parts which could be added are found, and that taking them out restores text.
func roundTrip(t *testing.T, text string, parts ...part) {
	f := existing(text)
	l := &ledger{WasEmpty: emptyContainers{}}
	for _, p := range parts {
		if found, err := p.findIn(f); err != nil || found != absent {
			return
		}
		if err := p.addTo(f, l); err != nil && p.Form == tomlTable {
			return
		} else if err != nil {
			t.Fatal(err)
		}
	}
	installed := f.planned.text
	for _, p := range parts {
		if found, err := p.findIn(f); err != nil || found != same {
			t.Fatalf("%v is not in %q: %v", p, f.planned.text, err)
		}
		if err := p.removeFrom(f, l); err != nil {
			t.Fatal(err)
		}
	}
	if f.planned.text != text || len(l.WasEmpty) > 0 {
		t.Fatalf("%q became %q and then %q, leaving %v", text, installed, f.planned.text, l.WasEmpty)
	}
}

func FuzzJSONRoundTrip(f *testing.F) {
	for _, seed := range []string{
		"", "\n", "// only a comment\n", "{}", "{ }\n", "{\n}", "{ /* c */ }", "{ // c\n}", "{\r\n\t\"a\": 1\r\n}",
		`{"s":{},"hooks":{"Stop":[]}}`,
		"{\n  \"s\": {\n    \"a\": 1, // c\n  },\n  \"hooks\": {\"Stop\": [1 /* , */ , ]}\n} // end",
		"{\"s\": {\"a\": 1\n  , \"b\": 2 }}", `{"s":1}`, `[]`, `{"s":{},"s":{"a":"ralph"}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		roundTrip(t, text, memberPart("f", "s", "ralph", server{Args: []string{"mcp"}}), hookItem())
	})
}

func FuzzTOMLRoundTrip(f *testing.F) {
	for _, seed := range []string{
		"", "\n", "a = 1", "# c\r\na = 1\r\n", "[mcp_servers.b]\ncommand = 'b' # c\n\n\n", "mcp_servers = 1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(text, "ralph") {
			roundTrip(t, text, serverTable())
		}
	})
}
