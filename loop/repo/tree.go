package repo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

const modeTree = "40000"

// subtree is a folder of a tree, of which only the folders on the way to some paths are read.
type subtree struct {
	// entries are the folder's own, and inner holds those among its folders that matter, whether or not they exist.
	entries map[string]Entry
	inner   map[string]*subtree
}

func newSubtree() *subtree {
	return &subtree{entries: map[string]Entry{}, inner: map[string]*subtree{}}
}

// holder returns the folder that holds a path.
func (t *subtree) holder(name string) *subtree {
	for _, dir := range parents(name) {
		dir = path.Base(dir)
		if t.inner[dir] == nil {
			t.inner[dir] = newSubtree()
		}
		t = t.inner[dir]
	}
	return t
}

// readTree reads the folders of a tree that lead to some paths. It runs no git for those that were stored lately.
func (r *Repo) readTree(ctx context.Context, tree string, paths []string) (*subtree, error) {
	root := newSubtree()
	for _, name := range paths {
		root.holder(name)
	}
	if tree == "" {
		return root, nil
	}
	id, err := r.treeID(ctx, tree)
	if err != nil {
		return nil, err
	}
	for level, stored := []*subtree{root}, []Entry{{modeTree, id}}; len(level) > 0; {
		contents, err := r.contents(ctx, stored)
		if err != nil {
			return nil, err
		}
		above := level
		level, stored = nil, nil
		for i, t := range above {
			t.parse(contents[i], len(id)/2)
			for name, inner := range t.inner {
				if entry := t.entries[name]; entry.Mode == modeTree {
					level, stored = append(level, inner), append(stored, entry)
				}
			}
		}
	}
	return root, nil
}

// treeID returns the id of a tree, or of a commit's.
func (r *Repo) treeID(ctx context.Context, name string) (string, error) {
	if l, err := r.layout(); err == nil && isObjectID(name) {
		// A commit begins by naming its tree, and a tree with the mode of a file or a folder.
		content, _ := readLoose(l.loosePath(name))
		switch first, rest, _ := bytes.Cut(content, []byte(" ")); string(first) {
		case "tree":
			return string(rest[:min(len(rest), len(name))]), nil
		case modeFile, modeExecutable, modeTree:
			return name, nil
		}
	}
	return r.git(ctx, "rev-parse", "--verify", name+"^{tree}")
}

// contents returns the content of each entry. That of a missing file or of a submodule is nil.
func (r *Repo) contents(ctx context.Context, entries []Entry) ([][]byte, error) {
	contents := make([][]byte, len(entries))
	if err := r.EachContent(ctx, entries, func(i int, content []byte) { contents[i] = content }); err != nil {
		return nil, err
	}
	for i, entry := range entries {
		if contents[i] == nil && entry.Exists() && !entry.IsSubmodule() {
			return nil, fmt.Errorf("the repository lacks the object %s", entry.ID)
		}
	}
	return contents, nil
}

// parse reads a tree object, in which each entry is its mode, a space, its name, a zero byte and its id.
func (t *subtree) parse(object []byte, idSize int) {
	for {
		head, rest, _ := bytes.Cut(object, []byte{0})
		if len(rest) < idSize {
			return
		}
		mode, name, _ := strings.Cut(string(head), " ")
		t.entries[name] = Entry{strings.TrimLeft(mode, "0"), hex.EncodeToString(rest[:idSize])}
		object = rest[idSize:]
	}
}

// Apply returns the tree that base becomes when each changed path gets its new entry.
// It needs no index, so its cost depends on the changes and not on the size of the repository.
func (r *Repo) Apply(ctx context.Context, base string, changes Changes) (string, error) {
	if len(changes) == 0 {
		return base, nil
	}
	l, err := r.layout()
	if err != nil {
		return "", err
	}
	root, err := r.readTree(ctx, base, changes.Paths())
	if err != nil {
		return "", err
	}
	// Deletions come first, because a file may take the place of a folder.
	for _, change := range changes {
		if !change.To.Exists() {
			delete(root.holder(change.Path).entries, path.Base(change.Path))
		}
	}
	for _, change := range changes {
		if t, name := root.holder(change.Path), path.Base(change.Path); change.To.Exists() {
			t.entries[name] = change.To
			delete(t.inner, name)
		}
	}
	var listings strings.Builder
	tree := root.list(l, &listings)
	if !tree.Exists() {
		return r.tree(""), nil
	}
	made, err := r.run(ctx, call{args: []string{"mktree", "-z", "--batch", "--missing"}, stdin: listings.String()})
	if err == nil && !strings.HasSuffix(made, tree.ID) {
		err = fmt.Errorf("git mktree has not made the tree %s", tree.ID)
	}
	return tree.ID, err
}

// list writes the folder for git mktree, after those in it. It returns the entry that the folder will have, which is
// none if it is empty.
func (t *subtree) list(l layout, listings *strings.Builder) Entry {
	for name, inner := range t.inner {
		if entry := inner.list(l, listings); entry.Exists() {
			t.entries[name] = entry
		} else if t.entries[name].Mode == modeTree {
			delete(t.entries, name)
		}
	}
	if len(t.entries) == 0 {
		return Entry{}
	}
	kinds := map[string]string{modeTree: "tree", modeSubmodule: "commit"}
	var object []byte
	for _, name := range slices.SortedFunc(maps.Keys(t.entries), t.compare) {
		entry := t.entries[name]
		object = append(object, entry.Mode+" "+name+"\x00"...)
		object, _ = hex.AppendDecode(object, []byte(entry.ID)) // git refuses an id that is none
		fmt.Fprintf(listings, "%s %s %s\t%s\x00", entry.Mode, cmp.Or(kinds[entry.Mode], "blob"), entry.ID, name)
	}
	listings.WriteByte(0)
	return Entry{modeTree, l.objectID("tree", object)}
}

// compare orders names as git does in a tree, where that of a folder counts as ending with a slash.
func (t *subtree) compare(a, b string) int {
	key := func(name string) string {
		if t.entries[name].Mode == modeTree {
			return name + "/"
		}
		return name
	}
	return strings.Compare(key(a), key(b))
}
