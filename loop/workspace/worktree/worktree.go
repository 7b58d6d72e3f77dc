// Package worktree makes copies of a project for agents to work in and for gates to run in.
//
// A copy starts out like the user's tree: the commit, the uncommitted changes, the submodules, git's hooks and most of
// the ignored files. In a sandbox it gets ignored files only if the user has shared the project's folder. A copy has a
// git folder of its own, so git commands that run in it do not change the user's repository.
package worktree

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/realpath"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Spec describes one copy.
type Spec struct {
	Loop    *store.Loop
	Trusted *protect.Trusted
	// Name is the name of the copy's folder among the loop's workspaces.
	Name string
	// Worker is the index of the worker that uses the copy. The command that installs dependencies is told this
	// worker's number in its environment.
	Worker int
	// ForChecks says that the copy is only for checking work, so nothing that is written in it belongs to a task.
	// Capture then leaves untracked files out of its checkpoint, unless a program has added them to git's index, and
	// Close saves nothing.
	ForChecks bool
	// HasAgent says that an agent runs in the copy, even if the agent only reads.
	HasAgent bool
	// Sandbox runs the copy's programs. If it is nil, they run on this machine.
	Sandbox workspace.Sandbox
}

// Copy is a [workspace.Workspace] that is a copy of the project.
type Copy struct {
	// Folder is the root of the copy's files. The field `machine` runs the copy's programs.
	Folder  folder.Folder
	machine workspace.Machine
	spec    Spec
	// home is the folder that contains Folder. It also has the files that ralph keeps about the copy, such as its
	// record and ralph's git index for it.
	home folder.Folder
	// git is what ralph uses to scan and reset the copy. It combines the project's git folder with the copy as its work
	// tree. Programs in the copy use a separate .git folder, which is gitFolder.
	git       *repo.Repo
	gitFolder repo.Private
	record    record
	// scan caches the list of the files that have changed since the last Reset. It is nil if a program may have changed
	// files since the list was made.
	scan *repo.Scan
	// lastTurn is the number of the turn whose work was last checked in this copy's container. It is zero if there is
	// no such turn, and noTurn if the container must not be reused.
	lastTurn int
	built    workspace.Built
}

// Open returns the copy that spec names, in the state in which an earlier ralph process left it. If the copy does not
// exist, Open does not create it. Its first Reset does.
func Open(ctx context.Context, spec Spec) (*Copy, error) {
	l := spec.Loop
	project, err := l.Repo(ctx)
	if err != nil {
		return nil, err
	}
	s, err := l.State()
	if err != nil {
		return nil, err
	}
	c := &Copy{spec: spec, home: folder.Folder(filepath.Join(realpath.Of(l.WorkspacesDir()), spec.Name))}
	c.Folder = treeIn(c.home, l.Project.Root)
	c.git, err = project.View(string(c.Folder), c.home.Path("index"))
	if err != nil {
		return nil, err
	}

	c.gitFolder = repo.Private{
		Tree:    c.git,
		Project: l.Project.Root,
		GitDir:  c.Folder.Path(".git"),
		Branch:  repo.WorkBranch,
	}
	// In a copy that is only for checking work, git shows the real name of the loop's branch, because a git hook may
	// ask for that name.
	if spec.ForChecks && s.Branch != "" {
		c.gitFolder.Branch = s.Branch
	}
	c.gitFolder.Setup, err = project.Setups().Load(ctx, l.SetupDir())
	if err != nil {
		return nil, err
	}
	if err := c.chooseMachine(); err != nil {
		return nil, err
	}

	saved, _ := c.home.Read(recordFile)
	err = json.Unmarshal(saved.Data, &c.record)
	if err != nil || !folder.Exists(string(c.Folder)) {
		c.record = record{}
		return c, nil //nolint:nilerr // a copy without a record is made again
	}
	if spec.Sandbox != nil && spec.ForChecks {
		// A copy that is only for checking work gets a new container in each ralph process, so whatever an earlier
		// process installed there is gone.
		c.forgetInstalls(s)
	}
	// The git folder is written again, because the project may have moved since the copy was made.
	return c, c.gitFolder.Create()
}

// treeIn returns the folder below `home` that has a copy's files. The folder has the project's name, because tools such
// as Docker Compose name things after their folder. The name stays the same if the project is renamed.
func treeIn(home folder.Folder, project string) folder.Folder {
	name := filepath.Base(project)
	if saved, err := home.Read(nameFile); err == nil {
		name = string(saved.Data)
	}
	return folder.Folder(home.Path(filepath.Join("tree", name)))
}

func (c *Copy) save() error {
	data, err := json.Marshal(c.record)
	if err != nil {
		return err
	}
	return c.home.Write(recordFile, folder.File{Data: data, Mode: 0o600})
}

// Built returns the gates that have passed in the copy and whose build output is still there. It implements
// [workspace.Builder].
func (c *Copy) Built() workspace.Built { return c.built }

// SetBuilt records the gates that have just passed in the copy. It implements [workspace.Builder].
func (c *Copy) SetBuilt(built workspace.Built) { c.built = built }

// Files returns the copy's folder.
func (c *Copy) Files() folder.Folder { return c.Folder }

// IgnoredChanges lists the ignored files that programs have written in the copy after the time `since`, leaving out
// caches.
func (c *Copy) IgnoredChanges(ctx context.Context, since time.Time) ([]string, error) {
	if since.Before(c.record.Ready) {
		since = c.record.Ready
	}
	changed, err := workspace.IgnoredChanges(ctx, c.git, since)
	return filecopy.Names(slices.DeleteFunc(changed, c.keeper().isTheUsers)), err
}

// Close deletes the copy. Unless the copy is only for checking work, Close first saves the files, stashes and branches
// that exist only in the copy.
func (c *Copy) Close(ctx context.Context) error {
	if c.record.isReady() && !c.spec.ForChecks {
		if err := c.machine.Fetch(ctx); err != nil {
			return err
		}
		if err := c.keepLeftovers(ctx); err != nil {
			return err
		}
	}
	if err := c.machine.Close(ctx); err != nil {
		return err
	}
	c.record, c.scan = record{}, nil
	if err := os.RemoveAll(c.home.Path(recordFile)); err != nil {
		return err
	}
	return filecopy.RemoveAll(string(c.home))
}
