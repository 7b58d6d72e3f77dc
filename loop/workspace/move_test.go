package workspace_test

import (
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/repo"
	"ralph/loop/store/storetest"
	"ralph/loop/workspace"
	"ralph/loop/workspace/worktree"
)

func TestWorkIsMovedOntoANewerTree(t *testing.T) {
	for _, test := range []struct {
		name, ours, theirs string
		// files has "NAME:TEXT" for each line of the result, except for the lines that start and end a conflict.
		files     string
		conflicts string
		merges    bool
	}{
		{name: "other files", ours: "rm a; echo ours > b", theirs: "echo theirs > c", files: "b:ours c:theirs"},
		{name: "other lines", ours: "seq 0 3 > a", theirs: "seq 1 4 > a", files: "a:0 a:1 a:2 a:3 a:4", merges: true},
		{name: "the same change", ours: "echo both > a", theirs: "echo both > a", files: "a:both", merges: true},
		{name: "a renamed file", ours: "seq 1 4 > a", theirs: "mv a b", files: "b:1 b:2 b:3 b:4", merges: true},
		{
			name: "the same lines", ours: "echo ours > a", theirs: "echo theirs > a",
			files: "a:theirs a:======= a:ours", conflicts: "a", merges: true,
		},
		{
			name: "a file that has been deleted", ours: "echo ours > a", theirs: "rm a",
			files: "a:ours", conflicts: "a", merges: true,
		},
		{
			name: "a file in the place of the work's folder", ours: "rm a; mkdir d; echo ours > d/x",
			theirs: "echo theirs > d",
			files:  "d/x:ours d~HEAD:theirs", conflicts: "d~HEAD", merges: true,
		},
		{
			name: "a file that the work deletes", ours: "rm a", theirs: "echo theirs > a",
			files: "a:theirs", conflicts: "a", merges: true,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := storetest.New(t, "seq 3 > a; commit base; git tag base\n"+
				"git switch -qc ours; "+test.ours+"; commit ours\ngit switch -q main; "+test.theirs+"; commit theirs")
			at := func(ref string) loop.Checkpoint { return repo.Clean(p.Sh("git rev-parse " + ref)) }
			l := p.Start(draft.Request{Workspace: loop.Worktree})
			git, err := l.Repo(t.Context())
			storetest.Must(t, err)
			scratch, err := worktree.Open(t.Context(), worktree.Spec{
				Loop: l.Loop.Loop, Trusted: l.Trusted, Name: "scratch", ForChecks: true,
			})
			storetest.Must(t, err)

			change := workspace.Change{Base: at("base"), Work: at("ours")}
			moved, conflicts, err := workspace.Move(t.Context(), git, scratch, change, at("main"))
			storetest.Must(t, err)
			lines := p.Sh("git grep -v '^[<>]' " + moved.Tree + " | cut -d: -f2-")
			storetest.Equal(t, "the files", strings.ReplaceAll(lines, "\n", " "), test.files)
			storetest.Equal(t, "the conflicts", strings.Join(conflicts, " "), test.conflicts)
			storetest.Equal(t, "the head", moved.Head, at("main").Head)
			storetest.Equal(t, "whether the scratch was used", scratch.Files().Has("."), test.merges)
			storetest.Equal(t, "the user's status", p.Sh("git status --porcelain"), "")
		})
	}
}
