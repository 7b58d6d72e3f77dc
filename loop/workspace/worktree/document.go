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
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Drafter is the [workspace.Runner] of a sandboxed loop that writes a document in the project's own folder.
// Its programs run on a copy of the project, and only the document is copied back.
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
	if d.copy == nil {
		spec := Spec{
			Loop: d.Loop, Trusted: d.Trusted, Sandbox: d.Sandbox, Name: "document", HasAgent: true, ForChecks: true,
		}
		d.copy, err = Open(ctx, spec)
		if err != nil {
			return err
		}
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
	run()
	return copyPlan(preset, d.copy.Folder, project, before)
}

// Close deletes the copy.
func (d *Drafter) Close(ctx context.Context) error {
	if d.copy == nil {
		return nil
	}
	return d.copy.Close(ctx)
}

// readPlan reads the files of a plan. It returns no files for a review, which ralph writes from the agent's answer.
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

// copyPlan copies a plan's changes from one folder to another. The map before holds the files that the source folder
// had before the changes. If before is nil, copyPlan makes the plan the same in both folders.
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
