package repo

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
)

// IsSigning reports whether git failed because it could not sign a commit.
func (e *Error) IsSigning() bool {
	return strings.Contains(e.Output, "fatal: failed to write commit object") && !e.DiskFull()
}

// TrySigning signs a commit that is put on no branch, if the repository signs its commits.
func (r *Repo) TrySigning(ctx context.Context) error {
	l, err := r.layout()
	if err != nil || !l.signs {
		return err
	}
	args := []string{"commit-tree", "--gpg-sign", r.tree("")}
	_, err = r.run(ctx, call{args: args, env: l.identity, stdin: "a trial of the signer\n"})
	return err
}

// tryHooks runs the hooks that can refuse a commit. It makes none, because a hook that follows one may publish it.
func (p Private) tryHooks(ctx context.Context, message string, env []string) error {
	const messageFile = "COMMIT_EDITMSG"
	if err := p.write(messageFile, message+"\n"); err != nil {
		return err
	}
	file := filepath.Join(p.GitDir, messageFile)
	env = append(env, "GIT_INDEX_FILE="+filepath.Join(p.GitDir, "index"), "GIT_EDITOR=:")
	hooks := [][]string{{"pre-commit"}, {"prepare-commit-msg", "--", file, "message"}, {"commit-msg", "--", file}}
	for _, hook := range hooks {
		_, err := p.repo().run(ctx, call{args: append([]string{"hook", "run", "--ignore-missing"}, hook...), env: env})
		failed, isGits := errors.AsType[*Error](err)
		switch {
		case isGits && strings.Contains(failed.Output, "'hook' is not a git command"): // It came with git 2.36.
			return nil
		case isGits:
			return &Error{"git commit", failed.Code, failed.Output}
		case err != nil:
			return err
		}
	}
	return nil
}
