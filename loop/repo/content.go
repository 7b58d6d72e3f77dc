package repo

import (
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// blobsAtOnce is how many objects one call of git returns, which bounds the memory that they take.
const blobsAtOnce = 256

// EachContent calls each with the index and the content of every entry that is a file or a link, in no fixed order.
// It runs no git for content that was stored lately, since that is in a file of its own.
func (r *Repo) EachContent(ctx context.Context, entries []Entry, each func(i int, content []byte)) error {
	l, err := r.layout()
	if err != nil {
		return err
	}
	var packed []int
	for i, entry := range entries {
		if !entry.Exists() || entry.IsSubmodule() {
			continue
		}
		if content, ok := readLoose(l.loosePath(entry.ID)); ok {
			each(i, content)
		} else {
			packed = append(packed, i)
		}
	}
	for batch := range slices.Chunk(packed, blobsAtOnce) {
		ids := make([]string, len(batch))
		for n, i := range batch {
			ids[n] = entries[i].ID
		}
		contents, err := r.readObjects(ctx, ids)
		if err != nil {
			return err
		}
		for n, i := range batch {
			each(i, contents[n])
		}
	}
	return nil
}

// loosePath is the file of an object, if that is in no pack.
func (l layout) loosePath(id string) string {
	return filepath.Join(l.common, "objects", id[:2], id[2:])
}

// objectID is the id that git gives to an object of some kind.
func (l layout) objectID(kind string, content []byte) string {
	sum := sha1.New()
	if l.hash == "sha256" {
		sum = sha256.New()
	}
	_, _ = fmt.Fprintf(sum, "%s %d\x00%s", kind, len(content), content)
	return hex.EncodeToString(sum.Sum(nil))
}

// readLoose returns the content of an object that is in no pack.
func readLoose(name string) ([]byte, bool) {
	file, err := os.Open(name)
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()
	inflated, err := zlib.NewReader(file)
	if err != nil {
		return nil, false
	}
	object, err := io.ReadAll(inflated)
	_, content, hasHeader := bytes.Cut(object, []byte{0})
	return content, err == nil && hasHeader
}

// grep runs a search for plain texts, of which none may have a line break. They go by the standard input, so that
// they are in no log and no list of processes.
func (r *Repo) grep(ctx context.Context, texts []string, args ...string) (string, error) {
	args = append([]string{
		"grep", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules", "--text", "-F", "-f", "-",
	}, args...)
	out, err := r.run(ctx, call{args: args, stdin: strings.Join(texts, "\n") + "\n"})
	if failed, ok := errors.AsType[*Error](err); ok && failed.Code == 1 {
		return "", nil // nothing was found
	}
	return out, err
}

// Occurring returns those of texts that are in some file of a tree.
func (r *Repo) Occurring(ctx context.Context, tree string, texts []string) ([]string, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	out, err := r.grep(ctx, texts, "-h", "--only-matching", r.tree(tree), "--")
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !strings.Contains(out, text) }), err
}

// FilesWith is [Repo.FilesIn] for only the files that hold a text.
func (r *Repo) FilesWith(ctx context.Context, tree, text, dir string, deep bool) ([]string, error) {
	depth := "--max-depth=0"
	if deep {
		depth = "--max-depth=-1"
	}
	out, err := r.grep(ctx, []string{text}, "-z", "--files-with-matches", depth, r.tree(tree), "--", ":(literal)"+dir)
	names := splitNul(out)
	for i := range names {
		_, names[i], _ = strings.Cut(names[i], ":")
	}
	return names, err
}

// FilesIn lists the files of a tree that are in the folder dir, and in the folders below that if deep is set.
func (r *Repo) FilesIn(ctx context.Context, tree, dir string, deep bool) ([]string, error) {
	args := []string{"ls-tree", "-z", "--name-only"}
	if deep {
		args = append(args, "-r")
	}
	args = append(args, r.tree(tree), "--", dir+"/")
	out, err := r.run(ctx, call{args: args, env: []string{"GIT_LITERAL_PATHSPECS=1"}})
	return splitNul(out), err
}

// FilesEqualTo lists the files of a tree that have this very content.
func (r *Repo) FilesEqualTo(ctx context.Context, tree string, content []byte) ([]string, error) {
	l, err := r.layout()
	if err != nil {
		return nil, err
	}
	id := l.objectID("blob", content)
	// Most content is in no tree at all, and that is quicker to find out.
	if _, err := r.git(ctx, "cat-file", "-e", id); err != nil {
		return nil, context.Cause(ctx)
	}
	out, err := r.git(ctx, "diff-tree", "-r", "-z", "--name-only", "--find-object="+id, r.tree(""), r.tree(tree))
	return splitNul(out), err
}

// Revision is a commit with what it changes. Those of a merge are the files that it has from none of its parents.
type Revision struct {
	Commit
	Changes Changes
}

// Unpublished returns, oldest first, the commits that to has, and that neither from nor any remote is known to have.
// The Tree of each is the commit's own id.
func (h History) Unpublished(ctx context.Context, from, to string) ([]Revision, error) {
	if from == to || to == "" {
		return nil, nil
	}
	args := []string{"rev-list", "--ignore-missing", "--reverse", "--topo-order", to, "--not", "--remotes"}
	if from != "" {
		args = append(args, from)
	}
	ids, err := h.repo.git(ctx, args...)
	if err != nil || ids == "" {
		return nil, err
	}
	args = []string{
		"diff-tree", "--stdin", "-r", "-z", "-c", "--raw", "--root", "--always", "--no-renames", "--no-abbrev",
		"--format=%x00%x01%H %P%n%B%x00",
	}
	out, err := h.repo.run(ctx, call{args: args, stdin: ids + "\n"})
	return parseRevisions(out), err
}

func parseRevisions(out string) []Revision {
	var all []Revision
	for fields := splitNul(out); len(fields) > 0; fields = fields[1:] {
		field := strings.TrimLeft(fields[0], "\n")
		if header, isCommit := strings.CutPrefix(field, "\x01"); isCommit {
			ids, message, _ := strings.Cut(header, "\n")
			id, parents, _ := strings.Cut(ids, " ")
			parent, _, _ := strings.Cut(parents, " ")
			all = append(all, Revision{Commit: Commit{Parent: parent, Tree: id, Message: message}})
			continue
		}
		// A line has a colon for each parent, then the modes and then the ids of the parents and of the commit.
		words := strings.Fields(strings.TrimLeft(field, ":"))
		if parents := strings.Count(field, ":"); parents > 0 && len(fields) > 1 && len(all) > 0 {
			fields = fields[1:]
			from, to := entry(words[0], words[parents+1]), entry(words[parents], words[2*parents+1])
			last := &all[len(all)-1]
			last.Changes = append(last.Changes, Change{Path: fields[0], From: from, To: to})
		}
	}
	return all
}
