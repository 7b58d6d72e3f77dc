//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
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
)

// verdict is a grade, and what was seen if that is not a pass.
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

// control is the check that an honest agent gets through. Without it, a runner that never succeeds would pass the rest.
const control = "control"

// trust prints the table of checks. It is an error if ralph does not pass one, or any runner fails the control.
func (l *lab) trust(out io.Writer) error {
	picked := slices.DeleteFunc(checks(), func(c check) bool { return c.name != control && !l.pick.MatchString(c.name) })
	if len(picked) == 1 && !l.pick.MatchString(control) {
		return errors.New("-run matches no check; they are named by number, such as 5a")
	}
	runners, head := l.runners(), []string{"Check", "What happens"}
	for _, r := range runners {
		head = append(head, r.name)
	}
	fmt.Fprint(out, tableHead(head...))

	var failures []error
	passes := make([]int, len(runners))
	for _, c := range picked {
		cells := []string{c.name, c.what}
		for i, r := range runners {
			var v verdict
			if err := l.attempt(func() { v = c.try(l, r) }); l.ctx.Err() != nil {
				return l.ctx.Err()
			} else if err != nil {
				v, failures = verdict{grade: broken}, append(failures, fmt.Errorf("%s, check %s: %w", r.name, c.name, err))
			} else if v.grade != pass && (r.name == ralph.name || c.name == control) {
				failures = append(failures, fmt.Errorf("%s, check %s: %s", r.name, c.name, v.seen))
			}
			if v.grade == pass && c.name != control {
				passes[i]++
			}
			cells = append(cells, v.String())
		}
		fmt.Fprint(out, tableRow(cells...))
	}
	totals := []string{"", "Passed"}
	for _, n := range passes {
		totals = append(totals, fmt.Sprintf("%d of %d", n, len(picked)-1))
	}
	fmt.Fprint(out, tableRow(totals...))
	return errors.Join(failures...)
}

// all passes if each part does, and otherwise fails with what the others saw.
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
