// Package changeset finds in git what a loop, or one of its tasks, has changed. It leaves out the task files, and the
// files that only the user has changed meanwhile.
package changeset

import (
	"context"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/loop/workspace/worktree"
)

// Set is the changes of a loop or a task. The zero Set has none.
type Set struct {
	Files repo.Changes

	git *repo.Repo
}

// Source holds what is needed to find the changes of one loop.
type Source struct {
	Git    *repo.Repo
	Ledger *loop.Ledger
	// IsTaskFile reports whether name is a file of the task list, or the progress file.
	IsTaskFile func(name string) bool
}

// Whole returns all the work that has landed, and the unfinished work in the project's own folder.
func (src Source) Whole(ctx context.Context) (Set, error) {
	s := src.Ledger.State
	if !s.Baselined {
		return Set{}, nil
	}
	whole := loop.Span{From: s.Origin.Tree, To: s.Tree.Tree}
	if s.MakesCommits() && !s.HasJobInPlace() {
		whole = loop.Span{From: s.Origin.Head, To: s.Tree.Head}
	}
	set, err := src.combined(ctx, whole)
	if err != nil || !src.Ledger.HasOthersChanges {
		return set, err
	}
	spans := src.Ledger.Landed()
	if s.HasJobInPlace() {
		spans = append(spans, loop.Span{From: s.Workers[0].Job.Base.Tree, To: s.Tree.Tree})
	}
	work, err := src.combined(ctx, spans...)
	set.Files = set.Files.Only(repo.Among(work.Files.Paths()))
	return set, err
}

// OfTask returns a task's landed work. If none has landed, it returns the task's latest unlanded work.
func (src Source) OfTask(ctx context.Context, task string) (Set, error) {
	if landed := src.Ledger.Work(task).Landed; len(landed) > 0 {
		return src.combined(ctx, landed...)
	}
	work, err := Unlanded(ctx, src.Git, src.Ledger, task)
	if work == nil {
		return Set{}, err
	}
	return src.combined(ctx, *work)
}

// combined merges the changes of several spans into one set. For a file that changes in more than one span, the result
// leads from its first version to its last.
func (src Source) combined(ctx context.Context, spans ...loop.Span) (Set, error) {
	set := Set{git: src.Git}
	places := map[string]int{}
	for _, span := range spans {
		changes, err := src.Git.Diff(ctx, span.From, span.To)
		if err != nil {
			return Set{}, loop.Problemf("git no longer has that work (%v)", err).Fix("`git reflog` may still find it")
		}
		for _, change := range changes.Without(src.IsTaskFile) {
			place, isKnown := places[change.Path]
			if !isKnown {
				places[change.Path], set.Files = len(set.Files), append(set.Files, change)
				continue
			}
			file := &set.Files[place]
			file.To = change.To
			file.Insertions += change.Insertions
			file.Deletions += change.Deletions
		}
	}
	return set, nil
}

// Unlanded returns the latest work on a task that is not on the loop's branch, or nil if there is none.
func Unlanded(ctx context.Context, git *repo.Repo, ledger *loop.Ledger, task string) (*loop.Span, error) {
	s := ledger.State
	if s.HasJobInPlace() && s.Workers[0].Job.Task == task {
		return &loop.Span{From: s.Workers[0].Job.Base.Tree, To: s.Tree.Tree}, nil
	}
	holdsTask := func(w loop.Worker) bool { return w.Job.Task == task }
	isAtWork := s.Status.Live() && slices.ContainsFunc(s.Workers, holdsTask)
	if tip := git.Refs().Resolve(ctx, "refs/heads/"+worktree.BranchOf(s.ID, task)); tip != "" && !isAtWork {
		commit, err := git.Commits().Read(ctx, tip)
		return &loop.Span{From: commit.Parent, To: tip}, err
	}
	work := ledger.Work(task).Unlanded
	if work == nil || !strings.HasPrefix(work.To, "refs/") {
		return work, nil
	}
	kept := git.Refs().Resolve(ctx, work.To)
	if kept == "" {
		return nil, loop.Problemf("the work on %s was kept as %s, which has been deleted", task, work.To).
			Fix("have it done again with `ralph tasks retry %s`", task)
	}
	return &loop.Span{From: work.From, To: kept}, nil
}

// Within returns only the changes to the file at the path `name`. If `name` is a folder, it returns the changes to the
// files in that folder.
func (set Set) Within(name string) Set {
	if name = path.Clean(name); name != "." {
		set.Files = set.Files.Only(repo.Colliding([]string{name}))
	}
	return set
}

// EachPatch calls the function `visit` with the diff of each file. A diff that is longer than `limit` bytes is cut
// short.
func (set Set) EachPatch(ctx context.Context, limit int, visit func(repo.FilePatch)) error {
	if len(set.Files) == 0 {
		return nil
	}
	// Two git trees are built, one with the old and one with the new versions of only the changed files, and are then
	// compared. There may be too many files to name on git's command line.
	var trees []string
	for _, side := range []repo.Changes{set.Files.Reversed(), set.Files} {
		present := slices.DeleteFunc(slices.Clone(side), func(c repo.Change) bool { return !c.To.Exists() })
		tree, err := set.git.Trees().Apply(ctx, "", present)
		if err != nil {
			return err
		}
		trees = append(trees, tree)
	}
	return set.git.Patches().Each(ctx, trees[0], trees[1], nil, limit, visit)
}
