//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// probe takes one measurement, and returns its value.
type probe func() float64

// trial sets up a measurement, and returns the probe that takes it. The set-up is not timed.
type trial func(*lab) probe

// side is something that a benchmark compares ralph with, such as a shell script or another runner. The field `needs`
// names the program that it needs, if any. The comparison is left out unless a command-line flag gives that program's
// path.
type side struct {
	name  string
	trial trial
	needs string
}

// row describes one benchmark, which becomes one line in the table of results.
type row struct {
	name, what string
	unit       string
	rounds     int
	ralph      trial
	floor      side
	target     target
	others     []side
	// sandbox is true if the benchmark needs a container engine.
	sandbox bool
	// tool names the test runner that the benchmark needs, if any.
	tool string
}

// target is the goal that ralph should reach in one benchmark. The function `met` reports whether it has. Its `value`
// is ralph's median result, and `ratio` is that value divided by the median of the benchmark's main comparison,
// row.floor.
type target struct {
	text string
	met  func(value, ratio float64) bool
}

func atMost(limit float64) target {
	return target{fmt.Sprintf("≤ %g", limit), func(value, _ float64) bool { return value <= limit }}
}

func atLeast(limit float64) target {
	return target{fmt.Sprintf("≥ %g", limit), func(value, _ float64) bool { return value >= limit }}
}

func within(times float64) target {
	return target{fmt.Sprintf("≤ %gx", times), func(_, ratio float64) bool { return ratio <= times }}
}

func sooner(times float64) target {
	return target{fmt.Sprintf("≤ %.3fx (%gx sooner)", 1/times, times), func(_, ratio float64) bool {
		return ratio*times <= 1
	}}
}

// bench runs the chosen benchmarks, and prints a line of the table of results after each. It returns an error if a
// benchmark cannot be run, but not if ralph only misses a target.
func (l *lab) bench(out io.Writer) error {
	all := rows()
	picked := slices.DeleteFunc(slices.Clone(all), func(r row) bool { return !l.pick.MatchString(r.name) })
	if len(picked) == 0 {
		var names []string
		for _, r := range all {
			names = append(names, r.name)
		}
		return fmt.Errorf("-run matches no row; they are %s", strings.Join(names, ", "))
	}
	fmt.Fprintf(out, "%s\n\n%s", machine(),
		tableHead("Row", "What", "ralph", "Floor", "Ratio", "Target", "Met", "Others"))
	var failures []error
	for _, r := range picked {
		if missing := l.missing(r); missing != "" {
			fmt.Fprintf(os.Stderr, "bench: %s is left out: it needs %s\n", r.name, missing)
			continue
		}
		r.others = slices.DeleteFunc(slices.Clone(r.others), l.lacks)
		var medians []float64
		err := l.attempt(func() { medians = l.measure(r) })
		if l.ctx.Err() != nil {
			return l.ctx.Err()
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", r.name, err))
			fmt.Fprint(out, tableRow(r.name, r.what, "error", "", "", r.target.text, "", ""))
			continue
		}
		fmt.Fprint(out, r.format(medians, l.remarks...))
	}
	return errors.Join(failures...)
}

func (l *lab) lacks(s side) bool { return s.needs != "" && l.programs[s.needs] == "" }

func (l *lab) missing(r row) string {
	switch {
	case r.sandbox && l.engine == "":
		return "an engine in RALPH_TEST_ENGINE"
	case r.tool != "" && !l.hasTool(r.tool):
		return r.tool + " on the PATH"
	case l.lacks(r.floor):
		return "-" + r.floor.needs
	}
	return ""
}

// measure runs the benchmark r, and returns the median result of each thing that it measures. ralph's comes first. Next
// comes that of the main comparison r.floor, or 0 if there is none, and then those of r.others.
func (l *lab) measure(r row) []float64 {
	probes := []probe{r.ralph(l), func() float64 { return 0 }}
	if r.floor.trial != nil {
		probes[1] = r.floor.trial(l)
	}
	for _, other := range r.others {
		probes = append(probes, other.trial(l))
	}
	if l.rounds > 0 {
		r.rounds = l.rounds
	}
	return interleave(probes, r.rounds, func() bool { return l.err != nil })
}

// interleave calls each measuring function in `probes` once per round, and returns the median result of each. Every
// round begins with a different function, so that a change of load or a warm cache favours none of them.
func interleave(probes []probe, rounds int, failed func() bool) []float64 {
	samples := make([][]float64, len(probes))
	for round := range rounds {
		for turn := range probes {
			if failed() {
				return nil
			}
			i := (round + turn) % len(probes)
			samples[i] = append(samples[i], probes[i]())
		}
	}
	var medians []float64
	for _, values := range samples {
		slices.Sort(values)
		medians = append(medians, (values[(rounds-1)/2]+values[rounds/2])/2)
	}
	return medians
}

func (r row) format(medians []float64, remarks ...string) string {
	value, ratio := medians[0], medians[0]/medians[1]
	var floor, times, met string
	if r.floor.trial != nil {
		floor, times = r.floor.name+": "+figure(medians[1]), figure(ratio)+"x"
	}
	if r.target.met != nil {
		met = "**no**"
		if r.target.met(value, ratio) {
			met = "yes"
		}
	}
	var others []string
	for i, other := range r.others {
		others = append(others, other.name+": "+figure(medians[2+i]))
	}
	others = append(others, remarks...)
	return tableRow(r.name, r.what, figure(value)+" "+r.unit, floor, times, r.target.text, met,
		strings.Join(others, "; "))
}

// figure formats a number with three significant digits. From 100 up, it gives the whole number.
func figure(value float64) string {
	if value >= 99.95 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return fmt.Sprintf("%#.3g", value)
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
