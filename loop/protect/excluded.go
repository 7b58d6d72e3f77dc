package protect

import (
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/journal"
	"ralph/loop/plan"
	"ralph/loop/store"
)

// Excluded holds the paths that are never treated as an agent's work, such as a git-ignored file of secrets. They are
// recorded before an agent runs, so ralph neither commits nor deletes these files even if the agent rewrites
// .gitignore.
type Excluded struct {
	// Ignored lists the files and folders that are in none of ralph's checkpoints, for example because git ignores
	// them. A folder's name ends with a slash.
	Ignored []string
	// Built lists the binary files that the gates created at the baseline, and that git does not ignore.
	Built []string
}

// These are the names of the files in which [Excluded.Ignored] and [Excluded.Built] are stored.
const (
	ignoredFile = "ignored"
	builtFile   = "artefacts"
)

// Ignores reports whether the path `name` is in [Excluded.Ignored], or lies in a folder that is.
func (e Excluded) Ignores(name string) bool {
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if containsSorted(e.Ignored, dir+"/") {
			return true
		}
	}
	return containsSorted(e.Ignored, name)
}

func containsSorted(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// Excluded returns the paths that are never treated as an agent's work, as the state s records them.
func (t *Trusted) Excluded(s loop.State) (Excluded, error) {
	return readOrRetry(t, s, func(s loop.State) (Excluded, error) {
		return t.excluded.get(s.Pins.Apart, func() (Excluded, error) {
			stored, err := t.loop.Journal.Pinned(s.Pins.Apart)
			names := func(file string) []string {
				return strings.FieldsFunc(string(stored[file].Data), func(r rune) bool { return r == 0 })
			}
			return Excluded{names(ignoredFile), names(builtFile)}, err
		})
	})
}

// StoreExcluded stores the paths that are never treated as an agent's work, and returns the checksum of the stored
// copy.
func (t *Trusted) StoreExcluded(e Excluded) (string, error) {
	file := func(names []string) folder.File {
		sorted := slices.Compact(slices.Sorted(slices.Values(names)))
		return folder.File{Data: []byte(strings.Join(sorted, "\x00")), Mode: 0o644}
	}
	return t.loop.Journal.Pin(journal.Files{ignoredFile: file(e.Ignored), builtFile: file(e.Built)})
}

// Exclude adds paths to those that are never treated as an agent's work, and records the change in the journal.
func (t *Trusted) Exclude(more Excluded) error {
	return t.loop.WithFilesLock(func() error {
		s, err := t.loop.State()
		if err != nil {
			return err
		}
		known, err := t.Excluded(s)
		if err != nil {
			return err
		}
		pins := s.Pins
		pins.Apart, err = t.StoreExcluded(Excluded{
			Ignored: slices.Concat(known.Ignored, more.Ignored), Built: slices.Concat(known.Built, more.Built),
		})
		if err != nil || pins == s.Pins {
			return err
		}
		return t.Record(loop.Event{Pinned: &pins})
	})
}

// ReviewFile is the document that `ralph review` writes.
const ReviewFile = "REVIEW.md"

// IsProduct reports whether the file at the path `name` belongs to the document that a preset writes, such as a plan.
func IsProduct(preset loop.Preset, name string) bool {
	return preset == loop.PresetPlan && plan.MayWrite(name) || preset == loop.PresetReview && name == ReviewFile
}

// NotWork returns a function that matches the files whose changes are not an agent's work. They are ralph's own files,
// the task files, a preset's document, the excluded paths, and the protected files that no current task is allowed to
// change.
func (t *Trusted) NotWork() (func(string) bool, error) {
	s, err := t.loop.State()
	if err != nil {
		return nil, err
	}
	list, err := t.List(s)
	if err != nil {
		return nil, err
	}
	excluded, err := t.Excluded(s)
	goal := s.Contract.Goal
	protected := globsWithout(s.Contract, s.Unlocked())
	// The caller may keep the returned function for a long time. So that function captures only the names of the task
	// files, and not the whole parsed list.
	taskFiles := append(TaskFiles{Goal: goal, List: list}.ListNames(), goal.Progress)
	slices.Sort(taskFiles)
	return func(name string) bool {
		return store.IsOwnFile(name) || containsSorted(taskFiles, name) ||
			excluded.Ignores(name) || containsSorted(excluded.Built, name) ||
			IsProduct(goal.Preset, name) || protected.match(name)
	}, err
}
