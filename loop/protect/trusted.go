package protect

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/journal"
	"ralph/loop/plan"
	"ralph/loop/store"
	"ralph/loop/tasks"
)

// Trusted holds a loop's trusted copies, which the state names by their sums. It is safe for concurrent use.
// Whoever stores a copy must hold the loop's files lock until an event names it.
type Trusted struct {
	loop *store.Loop

	list      memo[*tasks.List]
	protected memo[journal.Files]
	excluded  memo[Excluded]

	mu sync.Mutex
	// given holds, by worker, the sum of the list that was last written into its worktree.
	given map[int]string
}

// NewTrusted returns the trusted copies of a loop.
func NewTrusted(l *store.Loop) *Trusted { return &Trusted{loop: l, given: map[int]string{}} }

// latest reads a copy as of s or, if that has been replaced and deleted meanwhile, as of now.
func latest[T any](t *Trusted, s loop.State, read func(loop.State) (T, error)) (T, error) {
	for {
		value, err := read(s)
		if !errors.Is(err, fs.ErrNotExist) {
			return value, err
		}
		now, stateErr := t.loop.State()
		if stateErr != nil || now.Pins == s.Pins {
			return value, cmp.Or(stateErr, err)
		}
		s = now
	}
}

// List returns the trusted copy of the task list, which is empty if the loop has none.
func (t *Trusted) List(s loop.State) (*tasks.List, error) { return latest(t, s, t.ListAt) }

// ListAt is List for a caller that holds the journal's lock, so that s is the latest state.
func (t *Trusted) ListAt(s loop.State) (*tasks.List, error) {
	return t.list.get(s.Pins.List, func() (*tasks.List, error) { return t.openList(s.Contract.Goal, s.Pins.List) })
}

func (t *Trusted) openList(goal loop.Goal, sum string) (*tasks.List, error) {
	if goal.List == "" {
		return &tasks.List{}, nil
	}
	stored, err := t.loop.Journal.Pinned(sum)
	if err != nil {
		return nil, err
	}
	files := tasks.Files{}
	for name, file := range stored {
		files[name] = file.Data
	}
	return tasks.OpenFor(files, goal)
}

// TaskFiles returns the trusted copies of the list and the progress file.
func (t *Trusted) TaskFiles(s loop.State) (TaskFiles, error) {
	goal := s.Contract.Goal
	list, err := t.List(s)
	if err != nil {
		return TaskFiles{}, err
	}
	stored, err := latest(t, s, func(s loop.State) (journal.Files, error) {
		return t.loop.Journal.Pinned(s.Pins.Progress)
	})
	return TaskFiles{goal, list, stored[goal.Progress].Data}, err
}

// Current returns the loop's state, and its task files in that state.
func (t *Trusted) Current() (loop.State, TaskFiles, error) {
	s, err := t.loop.State()
	if err != nil {
		return s, TaskFiles{}, err
	}
	files, err := t.TaskFiles(s)
	return s, files, err
}

func (t *Trusted) protectedFiles(s loop.State) (journal.Files, error) {
	return latest(t, s, func(s loop.State) (journal.Files, error) {
		sum := s.Pins.Protected
		return t.protected.get(sum, func() (journal.Files, error) { return t.loop.Journal.Pinned(sum) })
	})
}

// Store stores those of the task files that differ from before, and returns pins with their sums.
func (t *Trusted) Store(pins loop.Pins, files, before TaskFiles) (loop.Pins, error) {
	var err error
	if files.List != before.List && files.Goal.List != "" {
		if s, _ := t.loop.State(); s.Contract.InWorktrees() {
			pins.Shown = pins.ShownList()
		}
		if pins.List, err = t.storeList(files.List); err != nil {
			return pins, err
		}
		t.list.set(pins.List, files.List)
		pins.Counts = loop.Count(files.List.Tasks)
	}
	if !bytes.Equal(files.Progress, before.Progress) {
		pins.Progress, err = t.loop.Journal.Pin(journal.Files{files.Goal.Progress: {Data: files.Progress, Mode: 0o644}})
	}
	return pins, err
}

func (t *Trusted) storeList(list *tasks.List) (string, error) {
	files := journal.Files{}
	for name, data := range list.Files {
		files[name] = folder.File{Data: data, Mode: 0o644}
	}
	return t.loop.Journal.Pin(files)
}

// StoreAll stores the task files, and the protected files as they are in tree, for a loop that is about to start.
func (t *Trusted) StoreAll(tree folder.Folder, contract loop.Contract, files TaskFiles) (loop.Pins, error) {
	pins, err := t.Store(loop.Pins{}, files, TaskFiles{})
	if err == nil && contract.Goal.Preset == loop.PresetPlan {
		pins.List, err = t.StorePlan(tree)
	}
	if err == nil {
		pins.Protected, err = t.StoreProtected(tree, contract, files)
	}
	return pins, err
}

// StorePlan stores the plan that `ralph plan` works on, whether or not it can be read as a list, and returns its sum.
func (t *Trusted) StorePlan(tree folder.Folder) (string, error) {
	files := journal.Files{}
	for _, name := range append(plan.TaskFiles(tree), plan.Index) {
		if file, err := tree.Read(name); err == nil {
			files[name] = file
		}
	}
	return t.loop.Journal.Pin(files)
}

// MaxStored is the size limit of the protected files together.
const MaxStored = folder.MaxFile

// StoreProtected stores every protected file as it is in tree, and returns their sum.
func (t *Trusted) StoreProtected(tree folder.Folder, contract loop.Contract, taskFiles TaskFiles) (string, error) {
	files, size := journal.Files{}, 0
	for _, name := range slices.DeleteFunc(parseGlobs(contract.Protect).find(tree, true), taskFiles.Holds) {
		file, err := tree.Read(name)
		if err != nil {
			return "", loop.Problemf("keep a copy of the protected files: %v", err).Fix("narrow --protect")
		}
		size += len(file.Data)
		if size > MaxStored {
			return "", loop.Problemf("the protected files are over the limit of %d MiB together", MaxStored>>20).
				Fix("narrow --protect")
		}
		files[name] = file
	}
	return t.loop.Journal.Pin(files)
}

// Record appends events, and makes the loop durable up to them with the copies that they name.
// The caller must hold the files lock.
func (t *Trusted) Record(events ...loop.Event) error {
	s, err := t.loop.Record(events...)
	if err != nil {
		return err
	}
	t.mu.Lock()
	needed := slices.AppendSeq(s.NeededPins(), maps.Values(t.given))
	t.mu.Unlock()
	slices.Sort(needed)
	return t.loop.Journal.Settle(slices.Compact(needed)...)
}

// CopyTo makes the protected files and the task files in a copy of the project the trusted ones, as s has them.
func (t *Trusted) CopyTo(s loop.State, tree folder.Folder) error {
	protected, err := t.protectedFiles(s)
	if err != nil {
		return err
	}
	// The commit that is checked out may have a protected file that the user had deleted, or has added since.
	for _, name := range globsWithout(s.Contract, s.Unlocked()).find(tree, true) {
		if _, wanted := protected[name]; wanted {
			continue
		}
		if err := tree.Remove(name); err != nil {
			return err
		}
	}
	return t.WriteTo(s, tree)
}

// WriteTo writes the trusted copies, as s has them, into a work tree.
func (t *Trusted) WriteTo(s loop.State, tree folder.Folder) error {
	protected, err := t.protectedFiles(s)
	if err != nil {
		return err
	}
	for name, file := range protected {
		if slices.Contains(s.Unlocked(), name) || tree.Holds(name, file) {
			continue
		}
		if err := tree.Write(name, file); err != nil {
			return err
		}
	}
	files, err := t.TaskFiles(s)
	if err != nil {
		return err
	}
	return files.Write(tree, files.Names())
}

// GiveTo is CopyTo for a worker's tree. It remembers the list, so that only the worker's own edits count against it.
func (t *Trusted) GiveTo(worker int, tree folder.Folder) error {
	return t.loop.WithFilesLock(func() error {
		s, err := t.loop.State()
		if err != nil {
			return err
		}
		t.setGiven(worker, s.Pins.List)
		return t.CopyTo(s, tree)
	})
}

func (t *Trusted) setGiven(worker int, sum string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.given[worker] = sum
}

func (t *Trusted) givenTo(worker int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.given[worker]
}
