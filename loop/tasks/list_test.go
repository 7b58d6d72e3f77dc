package tasks

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"ralph/loop"
	"ralph/loop/textfile"
)

// These byte order marks begin a file in UTF-8, and in the two kinds of UTF-16.
const bom, littleEndian, bigEndian = "\uFEFF", "\xff\xfe", "\xfe\xff"

// A sample is a row of testdata/expected.tsv.
type sample struct {
	file, text, total, open, next string
	files                         Files
}

func samples(tb testing.TB) []sample {
	tb.Helper()
	table, err := os.ReadFile("testdata/expected.tsv")
	if err != nil {
		tb.Fatal(err)
	}
	var all []sample
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		files := Files{}
		// The whole top folder is read, because the archive of a list that is a folder is next to that folder.
		top, _, _ := strings.Cut(cells[0], "/")
		err := fs.WalkDir(os.DirFS("testdata"), top, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[name], err = os.ReadFile("testdata/" + name)
			}
			return err
		})
		if err != nil {
			tb.Fatal(err)
		}
		all = append(all, sample{cells[0], string(files[cells[0]]), cells[1], cells[2], cells[3], files})
	}
	return all
}

func (s sample) check(t *testing.T, files Files) {
	t.Helper()
	list, err := Open(files, s.file, "")
	if s.total == "error" {
		if err == nil || !strings.Contains(err.Error(), s.file) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("error = %v, want one line that names the file", err)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	counts := loop.Count(list.Tasks)
	if strconv.Itoa(counts.Total) != s.total || strconv.Itoa(counts.Open) != s.open {
		t.Errorf("%d tasks, %d open; want %s, %s", counts.Total, counts.Open, s.total, s.open)
	}
	next, found := loop.Pick(list.Tasks, nil)
	if found == (s.next == "-") || found && next.ID != s.next && next.Title != s.next {
		t.Errorf("next = %q (%q), want %q", next.ID, next.Title, s.next)
	}
	checkMarks(t, list)
}

func TestSamples(t *testing.T) {
	for _, s := range samples(t) {
		t.Run(s.file, func(t *testing.T) { s.check(t, s.files) })
	}
}

func TestSamplesAsPeopleSaveThem(t *testing.T) {
	replace := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	for name, save := range map[string]func(string) string{
		"CRLF":             replace("\n", "\r\n"),
		"CR":               replace("\n", "\r"),
		"BOM":              func(text string) string { return bom + text },
		"UTF-16LE":         func(text string) string { return string(textfile.Encode(text, []byte(littleEndian))) },
		"UTF-16BE":         func(text string) string { return string(textfile.Encode(text, []byte(bigEndian))) },
		"no final newline": func(text string) string { return strings.TrimRight(text, "\n") },
		"blank lines":      func(text string) string { return "\n\n" + strings.ReplaceAll(text, "\n", "\n\n") },
		"trailing spaces":  replace("\n", "  \n"),
		"tabs":             replace("\n  ", "\n\t", "\n- [", "\n-\t["),
		"stars":            replace("- [", "* ["),
		"numbers":          replace("\n- [", "\n1) ["),
		"letter case": replace(
			"[x]", "[X]", "## Optional", "## OPTIONAL", "### Task", "### TASK", `"passes"`, `"Passes"`,
			`"userStories"`, `"user_stories"`, `"complete"`, `"COMPLETE"`,
			": true\n    p", ": True\n    p", "id: M", "ID: M",
		),
	} {
		for _, s := range samples(t) {
			if name == "tabs" && (strings.HasSuffix(s.file, ".yaml") || s.file == "backlog/tasks") {
				continue // YAML forbids indenting with tabs, and that includes front matter.
			}
			t.Run(name+"/"+s.file, func(t *testing.T) {
				saved := Files{}
				for name, data := range s.files {
					saved[name] = []byte(save(textfile.Plain(data)))
				}
				s.check(t, saved)
			})
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"a.json", `[{"id":"a","dependsOn":["b"]},{"id":"b","dependsOn":["a"]}]`, "dependency cycle"},
		{"a.json", `[{"id":"a","dependsOn":["a"]}]`, "dependency cycle"},
		{"a.json", `[{"id":"a","dependencies":[7]}]`, `depends on "7"`},
		{"a.json", `[{"id":1},{"id":"1"}]`, `two tasks have the id "1"`},
		{"a.json", `[{"id":"@gates"}]`, "does not start with @"},
		{"a.json", `[{"id":"a"},{"passes":true}]`, "task 2 has no"},
		{"a.json", `[{"id":"a"},"b"]`, "task 2 has no"},
		{"a.json", `{"stories":[{"id":"a"}],"tasks":[{"id":"b"}]}`, "keep them in one array"},
		{"a.json", "{\n\"tasks\": [\n{id: 1}]}", "a.json:3: invalid JSON"},
		{"a.json", strings.Repeat("[", 100) + strings.Repeat("]", 100), "nested more than"},
		{"a.json", strings.Repeat("[", 1<<20), "invalid JSON"},
		{"a.yaml", "tasks:\n\t- id: a\n", "invalid YAML"},
		{"a.yaml", "- id: a\n---\n- id: b\n", "more than one document"},
		{"a.yaml", "a: &a [*a]\n", "nested more than"},
		{"a.yaml", "a: &a [x,x,x,x,x,x,x,x,x]\n" + aliasBomb(), "may hold 16 MiB"},
		{"a.md", "---\nid: [\n---\n- [ ] a\n", "invalid YAML"},
		{"a.md", "- [ ] a\n  Depends on: zebra\n", `depends on "zebra"`},
		{"a.md", "- [x] a\n```\n- [ ] b\n", "a.md:2: a code fence or comment never ends"},
		{"a.md", littleEndian + "-\x00\x00\xd8", "save it as UTF-8"},
		{"a.md", "-\x00 \x00[\x00", "save it as UTF-8"},
		{"a.md", strings.Repeat("- [ ] a\n", maxTasks+1), "may hold 50000"},
		{"a.md", strings.Repeat(" ", maxBytes+1), "may hold 16 MiB"},
		{"a.json", "[" + strings.Repeat("1,", maxPieces+1) + "1]", "over a million"},
		{"../a.md", "- [ ] a", "outside the project"},
	} {
		_, err := Open(filesOf(c.file, c.text), c.file, "")
		isWanted := err != nil && strings.Contains(err.Error(), c.want) && !strings.Contains(err.Error(), "\n")
		if !isWanted || errors.Is(err, ErrEmpty) {
			t.Errorf("%.40q: error = %v, want one line with %q", c.text, err, c.want)
		}
	}
}

func aliasBomb() (text string) {
	for c := 'b'; c < 'z'; c++ {
		text += fmt.Sprintf("%c: &%c [%s]\n", c, c, strings.Repeat("*"+string(c-1)+",", 9))
	}
	return text
}

func TestEmptyAndMissingListsAreToldApart(t *testing.T) {
	files := filesOf(
		"a.json", `{"userStories": []}`, "b.json", "", "a.yaml", "# none\n", "a.md", "# Plan\n",
		"tasks/README.md", "- [ ] x",
	)
	for _, name := range []string{"a.json", "b.json", "a.yaml", "a.md", "tasks"} {
		if _, err := Open(files, name, ""); !errors.Is(err, ErrEmpty) {
			t.Errorf("%s: error = %v, want ErrEmpty", name, err)
		}
	}
	if _, err := Open(files, "c.json", ""); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("error = %v, want ErrNotExist", err)
	}
}

func TestListFields(t *testing.T) {
	const text = `{"branchName":"ralph/x","workingDirectory":"/srv/app","qualityGates":["make lint"], // why
		"tasks":[{"id":"a"},]}`
	list := parse(t, "prd.json", text)
	equal(t, list.Branch, "ralph/x")
	equal(t, list.WorkingDirectory, "/srv/app")
	equal(t, list.Gates, []string{"make lint"})

	list, err := Open(os.DirFS("testdata"), "./task-headings.md", "")
	if err != nil {
		t.Fatal(err)
	}
	manual := []string{"Someone should ask the desk about amnesty week", "A librarian tries it at the desk"}
	if !reflect.DeepEqual(list.Gates, []string{"make test"}) || !reflect.DeepEqual(list.Manual, manual) {
		t.Errorf("gates %q, manual %q", list.Gates, list.Manual)
	}
}

func TestFilesStayInTheProject(t *testing.T) {
	dir := t.TempDir()
	project := filepath.Join(dir, "project")
	index := "- [ ] **Up** → [x](../001-x.md)\n" +
		"- [ ] **Root** → [x](/001-x.md)\n" +
		"- [ ] Read [the record](docs/001-x.md)\n"
	files := filesOf(
		"001-x.md", "secret",
		"project/a.md", index,
		"project/docs/001-x.md", "x",
		"project/b.md", "- [ ] x → [x](002-x.md)",
	)
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(project)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = root.Close() })
	if list, err := Open(root.FS(), "a.md", ""); err != nil || len(list.Files) != 1 {
		t.Errorf("list = %+v, %v; want only the index", list, err)
	}
	if err := root.Symlink("../001-x.md", "002-x.md"); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(root.FS(), "b.md", ""); err == nil {
		t.Error("read a task file through a link that leaves the project")
	}
}

func TestFilesIsAFileSystem(t *testing.T) {
	files := filesOf("a.md", "a", "plan/1.md", "b", "plant", "c")
	if err := fstest.TestFS(files, "a.md", "plan/1.md", "plant"); err != nil {
		t.Error(err)
	}
}

func TestChoose(t *testing.T) {
	for _, c := range []struct{ files, dir, want string }{
		{"", ".", ""},
		{"IMPLEMENTATION_PLAN.md x/prd.json", ".", "IMPLEMENTATION_PLAN.md"},
		{"IMPLEMENTATION_PLAN.md prd.json feature_list.json ralph/prd.json", ".", "prd.json"},
		{"prd.json ralph/prd.json", "src", "prd.json"},
		{"prd.json ralph/prd.json ralph/feature_list.json", "ralph", "ralph/prd.json"},
		{"prd.json x/feature_list.json", "x", "x/feature_list.json"},
		{"prd.json x/feature_list.json x/tasks/tasks.json", "x", "x/feature_list.json x/tasks/tasks.json"},
		{"feature_list.json ralph/prd.json", ".", "feature_list.json ralph/prd.json"},
	} {
		files := Files{}
		for name := range strings.FieldsSeq(c.files) {
			files[name] = []byte("[]")
		}
		if got := strings.Join(Choose(files, c.dir), " "); got != c.want {
			t.Errorf("of %s, in %s: got %q, want %q", c.files, c.dir, got, c.want)
		}
	}
}

func TestBeside(t *testing.T) {
	files := filesOf("x/prd.json", "", "x/prompt.md", "", "tasks/guardrails.md", "")
	for name, want := range map[string][2]string{
		"x/prd.json":  {"x/prompt.md", ""},
		"tasks":       {"", "tasks/guardrails.md"},
		"x/prompt.md": {},
	} {
		if prompt, guardrails := Beside(files, name); [2]string{prompt, guardrails} != want {
			t.Errorf("Beside(%s) = %q, %q", name, prompt, guardrails)
		}
	}
}
