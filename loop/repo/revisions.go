package repo

import (
	"context"
	"slices"
	"strings"
)

// Revision is a commit together with its changes.
// The changes of a merge are the files in which the merge differs from all of its parents.
type Revision struct {
	Commit
	Changes Changes
}

// Unpublished returns the commits that are in the history of `to`, but neither in the history of `from` nor on any
// remote branch. The oldest commit comes first, and the Tree of each is the commit's own id.
func (h History) Unpublished(ctx context.Context, from, to string) ([]Revision, error) {
	return h.revisions(ctx, from, to, "--not", "--remotes")
}

// Mentioning returns the commits in the git range from..to whose message contains `text`, oldest first. In each result,
// the field Tree holds the id of the commit itself.
func (h History) Mentioning(ctx context.Context, from, to, text string) ([]Revision, error) {
	return h.revisions(ctx, from, to, "--fixed-strings", "--grep="+text)
}

// revisions returns the commits after `from`, up to and including `to`, with their changes and the oldest first. The
// parameter `flags` holds options of `git rev-list` that narrow the selection.
func (h History) revisions(ctx context.Context, from, to string, flags ...string) ([]Revision, error) {
	if from == to || to == "" {
		return nil, nil
	}
	args := []string{"rev-list", "--ignore-missing", "--reverse", "--topo-order", to}
	if from != "" {
		args = append(args, "^"+from)
	}
	ids, err := h.repo.git(ctx, append(args, flags...)...)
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

// parseRevisions reads the output of `git diff-tree` as [History.Unpublished] runs it. Each commit begins with the byte
// \x01 and a header, and the commit's changes follow in git's --raw format.
func parseRevisions(out string) []Revision {
	var all []Revision
	for fields := splitNul(out); len(fields) > 0; fields = fields[1:] {
		field := strings.TrimLeft(fields[0], "\n")
		if header, isCommit := strings.CutPrefix(field, "\x01"); isCommit {
			ids, message, _ := strings.Cut(header, "\n")
			id, parentIDs, _ := strings.Cut(ids, " ")
			parent, _, _ := strings.Cut(parentIDs, " ")
			all = append(all, Revision{Commit: Commit{Parent: parent, Tree: id, Message: message}})
			continue
		}

		// In git's --raw format, a changed file is described as ":OLDMODE NEWMODE OLDID NEWID STATUS", and its path is
		// in the next field. A merge has one colon, one old mode and one old id for each parent.
		parentCount := strings.Count(field, ":")
		if parentCount == 0 || len(fields) < 2 || len(all) == 0 {
			continue
		}
		words := strings.Fields(strings.TrimLeft(field, ":"))
		from := parseEntry(words[0], words[parentCount+1])
		to := parseEntry(words[parentCount], words[2*parentCount+1])
		fields = fields[1:]
		last := &all[len(all)-1]
		last.Changes = append(last.Changes, Change{Path: fields[0], From: from, To: to})
	}
	return all
}

// LogEntry is a commit's id and message.
type LogEntry struct{ ID, Message string }

// NotInDefaultBranch lists the commits in HEAD's history whose message contains `text`, and that are not on the default
// branch of any remote.
func (h History) NotInDefaultBranch(ctx context.Context, text string) []LogEntry {
	main, _ := h.repo.Branches().Default(ctx)
	merged, _ := h.repo.git(ctx, "for-each-ref", "--format=^%(refname)", "refs/remotes/*/HEAD", "refs/remotes/*/"+main)
	args := []string{"log", "-z", "--no-show-signature", "--format=%H %B", "--fixed-strings", "--grep=" + text, "HEAD"}
	out, _ := h.repo.git(ctx, slices.Concat(args, strings.Fields(merged), []string{"--"})...)
	var found []LogEntry
	for _, entry := range splitNul(out) {
		id, message, _ := strings.Cut(entry, " ")
		found = append(found, LogEntry{ID: id, Message: message + "\n"})
	}
	return found
}
