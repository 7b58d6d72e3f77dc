package land

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// commit is a commit that has been made but is on no branch yet.
type commit struct {
	id string
	// unchecked says that a git hook has added changes to the commit, and that the gates have not run on those changes.
	unchecked bool
}

// committer makes the commit of a candidate.
type committer struct {
	queue *Queue
	state loop.State
}

func (q *Queue) committer(s loop.State) committer { return committer{q, s} }

// commit commits a candidate together with the task files. If there is nothing to commit, it returns the candidate's
// parent commit. If a hook reformats the list, `files` is updated to the reformatted version.
func (m committer) commit(ctx context.Context, request Request, files *protect.TaskFiles) (commit, *Setback, error) {
	git, c := m.queue.git, request.Candidate
	setup, err := git.Setups().Load(ctx, m.queue.loop.SetupDir())
	if err != nil {
		return commit{}, nil, err
	}
	for tries := 1; ; tries++ {
		ticks, err := taskFileChanges(ctx, git, c.Commit, *files)
		if err != nil || len(ticks) == 0 && c.Commit == c.Work.Head {
			return commit{id: c.Work.Head}, nil, err
		}
		wanted := repo.Commit{Parent: c.Work.Head, Message: request.Judgement.CommitMessage()}
		if wanted.Tree, err = git.Trees().Apply(ctx, c.Commit, ticks); err != nil {
			return commit{}, nil, err
		}
		if !setup.Hooked || !m.state.Contract.SCM.Commit {
			id, err := git.Commits().Create(ctx, wanted)
			return commit{id: id}, nil, err
		}
		list := files.List
		made, setback, err := m.commitWithHooks(ctx, request, wanted, files)
		if err != nil || setback == nil || setback.Refusal == nil || files.List == list || tries > 1 {
			return made, setback, err
		}
		// A hook has reformatted the list and refused the commit, as hooks that fix white space do. So try once more.
	}
}

// commitTimeout is how long a commit may take, including the repository's hooks. Hooks get as much time as a gate.
const commitTimeout = 30 * time.Minute

func (m committer) commitWithHooks(
	ctx context.Context, request Request, wanted repo.Commit, files *protect.TaskFiles,
) (commit, *Setback, error) {
	q, c := m.queue, request.Candidate
	ws, release, err := q.checkouts.Take(ctx, request.Judgement.Turn.Worker, c.Checkout())
	if err != nil {
		return commit{}, nil, err
	}
	defer release()
	// The ticked task files are written into the workspace only if it is a copy of the project. In the user's own
	// folder, a tick must not appear before its commit exists.
	isCopy := ws.Files() != q.project.Files()
	if isCopy {
		if _, err := ws.Install(ctx, workspace.ForBase); err != nil {
			return commit{}, nil, err
		}
		if err := files.Write(ws.Files(), files.Names()); err != nil {
			return commit{}, nil, err
		}
	}
	id, refusal, err := m.runHooks(ctx, ws, wanted)
	if err != nil {
		return commit{}, nil, err
	}
	after, err := ws.Capture(ctx)
	if err != nil {
		return commit{}, nil, err
	}
	rewrites, err := q.Builder.Rewrites(ctx, c, after.Checkpoint)
	if err != nil {
		return commit{}, nil, err
	}
	if len(rewrites) > 0 && request.HooksMayRewrite {
		return commit{}, &Setback{Rewrites: rewrites}, nil
	}
	if isCopy && files.Goal.List != "" {
		if edit := files.List.Reconcile(ws.Files(), ""); len(edit.Illegal) == 0 {
			files.List = edit.Kept
		}
	}
	if refusal != nil {
		return commit{}, &Setback{Refusal: refusal, Cause: explain(*refusal, c.Touched.Paths())}, nil
	}
	return m.inspect(ctx, wanted, id, *files)
}

// runHooks makes the commit in a workspace, with the repository's hooks. It returns the commit or the hooks' refusal.
func (m committer) runHooks(
	ctx context.Context, ws workspace.Workspace, wanted repo.Commit,
) (string, *loop.GateResult, error) {
	tooSlow := &repo.Error{Command: "git commit", Output: "It did not end in " + loop.Duration(commitTimeout) + "."}
	ctx, cancel := context.WithTimeoutCause(ctx, commitTimeout, tooSlow)
	defer cancel()
	id, err := ws.Commit(ctx, wanted)
	if failed, ok := errors.AsType[*repo.Error](err); ok && failed.Command == "git commit" && !failed.DiskFull() {
		limit := cmp.Or(m.state.Contract.Style.OutputChars, loop.MaxMessage)
		return "", FailedCommit(loop.Excerpt(failed.Output, limit)), nil
	}
	return id, nil, err
}

// inspect checks what git's hooks have added to the commit `id`, and returns the commit that is to land. It refuses the
// commit if a hook has changed a protected file.
func (m committer) inspect(
	ctx context.Context, wanted repo.Commit, id string, files protect.TaskFiles,
) (commit, *Setback, error) {
	git := m.queue.git
	made, err := git.Commits().Read(ctx, id)
	if err != nil {
		return commit{}, nil, err
	}
	added, err := git.Diff(ctx, wanted.Tree, id)
	if err != nil {
		return commit{}, nil, err
	}
	names := added.Without(files.Holds).Paths()
	if slices.ContainsFunc(names, protect.Matcher(m.state.Contract)) {
		details := "It changed " + loop.Abbreviate(names) + "."
		refusal := Refusal("git commit", "a git hook changed a protected file", details)
		return commit{}, &Setback{Refusal: refusal}, nil
	}
	// A hook that runs after the commit may have added a commit of its own. In that case ralph's commit and the hook's
	// commit are squashed into one.
	if made.Parent != wanted.Parent {
		wanted.Tree = id
		id, err = git.Commits().Create(ctx, wanted)
	}
	return commit{id, len(names) > 0}, nil, err
}
