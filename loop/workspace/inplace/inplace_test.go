package inplace_test

import (
	"errors"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/store/storetest"
	"ralph/loop/workspace"
	"ralph/loop/workspace/inplace"
	"ralph/loop/workspace/workspacetest"
)

var kind = workspacetest.Kind{Name: loop.InPlace, NewProvider: newProvider}

func newProvider(t *testing.T, l *storetest.Loop) workspace.Provider {
	tree, err := inplace.Open(t.Context(), l.Loop.Loop, l.Trusted)
	storetest.Must(t, err)
	return inplace.Provider{Tree: tree}
}

func TestTheProjectsFolderIsAWorkspace(t *testing.T) { workspacetest.Run(t, kind) }

func TestDestroyedIgnoredFilesAreKeptAndNamedOnce(t *testing.T) {
	j := kind.Begin(t, `printf '*.env\nnode_modules/\n' > .gitignore; commit first
for name in changed deleted rewritten; do echo $name > $name.env; done
mkdir node_modules; touch node_modules/left-pad.js`)
	j.Sh("echo something else > changed.env; rm -r deleted.env node_modules; echo rewritten > rewritten.env")
	j.Collect()
	notes := j.Loop.Notes()
	storetest.Says(t, notes, "changed.env, deleted.env. They are kept in "+j.Loop.KeptDir(),
		"has no copy of them: node_modules")
	storetest.Equal(t, "the kept files", j.User.Sh("cat '"+j.Loop.KeptDir()+"'/*/*"), "changed\ndeleted")
	storetest.Equal(t, "the files that the agent left", j.Sh("cat *.env"), "something else\nrewritten")

	j.Collect()
	storetest.Equal(t, "the notes after a second look", j.Loop.Notes(), notes)
}

func TestADroppedStashIsKeptUnderARef(t *testing.T) {
	j := kind.Begin(t, "echo one > a.txt; commit first; echo idea > a.txt; git stash -q")
	stash := j.User.Sh("git rev-parse stash")
	j.Sh("git stash clear")
	j.Collect()
	ref := j.Loop.Ref("stash-" + stash[:7])
	storetest.Says(t, j.Loop.Notes(), ref)
	storetest.Equal(t, "the stash", j.User.Sh("git stash store "+ref+"; git stash pop -q; cat a.txt"), "idea")
}

func TestDiscardedChangesComeBackWithTheCommandInTheWarning(t *testing.T) {
	j := kind.Begin(t, "echo one > a.txt; commit first; echo mine > a.txt")
	j.Sh("git checkout -q .")
	j.Collect()
	warning, command, _ := strings.Cut(j.Loop.Notes(), " To get one back: ")
	storetest.Says(t, warning, "The agent discarded uncommitted changes to a.txt.")
	storetest.Equal(t, "the file", j.User.Sh(strings.Replace(command, "FILE", "a.txt", 1)+"cat a.txt"), "mine")
}

func TestGitsHooksAndProgramsAreRestored(t *testing.T) {
	j := kind.Begin(t, "commit first; hook pre-commit 'echo mine'")
	j.Sh("rm .git/hooks/pre-commit; hook post-commit true; " +
		"git config core.hooksPath elsewhere; git config color.ui never")
	j.Collect()
	storetest.Equal(t, "the user's hook", j.User.Sh(".git/hooks/pre-commit; test ! -e .git/hooks/post-commit"),
		"mine")
	storetest.Equal(t, "the settings", j.User.Sh("git config --get-regexp 'hookspath|color'"), "color.ui never")
}

func TestAResetOnAnotherBranchIsRefused(t *testing.T) {
	j := kind.Begin(t, "commit first")
	j.User.Sh("git switch -qc other; echo mine > a.txt")
	err := j.Workspace.Reset(t.Context(), j.Base())
	if _, blocked := errors.AsType[*loop.BlockedError](err); !blocked {
		t.Fatalf("the error is %v, which does not block the loop", err)
	}
	storetest.Says(t, err, "moved from main to other")
	storetest.Equal(t, "the user's file", j.User.Sh("cat a.txt"), "mine")
}
