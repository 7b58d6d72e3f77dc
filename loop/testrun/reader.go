package testrun

import (
	"io/fs"
	"strings"
	"time"
)

// A Gate tells a [Reader] about the gate whose output it reads, such as where and when the gate ran. Every field may be
// empty.
type Gate struct {
	// Dirs are the absolute paths by which the gate's folder may appear in the output.
	Dirs []string
	// Files gives access to the files in the folder in which the gate runs.
	Files fs.FS
	// Text is the gate's command, followed by the scripts that the command runs.
	Text string
	// Started is when the gate began. JUnit files that are older belong to an earlier run, and are ignored.
	Started time.Time
	// AddedEnv holds the variables from [Env] that the gate runs with.
	AddedEnv []string
}

// A Reader reads the output of a gate, which may run several test runners. Its memory use grows with the number of test
// names, but not with the amount of other output.
type Reader struct {
	gate      Gate
	collector collector
	exclusive []exclusiveParser
	shared    []parser
	hiders    []lineHider
	// mentioned holds the paths of the XML files that the output names, which may be JUnit reports.
	mentioned []string
}

// NewReader returns a reader for one run of a gate.
func NewReader(gate Gate) *Reader {
	r := &Reader{gate: gate, collector: collector{dirs: gate.Dirs}}
	r.exclusive, r.shared = newParsers(&r.collector, gate)
	for _, p := range r.shared {
		if hider, ok := p.(lineHider); ok {
			r.hiders = append(r.hiders, hider)
		}
	}
	return r
}

// Read parses more of a gate's output. The text must be whole lines, with no escape sequences or carriage returns. Read
// returns the output to show to a person now. That leaves out the extra lines which ralph itself has asked for with
// [Gate.AddedEnv].
func (r *Reader) Read(text string) string {
	shown := ""
	for whole := range strings.Lines(text) {
		shown += r.read(whole)
	}
	return shown
}

func (r *Reader) read(whole string) (shown string) {
	raw := strings.TrimSuffix(whole, "\n")
	l := line{raw: raw, text: strings.TrimSpace(raw), indent: len(raw) - len(strings.TrimLeft(raw, " "))}
	if len(r.mentioned) < maxMentioned && strings.Contains(raw, ".xml") {
		r.mentioned = append(r.mentioned, xmlPaths(r.collector.relative(raw))...)
	}

	for _, p := range r.exclusive {
		if shown, taken := p.take(l, whole); taken {
			return shown
		}
	}
	for _, p := range r.shared {
		p.read(l)
	}
	for _, hider := range r.hiders {
		if hider.hides(l) {
			return ""
		}
	}
	return whole
}

// End finishes reading. It returns the report, and the output that [Reader.Read] has held back.
func (r *Reader) End() (report Report, shown string) {
	for _, p := range r.exclusive {
		shown += p.end()
	}
	for _, p := range r.shared {
		p.end()
	}
	if r.gate.Files != nil {
		addJUnitReports(&r.collector, r.gate, r.mentioned)
	}
	return r.collector.report(), shown
}

// IsFailure reports whether a line, given without its indentation, looks like a test runner's report of a failed test.
// The answer is a guess, which is good enough for choosing the lines to show to a person.
func IsFailure(line string) bool {
	return strings.HasPrefix(line, "not ok") && !strings.Contains(line, "# TODO") ||
		strings.HasSuffix(line, "... FAILED") ||
		hasPrefix(line, "--- FAIL: ", "panic: ", "FAIL: ", "FAIL ", "FAILED ", "✖ ", "✕ ", "× ")
}
