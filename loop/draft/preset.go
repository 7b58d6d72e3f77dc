package draft

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/prompt"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// presetPrompt returns a preset's prompt, with the text of --goal filled in. It prefers a prompt file in the project,
// then one in the user's configuration folder, and then the prompt that is built into ralph.
func presetPrompt(p *store.Project, preset loop.Preset, aim string) (string, error) {
	for _, dir := range []string{p.Root, config.UserDir(p.Options.Getenv)} {
		text, err := ReadPrompt(filepath.Join(dir, prompt.FileName(preset)))
		if dir != "" && !errors.Is(err, fs.ErrNotExist) {
			return prompt.Fill(text, aim), err
		}
	}
	return prompt.Fill(prompt.Embedded(preset), aim), nil
}

// reviewBase returns the commit after which `ralph review` looks at the changes. That is the merge base of HEAD and the
// ref `named`, or the default branch if `named` is empty. If HEAD is not ahead of the default branch, reviewBase tries
// the commit that the previous loop started from.
func reviewBase(ctx context.Context, p *store.Project, named string) (string, error) {
	git := repo.Open(p.Root, "")
	scan, err := git.WorkTree().Scan(ctx)
	if !repo.IsRoot(p.Root) || err == nil && scan.Head == "" {
		return "", loop.Problemf("there is nothing to review: the project has no commits").Fix("commit the work first")
	} else if err != nil {
		return "", err
	}
	scan = scan.Without(func(d repo.Dirty) bool { return d.Path == protect.ReviewFile })
	if named != "" {
		return namedBase(ctx, git, scan, named)
	}
	base := scan.Head
	if _, ref := git.Branches().Default(ctx); ref != "" {
		if base, err = git.History().MergeBase(ctx, "HEAD", ref); err != nil {
			return "", loop.Problemf("the branch shares no history with %s", ref).Fix("review one that does")
		}
	}
	var previous loop.State
	if last, err := p.Last(); err == nil {
		previous, _ = last.State()
	}
	for _, since := range []string{base, previous.Contract.Goal.Since, previous.Origin.Head} {
		if since != "" && since != scan.Head && git.History().Descends(ctx, scan.Head, since) {
			return since, nil
		}
	}
	if len(scan.Dirty) == 0 {
		return "", loop.Problemf("there is nothing to review: this branch does not differ from the default one").
			Fix("switch to the branch that holds the work")
	}
	return base, nil
}

func namedBase(ctx context.Context, git *repo.Repo, scan repo.Scan, ref string) (string, error) {
	commit := git.Refs().Resolve(ctx, ref)
	if commit == "" || strings.HasPrefix(ref, "-") {
		return "", loop.Problemf("--base %s names no commit", ref).Fix("give a branch, a tag or a commit")
	}
	base, err := git.History().MergeBase(ctx, "HEAD", commit)
	switch {
	case err != nil:
		return "", loop.Problemf("the branch shares no history with %s", ref).Fix("name a base that it does")
	case base == scan.Head && len(scan.Dirty) == 0:
		return "", loop.Problemf("there is nothing to review: %s has all of this branch", ref).
			Fix("name an earlier base")
	}
	return base, nil
}
