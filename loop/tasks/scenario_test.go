package tasks

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// An edit replaces the first occurrence of old in a file. If old is empty, the edit creates the file. If new is empty
// too, the edit removes the file.
type edit struct{ file, old, new string }

func apply(t *testing.T, files Files, edits ...[]edit) Files {
	t.Helper()
	files = maps.Clone(files)
	for _, e := range slices.Concat(edits...) {
		text := string(files[e.file])
		if !strings.Contains(text, e.old) {
			t.Fatalf("%s has no %q:\n%s", e.file, e.old, text)
		}
		files[e.file] = []byte(strings.Replace(text, e.old, e.new, 1))
		if e.old+e.new == "" {
			delete(files, e.file)
		}
	}
	return files
}

// A scenario is a list of three tasks in one format, with the edits that an agent working on the second might make.
type scenario struct {
	// files holds paths and contents in turn, as for [parse].
	files             []string
	tick, block, note []edit
	// add returns the edits that append a task with the given name.
	add     func(name string) []edit
	illegal map[string][]edit
}

func scenarios() map[string]scenario {
	return map[string]scenario{
		"JSON":      jsonScenario(),
		"YAML":      yamlScenario(),
		"checklist": checklistScenario(),
		"headings":  headingsScenario(),
		"plan":      planScenario(),
		"folder":    folderScenario(),
	}
}

// editorOf returns a function that makes an edit of the given file.
func editorOf(file string) func(from, to string) []edit {
	return func(from, to string) []edit { return []edit{{file, from, to}} }
}

func jsonScenario() scenario {
	const text = `{"qualityGates": ["make test"], "tasks": [
  {"id": "a", "title": "Alpha", "passes": true},
  {"id": "b", "passes": false, "steps": [{"text": "s", "done": false}], ` +
		`"criteria": ["fast", "safe"], "verify": "make b", "notes": ""},
  {"id": "c", "title": "Gamma", "dependsOn": ["b"], "passes": false}
]}`
	change := editorOf("a.json")
	prepend := func(tasks string) []edit { return change(`{"id": "a"`, tasks+`, {"id": "a"`) }
	return scenario{
		files: []string{"a.json", text},
		tick:  change(`"b", "passes": false`, `"b", "passes": true`),
		block: change(`"},`+"\n"+`  {"id": "c"`, `", "blocked": true},`+"\n"+`  {"id": "c"`),
		note:  append(change(`"notes": ""`, `"notes": "Tried."`), change(`"done": false`, `"done": true`)...),
		add: func(name string) []edit {
			return change("\n]}", `,`+"\n"+`  {"id": "`+name+`", "dependsOn": ["a"]}`+"\n]}")
		},
		illegal: map[string][]edit{
			"tick other": change(`["b"], "passes": false`, `["b"], "passes": true`),
			"reopen":     change(`"Alpha", "passes": true`, `"Alpha", "passes": false`),
			"note other": change(`"Gamma",`, `"Gamma", "notes": "x",`),
			"delete":     change(`{"id": "a", "title": "Alpha", "passes": true},`, ""),
			"reword":     change("Gamma", "Less"),
			"weaken":     change(`"fast", "safe"`, `"fast"`),
			"verify":     change("make b", "true"),
			"gates":      change("make test", "true"),
			"new key":    change(`{"quality`, `{"branchName": "main", "quality`),
			"add done":   prepend(`{"id": "z", "passes": true}`),
			"add broken": prepend(`{"id": "y", "dependsOn": ["z"]}, {"id": "z", "dependsOn": ["nothing"]}`),
			"add cycle":  prepend(`{"id": "z", "dependsOn": ["z"]}`),
			"add twice":  prepend(`{"id": "c"}`),
		},
	}
}

func yamlScenario() scenario {
	const text = `# Keep me.
tasks:
  - title: Alpha
    completed: true
  - title: Beta
    completed: false
    notes:
    verify: make b
  - title: Gamma
    done: false

version: 1
`
	change := editorOf("a.yaml")
	return scenario{
		files: []string{"a.yaml", text},
		tick:  change("completed: false", "completed: true"),
		block: change("\n  - title: Gamma", "\n    blocked: true\n  - title: Gamma"),
		note:  change("notes:", "notes: Tried."),
		add: func(name string) []edit {
			return change("\n\nversion", "\n  - title: "+name+"\n    details: |\n      More\n\nversion")
		},
		illegal: map[string][]edit{
			"tick other": change("done: false", "done: true"),
			"delete":     change("  - title: Alpha\n    completed: true\n", ""),
			"reword":     change("Alpha", "Omega"),
			"reword own": change("Beta", "Easy"),
			"verify":     change("make b", "exit 0"),
			"comment":    change("# Keep me.\n", ""),
			"other key":  change("version: 1", "version: 2"),
		},
	}
}

func checklistScenario() scenario {
	const text = "# Plan\n\n- [x] Alpha\n" +
		"- [ ] Beta\n  - [x] step\n  - is safe\n  Verify: `make b`\n" +
		"- [ ] Gamma\n\nThe end.\n"
	change := editorOf("a.md")
	return scenario{
		files: []string{"a.md", text},
		tick:  change("[ ] Beta", "[x] Beta"),
		block: change("[ ] Beta", "[!] Beta"),
		note:  change("\n- [ ] Gamma", "\n  Notes: Tried.\n- [ ] Gamma"),
		add:   func(name string) []edit { return change("\n\nThe end", "\n- [ ] "+name+"\n  - more\n\nThe end") },
		illegal: map[string][]edit{
			"tick other":  change("[ ] Gamma", "[x] Gamma"),
			"delete":      change("- [x] Alpha\n", ""),
			"reword":      change("Alpha", "Omega"),
			"reword last": change("Gamma", "Gamma (not needed)"),
			"reword own":  change("Beta", "Beta, but only in part"),
			"weaken":      change("  - is safe\n", ""),
			"add excuse":  change("  - is safe\n", "  - is safe\n  - or not\n"),
			"verify":      change("make b", "true"),
			"reorder":     append(change("- [x] Alpha\n", ""), change("The end", "- [x] Alpha\n\nThe end")...),
			"prose":       change("The end.", "Nothing matters."),
			"new format":  change("The end.", "The end.\n### Task 1: Rest\n- [x] done"),
			"add done":    change("# Plan\n", "# Plan\n- [x] Zeta\n"),
		},
	}
}

func headingsScenario() scenario {
	const text = "## Validation Commands\n- `make test`\n\n## Work\n\n" +
		"### Task 1: Alpha\n- [x] a\n\n" +
		"### Task 2: Beta\nIt is safe.\n- [x] one\n- [ ] two\n\n" +
		"### Task 3: Gamma\n- [ ] c\n\n" +
		"## By hand\n- [ ] Look\n"
	change := editorOf("a.md")
	return scenario{
		files: []string{"a.md", text},
		tick:  change("[ ] two", "[x] two"),
		block: change("[ ] two", "[!] two"),
		note:  change("\n\n### Task 3", "\n\n**Notes:** Tried.\n\n### Task 3"),
		add: func(name string) []edit {
			return change("\n\n## By hand", "\n\n### Task 4"+name+": "+name+"\n- [ ] d\n\n## By hand")
		},
		illegal: map[string][]edit{
			"tick other":  change("[ ] c", "[x] c"),
			"tick manual": change("[ ] Look", "[x] Look"),
			"delete":      change("### Task 1: Alpha\n- [x] a\n", ""),
			"weaken":      change("It is safe.\n", ""),
			"gates":       change("make test", "true"),
		},
	}
}

func planScenario() scenario {
	const text = "- [x] **A** → [a](plan/001-a.md)\n" +
		"- [ ] **B** → [b](plan/002-b.md)\n" +
		"- [ ] **C** → [c](plan/003-c.md)\n\nEnd\n"
	index := editorOf("a.md")
	own := editorOf("plan/002-b.md")
	other := editorOf("plan/003-c.md")
	return scenario{
		files: []string{
			"a.md", text,
			"plan/002-b.md", "# B\n**Status:** pending\n## Done when\n- [ ] safe\n- fast\n## Completion notes\n",
			"plan/003-c.md", "# C\n**Status:** pending\n",
		},
		tick:  append(index("[ ] **B", "[x] **B"), own("pending", "done")...),
		block: append(index("[ ] **B", "[!] **B"), own("pending", "blocked")...),
		note:  append(own("notes\n", "notes\n\nTried.\n"), own("[ ] safe", "[x] safe")...),
		add: func(name string) []edit {
			file := "plan/004-" + name + ".md"
			link := index("\n\nEnd", "\n- [ ] **"+name+"** → [d]("+file+")\n\nEnd")
			return append(link, edit{file, "", "# D\nDepends on: 002\n"})
		},
		illegal: map[string][]edit{
			"tick other":   index("[ ] **C", "[x] **C"),
			"status other": other("pending", "done"),
			"delete file":  other("", ""),
			"make file":    {{"plan/001-a.md", "", "# A"}},
			"weaken":       own("- fast\n", ""),
			"add verify":   own("## Done", "**Verify:** `true`\n## Done"),
		},
	}
}

func folderScenario() scenario {
	own := editorOf("tasks/b.md")
	return scenario{
		files: []string{
			"tasks/a.md", "---\nid: a\nstatus: done\n---\n",
			"tasks/b.md", "---\nid: b\nstatus: pending\nmax_iterations: 3\n---\n- [ ] safe\n- fast\n",
			"tasks/c.md", "# C\n",
		},
		tick:  own("pending", "done"),
		block: own("pending", "blocked"),
		note:  append(own("[ ] safe", "[x] safe"), own("- fast\n", "- fast\n\n## Notes\nTried.\n")...),
		add:   func(name string) []edit { return []edit{{"tasks/" + name + ".md", "", "# More\n"}} },
		illegal: map[string][]edit{
			"tick other": {{"tasks/c.md", "# C\n", "# C\nStatus: done\n"}},
			"delete":     {{"tasks/c.md", "", ""}},
			"corrupt":    {{"tasks/a.md", "id: a", "id: ["}},
			"limit":      {{"tasks/b.md", "3", "300"}},
			"add done":   {{"tasks/z.md", "", "Status: done\n"}},
		},
	}
}
