package repo

import (
	"context"
	"path"
	"slices"
	"strings"
)

// IsShared reports whether a branch is, by its name, one that a team merges its work into.
func IsShared(branch string) bool {
	return slices.Contains([]string{"develop", "development", "dev", "staging", "next"}, branch) ||
		strings.HasPrefix(branch, "release/")
}

// Head names a pushed branch for a pull request. One in a fork has the fork's owner before it.
func (b Branches) Head(ctx context.Context, branch string) string {
	l, _ := b.repo.layout()
	remote, _ := b.upstream(ctx, branch)
	var owner string
	owners := map[string]bool{}
	for _, entry := range l.config {
		if name := ownerIn(entry.value); entry.matches("remote.*.url") && name != "" {
			owners[strings.ToLower(name)] = true
			if entry.key == "remote."+remote+".url" {
				owner = name
			}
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

// Base returns the branch that a pull request is to target if its work began on from. That is "" for the default
// branch, and for one that no remote has.
func (b Branches) Base(ctx context.Context, from string) string {
	if main, _ := b.Default(ctx); from == "" || from == main {
		return ""
	}
	if found, _ := b.repo.git(ctx, "for-each-ref", "--count=1", "refs/remotes/*/"+from); found == "" {
		return ""
	}
	return from
}
