package repo

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"
)

// Remotes pushes and pulls branches, and answers questions about the branches on remotes.
type Remotes struct{ repo *Repo }

// Remotes gives access to the repository's remotes.
func (r *Repo) Remotes() Remotes { return Remotes{r} }

// remoteTimeout limits each git command that talks to a remote.
const remoteTimeout = 5 * time.Minute

// SafeToPush reports whether ralph may push a branch without being asked to. The branch must follow a remote branch
// with the same name, and must not be the default branch.
func (r Remotes) SafeToPush(ctx context.Context, branch string) bool {
	main, _ := r.repo.Branches().Default(ctx)
	remote, ref := r.upstream(ctx, branch)
	return branch != "" && branch != main && remote != "" && ref == branchPrefix+branch && remote != localRemote
}

// Push pushes a branch to the remote branch with the same name, and never by force.
// The pre-push hook runs only if runHook is set.
func (r Remotes) Push(ctx context.Context, branch string, runHook bool) error {
	if branch == "" {
		return errors.New("no branch is checked out")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, remoteTimeout, errors.New("git push did not end in time"))
	defer cancel()

	args := []string{"push", "--quiet"}
	if !runHook {
		args = append(args, "--no-verify")
	}
	if remote, _ := r.upstream(ctx, branch); remote == "" || remote == localRemote {
		args = append(args, "--set-upstream")
	}
	ref := branchPrefix + branch
	args = append(args, "--", r.pushRemote(ctx, branch), ref+":"+ref)
	_, err := r.repo.git(ctx, args...)
	return err
}

// Pull fast-forwards a local branch to the remote branch with the same name. It does nothing if no remote is known to
// have such a branch. Git refuses if the local branch is checked out or has commits of its own. Pull reports no
// failure, because the next push will show that the branch is behind.
func (r Remotes) Pull(ctx context.Context, branch string) {
	if !r.IsPushed(ctx, branch) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	ref := branchPrefix + branch
	_, _ = r.repo.git(ctx, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules",
		"--", r.pushRemote(ctx, branch), ref+":"+ref)
}

// IsDefault reports whether the given branch is the default branch of a remote. Git records the default branch only for
// a remote that it has cloned, so IsDefault also asks the remote that the branch would be pushed to.
func (r Remotes) IsDefault(ctx context.Context, branch string) bool {
	known, _ := r.repo.git(ctx, "for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD")
	if slices.Contains(strings.Fields(known), branch) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	out, _ := r.repo.git(ctx, "ls-remote", "--symref", "--", r.pushRemote(ctx, branch), "HEAD")
	return strings.HasPrefix(out, "ref: "+branchPrefix+branch+"\t")
}

// IsPushed reports whether any remote is known to have a branch with the given name.
func (r Remotes) IsPushed(ctx context.Context, branch string) bool {
	found, _ := r.repo.git(ctx, "for-each-ref", "--count=1", "refs/remotes/*/"+branch)
	return found != ""
}

// localRemote is the remote that git reports for a branch whose upstream is another local branch.
const localRemote = "."

// upstream returns the remote that a branch follows, and the full name of the followed branch on that remote.
func (r Remotes) upstream(ctx context.Context, branch string) (remote, ref string) {
	const format = "--format=%(upstream:remotename) %(upstream:remoteref)"
	out, _ := r.repo.git(ctx, "for-each-ref", format, branchPrefix+branch)
	remote, ref, _ = strings.Cut(out, " ")
	return remote, ref
}

// pushRemote returns the remote that a branch is pushed to. The first choice is the push remote in git's settings,
// the second is the remote of the branch's upstream, and the last is origin.
func (r Remotes) pushRemote(ctx context.Context, branch string) string {
	l, _ := r.repo.layout()
	for _, key := range []string{"branch." + branch + ".pushremote", "remote.pushdefault"} {
		if chosen := valuesOf(l.config, key); len(chosen) > 0 {
			return chosen[len(chosen)-1]
		}
	}
	remote, ref := r.upstream(ctx, branch)
	if remote == "" || remote == localRemote {
		return "origin"
	}
	// A branch whose upstream has a different name, such as main, is pushed to origin. Such an upstream only shows
	// where the branch began, and in a fork the upstream's remote belongs to someone else.
	hasOrigin := len(valuesOf(l.config, "remote.origin.url")) > 0
	if ref != branchPrefix+branch && hasOrigin {
		return "origin"
	}
	return remote
}

// PullRequestHead returns the name by which a pull request refers to a pushed branch.
// The name is OWNER:BRANCH if the branch is pushed to a fork.
func (r Remotes) PullRequestHead(ctx context.Context, branch string) string {
	l, _ := r.repo.layout()
	remote := r.pushRemote(ctx, branch)
	var pushOwner string
	owners := map[string]bool{}
	for _, entry := range l.config {
		switch {
		case entry.matches("remote.*.url"):
			owner := ownerIn(entry.value)
			if owner == "" {
				continue
			}
			owners[strings.ToLower(owner)] = true
			if entry.key == "remote."+remote+".url" {
				pushOwner = owner
			}
		case entry.matches("remote.*.gh-resolved"):
			// `gh repo set-default` writes this setting, which may name a repository that is not among the remotes.
			// That repository's owner is counted too, because ralph recognises a fork by finding more than one owner.
			if owner, _, ok := strings.Cut(entry.value, "/"); ok {
				owners[strings.ToLower(owner)] = true
			}
		}
	}
	if pushOwner == "" || len(owners) < 2 || remote == "upstream" {
		return branch
	}
	return pushOwner + ":" + branch
}

// ownerIn returns the OWNER of an address such as https://HOST/OWNER/NAME or git@HOST:OWNER/NAME, or "".
func ownerIn(address string) string {
	_, place, isRemote := strings.Cut(address, ":")
	if !isRemote || strings.HasPrefix(address, "file:") || !strings.Contains(place, "/") {
		return ""
	}
	return path.Base(path.Dir(strings.TrimSuffix(place, "/")))
}

// PullRequestBase returns the branch into which a pull request for the branch `head` should be merged. That is normally
// `from`, the branch on which the work began. If `from` and `head` are the same branch, its upstream is used instead.
// It returns "" in place of the default branch, or of a branch that is on no remote.
func (r Remotes) PullRequestBase(ctx context.Context, head, from string) string {
	base := from
	if base == head {
		_, ref := r.upstream(ctx, head)
		base = strings.TrimPrefix(ref, branchPrefix)
	}
	main, _ := r.repo.Branches().Default(ctx)
	if base == "" || base == head || base == main || !r.IsPushed(ctx, base) {
		return ""
	}
	return base
}
