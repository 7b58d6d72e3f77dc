package verify

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"os"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/store"
	"ralph/loop/testrun"
)

// reports stores the result of each test in a loop's latest gate runs. These results are too large for the journal. The
// store is only a cache, so a gate runs again if its report is needed and has been deleted.
type reports struct{ dir string }

func reportsOf(l *store.Loop) reports { return reports{l.ReportsDir()} }

// maxReports is how many reports are kept at most. It is large enough for each worker to have several.
const maxReports = 16 * loop.MaxWorkers

// save stores a report, and returns the name of its file, for the Report field of a [loop.GateResult]. If the gate's
// output was not recognised as test results, save stores nothing and returns "".
func (all reports) save(report testrun.Report) (string, error) {
	if !report.NamesFailures && len(report.Tests) == 0 {
		return "", nil
	}
	// The tests are sorted, so that two runs with the same results share one file.
	slices.SortStableFunc(report.Tests, func(a, b testrun.Test) int { return cmp.Compare(a.Name, b.Name) })
	data, err := json.Marshal(report)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(data)
	name, files := hex.EncodeToString(sum[:12]), folder.Folder(all.dir)
	if now := time.Now(); os.Chtimes(files.Path(name), now, now) == nil {
		return name, nil
	}
	return name, all.write(name, data)
}

func (all reports) write(name string, data []byte) error {
	if err := os.MkdirAll(all.dir, 0o700); err != nil {
		return err
	}
	all.prune()
	return folder.Folder(all.dir).Write(name, folder.File{Data: data, Mode: 0o600})
}

// prune deletes the older half of the reports, once there are too many.
func (all reports) prune() {
	entries, _ := os.ReadDir(all.dir)
	if len(entries) < maxReports {
		return
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files[:len(files)/2] {
		// The error is ignored, because prune runs again when the next report is written.
		_ = folder.Folder(all.dir).Remove(file.Name())
	}
}

// run is a gate's result together with the result of each of its tests.
type run struct {
	loop.GateResult
	tests testrun.Report
}

// read returns a gate's result together with the stored results of its tests. If the stored report is missing, the
// returned run has no tests.
func (all reports) read(result loop.GateResult) run {
	r := run{GateResult: result}
	if result.Report == "" {
		return r
	}
	file, err := folder.Folder(all.dir).Read(result.Report)
	if err == nil && json.Unmarshal(file.Data, &r.tests) != nil {
		r.tests = testrun.Report{}
	}
	return r
}

// namesTests reports whether the run's output was recognised as that of a test runner which names its failed tests.
// Such a run can be compared with another test by test.
func (r run) namesTests() bool {
	return r.tests.NamesFailures && (r.ranTests() || len(r.tests.Tests) > 0)
}

func (r run) ranTests() bool { return r.Tests != nil && *r.Tests > 0 }

// name returns the gate's command as it appears in a message.
func (r run) name() string { return "`" + loop.Headline(r.Command) + "`" }

// fixedBetween names the tests that fail in the run `before` and pass in the run `after` of the same gate. If the gate
// has turned green but the runs cannot be compared test by test, it returns the gate's command instead.
func fixedBetween(before, after run) []string {
	switch {
	case before.Passed:
		return nil
	case after.namesTests() && len(before.tests.Failures()) > 0:
		return testrun.Compare(before.tests, after.tests).Fixed
	case after.Passed:
		return []string{after.name()}
	}
	return nil
}

// failingOnlyIn compares two runs of one gate, and names the tests that fail in `trial` but not in `candidate`.
// Sometimes the runs cannot be compared test by test, for example because the code did not build. It then returns the
// gate's command if only `trial` failed.
func failingOnlyIn(trial, candidate run) []string {
	switch {
	case trial.Passed:
		return nil
	case trial.namesTests() && candidate.namesTests():
		return testrun.Compare(candidate.tests, trial.tests).Broken
	case candidate.Passed:
		return []string{candidate.name()}
	}
	return nil
}

// maxNamed is the most names, such as those of tests, that one event or message lists.
const maxNamed = 20

// firstNames returns the first few test names, each shortened for the journal.
func firstNames(names []string) []string {
	var first []string
	for _, name := range names[:min(len(names), maxNamed)] {
		first = append(first, loop.Headline(name))
	}
	return first
}
