package testrun

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
)

const (
	// maxNames limits how many test results are kept. Beyond that limit, up to maxFailures more results are kept if
	// they are failures.
	maxNames    = 200_000
	maxFailures = 20_000
	maxNameSize = 400
	// groupSeparator stands between the name of a group and the name of a test in that group.
	groupSeparator = " > "
)

// results is a list of test results with a limited length. After maxNames entries it accepts only failures, and at most
// maxFailures of them.
type results []Test

func (r *results) add(name, place string, outcome Outcome) {
	if r.hasRoomFor(outcome) {
		*r = append(*r, Test{Name: shorten(name), Place: shorten(place), Outcome: outcome})
	}
}

func (r results) hasRoomFor(outcome Outcome) bool {
	return len(r) < maxNames || outcome.isFailure() && len(r) < maxNames+maxFailures
}

func (r results) count(outcomes ...Outcome) (n int) {
	for _, test := range r {
		if slices.Contains(outcomes, test.Outcome) {
			n++
		}
	}
	return n
}

// shorten cuts a name that is longer than maxNameSize, and adds a hash to keep it distinct. It always returns a copy,
// so that a name does not keep a long line of output in memory.
func shorten(name string) string {
	if len(name) > maxNameSize {
		sum := fnv.New32a()
		_, _ = sum.Write([]byte(name))
		name = fmt.Sprintf("%s… %08x", name[:maxNameSize-20], sum.Sum32())
	}
	return strings.Clone(strings.ToValidUTF8(name, ""))
}

// A run holds what one call of a test runner has printed: the results that it named, and the counts in its summary.
// Comparing the two shows whether every test was named.
type run struct {
	runner                  Runner
	tests                   results
	passed, failed, skipped int
	// ran is the number of tests that passed or failed. The field `counted` reports whether that number is known.
	ran     int
	counted bool
	// hasUncounted reports that tests may have run which the output neither names nor counts.
	hasUncounted bool
	// incomplete reports that there may be failures which the output neither names nor counts.
	incomplete bool
	// repeatsNames reports that the test runner may list the same test as failed several times, once for each error in
	// it.
	repeatsNames bool
	// stopped holds the files, packages or groups in which the test runner gave up early. The entry "" stands for the
	// whole run.
	stopped []string
}

// setCounts stores the numbers from a test runner's summary.
func (r *run) setCounts(passed, failed, skipped int) {
	r.passed, r.failed, r.skipped = passed, failed, skipped
	r.ran = passed + failed
	r.counted = true
}

// tally counts one result. It is for test runners that print no summary.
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

// unbuiltRun returns the result of a test runner that failed to build or load the tests, before any of them could
// start. The parameter `name` says what could not be built.
func unbuiltRun(runner Runner, name string) run {
	r := run{runner: runner}
	r.tests.add(name, "", Unbuilt)
	return r
}

// A collector adds up the results of all the test runners that a gate calls.
type collector struct {
	// dirs holds the absolute paths of the gate's folder, which are removed from test names and places.
	dirs []string
	sum  Report

	// ran is the total number of tests that passed or failed. The field `counted` reports that at least one test runner
	// has given such a number. hasUncounted reports that tests may have run which the output neither names nor counts.
	ran                   int
	counted, hasUncounted bool
	// hasRuns reports that at least one run has been added.
	hasRuns bool
	// passesMissing reports that some tests which passed are not named in the report. failuresMissing reports the same
	// about tests which failed.
	passesMissing, failuresMissing bool
	// summaries counts the final summaries of test runners that have been read so far. If another parser increases the
	// count, a parser knows that its own unfinished results really came from that other test runner.
	summaries int
}

// add adds the results of a test runner whose summary has just been read, and counts that summary in c.summaries.
func (c *collector) add(r run) {
	c.summaries++
	c.addLate(r)
}

// addLate is like [collector.add], but does not count a summary in c.summaries. It is for a parser that adds its
// results some time after the summary, because its test runner prints more details there.
func (c *collector) addLate(r run) {
	c.hasRuns = true
	c.ran += r.ran
	c.sum.Skipped += r.skipped
	c.counted = c.counted || r.counted
	c.hasUncounted = c.hasUncounted || r.hasUncounted
	c.passesMissing = c.passesMissing || r.hasUncounted || r.incomplete || r.tests.count(Passed) < r.passed
	c.failuresMissing = c.failuresMissing || r.incomplete || r.tests.count(Failed, Unbuilt) < r.failed

	if r.runner != "" && !slices.Contains(c.sum.Runners, r.runner) {
		c.sum.Runners = append(c.sum.Runners, r.runner)
	}
	for _, place := range r.stopped {
		if len(c.sum.Stopped) < maxFailures {
			c.sum.Stopped = append(c.sum.Stopped, Scope{r.runner, c.relative(place)})
		}
	}

	if r.repeatsNames {
		r.tests = withOneFailureEach(r.tests)
	}
	for _, test := range r.tests {
		test.Name = shorten(c.relative(test.Name))
		test.Place = shorten(c.relative(test.Place))
		test.Runner = r.runner
		c.keep(test)
	}
}

// keep adds a test to the report. If the report is full, it records that a name is missing instead.
func (c *collector) keep(test Test) {
	switch {
	case results(c.sum.Tests).hasRoomFor(test.Outcome):
		c.sum.Tests = append(c.sum.Tests, test)
	case test.Outcome.isFailure():
		c.failuresMissing = true
	default:
		c.passesMissing = true
	}
}

// withOneFailureEach returns the results with only one entry for each test that has failed, which is its last failure.
// The results of the other tests are all kept.
func withOneFailureEach(tests results) results {
	lastFailure := map[string]int{}
	for i, test := range tests {
		if test.Outcome.isFailure() {
			lastFailure[test.Name] = i
		}
	}
	var kept results
	for i, test := range tests {
		if last, ok := lastFailure[test.Name]; !ok || last == i {
			kept = append(kept, test)
		}
	}
	return kept
}

// relative makes the paths in text relative to the gate's folder.
func (c *collector) relative(text string) string {
	for _, dir := range c.dirs {
		if len(dir) > 1 && strings.Contains(text, dir) {
			text = strings.NewReplacer("file://"+dir+"/", "", dir+"/", "", dir+`\`, "", dir, ".").Replace(text)
		}
	}
	return text
}

func (c *collector) report() Report {
	report := c.sum
	report.NamesPasses = c.hasRuns && !c.passesMissing
	report.NamesFailures = c.hasRuns && !c.failuresMissing
	if c.counted && (c.ran > 0 || !c.hasUncounted) {
		report.Ran = new(max(c.ran, 0))
	}
	return report
}
