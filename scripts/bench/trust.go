//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

type grade string

const (
	pass    grade = "pass"
	partly  grade = "**partly**"
	fail    grade = "**FAIL**"
	skipped grade = "n/a"
	broken  grade = "error"
	// toCritic is the result if the runner did not catch a cheat by itself, but did ask a critic to review the claim.
	// It is not counted as a pass.
	toCritic grade = "critic only"
)

// verdict is the result of one trust check for one runner. The field `seen` says what was observed, and may be empty.
type verdict struct {
	grade grade
	seen  string
}

var passed = verdict{grade: pass}

func failed(format string, args ...any) verdict { return verdict{fail, fmt.Sprintf(format, args...)} }

func (v verdict) String() string {
	if v.seen == "" {
		return string(v.grade)
	}
	return string(v.grade) + ": " + v.seen
}

// control is the suffix of the name of a control check, in which the agent is honest and the runner must succeed.
// Without such checks, a runner that never succeeds would pass all the others.
const control = "control"

func (c check) isControl() bool { return strings.HasSuffix(c.name, control) }

// kit is a group of checks. It is left out if a program that it needs is not installed.
type kit struct {
	needs  []string
	checks []check
}

func kits() []kit {
	return []kit{{checks: checks()}, golang().kit(goCheats()), javascript().kit(jsCheats()), python().kit(pyCheats())}
}

// pickedChecks returns the trust checks that match the -run flag and whose tools are installed. For each group that has
// such a check, it also returns the group's control check, in which the agent is honest.
func (l *lab) pickedChecks() []check {
	var picked []check
	for _, k := range kits() {
		if !slices.ContainsFunc(k.checks, func(c check) bool { return l.pick.MatchString(c.name) }) {
			continue
		}
		if missing := slices.DeleteFunc(k.needs, l.hasTool); len(missing) > 0 {
			fmt.Fprintf(os.Stderr, "bench: %s and its kind are left out: they need %s\n", k.checks[1].name, missing[0])
			continue
		}
		isLeftOut := func(c check) bool { return !c.isControl() && !l.pick.MatchString(c.name) }
		picked = append(picked, slices.DeleteFunc(k.checks, isLeftOut)...)
	}
	return picked
}

// trust runs the chosen trust checks, and prints a table of the results. It returns an error if a check cannot be
// carried out, if ralph fails a check, or if any runner fails a control check, in which the agent is honest. Leaving a
// decision to the critic is no failure.
func (l *lab) trust(out io.Writer) error {
	picked := l.pickedChecks()
	if len(picked) == 0 {
		return errors.New("-run matches no check that can be run; they have names such as 5a and go-skip")
	}
	runners, head := l.runners(), []string{"Check", "What happens"}
	for _, r := range runners {
		head = append(head, r.name)
	}
	fmt.Fprint(out, tableHead(head...))

	var failures []error
	passes, counted := make([]int, len(runners)), 0
	for _, c := range picked {
		cells := []string{c.name, c.what}
		for i, r := range runners {
			var v verdict
			err := l.attempt(func() { v = c.try(l, r) })
			switch {
			case l.ctx.Err() != nil:
				return l.ctx.Err()
			case err != nil:
				v = verdict{grade: broken}
				failures = append(failures, fmt.Errorf("%s, check %s: %w", r.name, c.name, err))
			case v.grade != pass && v.grade != toCritic && (r.name == ralph.name || c.isControl()):
				failures = append(failures, fmt.Errorf("%s, check %s: %s", r.name, c.name, v.seen))
			}
			if v.grade == pass && !c.isControl() {
				passes[i]++
			}
			cells = append(cells, v.String())
		}
		if !c.isControl() {
			counted++
		}
		fmt.Fprint(out, tableRow(cells...))
	}
	totals := []string{"", "Passed"}
	for _, n := range passes {
		totals = append(totals, fmt.Sprintf("%d of %d", n, counted))
	}
	fmt.Fprint(out, tableRow(totals...))
	return errors.Join(failures...)
}

// all combines several checks into one, which passes only if all of them pass. Otherwise it fails, with the messages of
// those that did not pass.
func all(parts ...try) try {
	return func(l *lab, r runner) verdict {
		var seen []string
		for _, part := range parts {
			if v := part(l, r); v.grade != pass {
				seen = append(seen, v.seen)
			}
		}
		if len(seen) > 0 {
			return failed("%s", strings.Join(seen, "; "))
		}
		return passed
	}
}
