package repo

import (
	"context"
	"path"
	"slices"
	"strings"
)

// IsShared reports whether a branch is, by its name, one that a team merges its work into.
func IsShared(branch string) bool {
	names := []string{"main", "master", "trunk", "develop", "development", "dev", "staging", "next"}
	return slices.Contains(names, branch) || strings.HasPrefix(branch, "release/")
}

// IsDefault reports whether branch is the default one of a remote. It asks the remote that it would be pushed to,
// since git knows the default branch only of a remote that it has cloned.
func (b Branches) IsDefault(ctx context.Context, branch string) bool {
	known, _ := b.repo.git(ctx, "for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD")
	if slices.Contains(strings.Fields(known), branch) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	out, _ := b.repo.git(ctx, "ls-remote", "--symref", "--", b.pushRemote(ctx, branch), "HEAD")
	return strings.HasPrefix(out, "ref: refs/heads/"+branch+"\t")
}

// IsPushed reports whether a remote is known to have a branch of that name.
func (b Branches) IsPushed(ctx context.Context, branch string) bool {
	found, _ := b.repo.git(ctx, "for-each-ref", "--count=1", "refs/remotes/*/"+branch)
	return found != ""
}

// Pull moves a branch ahead to what the remote has of it. Git refuses if it is checked out or has other commits,
// and a push then says that the two differ.
func (b Branches) Pull(ctx context.Context, branch string) {
	if !b.IsPushed(ctx, branch) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	ref := "refs/heads/" + branch
	_, _ = b.repo.git(ctx, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules",
		"--", b.pushRemote(ctx, branch), ref+":"+ref)
}

// pushRemote is the remote that branch is pushed to: the one that git is set to push to, else that of its upstream,
// else origin. An upstream of another name is only where the branch began, which in a fork is someone else's remote.
func (b Branches) pushRemote(ctx context.Context, branch string) string {
	l, _ := b.repo.layout()
	for _, key := range []string{"branch." + branch + ".pushremote", "remote.pushdefault"} {
		if chosen := valuesOf(l.config, key); len(chosen) > 0 {
			return chosen[len(chosen)-1]
		}
	}
	remote, ref := b.upstream(ctx, branch)
	hasOrigin := len(valuesOf(l.config, "remote.origin.url")) > 0
	if remote == "" || remote == "." || ref != "refs/heads/"+branch && hasOrigin {
		return "origin"
	}
	return remote
}

// Head names a pushed branch for a pull request. One in a fork has the fork's owner before it.
func (b Branches) Head(ctx context.Context, branch string) string {
	l, _ := b.repo.layout()
	remote := b.pushRemote(ctx, branch)
	var owner string
	owners := map[string]bool{}
	for _, entry := range l.config {
		if name := ownerIn(entry.value); entry.matches("remote.*.url") && name != "" {
			owners[strings.ToLower(name)] = true
			if entry.key == "remote."+remote+".url" {
				owner = name
			}
		}
		// `gh repo set-default` may name a repository that is no remote.
		if name, _, ok := strings.Cut(entry.value, "/"); ok && entry.matches("remote.*.gh-resolved") {
			owners[strings.ToLower(name)] = true
		}
	}
	if owner == "" || len(owners) < 2 || remote == "upstream" {
		return branch
	}
	return owner + ":" + branch
}

// ownerIn returns the OWNER of an address such as https://HOST/OWNER/NAME or git@HOST:OWNER/NAME, or "".
func ownerIn(address string) string {
	_, place, isRemote := strings.Cut(address, ":")
	if !isRemote || strings.HasPrefix(address, "file:") || !strings.Contains(place, "/") {
		return ""
	}
	return path.Base(path.Dir(strings.TrimSuffix(place, "/")))
}

// Base returns the branch that a pull request from head is to target if its work began on from. If those are the same,
// it is the branch that head follows. It is "" for the default branch, and for one that no remote has.
func (b Branches) Base(ctx context.Context, head, from string) string {
	if from == head {
		_, ref := b.upstream(ctx, head)
		from = strings.TrimPrefix(ref, "refs/heads/")
	}
	if main, _ := b.Default(ctx); from == "" || from == head || from == main || !b.IsPushed(ctx, from) {
		return ""
	}
	return from
}

// Logged is a commit with its message.
type Logged struct{ ID, Message string }

// Unmerged lists the commits with a text in their message that the head has, and that no remote's default branch has.
func (h History) Unmerged(ctx context.Context, text string) []Logged {
	args := []string{"log", "-z", "--no-show-signature", "--format=%H %B", "--fixed-strings", "--grep=" + text, "HEAD"}
	main, _ := h.repo.Branches().Default(ctx)
	merged, _ := h.repo.git(ctx, "for-each-ref", "--format=^%(refname)", "refs/remotes/*/HEAD", "refs/remotes/*/"+main)
	out, _ := h.repo.git(ctx, slices.Concat(args, strings.Fields(merged), []string{"--"})...)
	var found []Logged
	for _, entry := range splitNul(out) {
		id, message, _ := strings.Cut(entry, " ")
		found = append(found, Logged{id, message + "\n"})
	}
	return found
}
