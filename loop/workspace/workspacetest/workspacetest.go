// Package workspacetest holds the tests that every kind of workspace must pass. Each test checks a promise that the
// comments of [workspace.Workspace] or [workspace.Provider] make.
package workspacetest

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/store"
	"ralph/loop/store/storetest"
	"ralph/loop/workspace"
)

// Kind describes a kind of workspace to test, and says how to set it up.
type Kind struct {
	Name loop.WorkspaceKind
	// Start, if set, replaces the default way of starting the test's loop. Set it for a kind of workspace whose
	// programs run elsewhere, such as in a container, and do not get the user's ignored files.
	Start func(t *testing.T, p *storetest.Project) *storetest.Loop
	// NewProvider returns a new provider for the loop. The provider must know only what is stored on disk, as it would
	// in a new process.
	NewProvider func(t *testing.T, l *storetest.Loop) workspace.Provider
}

// Job is a test fixture: a loop whose first task has begun, with its workspace open and its agent not yet called.
type Job struct {
	User      *storetest.Project
	Loop      *storetest.Loop
	Provider  workspace.Provider
	Workspace workspace.Workspace

	t    *testing.T
	kind Kind
}

// Begin runs the shell script `script` to make a test repository, starts a loop in it, and opens the workspace of the
// loop's first task.
func (k Kind) Begin(t *testing.T, script string) *Job {
	t.Helper()
	j := &Job{User: storetest.New(t, script), t: t, kind: k}
	if k.Start != nil {
		j.Loop = k.Start(t, j.User)
	} else {
		j.Loop = j.User.Start(draft.Request{Workspace: k.Name})
	}
	j.Loop.BeginTurn()
	j.Reopen()
	return j
}

// Reopen opens the workspace again through a new provider, as ralph does after a restart.
func (j *Job) Reopen() {
	j.t.Helper()
	j.Provider = j.kind.NewProvider(j.t, j.Loop)
	var err error
	j.Workspace, err = j.Provider.Open(j.t.Context(), 0)
	storetest.Must(j.t, err)
}

// Sh runs a script in the workspace, and returns its output without the last line end.
func (j *Job) Sh(script string) string {
	j.t.Helper()
	var out strings.Builder
	command := proc.Command{Argv: proc.Shell(storetest.Prelude + script), Stdout: &out, Stderr: &out}
	exit, err := j.Workspace.Run(j.t.Context(), command)
	if err != nil || exit.Code != 0 {
		j.t.Fatalf("%s: exit code %d, %v\n%s", script, exit.Code, err, &out)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// Capture calls [workspace.Workspace.Capture], and fails the test on an error.
func (j *Job) Capture() workspace.Snapshot {
	j.t.Helper()
	snapshot, err := j.Workspace.Capture(j.t.Context())
	storetest.Must(j.t, err)
	return snapshot
}

// Collect calls [workspace.Provider.Collect] for the job's worker, and fails the test on an error.
func (j *Job) Collect() workspace.Work {
	j.t.Helper()
	work, err := j.Provider.Collect(j.t.Context(), 0)
	storetest.Must(j.t, err)
	return work
}

// Base returns the checkpoint that the task started from.
func (j *Job) Base() loop.Checkpoint { return j.Loop.Now().Workers[0].Job.Base }

// Changes lists how a tree differs from the tree that the task started from, with a line such as "M a.txt" for each
// file. It runs git in the project's own repository, and so also checks that the tree is stored there.
func (j *Job) Changes(tree string) string {
	j.t.Helper()
	out := j.User.Sh(fmt.Sprintf("git diff-tree -r -z --name-status %s %s", j.Base().Tree, tree))
	fields := strings.Split(out, "\x00")
	var lines []string
	for i := 0; i+1 < len(fields); i += 2 {
		lines = append(lines, fields[i]+" "+fields[i+1])
	}
	return strings.Join(lines, "\n")
}

// contents maps the path of each file and link in a work tree to a text with its mode and its bytes.
func contents(t *testing.T, tree folder.Folder) map[string]string {
	t.Helper()
	files := map[string]string{}
	storetest.Must(t, fs.WalkDir(os.DirFS(string(tree)), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" || name == store.RalphDir {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := tree.Read(name)
		files[name] = fmt.Sprintf("%v %q", file.Mode, file.Data)
		return err
	}))
	return files
}
