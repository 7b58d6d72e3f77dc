package plan

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/loop/tasks"
)

const (
	firstFile   = "plan/001-count.md"
	exampleFile = "plan/002-cap-fine.md"
)

func sample() tasks.Files {
	return tasks.Files{
		Index:            []byte("- [x] **Count** → [001-count.md](plan/001-count.md)\n" + ExampleLine + "\n"),
		firstFile:        []byte("Done long ago, in another style."),
		exampleFile:      []byte(Example),
		"specs/fines.md": nil,
	}
}

func lint(t *testing.T, files tasks.Files, before ...string) []string {
	t.Helper()
	list, err := tasks.Open(files, Index, "")
	if err != nil {
		t.Fatal(err)
	}
	return Lint(files, list, before)
}

func TestLint(t *testing.T) {
	const scope = "Limit each fine to the price of the book. Waivers are another task."
	for _, c := range []struct{ file, old, new, want string }{
		{exampleFile, "", "", ""},
		{exampleFile, "\n", "\r\n", ""},
		{exampleFile, "## Done when", "**DONE WHEN:**", ""},
		{exampleFile, "../specs", "specs", ""},
		{exampleFile, "Waivers", "`waive[i](book)` and [these](https://example.com/x)", ""},
		{exampleFile, "2. Pass", strings.Repeat("   - part\n", 9) + "2. Pass", ""},
		{exampleFile, "## Completion notes", "## Completion notes\n" + strings.Repeat("word ", 200), ""},
		{exampleFile, "## Done when", "## Afterwards", `has no "Done when"`},
		{exampleFile, "## Completion notes", "", `has no "Completion notes"`},
		{exampleFile, scope, "<!-- later -->", `nothing under "Scope"`},
		{exampleFile, "Waivers", strings.Repeat("word ", 100), "and 150 is the most"},
		{exampleFile, "2. Pass", strings.Repeat("1. Do\n", 7) + "2. Pass", "has 9 steps"},
		{exampleFile, "(../specs/fines.md)", "(../specs/gone.md#top)", "links to ../specs/gone.md"},
		{Index, "\n- [ ]", "\n- [ ] **New** → [n](plan/003-new.md)\n- [ ]", "plan/003-new.md, which does not exist"},
		{Index, "\n- [ ]", "\n- [ ] Bare\n- [ ]", `"Bare" links to no task file`},
		{Index, ExampleLine, "", exampleFile + " is not in"},
	} {
		files := sample()
		files[c.file] = []byte(strings.ReplaceAll(string(files[c.file]), c.old, c.new))
		got := lint(t, files)
		if len(got) != min(len(c.want), 1) || c.want != "" && !strings.Contains(got[0], c.want) {
			t.Errorf("%q to %.30q: got %q, want %q", c.old, c.new, got, c.want)
		}
	}
}

func TestLintRefusesAReusedNumber(t *testing.T) {
	got := lint(t, sample(), firstFile, "plan/002-deleted.md")
	if len(got) != 1 || !strings.Contains(got[0], "reuses the number of plan/002-deleted.md") {
		t.Errorf("got %q", got)
	}
	if got := lint(t, sample(), firstFile, exampleFile, "plan/003-deleted.md"); got != nil {
		t.Errorf("got %q", got)
	}
}

func FuzzLint(f *testing.F) {
	f.Add(Example)
	f.Fuzz(func(t *testing.T, text string) {
		files := sample()
		files[exampleFile] = []byte(text)
		list, err := tasks.Open(files, Index, "")
		if err != nil {
			return
		}
		for _, finding := range Lint(files, list, nil) {
			if !strings.HasPrefix(finding, exampleFile) || strings.Contains(finding, "\n") {
				t.Errorf("finding %q", finding)
			}
		}
	})
}

func TestMayWrite(t *testing.T) {
	for file, want := range map[string]bool{
		Index:               true,
		exampleFile:         true,
		Progress:            false,
		"plan/main.go":      false,
		"plan/../README.md": false,
		"plan/x/001-a.md":   false,
		"specs/a.md":        false,
	} {
		if MayWrite(file) != want {
			t.Errorf("MayWrite(%s) = %v", file, !want)
		}
	}
}

var (
	own    = []string{firstFile, exampleFile, Progress, Index}
	others = []string{"REVIEW.md", "plan/2027-roadmap.md", "plan/notes.md", "specs/fines.md"}
)

// fill writes the files, each with its own path as its contents.
func fill(t *testing.T, root *os.Root, files ...string) {
	t.Helper()
	for _, file := range files {
		if err := root.MkdirAll(path.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := root.WriteFile(file, []byte(file), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func project(t *testing.T, files ...string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = root.Close() })
	fill(t, root, files...)
	return root
}

func wantFiles(t *testing.T, root *os.Root, want []string) {
	t.Helper()
	var got []string
	err := fs.WalkDir(root.FS(), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			got = append(got, file)
		}
		return err
	})
	slices.Sort(got)
	if err != nil || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("files %q, %v; want %q", got, err, want)
	}
}

func TestArchiveNeverOverwrites(t *testing.T) {
	root := project(t, others...)
	now := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	want := slices.Clone(others)
	for _, wantDir := range []string{".ralph/20270102-030405", ".ralph/20270102-030405-2"} {
		fill(t, root, own...)
		if dir, moved, err := Archive(root, now); err != nil || dir != wantDir || !slices.Equal(moved, own) {
			t.Fatalf("got %s, %q, %v", dir, moved, err)
		}
		for _, file := range own {
			want = append(want, path.Join(wantDir, file))
		}
	}
	wantFiles(t, root, want)
	if _, _, err := Archive(root, now); !errors.Is(err, ErrNoPlan) {
		t.Errorf("error = %v, want ErrNoPlan", err)
	}
}

func TestCleanDeletesOnlyThePlan(t *testing.T) {
	root := project(t, slices.Concat(own, others)...)
	if deleted, err := Clean(root); err != nil || !slices.Equal(deleted, own) {
		t.Fatalf("got %q, %v", deleted, err)
	}
	wantFiles(t, root, others)
}

func TestLinksAreNotFollowed(t *testing.T) {
	root := project(t, Index, "docs/001-decision.md")
	if err := root.Symlink("docs", Dir); err != nil {
		t.Fatal(err)
	}
	if err := root.Symlink(t.TempDir(), ".ralph"); err != nil {
		t.Fatal(err)
	}
	if _, moved, err := Archive(root, time.Now()); err == nil || moved != nil {
		t.Errorf("archived %q outside the project", moved)
	}
	if _, err := Clean(root); err != nil {
		t.Fatal(err)
	}
	wantFiles(t, root, []string{"docs/001-decision.md"})
}
