package config

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"ralph/loop"
)

func page(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + strings.ReplaceAll(text, "|", `\|`) + "`"
}

func referenceTable(title string, rows []row, withFlags bool) string {
	var b strings.Builder
	line := func(key, flags, initial, meaning string) {
		if withFlags {
			key += " | " + flags
		}
		fmt.Fprintf(&b, "| %s | %s | %s |\n", key, initial, meaning)
	}
	fmt.Fprintf(&b, "\n### %s\n\n", title)
	line("Key", "Flag", "Default", "Meaning")
	line("---", "---", "---", "---")
	for _, r := range rows {
		var flags []string
		for _, name := range strings.Fields(r.flags) {
			flags = append(flags, code("--"[:min(len(name), 2)]+name))
		}
		meaning, initial, _ := strings.Cut(strings.TrimSuffix(r.help, ")"), " (default: ")
		if initial == "" {
			meaning = r.help
		}
		if strings.Contains(r.placeholder, "|") {
			meaning += ": `" + strings.ReplaceAll(r.placeholder, "|", "`, `") + "`"
		} else if strings.Contains(r.placeholder, ":") {
			meaning += ", as " + code(r.placeholder)
		}
		for _, mark := range []struct {
			text string
			on   bool
		}{{"list", r.repeats}, {"adds", r.adds}, {"yours", r.privileged}} {
			if mark.on {
				meaning += " · *" + mark.text + "*"
			}
		}
		line(code(string(r.key)), strings.Join(flags, ", "), cmp.Or(initial, code(r.defaultText())), meaning)
	}
	return b.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	const begin, end = "./loop/config`. -->\n", "<!-- End of generated text."
	d := newDraft()
	reference := referenceTable("Agent", d.agentRows(), true) +
		referenceTable("Limits", limitRows(&d.Contract.Limits), true) +
		referenceTable("Loop", d.loopRows(), true) +
		referenceTable("Git", d.scmRows(), true) +
		referenceTable("Services, scripts and notifications", d.companionRows(), true) +
		referenceTable("Sandbox", d.sandboxRows(), true) +
		referenceTable("Kubernetes", d.kubernetesRows(), false) +
		referenceTable("`[[gate]]`", gateRows(&loop.Gate{}), false) +
		referenceTable("`[services.NAME]`", serviceRows(new(newService(""))), false) +
		referenceTable("`[mcpServers.NAME]`", mcpServerRows(&MCPServer{}), false)
	for _, r := range d.table() {
		if !strings.Contains(reference, code(string(r.key))) {
			t.Errorf("%s is in no table", r.key)
		}
	}
	have := page(t, "configuration.md")
	head, _, _ := strings.Cut(have, begin)
	_, foot, _ := strings.Cut(have, end)
	want := head + begin + reference + "\n" + end + foot
	if os.Getenv("UPDATE") == "1" {
		if err := os.WriteFile("../../docs/configuration.md", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if have != want {
		t.Error("docs/configuration.md is out of date: run `UPDATE=1 go test ./loop/config`")
	}
}

func TestExamplesLoad(t *testing.T) {
	pages := page(t, "configuration.md") + page(t, "overnight.md") + page(t, "kubernetes.md")
	examples := strings.Split(pages, "```toml\n")[1:]
	if len(examples) == 0 {
		t.Fatal("no examples")
	}
	for _, example := range examples {
		example, _, _ = strings.Cut(example, "```")
		name := ProjectFile
		if strings.HasPrefix(example, "# ~/") {
			name = "~/config.toml"
		}
		if s, err := (given{files: map[string]string{name: example}}).load(t); err != nil || len(s.Origins) == 0 {
			t.Errorf("%v\n%s", err, example)
		}
	}
}
