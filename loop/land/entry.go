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

// entry is a change to the task files that is being prepared. Its user must hold the files lock.
type entry struct {
	trusted       *protect.Trusted
	secrets       *secret.Set
	state         loop.State
	before, after protect.TaskFiles
}

// newEntry starts from the trusted task files, with the edits that the user has made since the agent ended.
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
	if users := (protect.UserCopy{Trusted: q.trusted}); users.IsEdited(s) && q.takesNewTasks(ctx, s, files) {
		if e.after, e.state.Pins, err = users.WithEdits(s, files); err != nil {
			return nil, err
		}
		_, err = q.loop.Record(s.Reopenings(e.after.List.Tasks)...)
	}
	return e, err
}

// takesNewTasks reports whether a task that the user adds to their copy of the list is meant for the loop.
func (q *Queue) takesNewTasks(ctx context.Context, s loop.State, files protect.TaskFiles) bool {
	if q.ShowsList(ctx, s, files) {
		return true
	}
	return s.Contract.KeepsOwnBranch() && q.git.History().Descends(ctx, "HEAD", s.Origin.Head)
}

// add adds a judgement's ticks to the list, and its entry to the progress file. Agents is the agent's folder.
func (e *entry) add(agents folder.Folder, j loop.Judgement) (err error) {
	known := len(e.after.Progress)
	e.after = e.after.WithEntry(agents, j)
	added := string(e.after.Progress[known:])
	if safe := e.secrets.Mask(added); safe != added {
		e.after.Progress = append(slices.Clone(e.after.Progress[:known]), safe...)
		// The agent's own copy is masked too, because the agent goes on appending to it.
		if err := e.after.Write(agents, []string{e.after.Goal.Progress}); err != nil {
			return err
		}
	}
	e.after, err = e.after.Remarked(loop.Open, loop.Done, j.Ticked)
	return err
}

func (e *entry) store() (loop.Pins, error) { return e.trusted.Store(e.state.Pins, e.after, e.before) }

// publishEntry stores an entry that goes into no commit, and writes it into the user's folder. It returns the new pins.
func (q *Queue) publishEntry(ctx context.Context, e *entry) (loop.Pins, error) {
	s := e.state
	var err error
	if s.Pins, err = e.store(); err != nil {
		return s.Pins, err
	}
	if !s.Contract.InWorktrees() {
		return s.Pins, e.after.Write(q.project.Files(), e.after.Differing(e.before))
	}
	// A file that git tracks waits for the next commit, so that the user's tree stays clean meanwhile.
	if s.Pins == e.state.Pins && s.Pins.ShownList() == s.Pins.List {
		return s.Pins, nil
	}
	tracked := q.tracked(ctx, s.Tree.Head, e.after)
	return q.showSome(s, e.after, func(name string) bool { return !tracked(name) })
}

// ShowTaskFiles brings the user's copy of the task files up to date, in a loop that works in worktrees.
func (q *Queue) ShowTaskFiles(ctx context.Context) error {
	return q.loop.WithFilesLock(func() error {
		s, files, err := q.trusted.Current()
		if err != nil || !s.Contract.InWorktrees() || !s.Baselined {
			return err
		}
		pins, err := q.show(ctx, s, files)
		if err != nil || pins == s.Pins {
			return err
		}
		return q.trusted.Record(loop.Event{Pinned: &pins})
	})
}

// IsFollowing reports whether the user has the loop's branch checked out, with all the landed work on it.
func (q *Queue) IsFollowing(ctx context.Context, s loop.State) bool {
	return s.Unmerged == "" && !s.Contract.KeepsOwnBranch() && q.git.Head().Branch(ctx) == s.Branch
}

// ShowsList reports whether the user's copy of the list should match the loop's. A list that git tracks should not
// while the user's checkout lacks the loop's commits.
func (q *Queue) ShowsList(ctx context.Context, s loop.State, files protect.TaskFiles) bool {
	return q.IsFollowing(ctx, s) || !q.tracked(ctx, s.Tree.Head, files)(files.Goal.List)
}

// show merges the loop's task files into the user's copies, where those should match the loop's.
func (q *Queue) show(ctx context.Context, s loop.State, files protect.TaskFiles) (loop.Pins, error) {
	if len(files.Names()) == 0 {
		return s.Pins, nil
	}
	if q.IsFollowing(ctx, s) {
		return q.showSome(s, files, func(string) bool { return true })
	}
	tracked := q.tracked(ctx, s.Tree.Head, files)
	return q.showSome(s, files, func(name string) bool { return !tracked(name) })
}

func (q *Queue) showSome(s loop.State, files protect.TaskFiles, wanted func(string) bool) (loop.Pins, error) {
	users, pins := protect.UserCopy{Trusted: q.trusted}, s.Pins
	if wanted(files.Goal.Progress) {
		if err := users.ShowProgress(files); err != nil {
			return pins, err
		}
	}
	if !wanted(files.Goal.List) || pins.ShownList() == pins.List {
		return pins, nil
	}
	shown, err := users.ShowList(s, files)
	if shown {
		pins.Shown = ""
	}
	return pins, err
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

// tracks reports whether a task file belongs in commits. All the files of a list do if the commit has any one of them.
func (c committedTaskFiles) tracks(name string) bool {
	for i, content := range c.contents {
		if content != nil && (c.names[i] == c.goal.Progress) == (name == c.goal.Progress) {
			return true
		}
	}
	return false
}

func (q *Queue) tracked(ctx context.Context, commit string, files protect.TaskFiles) func(string) bool {
	committed, err := readCommitted(ctx, q.git, commit, files)
	return func(name string) bool { return err != nil || committed.tracks(name) }
}

// taskFileChanges returns the changes that bring a commit's task files up to date. It never adds an untracked list.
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
