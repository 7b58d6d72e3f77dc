// Package leak finds secrets and private files that a commit would publish. Private files are key files, .env files and
// folders of dependencies. They are allowed in some cases, such as when a task asks for one.
//
// The check avoids running git until it has found something suspicious.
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

// Check searches the work on some tasks for secrets and private files.
type Check struct {
	Git     *repo.Repo
	Secrets *secret.Set
	// Files is the folder that the work was done in.
	Files folder.Folder
	// Tasks returns the tasks whose work is being checked. It is called only after a private file or a private key has
	// been found, to see whether a task asks for that file.
	Tasks func() []loop.Task
	// Users lists the files that the user had left uncommitted. Such a file stays private even if a task names it,
	// because the task may only ask for the file to be edited.
	Users []string
}

// Finding is one thing that must not be published. A Finding does not hold the secret itself.
type Finding struct {
	// Commit is the id of the commit that holds the secret. It is empty if the work has not been committed.
	Commit string
	// Path is the file that holds the secret. It is empty if the secret is in a commit's message or in some other text.
	Path string
	// Line is the number of the line that holds the secret. It is 0 if the whole file is private, and if the secret is
	// not in a file.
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

// InCommits looks for secrets and private files in each commit in the history of `to`, except for the commits in the
// history of `from` or of a remote branch. A secret that one commit adds is reported even if a later commit removes it.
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
	// A secret in the commit's message is reported only if the commit's files do not hold that secret too.
	message, err := c.InText(ctx, r.Tree, r.Message)
	return slices.Concat(found, lines, message), err
}

// suspect is a secret in the work. It becomes a finding unless the project already had that secret.
type suspect struct {
	Finding
	// text is used to find out whether the project already had this secret. It is the secret itself, or one line of it
	// if the secret is a private key.
	text  string
	isKey bool
}

// InChanges returns the secrets that the given changes add to the commit `parent`. A secret that already occurs
// anywhere in that commit has only been moved or copied, and is not reported. Neither is a private key in a file that
// is allowed to hold one.
func (c Check) InChanges(ctx context.Context, parent string, changes repo.Changes) ([]Finding, error) {
	changes = withNewContent(changes)
	entries := make([]repo.Entry, len(changes))
	for i, change := range changes {
		entries[i] = change.To
	}
	var suspects []suspect
	kinds := c.newClassifier(changes.Paths())
	err := c.Git.Objects().EachContent(ctx, entries, func(i int, content []byte) {
		name := changes[i].Path
		suspects = append(suspects, c.suspectsIn(name, content, kinds.dependencyFolder(name) != "")...)
	})
	if err != nil {
		return nil, err
	}
	return c.confirm(ctx, parent, suspects)
}

// InText returns the secrets in text, except for those that a file of the commit also holds. Only Kind is set in the
// findings.
func (c Check) InText(ctx context.Context, commit, text string) ([]Finding, error) {
	found, err := c.confirm(ctx, commit, c.suspectsIn("", []byte(text), false))
	for i := range found {
		found[i].Line = 0
	}
	return found, err
}

// withNewContent returns the changes without the deleted files, and without the files that were only moved.
func withNewContent(changes repo.Changes) repo.Changes {
	old := map[string]bool{}
	for _, change := range changes {
		old[change.From.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c repo.Change) bool { return !c.To.Exists() || old[c.To.ID] })
}

// suspectsIn finds the secrets in a file. If the file belongs to a third-party dependency, it reports only the values
// of the user's variables, because everything else in a dependency has been published already.
func (c Check) suspectsIn(name string, content []byte, isDependency bool) []suspect {
	var found []suspect
	line := 1
	var counted, end int // These are the start and the end of the previous suspect.
	for _, m := range c.Secrets.Find(content) {
		isPublic := m.Kind == secret.GoogleAPIKey && isFirebaseApp(name, content)
		if m.Start < end || isPublic || isDependency && !m.IsValue {
			continue
		}
		line += bytes.Count(content[counted:m.Start], []byte{'\n'})
		counted, end = m.Start, m.End
		text := string(content[m.Start:m.End])
		if m.IsKey {
			text = distinctiveLine(text)
		}
		found = append(found, suspect{Finding{Path: name, Line: line, Kind: m.Kind}, text, m.IsKey})
	}
	return found
}

// distinctiveLine returns the last of the longest lines of a key's body. The first line would not identify the key,
// because it can be the same in all keys of one kind.
func distinctiveLine(body string) string {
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

// confirm turns each suspect into a finding, with two exceptions. It drops a secret that the commit `parent` already
// contains, and a private key in a file that is allowed to hold one.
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

	isKnown := repo.Among(known)
	exceptions := c.newExceptions(parent)
	var found []Finding
	for _, s := range suspects {
		if isKnown(s.text) {
			continue
		}
		if s.isKey && s.Path != "" {
			isAllowed, err := exceptions.mayHoldKey(ctx, s.Path)
			if err != nil {
				return nil, err
			}
			if isAllowed {
				continue
			}
		}
		found = append(found, s.Finding)
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return strings.Compare(a.Path, b.Path) })
	return found, nil
}
