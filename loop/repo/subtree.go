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

// Apply builds a new tree by applying the changes to the tree `base`, and returns its id. It uses no index, so its cost
// depends on the changes and not on the size of the repository.
func (t Trees) Apply(ctx context.Context, base string, changes Changes) (string, error) {
	if len(changes) == 0 {
		return base, nil
	}
	l, err := t.repo.layout()
	if err != nil {
		return "", err
	}
	root, err := t.readFolders(ctx, base, changes.Paths())
	if err != nil {
		return "", err
	}

	// Deletions come first, because a file may take the place of a folder.
	deleted, written := changes.splitDeletions()
	for _, change := range deleted {
		delete(root.folderOf(change.Path).entries, path.Base(change.Path))
	}
	for _, change := range written {
		dir := root.folderOf(change.Path)
		name := path.Base(change.Path)
		dir.entries[name] = change.To
		delete(dir.children, name)
	}

	var listings strings.Builder
	tree := root.writeListings(l, &listings)
	if !tree.Exists() {
		return t.repo.emptyTree(), nil
	}
	made, err := t.repo.run(ctx, call{args: []string{"mktree", "-z", "--batch", "--missing"}, stdin: listings.String()})
	if err == nil && !strings.HasSuffix(made, tree.ID) {
		err = fmt.Errorf("git mktree has not made the tree %s", tree.ID)
	}
	return tree.ID, err
}

// readFolders reads those folders of a git tree that lie on the way to the given paths, one level at a time. It returns
// the tree's root folder, which links to the others.
func (t Trees) readFolders(ctx context.Context, tree string, paths []string) (*subtree, error) {
	root := newSubtree()
	for _, name := range paths {
		root.folderOf(name)
	}
	if tree == "" {
		return root, nil
	}
	id, err := t.treeID(ctx, tree)
	if err != nil {
		return nil, err
	}

	level := []*subtree{root}
	entries := []Entry{{modeTree, id}}
	for len(level) > 0 {
		contents, err := t.repo.Objects().contents(ctx, entries)
		if err != nil {
			return nil, err
		}
		var nextLevel []*subtree
		var nextEntries []Entry
		for i, dir := range level {
			dir.parse(contents[i], len(id)/2)
			for name, child := range dir.children {
				if entry := dir.entries[name]; entry.Mode == modeTree {
					nextLevel = append(nextLevel, child)
					nextEntries = append(nextEntries, entry)
				}
			}
		}
		level, entries = nextLevel, nextEntries
	}
	return root, nil
}

// treeID returns the id of a tree. The parameter `name` may name the tree itself, or a commit that has the tree.
func (t Trees) treeID(ctx context.Context, name string) (string, error) {
	if l, err := t.repo.layout(); err == nil && IsObjectID(name) {
		// Reading the object's file saves running git, and its first word shows what kind of object it is. A commit
		// starts with the word "tree" and its tree's id. A tree starts with the mode of its first entry.
		content, _ := l.readLoose(name)
		first, rest, _ := bytes.Cut(content, []byte(" "))
		switch string(first) {
		case "tree":
			return string(rest[:min(len(rest), len(name))]), nil
		case modeFile, modeExecutable, modeTree:
			return name, nil
		}
	}
	return t.repo.git(ctx, "rev-parse", "--verify", name+"^{tree}")
}

// subtree is one folder of a git tree, held in memory so that it can be read or edited.
type subtree struct {
	// entries has every file and folder that is directly in this folder.
	entries map[string]Entry
	// children maps names to subfolders, but only for the subfolders on the way to the paths that are being read or
	// changed. A subfolder may be new, and so not yet exist in the git tree.
	children map[string]*subtree
}

func newSubtree() *subtree {
	return &subtree{entries: map[string]Entry{}, children: map[string]*subtree{}}
}

// folderOf returns the folder that directly holds a path, and adds any missing folder on the way there.
func (s *subtree) folderOf(name string) *subtree {
	dir := s
	for _, parent := range parents(name) {
		base := path.Base(parent)
		if dir.children[base] == nil {
			dir.children[base] = newSubtree()
		}
		dir = dir.children[base]
	}
	return dir
}

// parse reads a tree object, in which each entry is a mode, a space, a name, a zero byte and a binary id.
func (s *subtree) parse(object []byte, idSize int) {
	for {
		header, rest, _ := bytes.Cut(object, []byte{0})
		if len(rest) < idSize {
			return
		}
		mode, name, _ := strings.Cut(string(header), " ")
		s.entries[name] = Entry{strings.TrimLeft(mode, "0"), hex.EncodeToString(rest[:idSize])}
		object = rest[idSize:]
	}
}

// writeListings writes the input for `git mktree`, first for the folder's children and then for the folder itself.
// It returns the entry that the folder will have, or the zero Entry if the folder is empty.
func (s *subtree) writeListings(l layout, listings *strings.Builder) Entry {
	for name, child := range s.children {
		entry := child.writeListings(l, listings)
		if entry.Exists() {
			s.entries[name] = entry
		} else if s.entries[name].Mode == modeTree {
			delete(s.entries, name)
		}
	}
	if len(s.entries) == 0 {
		return Entry{}
	}

	kinds := map[string]string{modeTree: "tree", modeSubmodule: "commit"}
	var object []byte
	for _, name := range slices.SortedFunc(maps.Keys(s.entries), s.compare) {
		entry := s.entries[name]
		object = append(object, entry.Mode+" "+name+"\x00"...)
		// The error is dropped because mktree refuses an invalid id.
		object, _ = hex.AppendDecode(object, []byte(entry.ID))
		fmt.Fprintf(listings, "%s %s %s\t%s\x00", entry.Mode, cmp.Or(kinds[entry.Mode], "blob"), entry.ID, name)
	}
	listings.WriteByte(0)
	return Entry{modeTree, l.objectID("tree", object)}
}

// compare orders names as git orders the entries of a tree: a folder's name sorts as if it ended with a slash.
func (s *subtree) compare(a, b string) int {
	key := func(name string) string {
		if s.entries[name].Mode == modeTree {
			return name + "/"
		}
		return name
	}
	return strings.Compare(key(a), key(b))
}
