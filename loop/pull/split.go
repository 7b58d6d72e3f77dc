package pull

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/land"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// Check runs the gates and a task's own checks on a commit.
type Check func(ctx context.Context, task, commit string) ([]loop.GateResult, error)

// Split gives each task that has landed a branch of its own, on which the gates have passed. The branch starts at the
// commit that the loop began with, or at the branch of a task that this one needs. Split returns how many branches it
// has made or moved. It can be repeated after a crash.
func Split(ctx context.Context, l *store.Loop, files protect.TaskFiles, check Check) (made int, err error) {
	sp := splitter{loop: l, files: files, check: check}
	if sp.git, err = l.Repo(ctx); err != nil {
		return 0, err
	}
	if sp.stack, err = readStack(l.Events()); err != nil {
		return 0, err
	}
	if sp.ledger, err = loop.ReadLedger(l.Events()); err != nil {
		return 0, err
	}
	standing := slices.DeleteFunc(slices.Clone(sp.order), func(task string) bool { return len(sp.work(task)) == 0 })
	for i, task := range standing {
		if sp.branches[task].Landings == sp.landings[task] {
			continue
		}
		b, err := sp.split(ctx, task, standing[:i])
		if err != nil {
			return made, err
		}
		if err := sp.record(ctx, b); err != nil {
			return made, err
		}
		made++
	}
	return made, nil
}

type splitter struct {
	*stack
	loop   *store.Loop
	git    *repo.Repo
	ledger *loop.Ledger
	files  protect.TaskFiles
	check  Check
}

// work returns the changes that a task has landed and that have not been taken back.
func (sp splitter) work(task string) []loop.Span { return sp.ledger.Work(task).Landed }

// split builds a branch for one task, on which that task's work breaks no gate. The parameter `earlier` lists the tasks
// that landed before it.
//
// The first attempt includes only the dependencies that the list declares. After a conflict or a broken gate, the
// second adds the earlier tasks that changed the same files, and the third adds all earlier tasks. If all attempts
// fail, the branch points to the commit with which the task landed.
func (sp splitter) split(ctx context.Context, task string, earlier []string) (loop.TaskBranch, error) {
	declared := sp.dependencies(task)
	overlaps, err := sp.overlapping(ctx, task, earlier)
	if err != nil {
		return loop.TaskBranch{}, err
	}
	among := func(ids []string) []string {
		return slices.DeleteFunc(slices.Clone(earlier), func(id string) bool { return !slices.Contains(ids, id) })
	}
	tries := [][]string{among(declared), among(slices.Concat(declared, overlaps)), earlier}
	for _, needs := range slices.CompactFunc(tries, slices.Equal) {
		b, fits, err := sp.build(ctx, task, needs)
		if err != nil {
			return b, err
		}
		if !fits {
			continue
		}
		if b.Gates, err = sp.check(ctx, task, b.Commit); err != nil {
			return b, err
		}
		if len(loop.Job{BaselineGates: sp.baseline}.Broken(b.Gates)) == 0 {
			return b, nil
		}
	}
	// The task's work could not be separated from the rest of the loop's. So its branch points to the commit with which
	// the task landed, because the gates passed there.
	work := sp.work(task)
	return loop.TaskBranch{Task: task, Commit: work[len(work)-1].To, With: earlier, IsUnsplit: true}, nil
}

// dependencies lists the tasks that a task depends on, however indirectly.
func (sp splitter) dependencies(task string) []string {
	found := []string{task}
	for i := 0; i < len(found); i++ {
		listed, _ := loop.Find(sp.files.List.Tasks, found[i])
		for _, id := range listed.DependsOn {
			if !slices.Contains(found, id) {
				found = append(found, id)
			}
		}
	}
	return found[1:]
}

// overlapping returns the tasks in `others` that have changed a file which `task` has changed too.
func (sp splitter) overlapping(ctx context.Context, task string, others []string) ([]string, error) {
	changed := func(task string) (paths []string, err error) {
		for _, span := range sp.work(task) {
			changes, err := sp.git.Diff(ctx, span.From, span.To)
			if err != nil {
				return nil, err
			}
			paths = append(paths, changes.Without(sp.files.Holds).Paths()...)
		}
		return paths, nil
	}
	own, err := changed(task)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, other := range others {
		theirs, err := changed(other)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(theirs, repo.Colliding(own)) {
			found = append(found, other)
		}
	}
	return found, nil
}

// build makes the commits of a task's branch, which must also include the work of the tasks in `needs`. It starts from
// the branch of the last task in `needs`, and adds whatever work that branch lacks. The result `fits` is false if there
// is a conflict.
func (sp splitter) build(ctx context.Context, task string, needs []string) (b loop.TaskBranch, fits bool, err error) {
	b = loop.TaskBranch{Task: task, Commit: sp.ledger.State.Origin.Head}
	if len(needs) > 0 {
		b.On = needs[len(needs)-1]
		b.Commit = sp.branches[b.On].Commit
	}
	held := sp.holds(b.On)
	b.With = slices.DeleteFunc(slices.Clone(needs), func(other string) bool { return slices.Contains(held, other) })
	for _, one := range append(slices.Clone(b.With), task) {
		for _, span := range sp.work(one) {
			if b.Commit, err = sp.commit(ctx, one, span, b.Commit); err != nil || b.Commit == "" {
				return b, false, err
			}
		}
	}
	return b, true, nil
}

// commit copies a task's change onto the commit `parent`, with the original message and only this task's tick. It
// returns the new commit, or "" if there is a conflict.
func (sp splitter) commit(ctx context.Context, task string, change loop.Span, parent string) (string, error) {
	tree, conflicts, err := sp.git.Trees().Transplant(ctx, change, parent, sp.files.Holds)
	if err != nil || len(conflicts) > 0 {
		return "", err
	}
	if tree, err = sp.tick(ctx, task, tree); err != nil {
		return "", err
	}
	landed, err := sp.git.Commits().Read(ctx, change.To)
	if err != nil {
		return "", err
	}
	return sp.git.Commits().Create(ctx, repo.Commit{Parent: parent, Tree: tree, Message: landed.Message})
}

// tick returns the tree with the task ticked in its list. It returns the tree unchanged if the tree has no list, or if
// the loop has not closed the task.
func (sp splitter) tick(ctx context.Context, task, tree string) (string, error) {
	if len(sp.files.Marked(loop.Done, []string{task})) == 0 {
		return tree, nil
	}
	return land.Remarked(ctx, sp.git, tree, sp.files, task, loop.Open, loop.Done)
}

// record creates or moves the task's branch. A branch from an earlier landing may have been pushed, so record adds a
// commit to it and does not replace it.
func (sp splitter) record(ctx context.Context, b loop.TaskBranch) error {
	b.Name, b.Landings = "ralph/"+sp.loop.ID+"-pr."+repo.RefName(b.Task), sp.landings[b.Task]
	if old, ok := sp.branches[b.Task]; ok {
		made, err := sp.git.Commits().Read(ctx, b.Commit)
		if err != nil {
			return err
		}
		made.Parent, made.Tree = cmp.Or(sp.git.Refs().Resolve(ctx, "refs/heads/"+b.Name), old.Commit), b.Commit
		if b.Commit, err = sp.git.Commits().Create(ctx, made); err != nil {
			return err
		}
	}
	if err := sp.git.Branches().Move(ctx, b.Name, b.Commit); err != nil {
		return err
	}
	sp.branches[b.Task] = b
	text := fmt.Sprintf("Task %s has the branch %s.", b.Task, b.Name)
	_, err := sp.loop.Record(loop.Event{Noted: &loop.Note{Text: text, Branched: &b}})
	return err
}
