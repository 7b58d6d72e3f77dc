// Package leak finds what a commit must not publish: new key files, .env files and dependency folders, which are
// private, and new lines with a secret in them.
//
// Work that holds none of these is checked without running git.
package leak

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/repo"
	"ralph/loop/secret"
)

// Check looks at the work on some tasks.
type Check struct {
	Git     *repo.Repo
	Secrets *secret.Set
	// Files is the folder that the work was done in.
	Files folder.Folder
	// Tasks returns the tasks. It is called only if there is a private file that they may name.
	Tasks func() []loop.Task
	// Users lists the files that the user had not committed. That a task names one says only that it is to be edited.
	Users []string
}

// Finding is one thing that must not be published. It does not hold the secret.
type Finding struct {
	// Commit is set if it is in a commit that has been made. Path is empty if it is in the message of that.
	Commit, Path string
	// Line is 0 for a private file.
	Line int
	Kind string
}

func (f Finding) String() string {
	place := f.Path
	if f.Line > 0 {
		place = fmt.Sprintf("%s:%d", f.Path, f.Line)
	}
	switch {
	case f.Commit == "":
		return place + ": " + f.Kind
	case f.Path == "":
		return fmt.Sprintf("the message of commit %.7s: %s", f.Commit, f.Kind)
	}
	return fmt.Sprintf("%s in commit %.7s: %s", place, f.Commit, f.Kind)
}

// Describe returns each finding as a short line.
func Describe(findings []Finding) []string {
	lines := make([]string, len(findings))
	for i, finding := range findings {
		lines[i] = finding.String()
	}
	return lines
}

// InCommits returns what would be published by the commits that to has, and that neither from nor a remote has.
// A secret that one of them adds counts even if a later one removes it.
func (c Check) InCommits(ctx context.Context, from, to string) ([]Finding, error) {
	revisions, err := c.Git.History().Unpublished(ctx, from, to)
	if err != nil {
		return nil, err
	}
	var all []Finding
	for _, revision := range revisions {
		found, err := c.inRevision(ctx, revision)
		if err != nil {
			return nil, err
		}
		for _, finding := range found {
			finding.Commit = revision.Tree
			all = append(all, finding)
		}
	}
	return all, nil
}

func (c Check) inRevision(ctx context.Context, r repo.Revision) ([]Finding, error) {
	private, err := c.PrivateAmong(ctx, r.Parent, r.Changes)
	if err != nil {
		return nil, err
	}
	var found []Finding
	for _, p := range private {
		found = append(found, Finding{Path: p.Path, Kind: string(p.Kind)})
	}
	lines, err := c.InChanges(ctx, r.Parent, r.Changes.Without(private.Holds))
	if err != nil {
		return nil, err
	}
	// A message may quote what the project has published already.
	message, err := c.InText(ctx, r.Tree, r.Message)
	return slices.Concat(found, lines, message), err
}

// suspect is a secret that the project may have had before.
type suspect struct {
	Finding
	// text is what to look for in the project, which is a single line.
	text  string
	isKey bool
}

// InChanges returns the secrets that changes add to the commit parent. One that is anywhere in parent has only been
// moved or copied, and does not count.
func (c Check) InChanges(ctx context.Context, parent string, changes repo.Changes) ([]Finding, error) {
	changes = withNewContent(changes)
	entries := make([]repo.Entry, len(changes))
	for i, change := range changes {
		entries[i] = change.To
	}
	var suspects []suspect
	kinds := c.newSorter(changes.Paths())
	err := c.Git.Objects().EachContent(ctx, entries, func(i int, content []byte) {
		name := changes[i].Path
		suspects = append(suspects, c.suspectsIn(name, content, kinds.dependencies(name) != "")...)
	})
	if err != nil {
		return nil, err
	}
	return c.confirm(ctx, parent, suspects)
}

// InText returns the secrets in a text that no file of a commit has. The findings have only their kind.
func (c Check) InText(ctx context.Context, commit, text string) ([]Finding, error) {
	found, err := c.confirm(ctx, commit, c.suspectsIn("", []byte(text), false))
	for i := range found {
		found[i].Line = 0
	}
	return found, err
}

// withNewContent leaves out the deletions, and the files that were only moved.
func withNewContent(changes repo.Changes) repo.Changes {
	old := map[string]bool{}
	for _, change := range changes {
		old[change.From.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c repo.Change) bool { return !c.To.Exists() || old[c.To.ID] })
}

// suspectsIn finds the secrets in a file. In a dependency, which someone has published, only the user's own count.
func (c Check) suspectsIn(name string, content []byte, isDependency bool) []suspect {
	var found []suspect
	line, counted, end := 1, 0, 0
	for _, m := range c.Secrets.Find(content) {
		isPublic := m.Kind == secret.GoogleAPIKey && isFirebaseApp(name, content)
		if m.Start < end || isPublic || isDependency && !m.IsValue {
			continue
		}
		line += bytes.Count(content[counted:m.Start], []byte{'\n'})
		counted, end = m.Start, m.End
		text := string(content[m.Start:m.End])
		if m.IsKey {
			text = tellingLine(text)
		}
		found = append(found, suspect{Finding{Path: name, Line: line, Kind: m.Kind}, text, m.IsKey})
	}
	return found
}

// tellingLine returns the last long line of a key's body. The first may be the same in all keys of its kind.
func tellingLine(body string) string {
	lines := strings.FieldsFunc(strings.ReplaceAll(body, `\n`, " "), func(r rune) bool {
		return r <= ' ' || strings.ContainsRune(`"'\`+"`", r)
	})
	slices.Reverse(lines)
	return slices.MaxFunc(lines, func(a, b string) int { return len(a) - len(b) })
}

func isFirebaseApp(name string, content []byte) bool {
	base := path.Base(name)
	return base == "google-services.json" || base == "GoogleService-Info.plist" ||
		bytes.Contains(content, []byte("authDomain")) || bytes.Contains(content, []byte("FirebaseOptions"))
}

// confirm returns the suspects that are new, less the keys that are where they belong.
func (c Check) confirm(ctx context.Context, parent string, suspects []suspect) ([]Finding, error) {
	var texts []string
	for _, s := range suspects {
		texts = append(texts, s.text)
	}
	slices.Sort(texts)
	known, err := c.Git.Trees().FindTexts(ctx, parent, slices.Compact(texts))
	if err != nil {
		return nil, err
	}
	isKnown, allowed := repo.Among(known), c.newAllowance(parent)
	var found []Finding
	for _, s := range suspects {
		if isKnown(s.text) {
			continue
		}
		if s.isKey && s.Path != "" {
			if belongs, err := allowed.keyBelongs(ctx, s.Path); err != nil {
				return nil, err
			} else if belongs {
				continue
			}
		}
		found = append(found, s.Finding)
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return strings.Compare(a.Path, b.Path) })
	return found, nil
}
