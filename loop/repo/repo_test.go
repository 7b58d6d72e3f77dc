package repo_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/repo"
)

type fixture struct {
	*testing.T
	*repo.Repo
}

func newRepo(t *testing.T, script string) fixture {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	f := fixture{t, repo.Open(t.TempDir(), "")}
	f.sh("git init -q -b main && git config user.name test && git config user.email test@example.invalid && " + script)
	return f
}

func (f fixture) sh(script string) string {
	f.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = f.Dir
	out, err := command.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (f fixture) scan() repo.Scan {
	f.Helper()
	scan, err := f.Scan(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return scan
}

func (f fixture) checkpoint() loop.Checkpoint {
	f.Helper()
	at, err := f.Checkpoint(f.Context(), f.scan())
	if err != nil {
		f.Fatal(err)
	}
	return at
}

const listing = `git log --format=%s; git status --porcelain --ignored; find . -path ./.git -prune -o -type f -exec cksum {} + | sort; find . -path ./.git -prune -o -type l -print; ls -l run | cut -c4`

func TestRestoreKeepsWhatWasThereBefore(t *testing.T) {
	f := newRepo(t, `mkdir dir linked; for f in a b c dir/d linked/e run; do echo 1 > $f; done; chmod +x run; echo ignored > .gitignore
		git add -A; git commit -qm first; echo mine > a; echo mine > untracked; rm c; echo mine > ignored`)
	before, want := f.checkpoint(), f.sh(listing)
	if got := f.sh(listing); got != want {
		t.Fatalf("a checkpoint changed the repository:\n%s", got)
	}
	f.sh(`echo agent > a; rm -r dir b untracked linked; ln -s .git linked; echo file > dir; mkdir b; echo x > 'b/:(glob) *'; ln -s a link; chmod -x run
		git add -A; git commit -qm agent; echo c > c; echo loose > loose`)
	if err := f.Restore(t.Context(), f.checkpoint(), before, func(string) bool { return false }); err != nil {
		t.Fatal(err)
	}
	if got := f.sh(listing); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestALargeRepositoryCommitsAlike(t *testing.T) {
	f := newRepo(t, `blob=$(git hash-object -w --stdin </dev/null); seq -f "100644 $blob 0	a/rather/long/path/to/make/the/index/large/sooner/%g" 7000 | git update-index --index-info
		git ls-files | git update-index --skip-worktree --stdin; git commit -qm first; echo 1 > new`)
	head, err := f.Commit(t.Context(), f.scan(), "feat: new\n\nBody.")
	if got := f.sh(`git status --porcelain; git show --name-only --format='%H %an %B'; git reflog -1 --format=%gs`); err != nil ||
		got != head+" test feat: new\n\nBody.\n\n\nnew\ncommit: feat: new\n" {
		t.Errorf("%v\n%s", err, got)
	}

	f.sh(`printf '#!/bin/sh\necho no; exit 1\n' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg; echo 2 > new`)
	if _, err := f.Commit(t.Context(), f.scan(), "again"); err == nil || !strings.HasSuffix(err.Error(), ": no") {
		t.Errorf("the hook was passed over: %v", err)
	}
}

func TestAChangeThatCancelsOutIsNoCommit(t *testing.T) {
	f := newRepo(t, `echo 1 > a; git add -A; git commit -qm first; echo 2 > a; echo x > b; git add -A; echo 1 > a; rm b`)
	scan := f.scan()
	if head, err := f.Commit(t.Context(), scan, "nothing"); err != nil || head != scan.Head {
		t.Errorf("head %s, was %s: %v", head, scan.Head, err)
	}
}

func TestNestedRepositoriesAndHugeFilesAreLeftAlone(t *testing.T) {
	f := newRepo(t, `git init -q nested; echo x > nested/x; dd if=/dev/null of=huge bs=1024 seek=200000 2>/dev/null; echo x > small`)
	if scan := f.scan(); strings.Join(scan.Paths(), " ") != "small" || len(scan.Left) != 2 {
		t.Errorf("%+v", scan)
	}
}

func TestOnlyABranchWithItsOwnUpstreamIsSafeToPush(t *testing.T) {
	f := newRepo(t, `git commit -q --allow-empty -m first; git init -q --bare .git/remote; git remote add origin .git/remote
		git branch local; git branch shared; git push -qu origin main shared; git branch -q --track follower origin/main`)
	for branch, want := range map[string]bool{"main": false, "local": false, "follower": false, "": false, "shared": true} {
		if got := f.SafeToPush(t.Context(), branch); got != want {
			t.Errorf("%q: %v, want %v", branch, got, want)
		}
	}
}
