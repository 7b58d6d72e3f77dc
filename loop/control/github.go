package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/issues"
	"ralph/loop/pull"
	"ralph/loop/report"
)

const (
	// githubPoll is how often a loop polls its issues on GitHub, unless the user has set another interval.
	githubPoll = time.Minute
	// finalSyncTimeout is how long a loop that has ended still tries to reach GitHub.
	finalSyncTimeout = 5 * time.Minute
)

// githubSync keeps the issues and pull requests on GitHub in step with a loop that a runner drives. It reads GitHub's
// state before each change, so everything that it does can be repeated after a crash. The loop's work is safe without
// it, so a failure is only a warning.
type githubSync struct {
	loop *Loop

	mu sync.Mutex
	// source reads the loop's issues. It is nil until visitIssues has first asked gh which repository the issues are
	// in.
	source *issues.Source
	// proposed is the set of commits for which a task's pull request has already been opened or updated.
	proposed map[string]bool
	// told holds the warnings that have been given, so that none is repeated.
	told map[string]bool
	// concluded is the loop's status and reason at the last time that conclude made the final updates on GitHub. The
	// field `turns` is how many turns the loop had taken by then.
	concluded loop.End
	turns     int
}

// SyncWithGitHub starts keeping GitHub up to date with the loop, if the contract asks for issues or pull requests. Call
// it before the runner starts, and call leave after the runner has ended.
func (l *Loop) SyncWithGitHub(ctx context.Context) (leave func()) {
	// The error is ignored, because the runner reports a journal that cannot be read.
	s, _ := l.State()
	if c := s.Contract; c.Goal.Issues.IsZero() && !c.SCM.Proposes() {
		return func() {}
	}
	a := &githubSync{loop: l, proposed: map[string]bool{}, told: map[string]bool{}}
	l.github = a
	// A resumed loop reads its issues again, because their text may have changed. A new loop has just read them.
	if s.Baselined {
		a.visit(ctx)
	}
	running, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { a.watch(running, s) })
	return func() {
		stop()
		watching.Wait()
		// Make the last updates on GitHub here too. [Loop.Step] usually makes them, but not if a cancel or the time
		// limit ends the loop. If a signal has interrupted the loop, the updates are skipped.
		if s, err := l.State(); err == nil && s.Status != loop.StatusInterrupted {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalSyncTimeout)
			defer cancel()
			a.conclude(ctx, s.Turns, s.End)
		}
	}
}

// watch updates GitHub at intervals, and whenever the loop has something new to report.
func (a *githubSync) watch(ctx context.Context, seen loop.State) {
	var branches int64
	poll, isDue := time.Tick(cmp.Or(seen.Contract.Limits.Poll, githubPoll)), false
	for ctx.Err() == nil {
		changed := a.loop.Project.Changed()
		s, _ := a.loop.State()
		made := a.loop.taskBrancher.made.Load()
		a.mu.Lock()
		if isDue || len(s.Aside) > 0 && !slices.Equal(s.Aside, seen.Aside) {
			a.visit(ctx)
		}
		if made != branches {
			a.proposeEach(ctx)
		}
		a.mu.Unlock()
		seen, branches, isDue = s, made, false
		select {
		case <-ctx.Done():
		case <-changed:
		case <-poll:
			isDue = true
		}
	}
}

// conclude makes the last updates on GitHub for a loop that is about to end, and reports whether it tried to. It does
// nothing if the receiver is nil, or if it has already run for the same status and number of turns.
//
// [Loop.Step] calls it before recording the loop's end. So after a crash, the user can finish the updates by running
// the same command again.
func (a *githubSync) conclude(ctx context.Context, turns int, end loop.End) bool {
	if a == nil {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	s, err := a.loop.State()
	if err != nil || a.concluded.Status == end.Status && a.turns == turns {
		return false
	}
	if len(s.Aside) > 0 {
		a.visit(ctx)
	}
	a.proposeEach(ctx)
	if s.Contract.SCM.PullRequest && !end.Unfinished && end.Status != loop.StatusStopped {
		a.proposeAll(ctx, end.Status)
	}
	if ctx.Err() == nil {
		a.concluded, a.turns = end, turns
	}
	return true
}

// proposeAll opens or updates the single pull request of a loop that is ending.
func (a *githubSync) proposeAll(ctx context.Context, status loop.Status) {
	account, err := accountToPublish(a.loop)
	if err == nil {
		account.State = status
		_, err = pull.Open(ctx, a.loop.Loop, account)
	}
	if errors.Is(err, pull.ErrNoCommits) {
		a.loop.Note(loop.Note{Text: "No pull request was opened, because nothing was committed."})
	} else if err != nil {
		a.warnOfPullRequest(err)
	}
}

// proposeEach opens or updates the pull request of each task whose branch is new or has moved.
func (a *githubSync) proposeEach(ctx context.Context) {
	s, err := a.loop.State()
	if err != nil || !s.Contract.SCM.EachTask {
		return
	}
	account, err := accountToPublish(a.loop)
	if err == nil {
		err = pull.OpenNew(ctx, a.loop.Loop, account, a.proposed)
	}
	if err != nil && ctx.Err() == nil {
		a.warnOfPullRequest(err)
	}
}

func (a *githubSync) warnOfPullRequest(err error) {
	a.warn(report.Capital(err.Error()) + ". To try again, run `ralph pr`.")
}

func (a *githubSync) warn(text string) {
	if !a.told[text] {
		a.told[text] = true
		a.loop.Warn(text)
	}
}

func (a *githubSync) visit(ctx context.Context) {
	if err := a.visitIssues(ctx); err != nil && ctx.Err() == nil {
		a.warn("The loop is not in step with its issues: " + err.Error())
	}
}

// visitIssues posts the questions of the tasks that are set aside. While the loop is live, it also reads the answers,
// and any issues that are new or have changed.
func (a *githubSync) visitIssues(ctx context.Context) error {
	l := a.loop
	s, files, err := l.trusted.Current()
	if err != nil || s.Contract.Goal.Issues.IsZero() {
		return err
	}
	history, err := issues.ReadHistory(l.ID, l.Events())
	if err != nil {
		return err
	}
	if a.source == nil {
		source, err := issues.Open(ctx, pull.Client(l.Loop, s), s.Contract.Goal.Issues)
		if err != nil {
			return err
		}
		a.source = &source
	}
	all, err := a.source.Fetch(ctx, func(id string) bool {
		_, isKnown := loop.Find(files.List.Tasks, id)
		return isKnown
	})
	if err != nil {
		return err
	}
	if s.Status.Live() {
		leftOut, err := refreshIssues(l, all)
		if err != nil {
			return err
		}
		for _, sentence := range leftOut {
			a.warn(sentence)
		}
	}
	var errs []error
	for _, aside := range s.Aside {
		if i := slices.IndexFunc(all, func(issue issues.Issue) bool { return issue.ID() == aside.Task }); i >= 0 {
			errs = append(errs, a.ask(ctx, all[i], aside, history))
		}
	}
	return errors.Join(errs...)
}

func (a *githubSync) ask(ctx context.Context, issue issues.Issue, aside loop.Aside, history issues.History) error {
	l := a.loop
	answer, err := a.source.Ask(ctx, issue, aside, history, pull.Public(l.Loop))
	if err != nil || answer == "" {
		return err
	}
	s, err := l.State()
	if err != nil || !s.Status.Live() || !slices.Contains(s.Aside, aside) {
		return err
	}
	list, err := l.project.Tasks(l.ID, s.Contract.Goal.List, "")
	if err != nil {
		return err
	}
	return list.Answer(ctx, aside.Task, answer)
}
