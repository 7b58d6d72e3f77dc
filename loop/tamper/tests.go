package tamper

import (
	"fmt"
	"slices"
	"strings"
)

// A suiteChange is a changed file of tests.
type suiteChange struct {
	Change
	before, after *suite
}

// A bag counts lines.
type bag map[string]int

func (b bag) add(lines []string, n int) {
	for _, line := range lines {
		b[line] += n
	}
}

// without returns the lines of a that b does not have as often.
func without(a, b []string) []string {
	have := bag{}
	have.add(b, 1)
	return slices.DeleteFunc(slices.Clone(a), func(line string) bool {
		have[line]--
		return have[line] >= 0
	})
}

// maxComparisons bounds the search for renamed tests. Past it, they count as deleted.
const maxComparisons = 100_000

// successors finds what became of each test: the one of its name in its file,
// else one that is new to some file and has its name, else one with most of its body.
func successors(changes []*suiteChange) map[*test]*test {
	next := map[*test]*test{}
	var gone, came []*test
	pairByName := func(before, after []*test) (lost, extra []*test) {
		named, taken := map[string][]*test{}, map[*test]bool{}
		for _, t := range after {
			named[t.name] = append(named[t.name], t)
		}
		for _, t := range before {
			twins := named[t.name]
			if len(twins) == 0 {
				lost = append(lost, t)
				continue
			}
			// Tests in different groups may share a name.
			i := max(slices.IndexFunc(twins[:min(len(twins), 100)], t.resembles), 0)
			next[t], taken[twins[i]] = twins[i], true
			twins[i] = twins[0]
			named[t.name] = twins[1:]
		}
		return lost, slices.DeleteFunc(slices.Clone(after), func(t *test) bool { return taken[t] })
	}
	for _, c := range changes {
		lost, extra := pairByName(c.before.tests, c.after.tests)
		gone, came = append(gone, lost...), append(came, extra...)
	}
	gone, came = pairByName(gone, came)
	for n, t := range gone {
		if n*len(came) > maxComparisons {
			break
		}
		if i := slices.IndexFunc(came, t.resembles); i >= 0 {
			next[t] = came[i]
			came = slices.Delete(came, i, i+1)
		}
	}
	return next
}

// resembles reports whether other has at least two thirds of t's body.
func (t *test) resembles(other *test) bool {
	return 3*len(without(t.body, other.body)) <= len(t.body)
}

// A review compares the tests of all the changed files.
type review struct {
	next, previous map[*test]*test
	// arrived holds the assertions that are new in their place, and so may have moved there.
	arrived bag
	// lifted holds the skip markers that left a file outside its tests.
	lifted bag
	// edited is set if a test that was there before has new lines.
	edited bool
}

func testConcerns(changes []*suiteChange) []string {
	r := review{next: successors(changes), previous: map[*test]*test{}, arrived: bag{}, lifted: bag{}}
	for _, c := range changes {
		r.next[&c.before.rest] = &c.after.rest
		r.lifted.add(without(c.before.rest.skips, c.after.rest.skips), 1)
	}
	for was, now := range r.next {
		r.previous[now] = was
		r.edited = r.edited || len(without(now.body, was.body)) > 0
	}
	for _, c := range changes {
		for _, now := range c.after.all() {
			r.arrived.add(without(now.assertions, r.before(now).assertions), 1)
		}
	}
	var concerns []string
	for _, c := range changes {
		concerns = append(append(concerns, r.losses(c)...), r.skips(c)...)
	}
	return concerns
}

func (s *suite) all() []*test { return append(slices.Clone(s.tests), &s.rest) }

// before returns what a test was, which is empty if it is new.
func (r review) before(now *test) *test {
	if was := r.previous[now]; was != nil {
		return was
	}
	return &test{constraint: now.constraint}
}

func (r review) losses(c *suiteChange) []string {
	var deleted, thinned []string
	dropped := 0
	for _, was := range c.before.all() {
		now := r.next[was]
		if now == nil {
			if was.name != "TestMain" {
				deleted = append(deleted, was.name)
			}
			continue
		}
		drop := len(was.assertions) - len(now.assertions)
		for _, line := range without(was.assertions, now.assertions) {
			if r.arrived[line] > 0 {
				drop--
			}
		}
		if drop > 0 {
			if dropped += drop; was.name != "" {
				thinned = append(thinned, was.name)
			}
		}
	}
	var concerns []string
	switch {
	case c.After == nil && len(deleted) > 0:
		return []string{fmt.Sprintf("%s was deleted, and with it %s", c.Path, enumerate(deleted))}
	case c.After == nil && dropped > 0:
		return []string{c.Path + " was deleted, and with it its assertions"}
	case len(deleted) > 0:
		concerns = append(concerns, fmt.Sprintf("%s no longer has the test %s", c.Path, enumerate(deleted)))
	}
	if len(thinned) > 0 {
		return append(concerns, fmt.Sprintf("%s has fewer assertions in %s", c.Path, enumerate(thinned)))
	} else if dropped > 0 {
		return append(concerns, c.Path+" has fewer assertions")
	}
	return concerns
}

func (r review) skips(c *suiteChange) []string {
	var markers []string
	for _, now := range c.after.all() {
		was, skips := r.before(now), now.skips
		// A new test may need Docker, say, and so may a helper that only new tests can have called.
		if r.previous[now] == nil || now == &c.after.rest && c.Before == nil && len(c.after.tests) > 0 && !r.edited {
			skips = without(skips, now.guards)
		}
		for _, marker := range without(skips, was.skips) {
			if now == &c.after.rest && r.lifted[marker] > 0 {
				r.lifted[marker]--
			} else {
				markers = append(markers, marker)
			}
		}
		if now.constraint != was.constraint && now.constraint != "" {
			markers = append(markers, "//go:build "+strings.TrimSpace(now.constraint))
		}
	}
	if len(markers) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s has a new marker that can keep tests from running: %s", c.Path, enumerate(markers))}
}
