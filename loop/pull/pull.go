// Package pull offers a loop's work for review as a pull request on GitHub. It also reads the pull request's checks and
// review comments.
package pull

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"ralph/loop"
	"ralph/loop/github"
	"ralph/loop/land"
	"ralph/loop/realpath"
	"ralph/loop/repo"
	"ralph/loop/report"
	"ralph/loop/store"
)

// Result is a pull request that ralph has opened or updated.
type Result struct {
	URL string `json:"url"`
	// Updated is true if the pull request was open already.
	Updated bool `json:"updated"`
	// Branch is the branch that the pull request proposes to merge.
	Branch string `json:"branch"`
	// Each is set for a loop that has a pull request for each task, and holds all the open ones. The other fields then
	// describe the first.
	Each []Result `json:"each,omitempty"`
}

// All returns r.Each if the loop has a pull request for each task, and otherwise a list with only r.
func (r Result) All() []Result {
	if len(r.Each) > 0 {
		return r.Each
	}
	return []Result{r}
}

// String says what was done, in a line for each pull request.
func (r Result) String() string {
	var lines []string
	for _, one := range r.All() {
		verb := "Opened"
		if one.Updated {
			verb = "Updated"
		}
		lines = append(lines, verb+" the pull request "+one.URL)
	}
	return strings.Join(lines, "\n")
}

// ErrNoCommits is the error for a loop that has nothing to propose.
var ErrNoCommits = loop.Problemf("the loop has committed nothing, so there is no pull request to open").
	Fix("see why with %s", loop.TermStatus)

// Client returns a GitHub client for a loop in state s.
func Client(l *store.Loop, s loop.State) github.Client {
	return github.Client{Dir: l.Project.Root, Owner: l.ID, Limits: s.Contract.Limits, Log: l.Project.Options.Log}
}

// Public returns a [report.Public] that removes the paths of this loop's local folders from text that is to be
// published.
func Public(l *store.Loop) report.Public {
	spellings := func(dirs ...string) (all []string) {
		for _, dir := range dirs {
			all = append(all, dir, realpath.Of(dir))
		}
		return all
	}
	home, _ := os.UserHomeDir()
	return report.NewPublic(
		spellings(l.Project.Root), spellings(l.Project.Dir()), spellings(home, os.TempDir()))
}

// Open pushes the loop's work, and opens or updates its pull request. A new pull request is a draft, unless the loop
// has completed with no blocked task. If the loop has a pull request for each task, Open opens or updates each of them
// instead.
func Open(ctx context.Context, l *store.Loop, account report.Report) (Result, error) {
	release, err := lock(l).Take(ctx)
	if err != nil {
		return Result{}, err
	}
	defer release()
	s, err := l.State()
	if err != nil {
		return Result{}, err
	}
	if s.Shadow || !s.Contract.SCM.Commit || s.Tree.Head == s.Origin.Head {
		return Result{}, ErrNoCommits
	}
	git := repo.Open(l.Project.Root, l.ID)
	if s.Contract.SCM.EachTask {
		return openEach(ctx, l, s, account)
	}
	branch, from, err := headBranch(ctx, git, s)
	if err != nil {
		return Result{}, err
	}
	public := Public(l)
	return propose(ctx, l, s, branch, github.Proposal{
		Bases:   []string{git.Remotes().PullRequestBase(ctx, branch, from)},
		Title:   public.PullTitle(account),
		Draft:   account.State != loop.StatusCompleted || s.Counts().Blocked > 0,
		Section: github.Section{Name: s.ID, Text: public.PullBody(account)},
	})
}

// lock returns the lock that keeps two processes from opening the same pull request.
func lock(l *store.Loop) store.Lock { return store.Lock(filepath.Join(l.Dir(), "github.lock")) }

// headBranch returns the branch to push, and the branch that the work came from. If the work is on a branch that the
// team shares, or on no branch, headBranch puts it on the loop's own branch.
func headBranch(ctx context.Context, git *repo.Repo, s loop.State) (head, from string, err error) {
	remotes, work := git.Remotes(), s.WorkBranch()
	from = cmp.Or(s.From, s.Branch)
	switch {
	case work == "" || git.Refs().Resolve(ctx, "refs/heads/"+work) == "":
	case repo.IsTeamBranch(work) || remotes.IsDefault(ctx, work):
		from = work
	default:
		return work, from, nil
	}
	own := "ralph/" + s.ID
	// The loop's branch is left alone if it has been pushed and already contains the loop's work. It may have commits
	// from reviewers, which moving it would drop.
	if remotes.IsPushed(ctx, own) && git.History().Descends(ctx, "refs/heads/"+own, s.Tree.Head) {
		return own, from, nil
	}
	return own, from, git.Branches().Move(ctx, own, s.Tree.Head)
}

// propose pushes a branch, and opens or updates its pull request.
func propose(ctx context.Context, l *store.Loop, s loop.State, branch string, p github.Proposal) (Result, error) {
	if err := Push(ctx, l, branch); err != nil {
		return Result{}, err
	}
	p.Head = repo.Open(l.Project.Root, l.ID).Remotes().PullRequestHead(ctx, branch)
	address, updated, err := Client(l, s).Propose(ctx, p)
	if err != nil {
		return Result{}, loop.Errorf("%s was pushed, but %v", branch, err)
	}
	result := Result{URL: address, Updated: updated, Branch: branch}
	l.Note(loop.Note{Text: result.String()})
	return result, nil
}

// Push pushes a branch. If the branch is one of ralph's own, Push first pulls the commits that people have added to it
// on GitHub.
func Push(ctx context.Context, l *store.Loop, branch string) error {
	if strings.HasPrefix(branch, "ralph/") {
		repo.Open(l.Project.Root, l.ID).Remotes().Pull(ctx, branch)
	}
	if err := (land.Publisher{Loop: l}).Push(ctx, branch); err != nil {
		return loop.Errorf("the push of %s failed, and its commits are still here: %v", branch, err)
	}
	return nil
}
