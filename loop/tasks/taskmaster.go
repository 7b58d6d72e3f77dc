package tasks

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/loop"
)

// arrayOfTag returns the array of tasks of one tag in a file of the tool Task Master, and records the tag's name in
// doc. A tag is a top-level object with an array of tasks. The user may choose the tag with --group. If the file has no
// tags, arrayOfTag returns nil.
func arrayOfTag(src *source, t *tree, doc *document) (*node, error) {
	var tags []*node
	var names []string
	for _, member := range t.root.children {
		if tasks := member.ownMember("tasks"); tasks != nil && tasks.kind == kindArray {
			tags = append(tags, tasks)
			names = append(names, member.key)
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

// currentTag returns the tag that Task Master's state.json names as current, or "" if there is no such file or tag.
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
	}
	if err != nil {
		return "", err
	}
	state, err := parseJSON(file, text)
	if err != nil {
		return "", err
	}
	return state.root.firstText("currenttag"), nil
}
