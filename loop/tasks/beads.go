package tasks

import (
	"slices"
	"strings"

	"ralph/loop"
)

func isJSONLines(src *source) bool { return src.hasExtension(".jsonl", ".ndjson") }

// readJSONLines reads one object a line, which is how Beads keeps its issues.
func readJSONLines(src *source) (*document, error) {
	t, err := parseJSONLines(src.name, src.text)
	if err != nil {
		return nil, err
	}
	issues := slices.DeleteFunc(slices.Clone(t.root.kids), func(n *node) bool { return !isIssue(n) })
	style := dialectOf(issues)
	if slices.ContainsFunc(issues, func(n *node) bool { return n.own("issuetype") != nil }) {
		style.words = map[loop.Mark]string{loop.Open: "open", loop.Done: "closed", loop.Skipped: "deferred"}
	}
	doc := &document{items: recordItems(t, issues, style), add: t.addLines}
	for _, n := range t.root.kids {
		if !isIssue(n) {
			doc.frame = append(doc.frame, n.fingerprint(nil))
			doc.archived = append(doc.archived, &item{name: n.first("id")})
		}
	}
	linkFamilies(doc.items, issues)
	return doc, nil
}

// isIssue is false for what Beads leaves of a deleted issue, for its header and for its memories.
func isIssue(n *node) bool {
	isOther := n.first("type") == "memory" || n.own("schema") != nil
	return n.first("status") != "tombstone" && (!isOther || n.first("id") != "")
}

func parseJSONLines(file, text string) (*tree, error) {
	t := &tree{file: file, text: text, root: &node{kind: array}}
	for start, number := 0, 1; start < len(text); number++ {
		end := lineEnd(text, start)
		if line := strings.TrimSpace(text[start:end]); line != "" {
			n, err := parseJSONValue(line, start+strings.Index(text[start:end], line))
			if err != nil {
				return nil, loop.Errorf("%s:%d: %v", file, number, err)
			}
			t.root.kids = append(t.root.kids, n)
		}
		start = nextLine(text, end)
	}
	return t, nil
}

// addLines writes each task on a new last line.
func (t *tree) addLines(added []*item) (splices []splice) {
	end := len(strings.TrimRight(t.text, "\r\n"))
	for _, it := range added {
		if r, ok := it.entry.(*record); ok {
			splices = append(splices, splice{t.file, span{end, end}, newline(t.text) + r.raw(r.node.span)})
		}
	}
	return splices
}

// blocks reports whether a dependency of Beads holds its issue back. The other kinds only relate two issues.
func blocks(dependency *node) bool {
	kinds := []string{"", "blocks", "blockedby", "conditionalblocks", "waitsfor"}
	return slices.Contains(kinds, fold(dependency.first("type")))
}

// linkFamilies makes a parent wait for its children, and a child for whatever blocks its
// ancestors. It leaves out what would close a cycle, because the file states no such dependency.
func linkFamilies(items []*item, issues []*node) {
	named := make(map[string]*item, len(items))
	blockers := make(map[*item][]string, len(items))
	for _, it := range items {
		named[it.name], blockers[it] = it, it.needs
	}
	parents := map[*item]*item{}
	for i, it := range items {
		for _, dependency := range issues[i].get("dependencies").each() {
			if id := dependency.first("dependsonid"); id != "" && fold(dependency.first("type")) == "parentchild" {
				parents[it] = named[id]
			}
		}
	}
	wait := func(it, other *item) {
		if other != nil && other.name != "" && !slices.Contains(it.needs, other.name) &&
			!waitsFor(other, it, named, map[*item]bool{}) {
			it.needs = append(slices.Clip(it.needs), other.name)
		}
	}
	for _, child := range items {
		if parent := parents[child]; parent != nil {
			wait(parent, child)
		}
		for ancestor, depth := parents[child], 0; ancestor != nil && depth < maxDepth; depth++ {
			for _, name := range blockers[ancestor] {
				wait(child, named[name])
			}
			ancestor = parents[ancestor]
		}
	}
}

// waitsFor reports whether it is target, or depends on target through any number of tasks.
func waitsFor(it, target *item, named map[string]*item, seen map[*item]bool) bool {
	if it == nil || seen[it] {
		return false
	}
	seen[it] = true
	return it == target || slices.ContainsFunc(it.needs, func(name string) bool {
		return waitsFor(named[name], target, named, seen)
	})
}
