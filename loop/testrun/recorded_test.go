package testrun_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/txtar"

	"ralph/loop/testrun"
)

// recordedDir replaces the real path of a project's folder in recorded output.
const recordedDir = "/project"

// A recording holds a command, its output in one of the projects in testdata/projects, and the expected report. The
// tests with the build tag "real" run the command again, and with UPDATE=1 they rewrite the recording.
type recording struct {
	name, file       string
	project, command string
	output, report   string
}

func recordings(t testing.TB) []recording {
	files, _ := filepath.Glob("testdata/recorded/*.txtar")
	if len(files) == 0 {
		t.Fatal("there are no recordings")
	}
	var all []recording
	for _, file := range files {
		archive := parse(t, file)
		name := strings.TrimSuffix(filepath.Base(file), ".txtar")
		project, _, _ := strings.Cut(name, "-")
		all = append(all, recording{
			name:    name,
			file:    file,
			project: project,
			command: strings.TrimSpace(string(archive.Comment)),
			report:  string(archive.Files[0].Data),
			output:  string(archive.Files[1].Data),
		})
	}
	return all
}

func parse(t testing.TB, file string) *txtar.Archive {
	archive, err := txtar.ParseFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

func projectFiles(t testing.TB, project string) map[string]string {
	files := map[string]string{}
	for _, file := range parse(t, "testdata/projects/"+project+".txtar").Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

func read(output string, files fs.FS, addedEnv ...string) (report testrun.Report, shown string) {
	reader := testrun.NewReader(testrun.Gate{Dirs: []string{recordedDir}, Files: files, AddedEnv: addedEnv})
	var text strings.Builder
	for line := range strings.Lines(output) {
		text.WriteString(reader.Read(line))
	}
	report, held := reader.End()
	return report, text.String() + held
}

// describe returns a report as text that does not depend on the order of its tests.
func describe(report testrun.Report) string {
	var lines []string
	for _, test := range report.Tests {
		lines = append(lines, fmt.Sprintf("%s %s [%s %s]\n", test.Outcome, test.Name, test.Runner, test.Place))
	}
	for _, scope := range report.Stopped {
		lines = append(lines, fmt.Sprintf("stopped [%s %s]\n", scope.Runner, scope.Place))
	}
	slices.Sort(lines)
	return headline(report) + "\n" + strings.Join(lines, "")
}

func headline(report testrun.Report) string {
	text := "ran ?"
	if report.Ran != nil {
		text = fmt.Sprint("ran ", *report.Ran)
	}
	text += fmt.Sprint(", skipped ", report.Skipped)
	if report.NamesPasses {
		text += ", names passes"
	}
	if report.NamesFailures {
		text += ", names failures"
	}
	return text
}

func TestReadsWhatRunnersPrinted(t *testing.T) {
	for _, r := range recordings(t) {
		t.Run(r.name, func(t *testing.T) {
			report, shown := read(r.output, filesOf(projectFiles(t, r.project)))
			if got := describe(report); got != r.report {
				t.Errorf("got\n%swant\n%s", got, r.report)
			}
			if shown != r.output {
				t.Errorf("no variables were added, but the output was changed to\n%s", shown)
			}
		})
	}
}

func TestTwoRunnersInOneGateDoNotMix(t *testing.T) {
	all := recordings(t)
	for _, first := range all {
		for _, second := range all {
			if first.project == second.project {
				continue
			}
			a, _ := read(first.output, nil)
			b, _ := read(second.output, nil)
			want := testrun.Report{
				Tests: slices.Concat(a.Tests, b.Tests), Stopped: slices.Concat(a.Stopped, b.Stopped),
				Skipped:     a.Skipped + b.Skipped,
				NamesPasses: a.NamesPasses && b.NamesPasses, NamesFailures: a.NamesFailures && b.NamesFailures,
			}
			both, _ := read(first.output+second.output, nil)
			if a.Ran != nil && b.Ran != nil && *a.Ran+*b.Ran > 0 {
				want.Ran = new(*a.Ran + *b.Ran)
			} else {
				both.Ran = nil
			}
			if describe(both) != describe(want) {
				t.Errorf("%s, then %s: got\n%swant\n%s", first.name, second.name, describe(both), describe(want))
			}
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, r := range recordings(f) {
		f.Add(r.output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		report, shown := read(output, nil, "GOFLAGS=-test.v", "PYTEST_ADDOPTS=-rp")
		if len(shown) > len(output) || report.Skipped < 0 || report.Ran != nil && *report.Ran < 0 {
			t.Errorf("%s; shown: %q", headline(report), shown)
		}
		for _, test := range report.Tests {
			if !utf8.ValidString(test.Name) || len(test.Name) > 1000 || test.Outcome == "" {
				t.Errorf("got %+v", test)
			}
		}
		if d := testrun.Compare(report, report); len(d.Fixed)+len(d.Broken)+len(d.Gone) > 0 {
			t.Errorf("a report differs from itself: %+v", d)
		}
	})
}

func filesOf(files map[string]string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}
