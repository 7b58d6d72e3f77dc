package testrun

import (
	"io/fs"
	"slices"
	"strings"
	"time"
)

// A Gate is what a [Reader] knows of the run that it reads. Every field may be empty.
type Gate struct {
	// Dirs are the absolute paths by which the gate's folder may appear in the output.
	Dirs []string
	// Files is the gate's folder, and Text its command with the scripts that it runs.
	Files fs.FS
	Text  string
	// Started tells the JUnit files of this run from older ones.
	Started time.Time
	// Asked is what [Env] returned, if the gate runs with it.
	Asked []string
}

// A parser follows the output of one runner. It sees all lines, whoever wrote them.
type parser interface {
	read(l line)
	// end is called once, after the last line.
	end()
}

// A line has no line break at its end, and its text no space at either end.
type line struct {
	raw, text string
	indent    int
}

// A Reader takes in the output of a gate, which may run several runners.
// Apart from the names, it needs the same memory for any amount.
type Reader struct {
	gate    Gate
	total   total
	golang  *goParser
	pytest  *pytestParser
	prove   *proveParser
	parsers []parser
	// mentioned holds the paths of XML files that the output names.
	mentioned []string
}

// NewReader returns a reader for one run of a gate.
func NewReader(gate Gate) *Reader {
	r := &Reader{gate: gate, total: total{dirs: gate.Dirs}}
	t := &r.total
	r.golang = newGoParser(t, gate.Files, valueOf(gate.Asked, goFlags) != "")
	r.pytest = &pytestParser{total: t, quiet: valueOf(gate.Asked, pytestOptions) != ""}
	r.prove = &proveParser{total: t}
	r.parsers = []parser{
		r.pytest, &unittestParser{total: t}, &tapParser{total: t}, &specParser{total: t}, &jestParser{total: t},
		&vitestParser{total: t}, &mochaParser{total: t}, &cargoParser{total: t}, &countParser{total: t},
	}
	return r
}

// Read takes in whole lines without escape sequences or carriage returns. It returns what a person should
// see of the output at this point, which leaves out what is only there because of [Gate.Asked].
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
		r.mentioned = append(r.mentioned, xmlPaths(r.total.relative(raw))...)
	}
	// These two pass on what their tests print, which may look like the output of another runner.
	if shown, taken := r.golang.take(l, whole); taken {
		return shown
	}
	if r.prove.take(l) {
		return whole
	}
	for _, p := range r.parsers {
		p.read(l)
	}
	if r.pytest.hides(l) {
		return ""
	}
	return whole
}

// End ends the reading. It returns the report, and the output that Read has held back.
func (r *Reader) End() (report Report, shown string) {
	shown = r.golang.end()
	r.prove.end()
	for _, p := range r.parsers {
		p.end()
	}
	if r.gate.Files != nil {
		r.readJUnit()
	}
	return r.total.report(), shown
}

// IsFailure reports whether a test runner names a failed test in line, which has no indentation.
// It is for choosing lines to show, and may be wrong either way.
func IsFailure(line string) bool {
	return strings.HasPrefix(line, "not ok") && !strings.Contains(line, "# TODO") ||
		strings.HasSuffix(line, "... FAILED") ||
		hasPrefix(line, "--- FAIL: ", "panic: ", "FAIL: ", "FAIL ", "FAILED ", "✖ ", "✕ ", "× ")
}

func hasPrefix(text string, prefixes ...string) bool {
	_, ok := cutPrefix(text, prefixes...)
	return ok
}

func cutPrefix(text string, prefixes ...string) (rest string, ok bool) {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			return rest, true
		}
	}
	return text, false
}

func contains(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
