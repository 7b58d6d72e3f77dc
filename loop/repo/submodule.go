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

// submoduleTrees returns, by path, the tree of each submodule that has uncommitted changes in a checkpoint.
func submoduleTrees(at loop.Checkpoint) map[string]string {
	trees := map[string]string{}
	for line := range strings.Lines(at.Submodules) {
		tree, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		trees[name] = tree
	}
	return trees
}

// checkpointSubmodules stores the uncommitted changes of submodules, each in its own repository.
// It returns them as [loop.Checkpoint.Submodules] has them.
func (r *Repo) checkpointSubmodules(ctx context.Context, names []string) (string, error) {
	var lines strings.Builder
	for _, name := range names {
		sub := r.At(r.path(name))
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

// outermostSubmodule returns the work tree's own submodule that is, or holds, the one at name.
func (r *Repo) outermostSubmodule(name string) string {
	for _, dir := range parents(name) {
		if IsRoot(r.path(dir)) {
			return dir
		}
	}
	return name
}

// submodules lists those of a tree that the work tree holds.
func (r *Repo) submodules(ctx context.Context, tree string) ([]File, error) {
	if !folder.Exists(r.path(".gitmodules")) {
		return nil, nil
	}
	out, err := r.git(ctx, "ls-tree", "-r", "-d", "-z", r.tree(tree))
	var found []File
	for _, line := range splitNul(out) {
		details, name, _ := strings.Cut(line, "\t")
		if words := strings.Fields(details); words[0] == modeSubmodule {
			found = append(found, File{Entry: Entry{words[0], words[2]}, Path: name})
		}
	}
	return found, err
}

// CheckOutSubmodules makes the submodules of a copy what they are in a checkpoint, and discards their changes.
// It clones each from the work tree at source, and passes over those that are not checked out there.
func (r *Repo) CheckOutSubmodules(ctx context.Context, source string, at loop.Checkpoint) error {
	all, err := r.submodules(ctx, at.Tree)
	if err != nil {
		return err
	}
	for _, module := range all {
		origin, sub := folder.Folder(source).Path(module.Path), r.At(r.path(module.Path))
		if !IsRoot(origin) {
			continue
		}
		if !IsRoot(sub.Dir) {
			if err := r.borrow(ctx, origin, sub.Dir); err != nil {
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
			_, _ = r.At(origin).git(ctx, "fetch", "--quiet")
		}
		for _, args := range steps {
			if _, err := sub.git(ctx, args...); err != nil {
				return fmt.Errorf("check out the submodule %s: %w", module.Path, err)
			}
		}
		if err := sub.CheckOutSubmodules(ctx, origin, inner); err != nil {
			return err
		}
	}
	return nil
}

// borrow makes dir a private repository with the objects and the set-up of the one at origin.
func (r *Repo) borrow(ctx context.Context, origin, dir string) error {
	source, gitDir := r.At(origin), folder.Folder(dir).Path(".git")
	view, err := source.View(dir, folder.Folder(gitDir).Path("no-index"))
	if err != nil {
		return err
	}
	setup, err := source.SaveSetup(ctx, folder.Folder(gitDir).Path("info/setup"))
	if err != nil {
		return err
	}
	return Private{Tree: view, Project: origin, GitDir: gitDir, Branch: "ralph-work", Setup: setup}.Point(ctx, "", "")
}

// ReturnSubmodules hands the submodules of the work tree at home what those of a copy have gained between two
// checkpoints, and keeps it there under ref.
func (r *Repo) ReturnSubmodules(ctx context.Context, home, ref string, from, to loop.Checkpoint) error {
	names := EditedSubmodules(from, to)
	if folder.Exists(r.path(".gitmodules")) {
		changes, err := r.Diff(ctx, from.Tree, to.Tree)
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
		origin, sub := r.At(folder.Folder(home).Path(name)), r.At(r.path(name))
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

// OrphanSubmodules lists the submodules of a copy that are checked out there and not in the work tree at home.
// What they hold has no other place.
func (r *Repo) OrphanSubmodules(ctx context.Context, home, tree string) []string {
	all, _ := r.submodules(ctx, tree)
	var names []string
	for _, module := range all {
		entries, _ := os.ReadDir(r.path(module.Path))
		if len(entries) > 0 && !IsRoot(folder.Folder(home).Path(module.Path)) {
			names = append(names, module.Path)
		}
	}
	return names
}

// FollowSubmodules checks out the new commit in each submodule that is at its old one. Git refuses where that would
// overwrite a file, and the submodule then stays where it is.
func (r *Repo) FollowSubmodules(ctx context.Context, changes Changes) {
	for _, change := range changes {
		if !change.To.IsSubmodule() || !IsRoot(r.path(change.Path)) {
			continue
		}
		if sub := r.At(r.path(change.Path)); sub.Resolve(ctx, "HEAD") == change.From.ID {
			_, _ = sub.git(ctx, "checkout", "--quiet", "--no-overwrite-ignore", "--detach", change.To.ID)
		}
	}
}
