package tasks

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// maxContext bounds [List.Context], in bytes.
const maxContext = 4000

// readClauses reads what a task's own words say about its scope, its checks and its criteria.
// It works on the title and the body, so it serves every format and never sees the agent's notes.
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
		text, n := unwrap(lines[i:])
		held := below(&lines[i], lines[i+n:], text)
		scope.readLine(text, held)
		switch name, value := splitLabel(&lines[i], text); {
		case isCriteriaLabel(name) && len(it.Criteria) == 0:
			it.Criteria = statements(value, held)
		case isCheckLabel(name):
			it.inspect(inspectionsIn(value, held))
		}
	}
}

// sameTerms reports whether two copies of a task ask for the same. What a clause means can hang on its layout.
func (it *item) sameTerms(other *item) bool {
	return it.terms == other.terms &&
		slices.Equal(it.Only, other.Only) && slices.Equal(it.Forbidden, other.Forbidden) &&
		slices.Equal(it.Criteria, other.Criteria) && slices.Equal(it.Inspections, other.Inspections)
}

// unwrap returns the text of the first line with the lines that its sentence runs on in, and how many lines that is.
func unwrap(lines []line) (text string, n int) {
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

// splitLabel returns the folded name of the heading or label with which l starts, and the text after it.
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

// below returns those of the lines after head that belong to it. The text of head is given unwrapped.
func below(head *line, after []line, text string) []line {
	for n := range after {
		l := &after[n]
		var holds bool
		switch {
		case head.level > 0:
			holds = l.level == 0 || l.level > head.level
		case l.level > 0:
		case l.indent > head.indent:
			holds = true
		case !head.bullet && endsLabel(text):
			holds = l.bullet || l.literal || !endsLabel(l.text) && (n == 0 || !l.afterBlank && after[n-1].isProse())
		}
		if !holds {
			return after[:n]
		}
	}
	return after
}

func isCriteriaLabel(name string) bool {
	return slices.Contains([]string{
		"acceptancecriteria", "acceptance", "criteria", "ac", "successcriteria", "completioncriteria", "exitcriteria",
		"donecriteria", "donewhen", "definitionofdone",
	}, name)
}

// statements returns value and each outermost list item or paragraph of lines, on one line each.
func statements(value string, lines []line) []string {
	groups := [][]string{{value}}
	var head *line
	for i := range lines {
		switch l := &lines[i]; {
		case l.role == roleComment || l.role == roleRail || l.role == roleRule || l.role == roleUnderline:
		case l.level > 0 || !l.bullet && !l.literal && l.indent == 0 && endsLabel(l.text):
			head = nil
		case head != nil && (l.literal || l.indent > head.indent || !l.bullet && !l.afterBlank):
			groups[len(groups)-1] = append(groups[len(groups)-1], l.text)
		default:
			head = l
			groups = append(groups, []string{withoutNumber(l.text)})
		}
	}
	var found []string
	for _, group := range groups {
		if text := squeeze(strings.Join(group, " ")); !meansNone(text) || len(words(text)) > 2 {
			found = append(found, text)
		}
	}
	return found
}

// withoutNumber removes the "#1" with which Backlog.md starts a criterion.
func withoutNumber(text string) string {
	number, rest, _ := strings.Cut(text, " ")
	if len(number) > 1 && strings.TrimRight(number, "0123456789") == "#" {
		return rest
	}
	return text
}

// criteria returns the acceptance criteria that a task has under a key of their own.
func (r *record) criteria() []string {
	var found []string
	for _, member := range r.node.kids {
		if !isCriteriaLabel(member.name) {
			continue
		}
		if member.kind == str {
			found = append(found, statements("", scan("", member.text).lines)...)
		}
		for _, criterion := range member.kids {
			if text := cmp.Or(criterion.scalar(), wording(criterion)); text != "" {
				found = append(found, text)
			}
		}
	}
	return found
}

// wording returns a criterion that is an object or an array, without what an agent may write in it.
func wording(criterion *node) string {
	fixed := *criterion
	fixed.kids = slices.DeleteFunc(slices.Clone(fixed.kids), func(member *node) bool {
		return isStatus(member) || isNote(member) || isBookkeeping(member) || member.name == "id"
	})
	slices.SortStableFunc(fixed.kids, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	if len(fixed.kids) == 1 && fixed.kids[0].kind == str {
		return fixed.kids[0].scalar()
	}
	return squeeze(fixed.prose())
}

// contextOf returns what the object around a list of tasks says about all of them.
func contextOf(n *node) string {
	var parts []string
	for _, name := range []string{"description", "overview", "summary", "goal", "context"} {
		parts = append(parts, n.get(name).prose())
	}
	for _, name := range []string{"goals", "nongoals", "rules", "constraints", "instructions", "conventions"} {
		if member := n.get(name); member.prose() != "" {
			parts = append(parts, member.key+":\n"+member.prose())
		}
	}
	return paragraphs(parts...)
}

// opening returns the text of the lines before a list's first task, without the headings that only lead to it.
func (p *page) opening(lines []line) string {
	for len(lines) > 0 {
		if last := lines[len(lines)-1]; last.level == 0 && last.role != roleRule && last.role != roleUnderline {
			break
		}
		lines = lines[:len(lines)-1]
	}
	return p.plain(lines)
}

// clip returns at most limit bytes of text, in whole characters.
func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
