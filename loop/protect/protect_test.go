package protect_test

import (
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/store/storetest"
)

func TestGlobsReadAsInAGitignore(t *testing.T) {
	isProtected := protect.Matcher(loop.Contract{Protect: []string{
		"*.snap", "/Makefile", "golden/", "!golden/scratch", protect.Exactly("app/[id]/{a,b}*.ts"),
	}})
	for name, want := range map[string]bool{
		"deep/down/a.snap": true, "a.snapshot": false,
		"Makefile": true, "sub/Makefile": false,
		"golden/a": true, "sub/golden/a": true, "golden/scratch/a": false,
		"app/[id]/{a,b}*.ts": true, "app/i/a.ts": false,
	} {
		storetest.Equal(t, name, isProtected(name), want)
	}
}

const list = "- [ ] One\n- [ ] Two\n"

// guarded is a loop on a list, in its first turn, in which the folder golden is protected.
type guarded struct {
	*storetest.Project
	loop  *storetest.Loop
	guard protect.Guard
}

func begin(t *testing.T, kind loop.WorkspaceKind) guarded {
	p := storetest.New(t, `mkdir golden; echo good > golden/out; echo earlier > progress.txt; `+
		`echo .env > .gitignore; touch .env
printf -- '`+list+`' > tasks.md
printf '[loop]\nprotect = ["golden"]\n[prd]\nprogress = "progress.txt"\n' > ralph.toml; commit first`)
	l := p.Start(draft.Request{List: "tasks.md", Workspace: kind})
	l.BeginTurn()
	return guarded{p, l, protect.Guard{Trusted: l.Trusted, Tree: folder.Folder(p.Dir)}}
}

func TestAnIllegalEditIsUndoneAndSaved(t *testing.T) {
	for _, test := range []struct{ name, edit, path, saved string }{
		{"a changed file", "echo bad > golden/out", "golden/out", "bad"},
		{"a deleted file", "rm golden/out", "golden/out", ""},
		{"a new file", "echo new > golden/more", "golden/more", "new"},
		{"a changed mode", "chmod +x golden/out", "golden/out", "good"},
		{"a link in a file's place", "ln -sf ../tasks.md golden/out", "golden/out", "../tasks.md"},
		{"a file in a folder's place", "rm -r golden; echo file > golden", "golden", "file"},
		{"changed settings", "echo '# none' > ralph.toml", "ralph.toml", "# none"},
		{"rewritten progress", "echo later > progress.txt", "progress.txt", "later"},
		{"a removed task", "echo '- [ ] One' > tasks.md", "tasks.md", "- [ ] One"},
		{
			"the tick of another task", `printf -- '- [ ] One\n- [x] Two\n' > tasks.md`,
			"tasks.md", "- [ ] One\n- [x] Two",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := begin(t, loop.InPlace)
			g.Sh(test.edit)
			storetest.Must(t, g.guard.AfterTurn())
			storetest.Equal(t, "git's status", g.Sh("git status --porcelain"), "")
			undone := g.loop.Now().Workers[0].Undone
			if len(undone) == 0 || undone[0].Path != test.path {
				t.Fatalf("what was undone is %+v; want %s first", undone, test.path)
			}
			saved, _ := g.guard.Tree.Read(undone[0].Saved)
			storetest.Equal(t, "the saved edit", strings.TrimSpace(string(saved.Data)), test.saved)
		})
	}
}

func TestATickIsTakenBackAsAClaimAndANewTaskIsKept(t *testing.T) {
	g := begin(t, loop.InPlace)
	g.Sh(`printf -- '- [x] One\n- [ ] Two\n- [ ] Three\n' > tasks.md; echo more >> progress.txt`)
	storetest.Must(t, g.guard.WhileWorking())
	storetest.Equal(t, "the list while the agent works", g.Sh("head -1 tasks.md"), "- [x] One")

	storetest.Must(t, g.guard.AfterTurn())
	s, files, err := g.loop.Trusted.Current()
	storetest.Must(t, err)
	storetest.Equal(t, "the files", g.Sh("cat tasks.md progress.txt"), list+"- [ ] Three\nearlier\nmore")
	storetest.Equal(t, "the trusted list", string(files.Content("tasks.md")), list+"- [ ] Three\n")
	storetest.Equal(t, "the claim", s.Workers[0].Claim, &loop.Claim{})
	storetest.Equal(t, "what was undone", s.Workers[0].Undone, nil)
}

func TestWhatWasIgnoredAtTheStartIsNeverWork(t *testing.T) {
	g := begin(t, loop.InPlace)
	g.Sh("rm .gitignore")
	notWork, err := g.loop.Trusted.NotWork()
	storetest.Must(t, err)
	for name, want := range map[string]bool{
		".env": true, "tasks.md": true, "progress.txt": true, "golden/new": true, ".ralph-pause": true,
		".gitignore": false, "sub/.env": false, "main.go": false,
	} {
		storetest.Equal(t, name, notWork(name), want)
	}
}

func TestATickIsMergedIntoTheUsersCopyOfTheList(t *testing.T) {
	for _, test := range []struct{ name, users, want string }{
		{"untouched", list, "- [x] One\n- [ ] Two"},
		{"with additions", "# Mine\n" + list + "- [ ] Three\n", "# Mine\n- [x] One\n- [ ] Two\n- [ ] Three"},
		{"with a tick of the user's", "- [ ] One\n- [x] Two\n", "- [x] One\n- [x] Two"},
		{"with the task reworded", "- [ ] Something else\n- [ ] Two\n", "- [ ] Something else\n- [ ] Two"},
		{"in the middle of an edit", "nothing yet\n", "nothing yet"},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := begin(t, loop.Worktree)
			s, before, err := g.loop.Trusted.Current()
			storetest.Must(t, err)
			ticked, err := before.Remarked(loop.Open, loop.Done, []string{before.List.Tasks[0].ID})
			storetest.Must(t, err)
			s.Pins, err = g.loop.Trusted.Store(s.Pins, ticked, before)
			storetest.Must(t, err)
			storetest.Must(t, g.guard.Tree.WriteData("tasks.md", []byte(test.users)))

			_, err = protect.UserCopy{Trusted: g.loop.Trusted}.ShowList(s, ticked)
			storetest.Must(t, err)
			storetest.Equal(t, "the user's copy", g.Sh("cat tasks.md"), test.want)
		})
	}
}

func TestAWorkerWithAnOldStateGetsTheLatestListWithoutParsingOne(t *testing.T) {
	g := begin(t, loop.InPlace)
	old := g.loop.Now()
	for _, title := range []string{"Three", "Four", "Five"} {
		g.Sh("echo '- [ ] " + title + "' >> tasks.md")
		storetest.Must(t, g.guard.AfterTurn())
	}
	latest, err := g.loop.Trusted.List(g.loop.Now())
	storetest.Must(t, err)

	given, err := g.loop.Trusted.List(old)
	storetest.Must(t, err)
	storetest.Equal(t, "the number of tasks", len(given.Tasks), 5)
	storetest.Equal(t, "whether the list in memory was given", given == latest, true)
}
