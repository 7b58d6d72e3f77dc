package tasks

import (
	"slices"
	"strings"
	"unicode"
)

// readClauses finds three things in the task's title and body: which files it may change, the commands whose output the
// critic is to judge, and its acceptance criteria. Every format fills in the title and the body. Neither contains the
// agent's notes, so an agent cannot change these things by writing notes.
func (it *item) readClauses() {
	var scope scope
	scope.readLine(it.Title, nil)
	if len(it.passages) == 0 {
		it.readPassage(it.Body, &scope)
	}
	for _, passage := range it.passages {
		it.readPassage(passage, &scope)
	}
	scope.apply(&it.Task)
}

func (it *item) readPassage(markdown string, scope *scope) {
	if markdown == "" {
		return
	}
	lines := scan("", markdown).lines
	for i := range lines {
		if lines[i].literal {
			continue
		}
		text, n := joinWrapped(lines[i:])
		under := linesUnder(&lines[i], lines[i+n:], text)
		scope.readLine(text, under)
		switch name, value := splitLabel(&lines[i], text); {
		case isCriteriaLabel(name) && len(it.Criteria) == 0:
			it.Criteria = statements(value, under)
		case isCheckLabel(name):
			it.addInspections(inspectionsIn(value, under))
		}
	}
}

// asksForSame reports whether two copies of a task ask for the same work. Their `requirements` fingerprints must be
// equal. Those ignore indentation, which can affect the allowed and forbidden files, the acceptance criteria and the
// commands for the critic, so these are compared separately.
func (it *item) asksForSame(other *item) bool {
	return it.requirements == other.requirements &&
		slices.Equal(it.Only, other.Only) && slices.Equal(it.Forbidden, other.Forbidden) &&
		slices.Equal(it.Criteria, other.Criteria) && slices.Equal(it.Inspections, other.Inspections)
}

// joinWrapped joins lines[0] with the following lines that continue its sentence. It returns the joined text and the
// number of lines used, which is at most ten.
func joinWrapped(lines []line) (text string, n int) {
	parts := []string{lines[0].text}
	for n = 1; n < min(len(lines), 10) && lines[0].level == 0 && lines[n].isProse() && !lines[n].afterBlank; n++ {
		before, next := lines[n-1].text, lines[n].text
		startsAnew := strings.IndexFunc(strings.TrimLeft(next, "*_"), unicode.IsUpper) == 0 ||
			strings.HasSuffix(next, ":")
		if endsLabel(before) || startsAnew && !strings.HasSuffix(before, ",") || scopeLabel().MatchString(next) {
			break
		}
		parts = append(parts, next)
	}
	return strings.Join(parts, " "), n
}

func endsLabel(text string) bool {
	return strings.HasSuffix(strings.TrimRight(text, "*_"), ":") || isBold(text)
}

func isBold(text string) bool {
	return strings.HasPrefix(text, "**") && strings.HasSuffix(text, "**") && strings.Count(text, "**") == 2
}

// splitLabel splits a Markdown line such as "Verify: make test" into its label, simplified by [fold], and the remaining
// text. A heading also counts as a label. The parameter `text` is the line together with its continuation lines. Both
// results are empty if the line has no label.
func splitLabel(l *line, text string) (name, value string) {
	label, value, colon := cutAtColon(text)
	if len(label) > 60 || !colon && l.level == 0 && !isBold(label) {
		return "", ""
	}
	if strings.Count(label, "**") == 1 {
		value = strings.TrimPrefix(value, "**")
	}
	return strings.TrimLeft(fold(withoutRemarks(label)), "0123456789"), strings.TrimSpace(value)
}

// linesUnder returns the leading lines of `after` that belong under the line `head`, which is a heading, a label or a
// list item. The parameter `text` is the text of `head` together with its continuation lines.
func linesUnder(head *line, after []line, text string) []line {
	for n := range after {
		l := &after[n]
		var belongs bool
		switch {
		case head.level > 0:
			belongs = l.level == 0 || l.level > head.level
		case l.level > 0:
		case l.indent > head.indent:
			belongs = true
		case !head.isListItem && endsLabel(text):
			continuesProse := n == 0 || !l.afterBlank && after[n-1].isProse()
			belongs = l.isListItem || l.literal || continuesProse && !endsLabel(l.text)
		}
		if !belongs {
			return after[:n]
		}
	}
	return after
}
