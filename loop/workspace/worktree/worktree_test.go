package worktree_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/folder"
	"ralph/loop/repo"
	"ralph/loop/store/storetest"
	"ralph/loop/workspace"
	"ralph/loop/workspace/workspacetest"
	"ralph/loop/workspace/worktree"
)

var kind = workspacetest.Kind{Name: loop.Worktree, NewProvider: newProvider}

func newProvider(_ *testing.T, l *storetest.Loop) workspace.Provider {
	return worktree.NewProvider(l.Loop.Loop, l.Trusted, nil)
}

func TestACopyIsAWorkspace(t *testing.T) { workspacetest.Run(t, kind) }

func TestIgnoredFilesAreCopiedAndNotLinked(t *testing.T) {
	j := kind.Begin(t, `printf '.env\nnode_modules/\n__pycache__/\n' > .gitignore; commit first
mkdir node_modules __pycache__; echo mine | tee .env node_modules/left-pad.js __pycache__/main.pyc`)
	storetest.Equal(t, "the copies",
		j.Sh("echo agent | tee -a .env >> node_modules/left-pad.js; cat .env node_modules/*"),
		"mine\nagent\nmine\nagent")
	storetest.Equal(t, "the user's files", j.User.Sh("cat .env node_modules/*"), "mine\nmine")
	storetest.Equal(t, "whether the cache was copied", j.Workspace.Files().Has("__pycache__"), false)
}

func TestPathsInAVirtualEnvironmentLeadIntoTheCopy(t *testing.T) {
	j := kind.Begin(t, `echo .venv/ > .gitignore; commit first
mkdir -p .venv/bin .venv/lib; here=$(pwd -P)
echo "#!$here/.venv/bin/python" > .venv/bin/pytest; chmod +x .venv/bin/pytest
echo "$here/src:$here-other/src" > .venv/lib/app.pth
echo "$here" > .venv/lib/notes.txt
ln -s "$here/src" .venv/inward; ln -s ../../sibling .venv/outward`)
	project, tree := j.User.Dir, j.Workspace.Files()
	for name, want := range map[string]string{
		".venv/bin/pytest":    "#!" + tree.Path(".venv/bin/python") + "\n",
		".venv/lib/app.pth":   tree.Path("src") + ":" + project + "-other/src\n",
		".venv/lib/notes.txt": project + "\n",
		".venv/inward":        tree.Path("src"),
		".venv/outward":       filepath.Join(project, "../sibling"),
	} {
		file, err := tree.Read(name)
		storetest.Must(t, err)
		storetest.Equal(t, name, string(file.Data), want)
	}
	j.Sh("test -x .venv/bin/pytest")

	t.Setenv("VIRTUAL_ENV", filepath.Join(project, ".venv"))
	j.Reopen()
	storetest.Equal(t, "the active environment", j.Sh("echo $VIRTUAL_ENV"), tree.Path(".venv"))
}

func TestGitInACopyCannotChangeTheUsersRepository(t *testing.T) {
	j := kind.Begin(t, "echo one > a.txt; commit first; git branch topic; echo idea > a.txt; git stash -q")
	const view = "git for-each-ref refs/heads refs/tags refs/stash; cat .git/config; git status --porcelain"
	before := j.User.Sh(view)
	j.Sh("echo two > a.txt; commit second; git branch -f topic; git tag v1; " +
		"git stash clear; git config user.name Agent")
	j.Collect()
	storetest.Equal(t, "the user's repository", j.User.Sh(view), before)
}

func TestWorkOnTheUsersUncommittedFilesIsResumedAsItWas(t *testing.T) {
	scripts := []string{"echo agent >> a.txt", "rm loose.txt", "echo agent >> loose.txt", "git checkout -q a.txt"}
	for _, work := range scripts {
		j := kind.Begin(t, "echo one > a.txt; commit first; echo mine >> a.txt; echo mine > loose.txt")
		j.Sh(work)
		before := j.Sh("grep -r '' *")
		storetest.Must(t, j.Provider.Close(t.Context(), time.Time{}))
		j.Reopen()
		storetest.Equal(t, work, j.Sh("grep -r '' *"), before)
	}
}

func TestAResetKeepsWhatNoCheckpointHoldsAndLeavesNoneOfIt(t *testing.T) {
	for _, work := range []string{"git init -q left; echo x > left/x", "echo left > .gitignore; echo x > left"} {
		j := kind.Begin(t, "commit first")
		j.Sh(work)
		j.Capture()
		storetest.Must(t, j.Workspace.Reset(t.Context(), j.Base()))
		storetest.Equal(t, work, j.Sh("ls"), "")
		storetest.Says(t, j.Loop.Notes(), "left")
	}
}

func TestClosingKeepsWhatOnlyTheCopyHad(t *testing.T) {
	j := kind.Begin(t, `printf '*.log\nnode_modules/\n' > .gitignore; `+
		`echo one > a.txt; commit first; echo mine > old.log`)
	stash := j.Sh(`echo idea > a.txt; git stash -q; git rev-parse stash
echo findings > notes.log; mkdir node_modules; touch node_modules/left-pad.js`)
	storetest.Must(t, j.Provider.Close(t.Context(), time.Time{}))

	ref := j.Loop.Ref("stray-" + stash[:7])
	storetest.Says(t, j.Loop.Notes(), "notes.log. They are kept in "+j.Loop.KeptDir(), ref)
	storetest.Equal(t, "the kept files", j.User.Sh("cd '"+j.Loop.KeptDir()+"'/*; find . -type f"), "./notes.log")
	storetest.Equal(t, "the stash", j.User.Sh("git show "+ref+":a.txt"), "idea")
	storetest.Equal(t, "whether the copy is left", folder.Exists(string(j.Workspace.Files())), false)
}

// fakeInstallers puts package managers on the PATH that only note how they were called, and returns what reads that.
func fakeInstallers(t *testing.T, script string) (calls func() string) {
	bin := folder.Folder(t.TempDir())
	for _, name := range []string{"npm", "pnpm", "yarn", "uv"} {
		text := "#!/bin/sh\necho " + name + " $1 $2 >> '" + bin.Path("calls") + "'\n" + script
		storetest.Must(t, bin.Write(name, folder.File{Data: []byte(text), Mode: 0o755}))
	}
	t.Setenv("PATH", string(bin)+string(os.PathListSeparator)+os.Getenv("PATH"))
	return func() string {
		file, _ := bin.Read("calls")
		return strings.TrimSpace(string(file.Data))
	}
}

// installAfter installs for the work that a script does.
func installAfter(t *testing.T, j *workspacetest.Job, script string) *loop.GateResult {
	j.Sh(script)
	storetest.Must(t, j.Workspace.Reset(t.Context(), j.Capture().Checkpoint))
	failure, err := j.Workspace.Install(t.Context(), workspace.ForWork)
	storetest.Must(t, err)
	return failure
}

func TestTheLockFileImpliesTheInstallCommand(t *testing.T) {
	for _, test := range []struct{ files, want string }{
		{"package-lock.json", "npm install --no-save"},
		{"package-lock.json pnpm-lock.yaml", "pnpm install --frozen-lockfile"},
		{"yarn.lock .yarnrc.yml uv.lock", "yarn install --immutable\nuv sync --frozen"},
		{"package.json", ""},
	} {
		t.Run(test.files, func(t *testing.T) {
			calls := fakeInstallers(t, "")
			j := kind.Begin(t, "commit first")
			storetest.Equal(t, "the failure", installAfter(t, j, "touch "+test.files), nil)
			storetest.Equal(t, "the calls", calls(), test.want)
		})
	}
}

func TestDependenciesAreInstalledOnlyWhenAManifestChanges(t *testing.T) {
	calls := fakeInstallers(t, "echo tidied > a.txt; touch made.txt; ! grep missing package-lock.json")
	j := kind.Begin(t, "touch package-lock.json a.txt; commit first")
	installAfter(t, j, "echo code > b.txt")
	storetest.Equal(t, "the calls after a change of code", calls(), "")

	installAfter(t, j, "echo left-pad > package-lock.json")
	storetest.Equal(t, "the calls after a change of the lock file", calls(), "npm install --no-save")
	storetest.Equal(t, "the work, to which an install adds nothing", j.Changes(j.Capture().Tree),
		"A b.txt\nM package-lock.json")

	storetest.Says(t, installAfter(t, j, "echo missing > package-lock.json"),
		"`npm install", "failed with exit code 1")
}

func TestAResetDropsWhatPythonCompiledFromAFileOfTheSameSecond(t *testing.T) {
	j := kind.Begin(t, "echo __pycache__/ > .gitignore; mkdir app; "+
		"echo 'n = 1' | tee app/a.py > app/b.py; commit first")
	first := j.Capture().Checkpoint
	j.Sh("echo 'n = 2' > app/a.py")
	second := j.Capture().Checkpoint
	for attempt := 1; ; attempt++ {
		began := time.Now()
		storetest.Must(t, j.Workspace.Reset(t.Context(), first))
		storetest.Must(t, j.Workspace.Reset(t.Context(), second))
		j.Sh("mkdir -p app/__pycache__; cd app/__pycache__; touch a.cpython.pyc a.cpython-pytest.pyc b.cpython.pyc")
		storetest.Must(t, j.Workspace.Reset(t.Context(), first))
		// In another second, Python would see for itself that the file has changed.
		if time.Now().Unix() == began.Unix() {
			break
		} else if attempt == 20 {
			t.Skip("this machine does not reset a copy three times in one second")
		}
	}
	storetest.Equal(t, "what is left", j.Sh("ls app/__pycache__"), "b.cpython.pyc")
}

func TestWorkersCopiesAreMadeOnlyOnceTheGatesHaveTheirs(t *testing.T) {
	p := storetest.New(t, "echo one > a.txt; echo '- [ ] One' > tasks.md; commit first")
	l := p.Start(draft.Request{List: "tasks.md", Workspace: loop.Worktree})
	at := repo.Clean(p.Sh("git rev-parse HEAD"))
	provider := worktree.NewProvider(l.Loop.Loop, l.Trusted, nil)
	checkouts, stop := provider.PrepareAfter(&worktree.Checkouts{Loop: l.Loop.Loop, Trusted: l.Trusted}, 1, at)
	defer stop()
	workersFolder := filepath.Join(l.WorkspacesDir(), "1")
	storetest.Equal(t, "whether the worker has a copy before the gates do", folder.Exists(workersFolder), false)

	_, release, err := checkouts.Take(t.Context(), 0, at)
	storetest.Must(t, err)
	defer release()
	for deadline := time.Now().Add(time.Minute); !folder.Exists(workersFolder); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the worker's copy was not begun while the gates had theirs")
		}
	}
}
