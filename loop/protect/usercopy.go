package protect

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"ralph/loop"
	"ralph/loop/tasks"
)

// UserCopy is the user's own copy of the task files while a loop works in worktrees. No agent works in that folder, so
// ralph never undoes edits there, and merges the loop's changes into the user's files.
// The caller of each method must hold the loop's files lock.
type UserCopy struct{ Trusted *Trusted }

// shownList returns the version of the task list that ralph last merged into the user's own copy of the list. If that
// version cannot be read, it returns the current trusted list.
func (u UserCopy) shownList(s loop.State, trusted TaskFiles) *tasks.List {
	if sum := s.Pins.ShownList(); sum != s.Pins.List {
		if list, err := u.Trusted.openList(trusted.Goal, sum); err == nil {
			return list
		}
	}
	return trusted.List
}

// IsEdited reports whether the user may have edited the task list since ralph last wrote it to the user's folder.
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

// WithEdits returns the trusted task files with the user's edits to the list applied. It also returns the checksums to
// pass to [Trusted.Store]. If the user has ticked a task, or has changed a task that has begun, WithEdits applies only
// the new tasks and ignores all other edits.
func (u UserCopy) WithEdits(s loop.State, trusted TaskFiles) (TaskFiles, loop.Pins, error) {
	l := u.Trusted.loop
	shown := u.shownList(s, trusted)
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
		l.Warn("Your edits to " + trusted.Goal.List + " tick a task or change one that has begun: " +
			loop.Abbreviate(refused) + ". So the loop takes only your new tasks, and ignores the other edits. " +
			"Undo that edit, or use `ralph tasks accept`, `redo` or `skip`.")
		return withNewTasks, s.Pins, nil
	}
	if len(changed) > 0 {
		// The report warns of the edits that were accepted as the user's, because an agent with access to the whole
		// machine could have made them.
		l.Warn("The loop took in your edits to these tasks of " + trusted.Goal.List + ": " + loop.Abbreviate(changed))
	}
	var err error
	s.Pins.Shown, err = u.Trusted.storeList(theirs.List)
	return edited, s.Pins, err
}

// changedTasks compares two versions of a task list. `changed` holds the ids of the tasks in `before` that were edited
// or removed in `after`. `refused` holds the ids of the tasks whose edit ralph must refuse, because the task has begun
// or landed, or because the edit ticks it.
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

// ShowList merges the loop's changes to the task list into the user's copy, and reports whether it did. The task files
// in `latest` must be the trusted copies of the state s. If the user's copy cannot be read, as in the middle of an
// edit, ShowList leaves it alone.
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

// AcceptCommitted takes a list that the user has committed, merges the loop's own changes into it, and stores the
// result as the trusted list. It returns the updated checksums of the trusted copies.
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

// MergeLists does a three-way merge of task lists. It adds to `theirs` the marks, notes and tasks that `ours` has
// gained since `base`. If both lists have changed a task's mark or its notes, the version in `theirs` wins.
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
		isUnchangedInTheirs := listed && mine.Mark == old.Mark && mine.Title == old.Title
		if task.Mark != old.Mark && (isUnchangedInTheirs || !known && !listed) {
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
		// Each task is marked separately, so that a mark which fails does not hold back the others.
		for _, id := range ids {
			if marked, err := theirs.Mark(mark, id); err == nil {
				theirs = marked
			}
		}
	}
	return theirs
}

// withMarksOf returns the task list `ours` with the marks of the task list `base`. A task that is not in `base` is
// marked open. The marks are reset because [tasks.List.Merge] accepts new tasks only from a list in which no mark has
// changed.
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
