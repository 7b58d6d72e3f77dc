package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/loop"
)

// readRecords finds the tasks in JSON or YAML.
func readRecords(src *source, t *tree) (*document, error) {
	doc := &document{
		branch:  t.root.first("branchname", "branch"),
		context: contextOf(t.root),
		dir:     t.root.first("workingdirectory"),
		gates:   commands(t.root.get("qualitygates", "validationcommands")),
	}
	list, err := arrayOfTasks(t)
	if err == nil && list == nil {
		list, err = arrayOfTag(src, t, doc)
	}
	if err != nil || list == nil {
		return doc, err
	}
	style := dialectOf(list.each())
	if doc.tag != "" {
		style.words[loop.Skipped] = "deferred" // Task Master does not know "skipped".
	}
	doc.items = recordItems(t, list.each(), style)
	doc.add = func(added []*item) (splices []splice) {
		for _, it := range added {
			if r, ok := it.entry.(*record); ok {
				splices = append(splices, t.extend(list, r.tree, r.node))
			}
		}
		return splices
	}
	if list != t.root {
		doc.frame = []string{t.root.fingerprint(func(n *node) bool { return n == list })}
		doc.omitted = otherLists(t.root, list)
	}
	return doc, nil
}

func recordItems(t *tree, records []*node, style *dialect) []*item {
	attempts := number(t.root.get("defaults").get("maxattemptsperstory", "maxiterations"))
	var items []*item
	for i, n := range records[:min(len(records), maxTasks+1)] {
		it := (&record{t, n, style}).item()
		it.MaxIterations = cmp.Or(it.MaxIterations, count(attempts))
		if it.Title == "" {
			it.fault = loop.Problemf(`task %d has no "title", "description" or "id"`, i+1).Fix("give it one")
		}
		items = append(items, it)
	}
	return items
}

func isObject(n *node) bool { return n.kind == object }

func holdsRecords(n *node) bool {
	return n != nil && n.kind == array && slices.ContainsFunc(n.kids, isObject)
}

// arrayOfTasks returns the top-level array of tasks, or nil if there is none.
func arrayOfTasks(t *tree) (*node, error) {
	if t.root.kind == array {
		return t.root, nil
	}
	var list *node
	for _, name := range []string{"userstories", "stories", "tasks"} {
		found := t.root.own(name)
		if !holdsRecords(found) {
			continue
		}
		if list != nil {
			return nil, loop.Problemf("%s has tasks under both %q and %q", t.file, list.key, found.key).
				Fix("keep them in one array")
		}
		list = found
	}
	// Beside stories or tasks, the features only describe the product.
	if features := t.root.own("features"); list == nil && holdsRecords(features) {
		return features, nil
	}
	return list, nil
}

// arrayOfTag returns the tasks of one tag of Task Master, or nil if the file has no tags.
// A tag is a top-level object with an array of tasks.
func arrayOfTag(src *source, t *tree, doc *document) (*node, error) {
	var tags []*node
	var names []string
	for _, member := range t.root.kids {
		if tasks := member.own("tasks"); tasks != nil && tasks.kind == array {
			tags, names = append(tags, tasks), append(names, member.key)
		}
	}
	if len(tags) == 0 {
		return nil, nil
	}
	wanted := []string{src.group}
	if src.group == "" && len(tags) == 1 {
		wanted = names
	} else if src.group == "" {
		current, err := currentTag(src, doc)
		if err != nil {
			return nil, err
		}
		wanted = []string{current, "master"}
	}
	for _, name := range wanted {
		if i := slices.Index(names, name); i >= 0 && name != "" {
			doc.tag = name
			return tags[i], nil
		}
	}
	return nil, loop.Problemf("%s has no tag %q", t.file, cmp.Or(src.group, "master")).
		Fix("give --group with one of %s", loop.Headline(strings.Join(names, ", ")))
}

// currentTag reads the tag that Task Master last switched to, which is "" if it has not said.
func currentTag(src *source, doc *document) (string, error) {
	dir := path.Dir(src.name)
	if path.Base(dir) != "tasks" {
		return "", nil
	}
	file := path.Join(path.Dir(dir), "state.json")
	doc.consulted = append(doc.consulted, file)
	text, err := src.read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	state, err := parseJSON(file, text)
	if err != nil {
		return "", err
	}
	return state.root.first("currenttag"), nil
}

// otherLists names the tags and top-level arrays, other than list, that hold open tasks.
func otherLists(root, list *node) []Omission {
	var omitted []Omission
	for _, member := range root.kids {
		other, why := member, "only the array under "+quote(list.key)+" is read"
		if tasks := member.own("tasks"); tasks != nil {
			other, why = tasks, "only one tag is read, and --group names it"
		}
		if other == list || other.kind != array {
			continue
		}
		open := 0
		for _, n := range other.kids {
			if slices.ContainsFunc(n.kids, isStatus) && statusOf(n) == loop.Open {
				open++
			}
		}
		if open > 0 {
			omitted = append(omitted, Omission{fmt.Sprintf("%s (%d open)", title(member.key), open), why})
		}
	}
	return omitted
}
