package tasks

import (
	"cmp"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/jsontext"
)

// readRecords finds the list of tasks in a parsed JSON or YAML file.
func readRecords(src *source, t *tree) (*document, error) {
	doc := &document{
		branch:  t.root.firstText("branchname", "branch"),
		context: contextOf(t.root),
		dir:     t.root.firstText("workingdirectory"),
		gates:   commandsOf(t.root.member("qualitygates", "validationcommands")),
	}
	list, err := arrayOfTasks(t)
	if err == nil && list == nil {
		list, err = arrayOfTag(src, t, doc)
	}
	if err != nil || list == nil {
		return doc, err
	}

	style := statusStyleOf(list.elements())
	if doc.tag != "" {
		style.words[loop.Skipped] = "deferred" // Task Master does not know "skipped".
	}
	doc.items = recordItems(t, list.elements(), style)
	doc.add = func(added []*item) (splices []splice) {
		for _, it := range added {
			if r, ok := it.entry.(*record); ok {
				splices = append(splices, t.appendElement(list, r.tree, r.node))
			}
		}
		return splices
	}
	if list != t.root {
		doc.surroundings = []string{t.root.fingerprint(func(n *node) bool { return n == list })}
		doc.omitted = otherLists(t.root, list)
	}
	return doc, nil
}

func recordItems(t *tree, records []*node, style *statusStyle) []*item {
	attempts := numberOf(t.root.member("defaults").member("maxattemptsperstory", "maxiterations"))
	var items []*item
	for i, n := range records[:min(len(records), maxTasks+1)] {
		it := (&record{t, n, style}).item()
		it.MaxIterations = cmp.Or(it.MaxIterations, countOf(attempts))
		if it.Title == "" {
			it.err = loop.Problemf(`task %d has no "title", "description" or "id"`, i+1).Fix("give it one")
		}
		items = append(items, it)
	}
	return items
}

func isObject(n *node) bool { return n.kind == kindObject }

func holdsRecords(n *node) bool {
	return n != nil && n.kind == kindArray && slices.ContainsFunc(n.children, isObject)
}

// arrayOfTasks returns the top-level array of tasks, or nil if there is none.
func arrayOfTasks(t *tree) (*node, error) {
	if t.root.kind == kindArray {
		return t.root, nil
	}
	var list *node
	for _, name := range []string{"userstories", "stories", "tasks"} {
		found := t.root.ownMember(name)
		if !holdsRecords(found) {
			continue
		}
		if list != nil {
			return nil, loop.Problemf("%s has tasks under both %q and %q", t.file, list.key, found.key).
				Fix("keep them in one array")
		}
		list = found
	}
	// The "features" array is used as the list of tasks only if the file has no array of stories or tasks. Otherwise
	// the features just describe the product.
	if features := t.root.ownMember("features"); list == nil && holdsRecords(features) {
		return features, nil
	}
	return list, nil
}

// otherLists returns an [Omission] for each array of a JSON or YAML file that has open tasks but is not `list`, the
// array that ralph reads. It looks at the top-level arrays, and at the "tasks" array of each top-level object.
func otherLists(root, list *node) []Omission {
	var omitted []Omission
	for _, member := range root.children {
		other := member
		why := "only the array under " + jsontext.Of(list.key) + " is read"
		if tasks := member.ownMember("tasks"); tasks != nil {
			other = tasks
			why = "only one tag is read, and --group names it"
		}
		if other == list || other.kind != kindArray {
			continue
		}
		open := 0
		for _, n := range other.children {
			if slices.ContainsFunc(n.children, isStatus) && statusOf(n) == loop.Open {
				open++
			}
		}
		if open > 0 {
			omitted = append(omitted, Omission{fmt.Sprintf("%s (%d open)", cleanTitle(member.key), open), why})
		}
	}
	return omitted
}
