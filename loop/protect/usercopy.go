package protect

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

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
	if loop.IsImported(s.Contract.Goal.List) {
		return false
	}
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

// WithEdits returns the trusted files with what the user has done to their copy of the list. It takes new tasks, and any
// edit but a tick to tasks that no agent has started. If their copy has other edits too, it takes only the new tasks.
// It also returns the pins from which to store the result.
func (u UserCopy) WithEdits(s loop.State, trusted TaskFiles) (TaskFiles, loop.Pins, error) {
	l, shown := u.Trusted.loop, u.shownList(s, trusted)
	edit := trusted.List.Merge(shown, l.Project.Files(), "")
	withNewTasks := trusted
	withNewTasks.List = edit.Kept
	theirs, unreadable := ReadTaskFiles(l.Project.Files(), trusted.Goal)
	if len(edit.Illegal) == 0 || unreadable != nil {
		return withNewTasks, s.Pins, nil //nolint:nilerr // the user may be in the middle of an edit
	}
	edited := trusted
	edited.List = MergeLists(theirs.List, shown, trusted.List)
	changed, refused := changedTasks(s, trusted.List, edited.List)
	if len(refused) > 0 {
		l.Warn("The loop goes by " + trusted.Goal.List + " as it was before your edits, because they tick a task or change " +
			"one that has begun: " + loop.Abbreviate(refused) + ". Take that back, or use `ralph tasks accept`, `redo` or `skip`.")
		return withNewTasks, s.Pins, nil
	}
	if len(changed) > 0 {
		// An agent with access to the whole machine could have made the edits, so the report must show them.
		l.Warn("The loop took in your edits to these tasks of " + trusted.Goal.List + ": " + loop.Abbreviate(changed))
	}
	var err error
	s.Pins.Shown, err = u.Trusted.storeList(theirs.List)
	return edited, s.Pins, err
}

// changedTasks lists the tasks that differ between two lists, and those among them that the user may not change now.
func changedTasks(s loop.State, before, after *tasks.List) (changed, refused []string) {
	was, is := tasksByID(before), tasksByID(after)
	for _, task := range s.Tasks(before.Tasks) {
		old, now := was[task.ID], is[task.ID]
		if old.Mark == now.Mark && old.Sum() == now.Sum() {
			continue
		}
		changed = append(changed, task.ID)
		hasBegun := slices.ContainsFunc(s.Workers, func(w loop.Worker) bool { return w.Job.Task == task.ID })
		if hasBegun || task.Mark.HasLanded() || now.Mark == loop.Done {
			refused = append(refused, task.ID)
		}
	}
	for _, task := range after.Tasks {
		if _, isKnown := was[task.ID]; !isKnown && task.Mark == loop.Done {
			refused = append(refused, task.ID)
		}
	}
	return changed, refused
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
	merged.List = MergeLists(theirs.List, u.shownList(s, latest), latest.List)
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
	accepted.List = MergeLists(committed, u.shownList(s, trusted), trusted.List)
	pins, err := u.Trusted.Store(s.Pins, accepted, trusted)
	if err != nil {
		return pins, err
	}
	pins.Shown, err = u.Trusted.storeList(committed)
	return pins, err
}

// MergeLists returns theirs with the marks, the notes and the tasks that ours has gained over base.
// Where both have changed a task, theirs prevails.
func MergeLists(theirs, base, ours *tasks.List) *tasks.List {
	if maps.EqualFunc(theirs.Files, base.Files, bytes.Equal) {
		return ours
	}
	was, has := tasksByID(base), tasksByID(theirs)
	var added bool
	var noted []string
	marks := map[loop.Mark][]string{}
	for _, task := range ours.Tasks {
		old, known := was[task.ID]
		mine, listed := has[task.ID]
		added = added || !known && !listed
		if known && listed && task.Notes != old.Notes && mine.Notes == old.Notes {
			noted = append(noted, task.ID)
		}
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
	for _, id := range noted {
		theirs = theirs.Merge(base, withMarksOf(base, ours).Files, id).Kept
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
