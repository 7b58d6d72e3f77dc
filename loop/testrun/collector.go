package testrun

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
)

const (
	// maxNames bounds the results that are kept. There is room for maxFailures more that are red.
	maxNames    = 200_000
	maxFailures = 20_000
	maxNameSize = 400
	// nesting stands between a group and a test in it.
	nesting = " > "
)

// results is a bounded list.
type results []Test

func (r *results) add(name, place string, outcome Outcome) {
	if len(*r) < maxNames || outcome.red() && len(*r) < maxNames+maxFailures {
		*r = append(*r, Test{Name: shorten(name), Place: shorten(place), Outcome: outcome})
	}
}

func (r results) count(outcomes ...Outcome) (n int) {
	for _, test := range r {
		if slices.Contains(outcomes, test.Outcome) {
			n++
		}
	}
	return n
}

// shorten bounds a name and keeps it apart from others. The result shares no memory with a long line.
func shorten(name string) string {
	if len(name) > maxNameSize {
		sum := fnv.New32a()
		_, _ = sum.Write([]byte(name))
		name = fmt.Sprintf("%s… %08x", name[:maxNameSize-20], sum.Sum32())
	}
	return strings.Clone(strings.ToValidUTF8(name, ""))
}

// A run is what one call of a runner said: the results that it named, and its own counts to check them by.
type run struct {
	runner                  Runner
	tests                   results
	passed, failed, skipped int
	// ran counts the tests that ran, if counted is set. Silent is set if tests ran that are not counted.
	ran             int
	counted, silent bool
	// lost is set if there may be failures that are neither named nor counted.
	lost bool
	// repeats is set if the runner names a test again for each thing that goes wrong in it.
	repeats bool
	// stopped holds the places in which the runner gave up early. An empty one stands for the whole run.
	stopped []string
}

// counts sets what a runner's summary says.
func (r *run) counts(passed, failed, skipped int) {
	r.passed, r.failed, r.skipped, r.ran, r.counted = passed, failed, skipped, passed+failed, true
}

// tally counts one result, for a runner that has no summary.
func (r *run) tally(outcome Outcome) {
	switch outcome {
	case Passed:
		r.passed++
	case Skipped:
		r.skipped++
	default:
		r.failed++
	}
}

// unbuilt is a run that got no further than an error in building or loading.
func unbuilt(runner Runner, name string) run {
	r := run{runner: runner}
	r.tests.add(name, "", Unbuilt)
	return r
}

// A total adds up the runs of a gate.
type total struct {
	dirs []string
	sum  Report

	ran                                      int
	any, counted, silent, lostPass, lostFail bool
	// summaries counts the runs that have ended, so that a parser can drop what it took from another's lines.
	summaries int
}

// add takes in a run at its summary.
func (t *total) add(r run) {
	t.summaries++
	t.addLate(r)
}

// addLate takes in a run whose summary was counted earlier, and was followed by more of its lines.
func (t *total) addLate(r run) {
	t.any = true
	t.ran += r.ran
	t.sum.Skipped += r.skipped
	t.counted = t.counted || r.counted
	t.silent = t.silent || r.silent
	t.lostPass = t.lostPass || r.silent || r.lost || r.tests.count(Passed) < r.passed
	t.lostFail = t.lostFail || r.lost || r.tests.count(Failed, Unbuilt) < r.failed
	if r.runner != "" && !slices.Contains(t.sum.Runners, r.runner) {
		t.sum.Runners = append(t.sum.Runners, r.runner)
	}
	for _, place := range r.stopped {
		if len(t.sum.Stopped) < maxFailures {
			t.sum.Stopped = append(t.sum.Stopped, Scope{r.runner, t.relative(place)})
		}
	}
	if r.repeats {
		r.tests = failOnce(r.tests)
	}
	for _, test := range r.tests {
		test.Name, test.Place = shorten(t.relative(test.Name)), shorten(t.relative(test.Place))
		test.Runner = r.runner
		t.keep(test)
	}
}

func (t *total) keep(test Test) {
	switch n := len(t.sum.Tests); {
	case n < maxNames, test.Outcome.red() && n < maxNames+maxFailures:
		t.sum.Tests = append(t.sum.Tests, test)
	case test.Outcome.red():
		t.lostFail = true
	default:
		t.lostPass = true
	}
}

// failOnce leaves one result for each name that is red.
func failOnce(tests results) results {
	red := map[string]int{}
	for i, test := range tests {
		if test.Outcome.red() {
			red[test.Name] = i
		}
	}
	var kept results
	for i, test := range tests {
		if last, ok := red[test.Name]; !ok || last == i {
			kept = append(kept, test)
		}
	}
	return kept
}

// relative takes the gate's folder out of the paths in text.
func (t *total) relative(text string) string {
	for _, dir := range t.dirs {
		if len(dir) > 1 && strings.Contains(text, dir) {
			text = strings.NewReplacer("file://"+dir+"/", "", dir+"/", "", dir+`\`, "", dir, ".").Replace(text)
		}
	}
	return text
}

func (t *total) report() Report {
	report := t.sum
	report.NamesPasses = t.any && !t.lostPass
	report.NamesFailures = t.any && !t.lostFail
	if t.counted && (t.ran > 0 || !t.silent) {
		report.Ran = new(max(t.ran, 0))
	}
	return report
}
