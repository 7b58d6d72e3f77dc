package verify

import (
	"context"
	"fmt"
	"path"

	"ralph/loop/folder"
	"ralph/loop/prompt"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// These bounds limit the diff that the critic gets, in bytes.
const (
	maxPatch   = 1 << 20
	maxPatches = 64 << 20
)

// diffDir is the folder for the parts of a diff that do not fit into the critic's prompt. It lies in the folder of
// ralph's own logs, within the critic's checkout.
const diffDir = store.RunsDir + "/diff"

// showDiff returns the task's diff for the critic's prompt, file by file. Diffs that do not fit into the prompt are
// written to files in the checkout.
func showDiff(ctx context.Context, l *store.Loop, w Work, checkout folder.Folder) (prompt.Patches, error) {
	var shown prompt.Patches
	git, err := l.Repo(ctx)
	if err != nil {
		return shown, err
	}
	others, err := w.others(ctx, git)
	if err != nil {
		return shown, err
	}
	var written int
	var writeErr error
	err = git.Patches().Each(ctx, w.Base.Tree, w.Candidate.Tree, others, maxPatch, func(patch repo.FilePatch) {
		if !patch.Cut && shown.Include(patch.Text) {
			return
		}
		if patch.Cut {
			patch.Text += "\n(The rest of this diff is left out. Read the file itself.)\n"
		}
		var saved string
		if written += len(patch.Text); written <= maxPatches && writeErr == nil {
			saved = path.Join(diffDir, fmt.Sprintf("%d.diff", shown.Omitted+1))
			writeErr = checkout.Write(saved, folder.File{Data: []byte(patch.Text), Mode: 0o644})
			saved = checkout.Path(saved)
		}
		shown.Omit(patch.Name, saved)
	})
	if err != nil {
		return shown, err
	}
	return shown, writeErr
}
