package tasks

import (
	"slices"
	"strings"

	"ralph/loop"
)

func isJSONLines(src *source) bool { return src.hasExtension(".jsonl", ".ndjson") }

// readJSONLines reads a file with one JSON object on each line, which is how Beads stores its issues.
func readJSONLines(src *source) (*document, error) {
	t, err := parseJSONLines(src.name, src.text)
	if err != nil {
		return nil, err
	}
	issues := slices.DeleteFunc(slices.Clone(t.root.children), func(n *node) bool { return !isIssue(n) })
	style := statusStyleOf(issues)
	if slices.ContainsFunc(issues, func(n *node) bool { return n.ownMember("issuetype") != nil }) {
		style.words = map[loop.Mark]string{loop.Open: "open", loop.Done: "closed", loop.Skipped: "deferred"}
	}

	doc := &document{items: recordItems(t, issues, style), add: t.addLines}
	for _, n := range t.root.children {
		if !isIssue(n) {
			doc.surroundings = append(doc.surroundings, n.fingerprint(nil))
			doc.archived = append(doc.archived, &item{givenID: n.firstText("id")})
		}
	}
	linkFamilies(doc.items, issues)
	return doc, nil
}

// isIssue reports whether a line of a Beads file is an issue. It is false for a deleted issue, for the file's header,
// and for an entry of the type "memory".
func isIssue(n *node) bool {
	isOther := n.firstText("type") == "memory" || n.ownMember("schema") != nil
	return n.firstText("status") != "tombstone" && (!isOther || n.firstText("id") != "")
}

func parseJSONLines(file, text string) (*tree, error) {
	t := &tree{file: file, text: text, root: &node{kind: kindArray}}
	for start, number := 0, 1; start < len(text); number++ {
		end := lineEnd(text, start)
		if line := strings.TrimSpace(text[start:end]); line != "" {
			n, err := parseJSONValue(line, start+strings.Index(text[start:end], line))
			if err != nil {
				return nil, loop.Errorf("%s:%d: %v", file, number, err)
			}
			t.root.children = append(t.root.children, n)
		}
		start = nextLine(text, end)
	}
	return t, nil
}

// addLines returns the text edits that append each task to a JSON Lines file as a new line.
func (t *tree) addLines(added []*item) (splices []splice) {
	end := len(strings.TrimRight(t.text, "\r\n"))
	for _, it := range added {
		if r, ok := it.entry.(*record); ok {
			splices = append(splices, splice{t.file, span{end, end}, newline(t.text) + r.raw(r.node.span)})
		}
	}
	return splices
}

// isBlocking reports whether a Beads dependency makes its issue wait. Other kinds of dependency only relate two issues.
func isBlocking(dependency *node) bool {
	kinds := []string{"", "blocks", "blockedby", "conditionalblocks", "waitsfor"}
	return slices.Contains(kinds, fold(dependency.firstText("type")))
}

// linkFamilies adds the dependencies that are implied by parent and child issues in a Beads file. A parent depends on
// its children, and a child depends on everything that blocks its ancestors. An implied dependency that would create a
// cycle is silently left out.
func linkFamilies(items []*item, issues []*node) {
	named := make(map[string]*item, len(items))
	blockers := make(map[*item][]string, len(items))
	for _, it := range items {
		named[it.givenID] = it
		blockers[it] = it.dependencyNames
	}

	parents := map[*item]*item{}
	for i, it := range items {
		for _, dependency := range issues[i].member("dependencies").elements() {
			id := dependency.firstText("dependsonid")
			if id != "" && fold(dependency.firstText("type")) == "parentchild" {
				parents[it] = named[id]
			}
		}
	}

	wait := func(it, other *item) {
		if other != nil && other.givenID != "" && !slices.Contains(it.dependencyNames, other.givenID) &&
			!waitsFor(other, it, named, map[*item]bool{}) {
			it.dependencyNames = append(slices.Clip(it.dependencyNames), other.givenID)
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

// waitsFor reports whether the task `it` is the task `target`, or depends on `target` directly or through other tasks.
func waitsFor(it, target *item, named map[string]*item, seen map[*item]bool) bool {
	if it == nil || seen[it] {
		return false
	}
	seen[it] = true
	return it == target || slices.ContainsFunc(it.dependencyNames, func(name string) bool {
		return waitsFor(named[name], target, named, seen)
	})
}
