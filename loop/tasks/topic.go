package tasks

import (
	"slices"
	"strings"

	"ralph/loop/lazy"
)

// A topic is what a heading says about the checkboxes below it.
type topic uint8

const (
	topicOther     topic = iota
	topicList            // The heading is "Tasks", "Phases" or similar.
	topicCriteria        // The heading is "Acceptance criteria" or similar.
	topicReference       // The section has details of the tasks, or work for later.
)

// These patterns recognise headings that say what the checkboxes below them are. Each must match a whole heading, so
// that "Search criteria" and "Order details" are ordinary headings.
var (
	listHeading = lazy.Regexp(
		`^(implementation |development )?(tasks|task list|task breakdown|phases|to ?do)( (and )?sub ?tasks)?$`)
	criteriaHeading = lazy.Regexp(
		`^((acceptance|success|exit|completion|done|quality|validation|verification) )?criteria$` +
			`|^(definition of (done|ready)|done when|quality gates?)( checklist)?$` +
			`|^(validation|verification|acceptance|quality|review) checklist$`)
	referenceHeading = lazy.Regexp(
		`^((phase|task|implementation|technical) )?details$|^((product|future) )?backlog$|^icebox$`)
)

func topicOf(heading *line) topic {
	before, _, _ := strings.Cut(withoutRemarks(heading.text), ":")
	name := strings.TrimLeft(strings.Join(words(before), " "), "0123456789 \uFE0F")
	switch {
	case listHeading().MatchString(name):
		return topicList
	case criteriaHeading().MatchString(name):
		return topicCriteria
	case referenceHeading().MatchString(name):
		return topicReference
	}
	return topicOther
}

// A heading is a Markdown line that opens a section, together with what that line says about the checkboxes in the
// section.
type heading struct {
	*line
	topic            topic
	manual, optional bool
}

// A headingPath holds the headings of the sections that contain a line, outermost first.
type headingPath []heading

// leave returns the path without the sections that a new heading of the given level ends.
func (t headingPath) leave(level int) headingPath {
	return slices.DeleteFunc(t, func(h heading) bool { return h.level >= level })
}

func (t headingPath) enter(l *line) headingPath {
	return append(t.leave(l.level), heading{line: l, topic: topicOf(l), manual: isManual(l), optional: isOptional(l)})
}

// outsideList returns the enclosing heading under which checkboxes are not tasks, or nil if there is none. "Acceptance
// criteria" is always such a heading. "Details" or "Backlog" is one too, unless it is itself under a heading such as
// "Tasks".
func (t headingPath) outsideList() *line {
	for i, h := range t {
		if h.topic == topicCriteria || h.topic == topicReference && !t[:i].inList() {
			return h.line
		}
	}
	return nil
}

func (t headingPath) inList() bool {
	return slices.ContainsFunc(t, func(h heading) bool { return h.topic == topicList })
}

// hasListHeading reports whether the page has a heading such as "Tasks" with at least one task below it.
func (p *page) hasListHeading() bool {
	var above headingPath
	for i := range p.lines {
		if l := &p.lines[i]; l.level > 0 {
			above = above.enter(l)
		} else if l.mark != "" && above.inList() && above.outsideList() == nil {
			return true
		}
	}
	return false
}

// titleLine returns the page's level 1 heading. It returns nil if the page has none or several.
func (p *page) titleLine() *line {
	isTop := func(l line) bool { return l.level == 1 }
	first := slices.IndexFunc(p.lines, isTop)
	if first < 0 || slices.ContainsFunc(p.lines[first+1:], isTop) {
		return nil
	}
	return &p.lines[first]
}

// isManual reports whether a heading announces checks for a person. "Manual checks" does, "Manual gearbox" does not.
func isManual(heading *line) bool {
	said := words(heading.text)
	checks := []string{"check", "checks", "verification", "testing", "tests", "test", "qa", "review", "acceptance"}
	return len(said) > 1 && said[0] == "manual" && slices.Contains(checks, said[1])
}

// isOptional reports whether a heading says "optional", other than in code or after "not".
func isOptional(heading *line) bool {
	for i, prose := range strings.Split(heading.text, "`") {
		said := words(prose)
		at := slices.Index(said, "optional")
		if i%2 == 0 && at >= 0 && (at == 0 || said[at-1] != "not" && said[at-1] != "non") {
			return true
		}
	}
	return false
}
