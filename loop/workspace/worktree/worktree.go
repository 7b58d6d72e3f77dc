// Package worktree makes copies of a project for agents to work in and for gates to run in.
//
// A copy starts out like the user's tree: the commit, the uncommitted changes, the submodules, git's hooks and the
// ignored files. It has a private git folder, so nothing that runs in it can change the user's repository.
package worktree

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/realpath"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Spec describes one copy.
type Spec struct {
	Loop    *store.Loop
	Trusted *protect.Trusted
	// Name is that of the copy's folder among the loop's workspaces.
	Name string
	// Worker is the one whose number the set-up command is given.
	Worker int
	// ForChecks says that no agent works in the copy. What is written there is then no one's work: snapshots leave
	// out untracked files, and nothing is kept.
	ForChecks bool
	// HasAgent says that an agent runs in it, if only to read.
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
	// home holds the copy's folder, and beside it what ralph knows of the copy.
	home    folder.Folder
	git     *repo.Repo
	private repo.Private
	record  record
	// scan is the latest, if no program has run since.
	scan *repo.Scan
	// checked is the turn whose work has last run in a checkout, or zero.
	checked int
	built   workspace.Built
}

// record is what ralph remembers of a copy between processes.
type record struct {
	// Ready is when the copy was complete. A copy that was never complete is made again.
	Ready time.Time `json:"ready,omitzero"`
	// At is what the last Reset put there. It is nil while a Reset is under way.
	At *loop.Checkpoint `json:"at,omitempty"`
	// Written is when that Reset ended.
	Written time.Time `json:"written,omitzero"`
	// Unused says that the copy was made ahead of time, and has had no job yet.
	Unused bool `json:"unused,omitempty"`
	// Job names the job whose work the copy holds.
	Job *jobLabel `json:"job,omitempty"`
	// InstalledFor is the tree whose dependencies the copy has, and Incomplete says that some may be missing.
	InstalledFor string `json:"installed_for,omitempty"`
	Incomplete   bool   `json:"incomplete,omitempty"`
	// Installed lists the files that the set-up has made and that git does not ignore.
	Installed []string `json:"installed,omitempty"`
	// Private lists what the latest snapshot has left out as private.
	Private leak.Privates `json:"private,omitempty"`
}

const (
	recordFile = "record.json"
	nameFile   = "name"
)

// Open returns a copy as an earlier process has left it. It makes nothing: the first Reset does.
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
	if c.git, err = project.View(string(c.Folder), c.home.Path("index")); err != nil {
		return nil, err
	}
	// Hooks may ask for the branch's name. An agent gets another, so that a plain `git push` sends nothing unchecked.
	c.private = repo.Private{Tree: c.git, Project: l.Project.Root, GitDir: c.Folder.Path(".git"), Branch: "ralph-work"}
	if spec.ForChecks && s.Branch != "" {
		c.private.Branch = s.Branch
	}
	if c.private.Setup, err = project.Setups().Load(ctx, l.SetupDir()); err != nil {
		return nil, err
	}
	if err := c.chooseMachine(); err != nil {
		return nil, err
	}
	saved, _ := c.home.Read(recordFile)
	if json.Unmarshal(saved.Data, &c.record) != nil || !folder.Exists(string(c.Folder)) {
		c.record = record{}
		return c, nil //nolint:nilerr // a copy without a record is made again
	}
	if spec.Sandbox != nil && spec.ForChecks {
		c.forgetInstalls(s) // its container lasts only as long as one run
	}
	// The project may have moved since.
	return c, c.private.Create()
}

// treeIn returns the folder in home that has a copy's files. It has the project's name, which tools such as Compose
// take for their own, and keeps it if the project is renamed.
func treeIn(home folder.Folder, project string) folder.Folder {
	name := filepath.Base(project)
	if saved, err := home.Read(nameFile); err == nil {
		name = string(saved.Data)
	}
	return folder.Folder(home.Path(filepath.Join("tree", name)))
}

func (c *Copy) exists() bool { return !c.record.Ready.IsZero() }

func (c *Copy) save() error {
	data, err := json.Marshal(c.record)
	if err != nil {
		return err
	}
	return c.home.Write(recordFile, folder.File{Data: data, Mode: 0o600})
}

func (c *Copy) notWork() (func(string) bool, error) {
	notWork, err := c.spec.Trusted.NotWork()
	installed := repo.Among(c.record.Installed)
	return func(name string) bool { return notWork(name) || installed(name) }, err
}

// latestScan lists how the files differ from the last Reset, leaving out those that are no one's work.
func (c *Copy) latestScan(ctx context.Context) (repo.Scan, error) {
	if c.scan != nil {
		return *c.scan, nil
	}
	scan, err := c.git.WorkTree().Scan(ctx)
	if err != nil {
		return scan, err
	}
	if at := c.record.At; at != nil {
		scan.Head = at.Head
		// What was added to the private index counts as tracked, even if git ignores it.
		added, dropped := c.machine.IndexChanges(ctx, at.Tree)
		isAdded := repo.Among(added)
		scan.Dirty = slices.DeleteFunc(scan.Dirty, func(d repo.Dirty) bool { return d.Untracked && isAdded(d.Path) })
		for _, name := range slices.DeleteFunc(added, repo.Among(scan.Unstorable())) {
			scan.Dirty = append(scan.Dirty, repo.Dirty{Path: name, Untracked: true, Added: true})
		}
		for _, name := range dropped {
			scan.Dirty = append(scan.Dirty, repo.Dirty{Path: name, Dropped: true})
		}
	}
	notWork, err := c.notWork()
	if err != nil {
		return scan, err
	}
	scan = scan.Without(func(d repo.Dirty) bool { return notWork(d.Path) })
	c.scan = &scan
	return scan, nil
}

// Capture stores the copy's files. Whatever was committed in the private repository counts only by its files.
func (c *Copy) Capture(ctx context.Context) (workspace.Snapshot, error) {
	if c.record.At == nil {
		return workspace.Snapshot{}, fmt.Errorf("the workspace %s holds nothing yet", c.Folder)
	}
	at := *c.record.At
	scan, err := c.latestScan(ctx)
	if err != nil {
		return workspace.Snapshot{}, err
	}
	stored := scan.Without(func(d repo.Dirty) bool { return c.spec.ForChecks && d.Untracked && !d.Added })
	if stored, err = c.withoutPrivateFiles(ctx, stored); err != nil {
		return workspace.Snapshot{}, err
	}
	now, err := c.git.WorkTree().Checkpoint(ctx, stored)
	if err != nil {
		return workspace.Snapshot{}, err
	}
	if len(stored.Dirty) == 0 {
		now.Head, now.Tree = at.Head, at.Tree
	}
	if !c.spec.ForChecks {
		ref := c.spec.Loop.Ref("worker-" + c.spec.Name)
		err = c.git.Submodules().KeepInProject(ctx, c.spec.Loop.Project.Root, ref, at, now)
	}
	snapshot := workspace.NewSnapshot(now, scan)
	snapshot.Private = c.record.Private
	return snapshot, err
}

// Built is as in [workspace.Builder].
func (c *Copy) Built() workspace.Built { return c.built }

// SetBuilt is as in [workspace.Builder].
func (c *Copy) SetBuilt(built workspace.Built) { c.built = built }

// Files is the copy's folder.
func (c *Copy) Files() folder.Folder { return c.Folder }

// IgnoredChanges lists the ignored files that programs have written in the copy since a time.
func (c *Copy) IgnoredChanges(ctx context.Context, since time.Time) ([]string, error) {
	if since.Before(c.record.Ready) {
		since = c.record.Ready
	}
	changed, err := workspace.IgnoredChanges(ctx, c.git, since)
	return filecopy.Names(slices.DeleteFunc(changed, c.isTheUsers)), err
}

// isTheUsers reports whether an item of the copy is just as the user has it, or had it when it was copied.
func (c *Copy) isTheUsers(item filecopy.Item) bool {
	return item.SameIn(c.spec.Loop.Project.Root) || item.SameIn(c.home.Path(hiddenDir))
}

// Close deletes the copy, once it has kept what only the copy has.
func (c *Copy) Close(ctx context.Context) error {
	if c.exists() && !c.spec.ForChecks {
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
