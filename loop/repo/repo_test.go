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
	scan, err := f.WorkTree().Scan(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return scan
}

func (f fixture) checkpoint() loop.Checkpoint {
	f.Helper()
	at, err := f.WorkTree().Checkpoint(f.Context(), f.scan())
	if err != nil {
		f.Fatal(err)
	}
	return at
}

func TestACheckpointHoldsFilesAndIndexApartAndChangesNothing(t *testing.T) {
	f := newRepo(t, `echo 1 > a; git add -A; git commit -qm first; `+
		`echo staged > a; git add a; echo saved > a; echo new > b`)
	want := f.sh(`git status --porcelain; git diff; git diff --cached`)
	at := f.checkpoint()
	if got := f.sh(`git status --porcelain; git diff; git diff --cached`); got != want {
		t.Errorf("a checkpoint changed the repository:\n%s", got)
	}
	if got := f.sh("git show " + at.Index + ":a " + at.Tree + ":a " + at.Tree + ":b"); got != "staged\nsaved\nnew\n" {
		t.Errorf("the checkpoint holds %q", got)
	}
}

func TestAFileThatAMergeMovedAsideIsAConflict(t *testing.T) {
	f := newRepo(t, `git commit -q --allow-empty -m first; `+
		`touch 'a~HEAD' 'b~1234abc (your work)' 'c~' d; git add -A; git commit -qm merged`)
	got, err := f.Trees().Conflicted(t.Context(), "HEAD~1", "HEAD")
	if err != nil || strings.Join(got, "|") != "a~HEAD|b~1234abc (your work)" {
		t.Errorf("the conflicts are %q: %v", got, err)
	}
}

func TestNestedRepositoriesAndHugeFilesAreLeftAlone(t *testing.T) {
	f := newRepo(t, `git init -q nested; echo x > nested/x; `+
		`dd if=/dev/null of=huge bs=1024 seek=200000 2>/dev/null; echo x > small`)
	if scan := f.scan(); strings.Join(scan.Paths(), " ") != "small" || len(scan.Skipped) != 2 {
		t.Errorf("%+v", scan)
	}
}

func TestOnlyABranchWithItsOwnUpstreamIsSafeToPush(t *testing.T) {
	f := newRepo(t, `git commit -q --allow-empty -m first; git init -q --bare .git/remote
		git remote add origin .git/remote; git branch local; git branch shared; git push -qu origin main shared
		git branch -q --track follower origin/main`)
	isSafe := map[string]bool{"main": false, "local": false, "follower": false, "": false, "shared": true}
	for branch, want := range isSafe {
		if got := f.Remotes().SafeToPush(t.Context(), branch); got != want {
			t.Errorf("%q: %v, want %v", branch, got, want)
		}
	}
}

func TestTheHeadIsAsGitHasItHoweverItIsStored(t *testing.T) {
	f := newRepo(t, "true")
	f.checkpoint()
	// View asks git for the layout. Only after that does the repository read refs from their files.
	if _, err := f.View(f.Dir, ""); err != nil {
		t.Fatal(err)
	}
	for _, script := range []string{
		"true", "git commit -q --allow-empty -m one", "git pack-refs --all", "git commit -q --allow-empty -m two",
		"git switch -qc topic/a", "git switch -q --detach", "git symbolic-ref refs/heads/alias refs/heads/main",
		"git symbolic-ref HEAD refs/heads/alias", "git switch -q --orphan new; git branch -qD main",
	} {
		f.sh(script)
		branch, commit := f.Head().Read(t.Context())
		main := f.Refs().Resolve(t.Context(), "refs/heads/main")
		got := []string{branch, f.Head().Branch(t.Context()), commit, main}
		want := f.sh(`b=$(git symbolic-ref -q --short HEAD || :)
			echo "$b $b $(git rev-parse -q --verify HEAD) $(git rev-parse -q --verify refs/heads/main)"`)
		if strings.Join(got, " ")+"\n" != want {
			t.Errorf("after %s: got %q, want %q", script, got, want)
		}
	}
}
