package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/journal"
	"ralph/loop/plan"
	"ralph/loop/prompt"
	"ralph/loop/repo"
	"ralph/loop/tasks"
)

const reviewFile = "REVIEW.md"

// isProduct reports whether name is a part of the document that a preset writes.
func isProduct(preset loop.Preset, name string) bool {
	return preset == loop.PresetPlan && plan.MayWrite(name) || preset == loop.PresetReview && name == reviewFile
}

// presetPrompt finds a preset's prompt: the project's, else the user's, else the embedded one.
func (p *Project) presetPrompt(preset loop.Preset, aim string) (string, error) {
	for _, dir := range []string{p.Root, config.UserDir(p.options.Getenv)} {
		text, err := ReadPrompt(filepath.Join(dir, prompt.FileName(preset)))
		if dir != "" && !errors.Is(err, fs.ErrNotExist) {
			return prompt.Fill(text, aim), err
		}
	}
	return prompt.Fill(prompt.Embedded(preset), aim), nil
}

// presetMaterial is what follows a preset's prompt.
func (p *Project) presetMaterial(ctx context.Context, s loop.State) (string, error) {
	switch goal := s.Contract.Goal; goal.Preset {
	case loop.PresetPlan:
		return prompt.Example("A task file, plan/002-cap-fine.md", plan.Example), nil
	case loop.PresetReview:
		tree := s.Tree.Tree
		if tree == "" {
			tree = "HEAD"
		}
		diff, err := repo.Open(p.Root, s.ID).Patch(ctx, goal.Since, tree, []string{reviewFile})
		return prompt.Diff("The change", diff), err
	default:
		return "", nil
	}
}

// reviewBase is the commit that a review starts from: the merge base with the
// default branch or, on that branch itself, the start of the previous loop.
func (p *Project) reviewBase(ctx context.Context) (string, error) {
	git := repo.Open(p.Root, "")
	scan, err := git.Scan(ctx)
	if !repo.IsRoot(p.Root) || err == nil && scan.Head == "" {
		return "", errors.New("there is nothing to review: the project has no commits")
	} else if err != nil {
		return "", err
	}
	base := scan.Head
	if _, ref := git.DefaultBranch(ctx); ref != "" {
		if base, err = git.MergeBase(ctx, ref); err != nil {
			return "", fmt.Errorf("the branch shares no history with %s; review one that does", ref)
		}
	}
	previous, _ := p.Status()
	for _, since := range []string{base, previous.Contract.Goal.Since, previous.Origin.Head} {
		if since != "" && since != scan.Head && git.Descends(ctx, scan.Head, since) {
			return since, nil
		}
	}
	if len(scan.Without(func(d repo.Dirty) bool { return d.Path == reviewFile }).Dirty) == 0 {
		return "", errors.New("there is nothing to review: this branch does not differ from the default one; switch to the branch that holds the work")
	}
	return base, nil
}

// saveReview writes the reviewer's answer, and reports whether there was one.
func saveReview(b bench, message, text string) (bool, error) {
	answer := strings.TrimSpace(strings.ReplaceAll(message, strings.TrimSpace(text), ""))
	if answer == "" {
		return false, nil
	}
	if !strings.HasPrefix(answer, "# ") {
		answer = "# Review\n\n" + answer
	}
	return true, writeData(b.root, reviewFile, []byte(answer+"\n"))
}

// pinPlan keeps a copy of the plan as `ralph plan` finds it, and returns its sum.
func (l *Loop) pinPlan(root *os.Root) (string, error) {
	files := journal.Files{}
	for _, name := range append(plan.TaskFiles(root.FS()), plan.Index) {
		if file, err := readFile(root, name); err == nil {
			files[name] = file
		}
	}
	return l.journal.Pin(files)
}

// applyPreset replaces the evidence of a preset that writes a document with its
// own rule for ending, and undoes every other change.
func (l *Loop) applyPreset(ctx context.Context, t *trial) (err error) {
	preset, job := t.state.Contract.Goal.Preset, t.worker().Job
	if !preset.WritesDocument() {
		return nil
	}
	readOnly := preset == loop.PresetReview && enforcesAccess(t.state.Contract.Agents[t.worker().Turn.Agent])
	if strays := t.work.touched; len(strays) > 0 && readOnly {
		l.warn("These files changed during the review, which may not have seen that: " + Some(strays))
	} else if len(strays) > 0 {
		ref := l.ref(fmt.Sprint("stray-", t.worker().Turn.Seq))
		if _, err := l.goBack(ctx, t.state, t.work.bench, job.Safe, ref, "edits that `ralph "+string(preset)+"` may not make"); err != nil {
			return err
		}
		undo := loop.Undo{Worker: t.work.worker, Path: Some(strays), Why: "`ralph " + string(preset) + "` changes nothing else", Saved: ref}
		if t.state, err = l.record(loop.Event{Undid: &undo}); err != nil {
			return err
		}
		if t.work, err = l.reexamine(ctx, t.state, t.work.bench); err != nil {
			return err
		}
	}
	if preset == loop.PresetReview {
		t.evidence = loop.Evidence{Claimed: t.worker().Run.Claimed, Changed: t.worker().Run.Claimed}
		return nil
	}
	t.evidence, err = l.planEvidence(t.state, job, t.work.root)
	return err
}

// planEvidence ends planning with the first pass that changes nothing although it was shown the lint.
func (l *Loop) planEvidence(s loop.State, job loop.Job, root *os.Root) (ev loop.Evidence, err error) {
	if ev.Plan, err = l.pinPlan(root); err != nil {
		return ev, err
	}
	if ev.Changed = ev.Plan != s.Pins.List; job.Last != nil {
		ev.Changed = ev.Plan != job.Last.Plan
	}
	atStart, err := l.journal.Pinned(s.Pins.List)
	if err != nil {
		return ev, err
	}
	var before []string
	for name := range atStart {
		if name != plan.Index {
			before = append(before, name)
		}
	}
	list, unreadable := tasks.Open(root.FS(), plan.Index, "")
	switch {
	case unreadable == nil:
		ev.Findings = plan.Lint(root.FS(), list, before)
		ev.Claimed = !ev.Changed && (job.Last != nil || len(ev.Findings) == 0)
	case ev.Changed:
		ev.Findings = []string{unreadable.Error()}
	case errors.Is(unreadable, tasks.ErrEmpty), errors.Is(unreadable, fs.ErrNotExist):
		ev.GaveUp = "the plan is empty; describe what to build in specs/, or give --goal"
	default:
		ev.GaveUp = "the plan cannot be read: " + unreadable.Error()
	}
	const most = 30
	ev.Findings = ev.Findings[:min(len(ev.Findings), most)]
	return ev, nil
}
