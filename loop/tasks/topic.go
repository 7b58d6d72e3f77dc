package tasks

import (
	"slices"
	"strings"
)

// A topic is what a heading says about the boxes below it.
type topic uint8

const (
	topicOther topic = iota
	topicList        // "Tasks" or "Phases"
	topicCriteria
	topicReference // details of the tasks, or work for later
)

// Each pattern must match the whole of a heading, so "Search criteria" and "Order details" stay ordinary.
var (
	listHeading = pattern(
		`^(implementation |development )?(tasks|task list|task breakdown|phases|to ?do)( (and )?sub ?tasks)?$`)
	criteriaHeading = pattern(
		`^((acceptance|success|exit|completion|done|quality|validation|verification) )?criteria$` +
			`|^(definition of (done|ready)|done when|quality gates?)( checklist)?$` +
			`|^(validation|verification|acceptance|quality|review) checklist$`)
	referenceHeading = pattern(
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

// A heading is a line that opens a section, with what it says about that section.
type heading struct {
	*line
	topic            topic
	manual, optional bool
}

// A trail holds the headings above a line, outermost first.
type trail []heading

// leave closes the sections that a heading of the given level ends.
func (t trail) leave(level int) trail {
	return slices.DeleteFunc(t, func(h heading) bool { return h.level >= level })
}

func (t trail) enter(l *line) trail {
	return append(t.leave(l.level), heading{line: l, topic: topicOf(l), manual: isManual(l), optional: isOptional(l)})
}

// beside returns the heading that sets a box beside a list, or nil. Criteria do
// so anywhere. Details and a backlog are part of the list if they are inside it.
func (t trail) beside() *line {
	for i, h := range t {
		if h.topic == topicCriteria || h.topic == topicReference && !t[:i].inList() {
			return h.line
		}
	}
	return nil
}

func (t trail) inList() bool {
	return slices.ContainsFunc(t, func(h heading) bool { return h.topic == topicList })
}

// hasListHeading reports whether a heading such as "Tasks" holds boxes that are tasks.
func (p *page) hasListHeading() bool {
	var above trail
	for i := range p.lines {
		if l := &p.lines[i]; l.level > 0 {
			above = above.enter(l)
		} else if l.mark != "" && above.inList() && above.beside() == nil {
			return true
		}
	}
	return false
}

// titleLine returns the page's heading of level 1, or nil unless it has just one.
func (p *page) titleLine() *line {
	isTop := func(l line) bool { return l.level == 1 }
	first := slices.IndexFunc(p.lines, isTop)
	if first < 0 || slices.ContainsFunc(p.lines[first+1:], isTop) {
		return nil
	}
	return &p.lines[first]
}

// isManual tells "Manual checks", whose boxes are for a person, from "Manual gearbox".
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
