package protect

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/journal"
	"ralph/loop/repo"
)

// globsWithout returns the contract's patterns of protected files, with an exception for each file in `unlocked`, which
// a task is allowed to change.
func globsWithout(c loop.Contract, unlocked []string) globs {
	patterns := slices.Clone(c.Protect)
	for _, name := range unlocked {
		patterns = append(patterns, "!"+Exactly(name))
	}
	return parseGlobs(patterns)
}

// Unlockable lists the protected files that a task may change, because the task asks for changes to them. ralph later
// runs the gates with the old version of each such file too, which it takes from git. So a file is listed only if git
// has the same version as the trusted copy, and only if the gates run on a clean checkout.
func (t *Trusted) Unlockable(ctx context.Context, s loop.State, task loop.Task) ([]string, error) {
	names := slices.DeleteFunc(task.FilesToChange(), func(name string) bool { return !Matcher(s.Contract)(name) })
	// A sandboxed loop that works in the project's own folder may change no protected file. Such a file could be a
	// script that is later run on the host, outside the sandbox.
	sharesFolder := s.Contract.Sandboxed && s.Contract.WorksInPlace()
	if len(names) == 0 || s.WhyGatesInPlace != "" || sharesFolder || s.Contract.Goal.Preset.WritesDocument() {
		return nil, nil
	}
	trusted, err := t.protectedFiles(s)
	if err != nil {
		return nil, err
	}
	git, err := t.loop.Repo(ctx)
	if err != nil {
		return nil, err
	}
	committed, err := git.Trees().Read(ctx, s.Tree.Tree, names)
	if err != nil {
		return nil, err
	}
	var unlocked []string
	for i, name := range names {
		if file, exists := trusted[name]; exists == (committed[i] != nil) && bytes.Equal(file.Data, committed[i]) {
			unlocked = append(unlocked, name)
		}
	}
	return unlocked, nil
}

// StoreFromTree stores a new set of trusted copies of the protected files, and returns its checksum. The files in
// `names` are taken from the git tree `tree`, and the others stay as they are.
func (t *Trusted) StoreFromTree(ctx context.Context, s loop.State, tree string, names []string) (string, error) {
	if len(names) == 0 {
		return s.Pins.Protected, nil
	}
	git, err := t.loop.Repo(ctx)
	if err != nil {
		return "", err
	}
	old, err := t.protectedFiles(s)
	if err != nil {
		return "", err
	}
	contents, err := git.Trees().Read(ctx, tree, names)
	if err != nil {
		return "", err
	}
	entries, err := git.Trees().Files(ctx, tree)
	if err != nil {
		return "", err
	}
	files := maps.Clone(old)
	if files == nil {
		files = journal.Files{}
	}
	for i, name := range names {
		delete(files, name)
		at := slices.IndexFunc(entries, func(f repo.File) bool { return f.Path == name })
		if at >= 0 && contents[i] != nil {
			files[name] = folder.File{Data: contents[i], Mode: entries[at].FileMode()}
		}
	}
	return t.loop.Journal.Pin(files)
}

// TrustTree replaces the trusted copies of the named protected files with their versions in a git tree.
func (t *Trusted) TrustTree(ctx context.Context, tree string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return t.loop.WithFilesLock(func() error {
		s, err := t.loop.State()
		if err != nil {
			return err
		}
		s.Pins.Protected, err = t.StoreFromTree(ctx, s, tree, names)
		if err != nil {
			return err
		}
		return t.Record(loop.Event{Pinned: &s.Pins})
	})
}
