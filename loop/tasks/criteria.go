package tasks

import (
	"cmp"
	"slices"
	"strings"
)

func isCriteriaLabel(name string) bool {
	return slices.Contains([]string{
		"acceptancecriteria", "acceptance", "criteria", "ac", "successcriteria", "completioncriteria", "exitcriteria",
		"donecriteria", "donewhen", "definitionofdone",
	}, name)
}

// statements splits the text of a label, such as "Acceptance criteria:", into statements of one line each. The first is
// `value`, the text on the label's own line. The others are the outermost list items and paragraphs in `lines`, which
// are under the label. A statement that is empty or only says "none" is left out.
func statements(value string, lines []line) []string {
	groups := [][]string{{value}}
	var head *line
	for i := range lines {
		switch l := &lines[i]; {
		case l.role == roleComment || l.role == roleFenceMarker || l.role == roleRule || l.role == roleUnderline:
		case l.level > 0 || !l.isListItem && !l.literal && l.indent == 0 && endsLabel(l.text):
			head = nil
		case head != nil && (l.literal || l.indent > head.indent || !l.isListItem && !l.afterBlank):
			groups[len(groups)-1] = append(groups[len(groups)-1], l.text)
		default:
			head = l
			groups = append(groups, []string{withoutNumber(l.text)})
		}
	}
	var found []string
	for _, group := range groups {
		if text := oneLine(strings.Join(group, " ")); !meansNone(text) || len(words(text)) > 2 {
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

// criteria returns the acceptance criteria that a record has under a key such as "acceptanceCriteria".
func (r *record) criteria() []string {
	var found []string
	for _, member := range r.node.children {
		if !isCriteriaLabel(member.foldedKey) {
			continue
		}
		if member.kind == kindString {
			found = append(found, statements("", scan("", member.text).lines)...)
		}
		for _, criterion := range member.children {
			if text := cmp.Or(criterion.scalar(), criterionText(criterion)); text != "" {
				found = append(found, text)
			}
		}
	}
	return found
}

// criterionText returns the text of a criterion that is an object or an array, without its id, status and notes.
func criterionText(criterion *node) string {
	fixed := *criterion
	fixed.children = slices.DeleteFunc(slices.Clone(fixed.children), func(member *node) bool {
		return isStatus(member) || isNote(member) || isBookkeeping(member) || member.foldedKey == "id"
	})
	slices.SortStableFunc(fixed.children, func(a, b *node) int { return strings.Compare(a.foldedKey, b.foldedKey) })
	if len(fixed.children) == 1 && fixed.children[0].kind == kindString {
		return fixed.children[0].scalar()
	}
	return oneLine(fixed.prose())
}
