package land

import (
	"bytes"
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/secret"
)

// entry is a change to the task files that is being prepared. The files lock must be held while an entry is in use.
type entry struct {
	trusted       *protect.Trusted
	secrets       *secret.Set
	state         loop.State
	before, after protect.TaskFiles
}

// newEntry returns an entry that starts from the trusted task files, with the edits that the user has made since the
// agent ended.
func (q *Queue) newEntry(ctx context.Context) (*entry, error) {
	s, files, err := q.trusted.Current()
	if err != nil {
		return nil, err
	}
	if !s.Contract.InWorktrees() {
		if err := (protect.Guard{Trusted: q.trusted, Tree: q.project.Files()}).AcceptListEdits(); err != nil {
			return nil, err
		}
		s, files, err = q.trusted.Current()
		return &entry{q.trusted, q.loop.Project.Secrets(), s, files, files}, err
	}
	e := &entry{q.trusted, q.loop.Project.Secrets(), s, files, files}
	if users := (protect.UserCopy{Trusted: q.trusted}); users.IsEdited(s) && q.Users.takesNewTasks(ctx, s, files) {
		if e.after, e.state.Pins, err = users.WithEdits(s, files); err != nil {
			return nil, err
		}
		_, err = q.loop.Record(s.Reopenings(e.after.List.Tasks)...)
	}
	return e, err
}

// add ticks the tasks in j.Ticked in the list, and appends the turn's notes to the progress file. The parameter
// `agents` is the folder in which the agent worked.
func (e *entry) add(agents folder.Folder, j loop.Judgement) (err error) {
	known := len(e.after.Progress)
	e.after = e.after.WithEntry(agents, j)
	added := string(e.after.Progress[known:])
	if safe := e.secrets.Mask(added); safe != added {
		e.after.Progress = append(slices.Clone(e.after.Progress[:known]), safe...)
		// The secrets are masked in the agent's copy of the progress file too, because the agent goes on appending to
		// that copy.
		if err := e.after.Write(agents, []string{e.after.Goal.Progress}); err != nil {
			return err
		}
	}
	e.after, err = e.after.Remarked(loop.Open, loop.Done, j.Ticked)
	return err
}

func (e *entry) store() (loop.Pins, error) { return e.trusted.Store(e.state.Pins, e.after, e.before) }

// publishEntry applies a change to the task files without making a commit. It stores the changed files as the trusted
// copies, and returns their checksums. It also writes the files into the user's folder. For a loop in worktrees, it
// writes only the files that git does not track. The next commit updates the tracked ones.
func (q *Queue) publishEntry(ctx context.Context, e *entry) (loop.Pins, error) {
	s := e.state
	var err error
	if s.Pins, err = e.store(); err != nil {
		return s.Pins, err
	}
	if !s.Contract.InWorktrees() {
		return s.Pins, e.after.Write(q.project.Files(), e.after.Differing(e.before))
	}
	// A loop in worktrees has nothing to write if the task files are unchanged and the user's list is up to date.
	// Otherwise it writes only the task files that git does not track, so that the user's work tree stays clean.
	if s.Pins == e.state.Pins && s.Pins.ShownList() == s.Pins.List {
		return s.Pins, nil
	}
	tracked := q.Users.tracked(ctx, s.Tree.Head, e.after)
	return q.Users.showSome(s, e.after, func(name string) bool { return !tracked(name) })
}

// committedTaskFiles holds the task files as a commit has them. The contents are in the order of the names.
type committedTaskFiles struct {
	goal     loop.Goal
	names    []string
	contents [][]byte
}

func readCommitted(
	ctx context.Context, git *repo.Repo, commit string, files protect.TaskFiles,
) (committedTaskFiles, error) {
	c := committedTaskFiles{goal: files.Goal, names: files.Names()}
	if len(c.names) == 0 {
		return c, nil
	}
	var err error
	c.contents, err = git.Trees().Read(ctx, commit, c.names)
	return c, err
}

// tracks reports whether git tracks the named task file, so that changes to it should be committed. A list may consist
// of several files. All of them count as tracked if the commit has any one of them.
func (c committedTaskFiles) tracks(name string) bool {
	for i, content := range c.contents {
		if content != nil && (c.names[i] == c.goal.Progress) == (name == c.goal.Progress) {
			return true
		}
	}
	return false
}

// taskFileChanges returns the changes that make the task files in a commit match `files`. It leaves out the list or the
// progress file if the commit does not have it, so that an untracked file stays untracked.
func taskFileChanges(
	ctx context.Context, git *repo.Repo, commit string, files protect.TaskFiles,
) (repo.Changes, error) {
	committed, err := readCommitted(ctx, git, commit, files)
	if err != nil {
		return nil, err
	}
	tracksList, tracksProgress := committed.tracks(files.Goal.List), committed.tracks(files.Goal.Progress)
	var changes repo.Changes
	for i, name := range committed.names {
		isTracked := tracksList && name != files.Goal.Progress || tracksProgress && name == files.Goal.Progress
		if !isTracked || bytes.Equal(committed.contents[i], files.Content(name)) {
			continue
		}
		stored, err := git.Objects().Store(ctx, name, files.Content(name))
		if err != nil {
			return nil, err
		}
		changes = append(changes, repo.Change{Path: name, To: stored})
	}
	return changes, nil
}
