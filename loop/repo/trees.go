package repo

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Trees reads and searches git trees, and builds new trees from them. It needs no index and no work tree.
type Trees struct{ repo *Repo }

// Trees gives access to the repository's trees.
func (r *Repo) Trees() Trees { return Trees{r} }

// File is an entry of a tree, with its path and the size of its content.
type File struct {
	Entry
	Path string
	Size int64
}

// Read returns the content of each path in a tree, in the order of the paths. The content of a missing file is nil.
func (t Trees) Read(ctx context.Context, tree string, paths []string) ([][]byte, error) {
	root, err := t.readFolders(ctx, tree, paths)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(paths))
	for i, name := range paths {
		if !path.IsAbs(name) {
			entries[i] = root.folderOf(name).entries[path.Base(name)]
		}
	}
	return t.repo.Objects().contents(ctx, entries)
}

// Files lists all files, links and submodules in a tree.
func (t Trees) Files(ctx context.Context, tree string) ([]File, error) {
	out, err := t.repo.git(ctx, "ls-tree", "-r", "-z", "--long", t.repo.orEmptyTree(tree))
	var files []File
	for _, line := range splitNul(out) {
		details, name, _ := strings.Cut(line, "\t")
		if words := strings.Fields(details); len(words) == 4 {
			// Git prints "-" as the size of a submodule, and ParseInt then returns 0.
			size, _ := strconv.ParseInt(words[3], 10, 64)
			files = append(files, File{Entry: Entry{words[0], words[2]}, Path: name, Size: size})
		}
	}
	return files, err
}

// FilesIn lists the files of a tree that are in the folder `dir`. If `deep` is true, it also lists the files in all
// folders below `dir`. Otherwise it lists the subfolders themselves.
func (t Trees) FilesIn(ctx context.Context, tree, dir string, deep bool) ([]string, error) {
	args := []string{"ls-tree", "-z", "--name-only"}
	if deep {
		args = append(args, "-r")
	}
	args = append(args, t.repo.orEmptyTree(tree), "--", dir+"/")
	out, err := t.repo.run(ctx, call{args: args, env: []string{literalPaths}})
	return splitNul(out), err
}

// FilesWith lists the files of a tree that are in the folder dir and contain the given text. If `deep` is true, it also
// searches all folders below dir.
func (t Trees) FilesWith(ctx context.Context, tree, text, dir string, deep bool) ([]string, error) {
	depth := "--max-depth=0"
	if deep {
		depth = "--max-depth=-1"
	}
	args := []string{"-z", "--files-with-matches", depth, t.repo.orEmptyTree(tree), "--", ":(literal)" + dir}
	out, err := t.grep(ctx, []string{text}, args...)
	names := splitNul(out)
	for i := range names {
		// Git prints each file as TREE:PATH.
		_, names[i], _ = strings.Cut(names[i], ":")
	}
	return names, err
}

// FilesEqualTo lists the files of a tree that have exactly the given content.
func (t Trees) FilesEqualTo(ctx context.Context, tree string, content []byte) ([]string, error) {
	l, err := t.repo.layout()
	if err != nil {
		return nil, err
	}
	id := l.objectID("blob", content)
	// The tree is searched only if the repository has an object with this content. Usually it has none, and asking for
	// the object is faster than searching the tree.
	if _, err := t.repo.git(ctx, "cat-file", "-e", id); err != nil {
		return nil, context.Cause(ctx)
	}
	out, err := t.repo.git(ctx, "diff-tree", "-r", "-z", "--name-only", "--find-object="+id,
		t.repo.emptyTree(), t.repo.orEmptyTree(tree))
	return splitNul(out), err
}

// FindTexts searches all files of a tree, and returns those of the given texts that it finds.
func (t Trees) FindTexts(ctx context.Context, tree string, texts []string) ([]string, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	out, err := t.grep(ctx, texts, "-h", "--only-matching", t.repo.orEmptyTree(tree), "--")
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !strings.Contains(out, text) }), err
}

// grep searches for plain texts, none of which may contain a line break. The texts may be secrets, so git gets them
// on its standard input, where no log and no list of processes shows them.
func (t Trees) grep(ctx context.Context, texts []string, args ...string) (string, error) {
	args = append([]string{
		"grep", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules", "--text", "-F", "-f", "-",
	}, args...)
	out, err := t.repo.run(ctx, call{args: args, stdin: joinLines(texts)})
	if failed, ok := errors.AsType[*Error](err); ok && failed.Code == 1 {
		return "", nil // Git exits with 1 if it finds nothing.
	}
	return out, err
}

// Conflicted lists the files in the tree `to` that show an unresolved merge conflict. These are the files that have
// gained conflict markers since the tree `from`. It also lists the new files with names like "a~HEAD", which a merge
// leaves when a file and a folder have the same path.
func (t Trees) Conflicted(ctx context.Context, from, to string) ([]string, error) {
	out, err := t.repo.git(ctx, "diff-tree", "-r", "-z", "--name-only", "-G^(<{7}|>{7}) ",
		t.repo.orEmptyTree(from), t.repo.orEmptyTree(to))
	if err != nil {
		return nil, err
	}
	conflicted := splitNul(out)

	changes, err := t.repo.Diff(ctx, from, to)
	// A merge renames a file by adding "~" and the name of the side that the file came from.
	movedAside := regexp.MustCompile(`~(HEAD|[0-9a-f]{7,} \(.*\))$`)
	for _, change := range changes {
		if !change.From.Exists() && movedAside.MatchString(change.Path) {
			conflicted = append(conflicted, change.Path)
		}
	}
	return conflicted, err
}
