package repo

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
)

// Submodules checks out, saves and restores the content of a work tree's submodules.
type Submodules struct{ repo *Repo }

// Submodules gives access to the work tree's submodules.
func (r *Repo) Submodules() Submodules { return Submodules{r} }

// open returns the repository of the submodule at the path `name`.
func (s Submodules) open(name string) *Repo { return s.repo.At(s.repo.path(name)) }

// areDeclared reports whether the work tree has a .gitmodules file.
func (s Submodules) areDeclared() bool { return folder.Exists(s.repo.path(".gitmodules")) }

// submoduleTrees maps the path of each submodule with uncommitted changes to the tree that holds its files.
func submoduleTrees(at loop.Checkpoint) map[string]string {
	trees := map[string]string{}
	for line := range strings.Lines(at.Submodules) {
		tree, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		trees[name] = tree
	}
	return trees
}

// checkpoint stores the uncommitted changes of the named submodules, each in the submodule's own repository. It returns
// a line "TREE PATH" for each submodule with such changes, which is the format of [loop.Checkpoint.Submodules].
func (s Submodules) checkpoint(ctx context.Context, names []string) (string, error) {
	var lines strings.Builder
	for _, name := range names {
		sub := s.open(name).WorkTree()
		scan, err := sub.Scan(ctx)
		if err != nil {
			return "", err
		}
		point, err := sub.Checkpoint(ctx, scan)
		if err != nil {
			return "", err
		}
		if point.Tree != point.Head {
			fmt.Fprintf(&lines, "%s %s\n", point.Tree, name)
		}
		nested := submoduleTrees(point)
		for _, inner := range slices.Sorted(maps.Keys(nested)) {
			fmt.Fprintf(&lines, "%s %s/%s\n", nested[inner], name, inner)
		}
	}
	return lines.String(), nil
}

// ChangedSubmodules lists the submodules whose uncommitted changes differ between two checkpoints.
func ChangedSubmodules(from, to loop.Checkpoint) []string {
	before := submoduleTrees(from)
	after := submoduleTrees(to)
	either := maps.Clone(before)
	maps.Copy(either, after)
	names := slices.Sorted(maps.Keys(either))
	return slices.DeleteFunc(names, func(name string) bool { return before[name] == after[name] })
}

// EditedSubmodules lists the submodules that have new uncommitted changes in the second of two checkpoints.
// Unlike [ChangedSubmodules], it leaves out a submodule that has become clean.
func EditedSubmodules(from, to loop.Checkpoint) []string {
	dirty := submoduleTrees(to)
	return slices.DeleteFunc(ChangedSubmodules(from, to), func(name string) bool { return dirty[name] == "" })
}

// submoduleCheckpoint extracts the checkpoint of the submodule at the path `name` from the checkpoint of the outer work
// tree. The result has `commit` as its Head.
func submoduleCheckpoint(outer loop.Checkpoint, name, commit string) loop.Checkpoint {
	inner := Clean(commit)
	trees := submoduleTrees(outer)
	for _, dirty := range slices.Sorted(maps.Keys(trees)) {
		if dirty == name {
			inner.Tree = trees[dirty]
		} else if folder.Within(dirty, name) {
			inner.Submodules += trees[dirty] + " " + dirty[len(name)+1:] + "\n"
		}
	}
	return inner
}

// outermost returns the path of the top-level submodule that contains the submodule `name`. If that submodule is not
// nested, it returns `name` itself.
func (s Submodules) outermost(name string) string {
	for _, dir := range parents(name) {
		if IsRoot(s.repo.path(dir)) {
			return dir
		}
	}
	return name
}

// list returns the submodules of a tree, which must be the tree that is checked out. It returns none if the work tree
// has no .gitmodules file.
func (s Submodules) list(ctx context.Context, tree string) ([]File, error) {
	if !s.areDeclared() {
		return nil, nil
	}
	out, err := s.repo.git(ctx, "ls-tree", "-r", "-d", "-z", s.repo.orEmptyTree(tree))
	var found []File
	for _, line := range splitNul(out) {
		details, name, _ := strings.Cut(line, "\t")
		if words := strings.Fields(details); words[0] == modeSubmodule {
			found = append(found, File{Entry: Entry{words[0], words[2]}, Path: name})
		}
	}
	return found, err
}

// CheckOut makes the submodules in a copy of the project match the checkpoint `at`, and discards any edits in them.
// They borrow their git objects from the submodules of the original project, whose root folder is `project`. A
// submodule that is not checked out in the original project is skipped.
func (s Submodules) CheckOut(ctx context.Context, project string, at loop.Checkpoint) error {
	all, err := s.list(ctx, at.Tree)
	if err != nil {
		return err
	}
	for _, module := range all {
		origin := filepath.Join(project, module.Path)
		if !IsRoot(origin) {
			continue
		}
		if err := s.checkOutOne(ctx, module.Path, origin, submoduleCheckpoint(at, module.Path, module.ID)); err != nil {
			return err
		}
	}
	return nil
}

// checkOutOne makes the submodule at the path `name` match the checkpoint `at`, which describes that submodule alone.
// The parameter `origin` is the folder of the same submodule in the project, whose objects are borrowed.
func (s Submodules) checkOutOne(ctx context.Context, name, origin string, at loop.Checkpoint) error {
	sub := s.open(name)
	if !IsRoot(sub.Dir) {
		if err := s.borrow(ctx, origin, sub.Dir); err != nil {
			return err
		}
	}
	if sub.Refs().Resolve(ctx, at.Head) == "" {
		// The submodule must go to a commit that the project does not have yet, so the project's submodule fetches from
		// its remote first.
		_, _ = s.repo.At(origin).git(ctx, "fetch", "--quiet")
	}

	commands := [][]string{
		{"checkout", "--quiet", "--force", "--detach", at.Head},
		{"clean", "--quiet", "--force", "-d"},
	}
	if at.Tree != at.Head {
		// The first command writes the uncommitted changes, and the second unstages them.
		commands = append(commands,
			[]string{"read-tree", "--reset", "-u", at.Tree},
			[]string{"read-tree", "--reset", "HEAD"})
	}
	for _, args := range commands {
		if _, err := sub.git(ctx, args...); err != nil {
			return fmt.Errorf("check out the submodule %s: %w", name, err)
		}
	}
	return sub.Submodules().CheckOut(ctx, origin, at)
}

// borrow gives dir a [Private] git folder, which has the objects, hooks and settings of the repository in the folder
// `origin`.
func (s Submodules) borrow(ctx context.Context, origin, dir string) error {
	source := s.repo.At(origin)
	gitDir := filepath.Join(dir, ".git")
	view, err := source.View(dir, filepath.Join(gitDir, "no-index"))
	if err != nil {
		return err
	}
	setup, err := source.Setups().Save(ctx, filepath.Join(gitDir, "info", "setup"))
	if err != nil {
		return err
	}
	private := Private{Tree: view, Project: origin, GitDir: gitDir, Branch: WorkBranch, Setup: setup}
	return private.point(ctx, "", "")
}

// KeepInProject saves work that was done in the submodules of a copy of the project, between the checkpoints `from` and
// `to`. It stores each submodule's work under `ref` in the matching submodule of the original project, whose root
// folder is `project`. A submodule is skipped unless it is checked out in both places.
func (s Submodules) KeepInProject(ctx context.Context, project, ref string, from, to loop.Checkpoint) error {
	names := EditedSubmodules(from, to)
	if s.areDeclared() {
		changes, err := s.repo.Diff(ctx, from.Tree, to.Tree)
		if err != nil {
			return err
		}
		for _, change := range changes {
			if change.To.IsSubmodule() {
				names = append(names, change.Path)
			}
		}
	}

	const message = "wip: changes to the submodule"
	for _, name := range names {
		origin := s.repo.At(filepath.Join(project, name))
		sub := s.open(name)
		if !IsRoot(origin.Dir) || !IsRoot(sub.Dir) {
			continue
		}
		work := submoduleCheckpoint(to, name, sub.Refs().Resolve(ctx, "HEAD"))
		commit, err := sub.Commits().FromCheckpoint(ctx, work, message)
		if err != nil {
			return err
		}
		if err := origin.Objects().Fetch(ctx, sub.Dir, commit); err != nil {
			return err
		}
		if err := origin.Refs().Keep(ctx, ref, Clean(commit), message); err != nil {
			return err
		}
	}
	return nil
}

// Orphans lists the submodules that have files in a copy of the project, but are not checked out in the original
// project, whose root folder is `project`. Work in such a submodule cannot be saved, because the original project has
// no repository for it.
func (s Submodules) Orphans(ctx context.Context, project, tree string) []string {
	all, _ := s.list(ctx, tree)
	var names []string
	for _, module := range all {
		entries, _ := os.ReadDir(s.repo.path(module.Path))
		if len(entries) > 0 && !IsRoot(filepath.Join(project, module.Path)) {
			names = append(names, module.Path)
		}
	}
	return names
}

// Follow updates the submodules that the given changes move to a new commit. It checks out the new commit in each such
// submodule that is still at its old commit. If the checkout would overwrite a file, git refuses and the submodule
// stays at the old commit.
func (s Submodules) Follow(ctx context.Context, changes Changes) {
	for _, change := range changes {
		if !change.To.IsSubmodule() || !IsRoot(s.repo.path(change.Path)) {
			continue
		}
		sub := s.open(change.Path)
		if sub.Refs().Resolve(ctx, "HEAD") == change.From.ID {
			_, _ = sub.git(ctx, "checkout", "--quiet", "--no-overwrite-ignore", "--detach", change.To.ID)
		}
	}
}
