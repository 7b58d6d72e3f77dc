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

// commit is a commit that has been made, on no branch yet.
type commit struct {
	id string
	// unchecked says that a hook has put something into it that the gates have not seen.
	unchecked bool
}

// committer makes the commit of a candidate.
type committer struct {
	queue *Queue
	state loop.State
}

func (q *Queue) committer(s loop.State) committer { return committer{q, s} }

// commit commits a candidate with the task files. It returns the parent if there is nothing to commit.
// If a hook tidies the list, files becomes the tidied one.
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
		// The hook has refused because it had to tidy the list, as hooks that mend white space do.
	}
}

// commitTimeout is how long the repository's hooks may take, as for a gate.
const commitTimeout = 30 * time.Minute

func (m committer) commitWithHooks(ctx context.Context, request Request, wanted repo.Commit, files *protect.TaskFiles) (commit, *Setback, error) {
	q, c := m.queue, request.Candidate
	ws, release, err := q.checkouts.Take(ctx, request.Judgement.Turn.Worker, c.Checkout())
	if err != nil {
		return commit{}, nil, err
	}
	defer release()
	// In the user's own folder no tick may stand before its commit does.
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
	rewrites, err := q.Rewrites(ctx, c, after.Checkpoint)
	if err != nil || len(rewrites) > 0 && request.HooksMayRewrite {
		return commit{}, &Setback{Rewrites: rewrites}, err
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

// runHooks has a workspace make the commit. It returns the commit, or else the hooks' refusal.
func (m committer) runHooks(ctx context.Context, ws workspace.Workspace, wanted repo.Commit) (string, *loop.GateResult, error) {
	tooSlow := &repo.Error{Command: "git commit", Output: "It did not end in " + loop.Duration(commitTimeout) + "."}
	ctx, cancel := context.WithTimeoutCause(ctx, commitTimeout, tooSlow)
	defer cancel()
	id, err := ws.Commit(ctx, wanted)
	if failed, ok := errors.AsType[*repo.Error](err); ok && failed.Command == "git commit" && !failed.DiskFull() {
		limit := cmp.Or(m.state.Contract.Style.OutputChars, loop.MaxMessage)
		return "", new(Refusal("git commit", loop.Excerpt(failed.Output, limit))), nil
	}
	return id, nil, err
}

// inspect looks at what the hooks have put into a commit beyond what was wanted.
func (m committer) inspect(ctx context.Context, wanted repo.Commit, id string, files protect.TaskFiles) (commit, *Setback, error) {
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
		return commit{}, &Setback{Refusal: new(Refusal("git commit", "A hook changed a protected file: "+loop.Abbreviate(names)))}, nil
	}
	// A hook that runs after the commit may have added a commit of its own. The work still lands as one.
	if made.Parent != wanted.Parent {
		wanted.Tree = id
		id, err = git.Commits().Create(ctx, wanted)
	}
	return commit{id, len(names) > 0}, nil, err
}
