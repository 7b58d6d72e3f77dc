package workspacetest

import (
	"errors"
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/loop/store/storetest"
)

// Run runs the tests that every kind of workspace must pass, on the given kind.
func Run(t *testing.T, kind Kind) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, Kind)
	}{
		{"it starts like the user's tree", startsLikeTheUsersTree},
		{"programs and agents run in it", runsPrograms},
		{"no process outlives its call", leavesNoProcess},
		{"a capture sees every kind of change", capturesEveryChange},
		{"a capture names what no checkpoint can hold", namesTheUnstorable},
		{"a reset returns exactly to a checkpoint", resetsExactly},
		{"a reset keeps the files that git was told to add", keepsAddedFiles},
		{"ignored changes are listed without caches", listsIgnoredChanges},
		{"a commit runs the hooks and moves no branch", commitsWithHooks},
		{"a hook that refuses fails the commit", failsARefusedCommit},
		{"a commit runs the hooks as the loop found them", runsTheSavedHooks},
		{"work is collected whether or not the agent has committed it", collectsCommittedWork},
		{"work is found again after a crash", findsWorkAfterACrash},
		{"stashed work is kept and the user's files are as they were", stashesWork},
		{"closing loses nothing", losesNothingOnClose},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, kind) })
	}
}

// busyUser is a shell script that makes a project with every kind of file. The project has staged changes, unstaged
// changes and an untracked file.
const busyUser = `
printf '.env\n*.log\n__pycache__/\n' > .gitignore
mkdir docs src
for name in edited staged deleted plain docs/guide src/main; do echo one > $name.txt; done
echo true > tool.sh; chmod +x tool.sh
ln -s plain.txt link
commit first
echo two >> edited.txt
echo two >> staged.txt; git add staged.txt
rm deleted.txt
echo mine > untracked.txt
echo secret > .env; chmod 600 .env
`

// everyChange is a shell script that makes every kind of change that git can store. It runs in the project that the
// script busyUser makes.
const everyChange = `
echo agent >> edited.txt
rm untracked.txt
chmod -x tool.sh
rm link; ln -s edited.txt link
rm -r docs; echo file > docs
rm plain.txt; mkdir plain.txt; echo inner > plain.txt/inner
for name in '-dash' ':(top)*' 'new
line' 'sp ace "é"'; do echo odd > "./$name"; done
`

func startsLikeTheUsersTree(t *testing.T, kind Kind) {
	j := kind.Begin(t, busyUser)
	users := contents(t, folder.Folder(j.User.Dir))
	if kind.Name == loop.Container {
		delete(users, ".env")
	}
	storetest.Equal(t, "the files", contents(t, j.Workspace.Files()), users)
	storetest.Equal(t, "the commit", j.Sh("git rev-parse HEAD"), j.User.Sh("git rev-parse main"))
	storetest.Equal(t, "the uncommitted files", j.Sh("git status --porcelain | cut -c4- | sort"),
		"deleted.txt\nedited.txt\nstaged.txt\nuntracked.txt")
	storetest.Equal(t, "the work so far", j.Changes(j.Capture().Tree), "")
}

func runsPrograms(t *testing.T, kind Kind) {
	j := kind.Begin(t, busyUser)
	var out strings.Builder
	exit, err := j.Workspace.Run(t.Context(), proc.Command{
		Argv: proc.Shell(`echo "$WORD $(pwd -P)"; exit 3`), Dir: "src", Env: []string{"WORD=in"}, Stdout: &out,
	})
	storetest.Must(t, err)
	storetest.Equal(t, "the exit", exit, proc.Exit{Code: 3})
	storetest.Equal(t, "the output", out.String(), "in "+j.Sh("pwd -P")+"/src\n")

	result := j.Workspace.RunAgent(t.Context(), agent.Request{
		Agent:  loop.Agent{Backend: loop.BackendCommand, Command: "cat > told.txt; echo finished"},
		Prompt: "Say hello", Dir: "src",
	})
	storetest.Equal(t, "the ending", result.Ending.Kind, loop.Finished)
	storetest.Equal(t, "the agent's work", j.Changes(j.Capture().Tree), "A src/told.txt")
	storetest.Equal(t, "the prompt", j.Sh("cat src/told.txt"), "Say hello")
}

func leavesNoProcess(t *testing.T, kind Kind) {
	j := kind.Begin(t, "commit first")
	pid := j.Sh("sleep 60 > /dev/null 2>&1 & echo $!")
	// The sed command removes the state Z, so that a zombie process counts as ended. ps lists a zombie until its parent
	// has waited for it.
	storetest.Equal(t, "the process's state", j.Sh("ps -p $$ > /dev/null; ps -o stat= -p "+pid+" | sed /Z/d"), "")
}

func capturesEveryChange(t *testing.T, kind Kind) {
	j := kind.Begin(t, busyUser)
	j.Sh(everyChange + "echo noise > debug.log; echo other > .env")
	files := contents(t, j.Workspace.Files())
	status := j.Sh("git status --porcelain")

	tree := j.Capture().Tree
	storetest.Equal(t, "the changes", j.Changes(tree), `A -dash
A :(top)*
A docs
D docs/guide.txt
M edited.txt
M link
A new
line
D plain.txt
A plain.txt/inner
A sp ace "é"
M tool.sh
D untracked.txt`)
	storetest.Equal(t, "the edited file", j.User.Sh("git show "+tree+":edited.txt"), "one\ntwo\nagent")
	storetest.Equal(t, "the link's target", j.User.Sh("git show "+tree+":link"), "edited.txt")
	storetest.Equal(t, "the modes", j.User.Sh("git ls-tree "+tree+" link tool.sh | cut -c-6"), "120000\n100644")
	storetest.Equal(t, "the files afterwards", contents(t, j.Workspace.Files()), files)
	storetest.Equal(t, "git's status afterwards", j.Sh("git status --porcelain"), status)
}

func namesTheUnstorable(t *testing.T, kind Kind) {
	j := kind.Begin(t, "commit first")
	j.Sh("echo new > new.txt; git init -q nested; echo inner > nested/inner.txt")
	snapshot := j.Capture()
	if kind.Name == loop.Container { // A git folder is never copied out of a container.
		storetest.Equal(t, "the changes", j.Changes(snapshot.Tree), "A nested/inner.txt\nA new.txt")
		return
	}
	storetest.Equal(t, "the changes", j.Changes(snapshot.Tree), "A new.txt")
	storetest.Equal(t, "the untracked files", snapshot.Untracked, []string{"new.txt"})
	storetest.Equal(t, "what cannot be stored", snapshot.Unstorable, []string{"nested/"})
}

func resetsExactly(t *testing.T, kind Kind) {
	j := kind.Begin(t, busyUser)
	j.Sh("echo noise > debug.log")
	early, earlyFiles := j.Capture(), contents(t, j.Workspace.Files())
	j.Sh(everyChange)
	late, lateFiles := j.Capture(), contents(t, j.Workspace.Files())

	for _, to := range []struct {
		name  string
		at    loop.Checkpoint
		files map[string]string
	}{
		{"back", early.Checkpoint, earlyFiles},
		{"back again", early.Checkpoint, earlyFiles},
		{"forward", late.Checkpoint, lateFiles},
	} {
		storetest.Must(t, j.Workspace.Reset(t.Context(), to.at))
		storetest.Equal(t, "the files after going "+to.name, contents(t, j.Workspace.Files()), to.files)
		storetest.Equal(t, "the checkpoint after going "+to.name, j.Capture().Checkpoint, to.at)
	}
}

func keepsAddedFiles(t *testing.T, kind Kind) {
	j := kind.Begin(t, "commit first; echo mine > untracked.txt; hook pre-commit true")
	j.Sh("echo one > one.txt")
	first := j.Capture().Checkpoint
	j.Sh("echo two > two.txt")
	second, files := j.Capture().Checkpoint, contents(t, j.Workspace.Files())
	for name, add := range map[string]func(){
		"git add": func() { j.Sh("git add -A") },
		"a commit": func() {
			_, err := j.Workspace.Commit(t.Context(), repo.Commit{Parent: first.Head, Tree: first.Tree, Message: "One"})
			storetest.Must(t, err)
		},
	} {
		storetest.Must(t, j.Workspace.Reset(t.Context(), first))
		add()
		storetest.Equal(t, "the tree after "+name, j.Capture().Tree, first.Tree)
		storetest.Must(t, j.Workspace.Reset(t.Context(), second))
		storetest.Equal(t, "the files after "+name+" and a reset", contents(t, j.Workspace.Files()), files)
	}
}

func listsIgnoredChanges(t *testing.T, kind Kind) {
	j := kind.Begin(t, "printf '*.log\n__pycache__/\n' > .gitignore; commit first")
	since := time.Now().Add(-time.Hour)
	j.Sh("mkdir __pycache__; touch debug.log __pycache__/main.pyc source.txt")
	changed, err := j.Workspace.IgnoredChanges(t.Context(), since)
	storetest.Must(t, err)
	storetest.Equal(t, "the changes", changed, []string{"debug.log"})

	changed, err = j.Workspace.IgnoredChanges(t.Context(), time.Now().Add(time.Hour))
	storetest.Must(t, err)
	storetest.Equal(t, "the number of later changes", len(changed), 0)
}

func commitsWithHooks(t *testing.T, kind Kind) {
	j := kind.Begin(t, `commit first
hook pre-commit 'tr a-z A-Z < new.txt > loud.txt; git add loud.txt'
hook commit-msg 'printf "\nChecked-by: hook\n" >> "$1"'`)
	j.Sh("echo hello > new.txt")
	work, refs := j.Capture(), j.User.Sh("git for-each-ref refs/heads")

	id, err := j.Workspace.Commit(t.Context(), repo.Commit{Parent: work.Head, Tree: work.Tree, Message: "Greet"})
	storetest.Must(t, err)
	storetest.Equal(t, "the commit", j.User.Sh("git log -1 --format='%an %P %B' "+id),
		"Ada "+work.Head+" Greet\n\nChecked-by: hook\n")
	storetest.Equal(t, "what the hook added", j.User.Sh("git show "+id+":loud.txt"), "HELLO")
	storetest.Equal(t, "the branches", j.User.Sh("git for-each-ref refs/heads"), refs)
	storetest.Equal(t, "the user's staged files", j.User.Sh("git diff --cached --name-only"), "")
}

func failsARefusedCommit(t *testing.T, kind Kind) {
	j := kind.Begin(t, "commit first; hook pre-commit 'echo not like this; exit 1'")
	j.Sh("echo hello > new.txt; hook pre-commit 'exit 0'")
	work := j.Collect()

	_, err := j.Workspace.Commit(t.Context(), repo.Commit{Parent: work.Head, Tree: work.Tree, Message: "Greet"})
	refusal, ok := errors.AsType[*repo.Error](err)
	if !ok {
		t.Fatalf("the error is %v, although the hook from before the agent refuses", err)
	}
	storetest.Says(t, refusal.Output, "not like this")
}

func runsTheSavedHooks(t *testing.T, kind Kind) {
	j := kind.Begin(t, "commit first; hook pre-commit 'echo refused; exit 1'")
	j.Sh("touch new")
	work := j.Collect()
	j.Sh("hook pre-commit 'exit 0'")
	_, err := j.Workspace.Commit(t.Context(), repo.Commit{Parent: work.Head, Tree: work.Tree, Message: "feat: new"})
	storetest.Says(t, err, "refused")
}

func collectsCommittedWork(t *testing.T, kind Kind) {
	j := kind.Begin(t, "commit first")
	result := j.Workspace.RunAgent(t.Context(), agent.Request{Agent: loop.Agent{
		Backend: loop.BackendCommand,
		Command: "touch committed.txt && git add . && git commit -qm wip && touch loose.txt && echo finished",
	}})
	storetest.Equal(t, "the ending", result.Ending.Kind, loop.Finished)
	work := j.Collect()
	storetest.Equal(t, "the work", j.Changes(work.Tree), "A committed.txt\nA loose.txt")
	storetest.Equal(t, "the objection", work.Objection.Reason, "")
}

func findsWorkAfterACrash(t *testing.T, kind Kind) {
	j := kind.Begin(t, busyUser)
	j.Sh("echo hello > new.txt; echo noise > debug.log")
	files := contents(t, j.Workspace.Files())
	j.Reopen()
	storetest.Equal(t, "the files", contents(t, j.Workspace.Files()), files)
	storetest.Equal(t, "the work", j.Changes(j.Collect().Tree), "A new.txt")
}

func stashesWork(t *testing.T, kind Kind) {
	// The project gets a file mode and line ends that git does not store, to test that they are restored too.
	j := kind.Begin(t, busyUser+
		`chmod 640 edited.txt; echo 'dos.txt text' > .gitattributes; printf 'one\r\n' > dos.txt`)
	const gitsView = "git status --porcelain --branch; git rev-parse HEAD; git ls-files --stage"
	project := folder.Folder(j.User.Dir)
	files, view := contents(t, project), j.User.Sh(gitsView)
	j.Sh(everyChange + "echo unix > dos.txt; git add -A")

	shelf, err := j.Provider.StashWork(t.Context(), 0)
	storetest.Must(t, err)
	storetest.Equal(t, "the task", shelf.Task, loop.PromptTask)
	storetest.Equal(t, "the work that was kept", j.User.Sh("git show "+shelf.Ref+":docs "+shelf.Ref+":edited.txt"),
		"file\none\ntwo\nagent")
	storetest.Equal(t, "the user's files", contents(t, project), files)
	storetest.Equal(t, "the user's branch and index", j.User.Sh(gitsView), view)
	storetest.Equal(t, "the changes in the loop's tree", j.Changes(shelf.Tree.Tree), "")
}

func losesNothingOnClose(t *testing.T, kind Kind) {
	j := kind.Begin(t, busyUser)
	j.Sh("echo hello > new.txt; echo agent >> src/main.txt; echo findings > notes.log")
	storetest.Must(t, j.Provider.Close(t.Context(), time.Time{}))
	// Both the project and the loop's state folder are searched, because an ignored file may be kept in either.
	found := j.User.Sh("find . '" + j.Loop.Dir() + "' -name notes.log -exec cat {} +")
	storetest.Equal(t, "the ignored file", found, "findings")

	j.Reopen()
	storetest.Equal(t, "the work", j.Changes(j.Collect().Tree), "A new.txt\nM src/main.txt")
}
