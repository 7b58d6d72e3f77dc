package repo

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
)

// Submodules checks out, keeps and moves what is in the submodules.
type Submodules struct{ repo *Repo }

// Submodules returns that part of the repository.
func (r *Repo) Submodules() Submodules { return Submodules{r} }

// submoduleTrees returns, by path, the tree of each submodule that has uncommitted changes in a checkpoint.
func submoduleTrees(at loop.Checkpoint) map[string]string {
	trees := map[string]string{}
	for line := range strings.Lines(at.Submodules) {
		tree, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		trees[name] = tree
	}
	return trees
}

// checkpoint stores the uncommitted changes of submodules, each in its own repository.
// It returns them as [loop.Checkpoint.Submodules] has them.
func (s Submodules) checkpoint(ctx context.Context, names []string) (string, error) {
	var lines strings.Builder
	for _, name := range names {
		sub := s.repo.At(s.repo.path(name))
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
	before, after := submoduleTrees(from), submoduleTrees(to)
	either := maps.Clone(before)
	maps.Copy(either, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(either)), func(name string) bool { return before[name] == after[name] })
}

// EditedSubmodules lists the submodules that have uncommitted changes in to, other than those that they had in from.
func EditedSubmodules(from, to loop.Checkpoint) []string {
	dirty := submoduleTrees(to)
	return slices.DeleteFunc(ChangedSubmodules(from, to), func(name string) bool { return dirty[name] == "" })
}

// InSubmodule is the checkpoint of the submodule at name, whose head is commit, within the checkpoint outer.
func InSubmodule(outer loop.Checkpoint, name, commit string) loop.Checkpoint {
	inner, trees := Clean(commit), submoduleTrees(outer)
	for _, dirty := range slices.Sorted(maps.Keys(trees)) {
		if dirty == name {
			inner.Tree = trees[dirty]
		} else if folder.Within(dirty, name) {
			inner.Submodules += trees[dirty] + " " + dirty[len(name)+1:] + "\n"
		}
	}
	return inner
}

// outermost returns the work tree's own submodule that is, or holds, the one at name.
func (s Submodules) outermost(name string) string {
	for _, dir := range parents(name) {
		if IsRoot(s.repo.path(dir)) {
			return dir
		}
	}
	return name
}

// list lists those of a tree that the work tree holds.
func (s Submodules) list(ctx context.Context, tree string) ([]File, error) {
	if !folder.Exists(s.repo.path(".gitmodules")) {
		return nil, nil
	}
	out, err := s.repo.git(ctx, "ls-tree", "-r", "-d", "-z", s.repo.tree(tree))
	var found []File
	for _, line := range splitNul(out) {
		details, name, _ := strings.Cut(line, "\t")
		if words := strings.Fields(details); words[0] == modeSubmodule {
			found = append(found, File{Entry: Entry{words[0], words[2]}, Path: name})
		}
	}
	return found, err
}

// CheckOut makes the submodules of a copy what they are in a checkpoint, and discards their changes.
// It clones each from the work tree at source, and passes over those that are not checked out there.
func (s Submodules) CheckOut(ctx context.Context, source string, at loop.Checkpoint) error {
	all, err := s.list(ctx, at.Tree)
	if err != nil {
		return err
	}
	for _, module := range all {
		origin, sub := folder.Folder(source).Path(module.Path), s.repo.At(s.repo.path(module.Path))
		if !IsRoot(origin) {
			continue
		}
		if !IsRoot(sub.Dir) {
			if err := s.borrow(ctx, origin, sub.Dir); err != nil {
				return err
			}
		}
		inner := InSubmodule(at, module.Path, module.ID)
		steps := [][]string{{"checkout", "--quiet", "--force", "--detach", module.ID}, {"clean", "--quiet", "--force", "-d"}}
		if inner.Tree != inner.Head {
			steps = append(steps, []string{"read-tree", "--reset", "-u", inner.Tree}, []string{"read-tree", "--reset", "HEAD"})
		}
		if sub.Resolve(ctx, module.ID) == "" {
			// Someone has moved the submodule to a commit that the project has not fetched yet.
			_, _ = s.repo.At(origin).git(ctx, "fetch", "--quiet")
		}
		for _, args := range steps {
			if _, err := sub.git(ctx, args...); err != nil {
				return fmt.Errorf("check out the submodule %s: %w", module.Path, err)
			}
		}
		if err := sub.Submodules().CheckOut(ctx, origin, inner); err != nil {
			return err
		}
	}
	return nil
}

// borrow makes dir a private repository with the objects and the set-up of the one at origin.
func (s Submodules) borrow(ctx context.Context, origin, dir string) error {
	source, gitDir := s.repo.At(origin), folder.Folder(dir).Path(".git")
	view, err := source.View(dir, folder.Folder(gitDir).Path("no-index"))
	if err != nil {
		return err
	}
	setup, err := source.Setups().Save(ctx, folder.Folder(gitDir).Path("info/setup"))
	if err != nil {
		return err
	}
	return Private{Tree: view, Project: origin, GitDir: gitDir, Branch: "ralph-work", Setup: setup}.Point(ctx, "", "")
}

// Return hands the submodules of the work tree at home what those of a copy have gained between two
// checkpoints, and keeps it there under ref.
func (s Submodules) Return(ctx context.Context, home, ref string, from, to loop.Checkpoint) error {
	names := EditedSubmodules(from, to)
	if folder.Exists(s.repo.path(".gitmodules")) {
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
	for _, name := range names {
		origin, sub := s.repo.At(folder.Folder(home).Path(name)), s.repo.At(s.repo.path(name))
		if !IsRoot(origin.Dir) || !IsRoot(sub.Dir) {
			continue
		}
		const message = "wip: changes to the submodule"
		commit, err := sub.Pack(ctx, InSubmodule(to, name, sub.Resolve(ctx, "HEAD")), message)
		if err != nil {
			return err
		}
		if err := origin.Fetch(ctx, sub.Dir, commit); err != nil {
			return err
		}
		if err := origin.Keep(ctx, ref, Clean(commit), message); err != nil {
			return err
		}
	}
	return nil
}

// Orphans lists the submodules of a copy that are checked out there and not in the work tree at home.
// What they hold has no other place.
func (s Submodules) Orphans(ctx context.Context, home, tree string) []string {
	all, _ := s.list(ctx, tree)
	var names []string
	for _, module := range all {
		entries, _ := os.ReadDir(s.repo.path(module.Path))
		if len(entries) > 0 && !IsRoot(folder.Folder(home).Path(module.Path)) {
			names = append(names, module.Path)
		}
	}
	return names
}

// Follow checks out the new commit in each submodule that is at its old one. Git refuses where that would
// overwrite a file, and the submodule then stays where it is.
func (s Submodules) Follow(ctx context.Context, changes Changes) {
	for _, change := range changes {
		if !change.To.IsSubmodule() || !IsRoot(s.repo.path(change.Path)) {
			continue
		}
		if sub := s.repo.At(s.repo.path(change.Path)); sub.Resolve(ctx, "HEAD") == change.From.ID {
			_, _ = sub.git(ctx, "checkout", "--quiet", "--no-overwrite-ignore", "--detach", change.To.ID)
		}
	}
}
