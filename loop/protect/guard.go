package protect

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/tasks"
)

// Guard undoes, in one work tree, an agent's illegal edits to the protected files and the task files. It saves a copy
// of each edited file, and records an event.
type Guard struct {
	Trusted *Trusted
	Tree    folder.Folder
	Worker  int
}

// WhileWorking undoes illegal edits while the agent is still at work. It does nothing before the baseline, or while the
// loop is paused or has ended.
func (g Guard) WhileWorking() error {
	return g.Trusted.loop.WithFilesLock(func() error {
		s, err := g.Trusted.loop.State()
		if err != nil || s.Status != loop.StatusRunning || !s.Baselined {
			return err
		}
		return g.undoAll(false)
	})
}

// AfterTurn undoes illegal edits once the agent has ended, and takes the legal edits of the list into the trusted copy.
// If the agent has ticked its own task, AfterTurn removes the tick and records a claim.
func (g Guard) AfterTurn() error {
	return g.Trusted.loop.WithFilesLock(func() error { return g.undoAll(true) })
}

// ProtectedOnly undoes edits to the protected files, except for those that a current task is allowed to change. It
// leaves the task files alone.
func (g Guard) ProtectedOnly() error {
	s, files, err := g.Trusted.Current()
	if err != nil {
		return err
	}
	return g.restoreProtected(s, files, s.Unlocked(), true)
}

func (g Guard) undoAll(ended bool) error {
	s, files, err := g.Trusted.Current()
	if err != nil {
		return err
	}
	if err := g.restoreProtected(s, files, s.Workers[g.Worker].Unlocked(), ended); err != nil {
		return err
	}
	if !s.Contract.InWorktrees() {
		if err := g.restoreProgress(files); err != nil {
			return err
		}
	}
	return g.reconcileList(s, files, ended)
}

// restoreProtected undoes every edit to a protected file, except for the files in `unlocked`, which the task may
// change. It looks for new files that match a wildcard only if `search` is true.
func (g Guard) restoreProtected(s loop.State, taskFiles TaskFiles, unlocked []string, search bool) error {
	trusted, err := g.Trusted.protectedFiles(s)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(parseGlobs(s.Contract.Protect).find(g.Tree, search), taskFiles.Holds)
	names = slices.AppendSeq(names, maps.Keys(trusted))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		file, wanted := trusted[name]
		if slices.Contains(unlocked, name) || wanted && g.Tree.Holds(name, file) {
			continue
		}
		if err := g.undo(name, "it is protected"); err != nil {
			return err
		}
		if !wanted {
			continue
		}
		if err := g.Tree.Write(name, file); err != nil {
			return err
		}
	}
	return nil
}

// undo moves the file at the path `name` into the folder of rejected edits, and records an event with the reason `why`.
// If the agent has replaced one of the file's parent folders with a file, undo moves that file instead.
func (g Guard) undo(name, why string) error {
	obstacle := name
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := g.Tree.Stat(dir); err != nil || !info.IsDir() {
			obstacle = dir
		}
	}
	saved, err := g.Trusted.loop.Runs.Quarantine(g.Tree, obstacle)
	if err != nil {
		return err
	}
	return g.Trusted.loop.RecordUndone(loop.Undo{Worker: g.Worker, Path: name, Why: why, Saved: saved})
}

// restoreProgress undoes any edit to the progress file that does more than append to it.
func (g Guard) restoreProgress(trusted TaskFiles) error {
	name := trusted.Goal.Progress
	if name == "" {
		return nil
	}
	have, err := g.Tree.Read(name)
	appended := err == nil && have.Mode.IsRegular() && bytes.HasPrefix(have.Data, trusted.Progress)
	if appended || errors.Is(err, fs.ErrNotExist) && len(trusted.Progress) == 0 {
		return nil
	}
	if err := g.undo(name, "it may only be appended to"); err != nil {
		return err
	}
	return trusted.Write(g.Tree, []string{name})
}

// AcceptListEdits takes the legal edits of the task list into the trusted copy, and undoes the illegal ones, as
// [Guard.AfterTurn] does. It checks no other file. The caller must hold the loop's files lock.
func (g Guard) AcceptListEdits() error {
	s, files, err := g.Trusted.Current()
	if err != nil {
		return err
	}
	return g.reconcileList(s, files, true)
}

func (g Guard) reconcileList(s loop.State, trusted TaskFiles, ended bool) error {
	if trusted.Goal.List == "" {
		return nil
	}
	base, untouched := g.baseList(s, trusted)
	if untouched {
		return nil
	}
	own := ""
	if turn := s.Workers[g.Worker].Turn; turn != nil {
		own = turn.Task
	}
	edit := trusted.List.Merge(base, g.Tree, own)
	if !ended && len(edit.Illegal) == 0 {
		return nil
	}
	for _, illegal := range edit.Illegal {
		if err := g.undo(illegal.Path, illegal.Why); err != nil {
			return err
		}
	}

	kept := trusted
	kept.List = edit.Kept
	if ended {
		if edit.Claimed {
			kept.List = edit.Unclaimed
		}
		if err := g.accept(s, trusted, kept, edit.Claimed); err != nil {
			return err
		}
	}
	if len(edit.Illegal) == 0 && edit.Kept == base {
		return nil
	}
	return kept.Write(g.Tree, kept.ListNames())
}

// baseList returns the version of the task list that the worker was last given, which is the one to compare the
// worker's edits with. The current trusted list would not do, because other workers may have changed it since. If
// baseList sees that the worker has made no edits, it returns nil and sets `untouched`.
//
// Old versions are read from disk each time, because caching one for each worker would take much memory.
func (g Guard) baseList(s loop.State, trusted TaskFiles) (base *tasks.List, untouched bool) {
	sum := g.Trusted.givenTo(g.Worker)
	if sum == "" || sum == s.Pins.List {
		return trusted.List, false
	}
	given, _ := g.Trusted.loop.Journal.Pinned(sum)
	if file, isOneFile := given[trusted.Goal.List]; isOneFile && len(given) == 1 {
		if have, err := g.Tree.Read(trusted.Goal.List); err == nil && bytes.Equal(have.Data, file.Data) {
			return nil, true
		}
	}
	base, err := g.Trusted.openList(trusted.Goal, sum)
	if err != nil {
		return trusted.List, false
	}
	return base, false
}

// accept makes `kept`, the task files with the agent's legal edits, the new trusted copies. It also records any tasks
// that the agent has added, and the agent's claim if `claimed` is true.
func (g Guard) accept(s loop.State, trusted, kept TaskFiles, claimed bool) error {
	var events []loop.Event
	if claimed && s.Workers[g.Worker].Claim == nil {
		events = append(events, loop.Event{Claimed: &loop.Claim{Worker: g.Worker}})
	}
	pins := s.Pins
	if len(kept.Differing(trusted)) > 0 {
		var err error
		pins, err = g.Trusted.Store(s.Pins, kept, trusted)
		if err != nil {
			return err
		}
		events = append(events, loop.Event{Pinned: &pins})
	}
	if added := addedTasks(trusted.List, kept.List); len(added) > 0 && s.Workers[g.Worker].Turn != nil {
		events = append(events, loop.Event{Added: added})
	}
	if s.Contract.InWorktrees() {
		g.Trusted.setGiven(g.Worker, pins.List)
	}
	if len(events) == 0 {
		return nil
	}
	_, err := g.Trusted.loop.Record(events...)
	return err
}

// addedTasks lists the tasks that are in the list `after` but not in the list `before`. It relies on the rule that no
// legal edit removes a task.
func addedTasks(before, after *tasks.List) []string {
	if len(after.Tasks) == len(before.Tasks) {
		return nil
	}
	known := tasksByID(before)
	var added []string
	for _, task := range after.Tasks {
		if _, isKnown := known[task.ID]; !isKnown {
			added = append(added, task.ID)
		}
	}
	return added
}

// WatchedPaths lists the full paths at which an illegal edit may appear.
func (g Guard) WatchedPaths() []string {
	s, files, err := g.Trusted.Current()
	if err != nil {
		return nil
	}
	protected, _ := g.Trusted.protectedFiles(s)
	names := slices.AppendSeq(append(files.ListNames(), files.Goal.Progress), maps.Keys(protected))
	for _, pattern := range parseGlobs(s.Contract.Protect) {
		names = append(names, pattern.pattern)
	}
	var paths []string
	for _, name := range names {
		if name != "" {
			paths = append(paths, g.Tree.Path(name))
		}
	}
	return paths
}
