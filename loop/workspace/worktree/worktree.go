// Package worktree makes copies of a project for agents to work in and for gates to run in.
//
// A copy starts out like the user's tree: the commit, the uncommitted changes, the submodules, git's hooks and the
// ignored files. It has a private git folder, so nothing that runs in it can change the user's repository.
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
	// Worker is the worker that uses the copy. The set-up command gets this worker's number.
	Worker int
	// ForChecks says that the copy is for checking work, and that nothing written in it is work.
	// Snapshots of such a copy leave out untracked files, and closing it keeps nothing.
	ForChecks bool
	// HasAgent says that an agent runs in the copy, even if the agent only reads.
	HasAgent bool
	// Sandbox runs the copy's programs. If it is nil, they run on this machine.
	Sandbox workspace.Sandbox
}

// Copy is a [workspace.Workspace] that is a copy of the project.
type Copy struct {
	// Folder holds the copy's files, and machine runs its programs.
	Folder  folder.Folder
	machine workspace.Machine
	spec    Spec
	// home holds the copy's folder, and ralph's record and index for the copy.
	home folder.Folder
	// git is ralph's own view of the copy, and gitFolder is the .git that programs in the copy use.
	git       *repo.Repo
	gitFolder repo.Private
	record    record
	// scan is the latest scan, or nil if a program may have changed the files since.
	scan *repo.Scan
	// lastTurn is the number of the turn whose work last ran in this checkout, or zero.
	lastTurn int
	built    workspace.Built
}

// Open returns a copy in the state in which an earlier process left it. A new copy is only made by its first Reset.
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
	// A copy for checks shows the real name of the user's branch, because hooks may ask for it.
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
		// The container of a copy for checks does not outlast the process that started it.
		c.forgetInstalls(s)
	}
	// The git folder is written again, because the project may have moved since the copy was made.
	return c, c.gitFolder.Create()
}

// treeIn returns the folder in home that has a copy's files. The folder has the project's name, because tools such as
// Compose name things after it. The name stays the same if the project is renamed.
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

// Built implements [workspace.Builder].
func (c *Copy) Built() workspace.Built { return c.built }

// SetBuilt implements [workspace.Builder].
func (c *Copy) SetBuilt(built workspace.Built) { c.built = built }

// Files is the copy's folder.
func (c *Copy) Files() folder.Folder { return c.Folder }

// IgnoredChanges lists the ignored files that programs have written in the copy since a time.
func (c *Copy) IgnoredChanges(ctx context.Context, since time.Time) ([]string, error) {
	if since.Before(c.record.Ready) {
		since = c.record.Ready
	}
	changed, err := workspace.IgnoredChanges(ctx, c.git, since)
	return filecopy.Names(slices.DeleteFunc(changed, c.keeper().isTheUsers)), err
}

// Close saves the files, stashes and branches that exist only in the copy, and then deletes the copy.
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
