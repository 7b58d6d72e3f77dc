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

// Trusted holds ralph's own copies of a loop's task files and protected files. The loop's state names each copy by its
// checksum. Whoever stores a copy must hold the loop's files lock until an event names the copy, or the copy may be
// deleted as unused. Trusted is safe for concurrent use.
type Trusted struct {
	loop *store.Loop

	list      cache[*tasks.List]
	protected cache[journal.Files]
	excluded  cache[Excluded]

	mu sync.Mutex
	// given holds, for each worker, the checksum of the task list that was last written into the worker's worktree.
	given map[int]string
}

// NewTrusted returns the trusted copies of a loop.
func NewTrusted(l *store.Loop) *Trusted { return &Trusted{loop: l, given: map[int]string{}} }

// readOrRetry reads the trusted copy that the state s names. If that copy has been replaced and deleted meanwhile, it
// reads the copy that the latest state names.
func readOrRetry[T any](t *Trusted, s loop.State, read func(loop.State) (T, error)) (T, error) {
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

// List returns the trusted copy of the task list, which is empty if the loop has none. If the state s is out of date,
// List may return a newer version than the one that s names. That saves the time and memory of parsing an old version.
func (t *Trusted) List(s loop.State) (*tasks.List, error) {
	if !t.list.has(s.Pins.List) {
		now, err := t.loop.State()
		if err == nil && now.Pins.List != "" && !slices.Contains(now.NeededPins(), s.Pins.List) {
			s = now
		}
	}
	return readOrRetry(t, s, t.ListAt)
}

// ListAt returns exactly the version of the trusted task list that the state s names. Unlike [Trusted.List], it never
// reads the journal for a newer state, so it suits a caller that holds the journal's lock.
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
	stored, err := readOrRetry(t, s, func(s loop.State) (journal.Files, error) {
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
	return readOrRetry(t, s, func(s loop.State) (journal.Files, error) {
		sum := s.Pins.Protected
		return t.protected.get(sum, func() (journal.Files, error) { return t.loop.Journal.Pinned(sum) })
	})
}

// Store stores the task files in `files` as trusted copies, if they differ from those in `before`. It returns `pins`
// with the checksums of the new copies filled in.
func (t *Trusted) Store(pins loop.Pins, files, before TaskFiles) (loop.Pins, error) {
	var err error
	if files.List != before.List && files.Goal.List != "" {
		if s, _ := t.loop.State(); s.Contract.InWorktrees() {
			pins.Shown = pins.ShownList()
		}
		pins.List, err = t.storeList(files.List)
		if err != nil {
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

// StoreAll stores the first trusted copies of a loop that is about to start, and returns their checksums. It stores the
// given task files, and the protected files as they are in the folder `tree`.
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

// StorePlan stores the files of the plan that `ralph plan` works on, and returns their checksum. It does so even if
// they cannot be read as a task list.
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

// StoreProtected stores a trusted copy of every protected file in the folder `tree`, except for the task files. It
// returns the checksum of the stored set.
func (t *Trusted) StoreProtected(tree folder.Folder, contract loop.Contract, taskFiles TaskFiles) (string, error) {
	files := journal.Files{}
	size := 0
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

// Record appends events to the journal, and starts to sync the journal and the trusted copies that it names to disk.
// The caller must hold the loop's files lock.
func (t *Trusted) Record(events ...loop.Event) error {
	s, err := t.loop.Record(events...)
	if err != nil {
		return err
	}
	t.list.trim(s.NeededPins())
	t.mu.Lock()
	needed := slices.AppendSeq(s.NeededPins(), maps.Values(t.given))
	t.mu.Unlock()
	slices.Sort(needed)
	return t.loop.Journal.Settle(slices.Compact(needed)...)
}

// CopyTo writes the trusted copies of the state s into `tree`, which is a copy of the project, and removes the
// protected files there that have no trusted copy. It leaves alone the protected files that a current task is allowed
// to change.
func (t *Trusted) CopyTo(s loop.State, tree folder.Folder) error {
	protected, err := t.protectedFiles(s)
	if err != nil {
		return err
	}
	// A protected file that has no trusted copy is removed. Such a file can come with the checked-out commit. For
	// example, the user may have committed it after the loop began, or may have deleted it without committing the
	// deletion.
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

// WriteTo writes the trusted copies of the state s into a work tree. It skips the protected files that a current task
// is allowed to change.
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

// GiveTo writes the trusted copies into a worker's copy of the project. It remembers which version of the list the
// worker got, so that later changes by other workers are not mistaken for this worker's edits.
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
