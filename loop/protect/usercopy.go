package protect

import (
	"bytes"
	"cmp"
	"maps"

	"ralph/loop"
	"ralph/loop/tasks"
)

// UserCopy is the user's own copy of the task files while a loop works in worktrees. No agent works beside it, so
// it is never guarded or put back. The loop's changes are merged into it instead.
// Its methods must be called with the files lock held.
type UserCopy struct{ Trusted *Trusted }

// shownList returns the list with which the user's copy last agreed.
func (u UserCopy) shownList(s loop.State, trusted TaskFiles) *tasks.List {
	if sum := s.Pins.ShownList(); sum != s.Pins.List {
		if list, err := u.Trusted.openList(trusted.Goal, sum); err == nil {
			return list
		}
	}
	return trusted.List
}

// IsEdited reports whether the user may have changed the list since it was last shown to them.
func (u UserCopy) IsEdited(s loop.State) bool {
	tree := u.Trusted.loop.Project.Files()
	shown, err := u.Trusted.loop.Journal.Pinned(s.Pins.ShownList())
	if _, isOneFile := shown[s.Contract.Goal.List]; err != nil || !isOneFile {
		return s.Contract.Goal.List != ""
	}
	for name, file := range shown {
		if have, err := tree.Read(name); err != nil || !bytes.Equal(have.Data, file.Data) {
			return true
		}
	}
	return false
}

// WithNewTasks returns the trusted files with the tasks that the user has added to their copy.
// It warns of other edits, since it cannot be sure that they are no agent's.
func (u UserCopy) WithNewTasks(s loop.State, trusted TaskFiles) TaskFiles {
	l := u.Trusted.loop
	edit := trusted.List.Merge(u.shownList(s, trusted), l.Project.Files(), "")
	if len(edit.Illegal) > 0 {
		rule := "It takes new tasks at once, and other edits only when you commit them or make them during a pause."
		if s.Contract.KeepsOwnBranch() {
			rule = "It takes only new tasks. For other edits, merge its branch and start another loop."
		}
		l.Warn("The loop goes by the tasks as they were before your edits to " + trusted.Goal.List + ". " + rule)
	}
	trusted.List = edit.Kept
	return trusted
}

// ShowList merges into the user's copy what the list has gained since it was last shown, up to latest, which s names.
// A copy that cannot be read, as when the user is in the middle of an edit, stays as it is, and ShowList returns false.
func (u UserCopy) ShowList(s loop.State, latest TaskFiles) (bool, error) {
	tree := u.Trusted.loop.Project.Files()
	if latest.Goal.List == "" {
		return false, nil
	}
	if !u.IsEdited(s) {
		return true, latest.Write(tree, latest.ListNames())
	}
	theirs, err := ReadTaskFiles(tree, latest.Goal)
	if err != nil {
		return false, nil //nolint:nilerr // the next call shows the changes
	}
	merged := theirs
	merged.List = mergeLists(theirs.List, u.shownList(s, latest), latest.List)
	return true, merged.Write(tree, merged.Differing(theirs))
}

// ShowProgress brings the user's copy of the progress file up to date, unless the user has edited it.
func (u UserCopy) ShowProgress(latest TaskFiles) error {
	tree := u.Trusted.loop.Project.Files()
	if len(latest.Progress) == 0 {
		return nil
	}
	if theirs, _ := tree.Read(latest.Goal.Progress); !bytes.HasPrefix(latest.Progress, theirs.Data) {
		return nil
	}
	return latest.Write(tree, []string{latest.Goal.Progress})
}

// AcceptCommitted makes a list that the user has committed the trusted one, with what the loop has changed in the
// list since it was last shown. It returns the pins that name it.
func (u UserCopy) AcceptCommitted(s loop.State, trusted TaskFiles, committed *tasks.List) (loop.Pins, error) {
	accepted := trusted
	accepted.List = mergeLists(committed, u.shownList(s, trusted), trusted.List)
	pins, err := u.Trusted.Store(s.Pins, accepted, trusted)
	if err != nil {
		return pins, err
	}
	pins.Shown, err = u.Trusted.storeList(committed)
	return pins, err
}

// mergeLists returns theirs with the marks and the tasks that ours has gained over base.
// Where both have changed a task, theirs prevails.
func mergeLists(theirs, base, ours *tasks.List) *tasks.List {
	if maps.EqualFunc(theirs.Files, base.Files, bytes.Equal) {
		return ours
	}
	was, has := tasksByID(base), tasksByID(theirs)
	var added bool
	marks := map[loop.Mark][]string{}
	for _, task := range ours.Tasks {
		old, known := was[task.ID]
		mine, listed := has[task.ID]
		added = added || !known && !listed
		if !known {
			old.Mark, old.Title = loop.Open, task.Title
		}
		if task.Mark != old.Mark && (listed && mine.Mark == old.Mark && mine.Title == old.Title || !known && !listed) {
			marks[task.Mark] = append(marks[task.Mark], task.ID)
		}
	}
	if added {
		theirs = theirs.Merge(base, withMarksOf(base, ours).Files, "").Kept
	}
	for mark, ids := range marks {
		// A mark that their copy cannot take costs only that mark.
		for _, id := range ids {
			if marked, err := theirs.Mark(mark, id); err == nil {
				theirs = marked
			}
		}
	}
	return theirs
}

// withMarksOf returns ours with each task marked as it is in base, and each new task open. Only that is an edit
// which a merge takes new tasks from.
func withMarksOf(base, ours *tasks.List) *tasks.List {
	was := tasksByID(base)
	for _, task := range ours.Tasks {
		if mark := cmp.Or(was[task.ID].Mark, loop.Open); mark != task.Mark {
			if marked, err := ours.Mark(mark, task.ID); err == nil {
				ours = marked
			}
		}
	}
	return ours
}

func tasksByID(list *tasks.List) map[string]loop.Task {
	all := make(map[string]loop.Task, len(list.Tasks))
	for _, task := range list.Tasks {
		all[task.ID] = task
	}
	return all
}
