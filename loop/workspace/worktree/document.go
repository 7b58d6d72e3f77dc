package worktree

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/folder"
	"ralph/loop/plan"
	"ralph/loop/proc"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Drafter is the [workspace.Runner] of a sandboxed loop whose job is to write a document, such as a plan. It runs each
// program on a copy of the project, and copies only the document back into the project. It saves the program's other
// edits elsewhere, and tells the user where.
type Drafter struct {
	Loop    *store.Loop
	Trusted *protect.Trusted
	Sandbox workspace.Sandbox

	copy *Copy
}

// RunAgent runs an agent on a fresh copy of the project.
func (d *Drafter) RunAgent(ctx context.Context, request agent.Request) (result agent.Result) {
	err := d.inCopy(ctx, func() { result = d.copy.RunAgent(ctx, request) })
	if err != nil {
		result.Ending = loop.Ending{Kind: loop.Denied, Detail: err.Error()}
		result.Message = ""
	}
	return result
}

// Run runs a program on a fresh copy of the project.
func (d *Drafter) Run(ctx context.Context, command proc.Command) (exit proc.Exit, err error) {
	copyErr := d.inCopy(ctx, func() { exit, err = d.copy.Run(ctx, command) })
	return exit, cmp.Or(copyErr, err)
}

// Environ returns nothing. Only gates need the environment, and a loop that writes a document has no gates.
func (*Drafter) Environ() []string { return nil }

func (d *Drafter) inCopy(ctx context.Context, run func()) error {
	s, err := d.Loop.State()
	if err != nil {
		return err
	}
	if err := d.open(ctx); err != nil {
		return err
	}
	if err := d.copy.Reset(ctx, s.Tree); err != nil {
		return err
	}
	if err := d.Trusted.CopyTo(s, d.copy.Folder); err != nil {
		return err
	}
	project, preset := d.Loop.Project.Files(), s.Contract.Goal.Preset
	if err := copyPlan(preset, project, d.copy.Folder, nil); err != nil {
		return err
	}
	before := readPlan(preset, d.copy.Folder)
	d.copy.record.Job = &jobLabel{Task: loop.PromptTask, Base: s.Tree}
	if err := d.copy.save(); err != nil {
		return err
	}
	run()
	// If the program has edited the plan, those edits are copied back to the project. Its other edits are then saved
	// without being applied to the project. If the program was cut short, they are saved later, when the copy is next
	// opened.
	if err := copyPlan(preset, d.copy.Folder, project, before); err != nil || ctx.Err() != nil {
		return err
	}
	return d.keepEdits(ctx)
}

// open opens the Drafter's copy of the project, if it is not open yet. It then saves any edits that an interrupted
// program has left in that copy.
func (d *Drafter) open(ctx context.Context) (err error) {
	if d.copy == nil {
		spec := Spec{Loop: d.Loop, Trusted: d.Trusted, Sandbox: d.Sandbox, Name: "document", HasAgent: true}
		if d.copy, err = Open(ctx, spec); err != nil {
			return err
		}
	}
	return d.keepEdits(ctx)
}

// keepEdits saves the last program's edits that exist only in the Drafter's copy of the project, and tells the user
// where they are. It does nothing if the copy's record.Job is nil, which means that there are no unsaved edits.
func (d *Drafter) keepEdits(ctx context.Context) error {
	c := d.copy
	if c.record.Job == nil {
		return nil
	}
	s, err := d.Loop.State()
	if err != nil {
		return err
	}
	if err := c.runAndFetch(ctx, func() error { return nil }); err != nil {
		return err
	}
	guard := protect.Guard{Trusted: d.Trusted, Tree: c.Folder}
	if err := d.Loop.WithFilesLock(guard.ProtectedOnly); err != nil {
		return err
	}
	if err := d.keepUnderRef(ctx, s.Contract.Goal.Preset); err != nil {
		return err
	}
	if err := d.keepDocument(ctx, s.Contract.Goal.Preset); err != nil {
		return err
	}
	c.record.Job = nil
	return c.save()
}

// keepUnderRef saves the files of the Drafter's copy under a git ref, if a program has changed anything other than the
// document. Those changes never reach the project, so the journal records them as undone.
func (d *Drafter) keepUnderRef(ctx context.Context, preset loop.Preset) error {
	now, err := d.copy.Capture(ctx)
	if err != nil {
		return err
	}
	base := d.copy.record.Job.Base
	changes, err := d.copy.git.Diff(ctx, base.Tree, now.Tree)
	strays := append(changes.Paths(), repo.EditedSubmodules(base, now.Checkpoint)...)
	if err != nil || len(strays) == 0 {
		return err
	}
	ref := d.Loop.Ref("stray-" + now.Tree[:min(len(now.Tree), 7)])
	if err := d.copy.git.Refs().Keep(ctx, ref, now.Checkpoint, "edits outside the "+string(preset)); err != nil {
		return err
	}
	return d.Loop.RecordUndone(preset.StrayUndo(strays, ref))
}

// keepDocument makes sure that no file of the agent's document, such as a plan, is lost with the Drafter's copy. A file
// that has already been copied to the project is deleted from the copy. Any other file of the document is moved to the
// loop's folder of kept files.
func (d *Drafter) keepDocument(ctx context.Context, preset loop.Preset) error {
	scan, err := d.copy.latestScan(ctx)
	if err != nil {
		return err
	}
	d.copy.scan = nil
	lacking := map[string]bool{}
	for _, skipped := range scan.Skipped {
		if protect.IsProduct(preset, skipped.Path) {
			lacking[skipped.Path] = true
		}
	}
	received := readPlan(preset, d.Loop.Project.Files())
	for name, text := range readPlan(preset, d.copy.Folder) {
		lacking[name] = true
		if text != received[name] {
			continue
		}
		delete(lacking, name)
		if err := d.copy.Folder.Remove(name); err != nil {
			return err
		}
	}
	return d.copy.keeper().keep(slices.Sorted(maps.Keys(lacking)))
}

// Close saves the edits and files that exist only in the copy, and then deletes the copy.
func (d *Drafter) Close(ctx context.Context) error {
	if err := d.open(ctx); err != nil {
		return err
	}
	return d.copy.Close(ctx)
}

// readPlan returns the text of each of the plan's files in the folder `tree`, by path. It returns no files unless
// `preset` is the plan preset. A review has no files to copy, because ralph writes it from the agent's answer.
func readPlan(preset loop.Preset, tree folder.Folder) map[string]string {
	files := map[string]string{}
	if preset != loop.PresetPlan {
		return files
	}
	for _, name := range append(plan.TaskFiles(tree), plan.Index) {
		if file, err := tree.Read(name); err == nil && file.Mode.IsRegular() {
			files[name] = string(file.Data)
		}
	}
	return files
}

// copyPlan copies edits to a plan's files from the folder `from` to the folder `to`. The map `before` holds each file's
// text before the edits, so that only changed files are written or deleted. If `before` is nil, copyPlan makes the
// whole plan in `to` match the plan in `from`.
func copyPlan(preset loop.Preset, from, to folder.Folder, before map[string]string) error {
	now := readPlan(preset, from)
	if before == nil {
		before = readPlan(preset, to)
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, kept := now[name]; !kept {
			if err := to.Remove(name); err != nil {
				return err
			}
		}
	}
	for name, text := range now {
		if old, known := before[name]; !known || old != text {
			if err := to.WriteData(name, []byte(text)); err != nil {
				return err
			}
		}
	}
	return nil
}
