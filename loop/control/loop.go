package control

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/land"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/report"
	"ralph/loop/secret"
	"ralph/loop/store"
	"ralph/loop/tasks"
	"ralph/loop/turn"
	"ralph/loop/workspace"
)

// Loop is one loop of a project. It is safe for concurrent use.
type Loop struct {
	*store.Loop
	// PreTool returns the command line of the hook that a backend runs before each tool call. It may be nil. A driver
	// sets it before the driver's first step.
	PreTool func(backend string) []string

	project *Project
	trusted *protect.Trusted

	// release frees the drive lock, if this handle holds it.
	release func()

	mu    sync.Mutex
	built *parts
	// sandbox is set while this process drives a sandboxed loop. The field `restarted` says that the sandboxed loop had
	// ended, and that this process has resumed it.
	sandbox   workspace.Sandbox
	restarted bool
	// onErrand says that this process drives a loop that has ended, only to carry out an errand.
	onErrand bool

	follower     follower
	taskBrancher taskBrancher
	// github is set while a runner drives a loop that has issues or pull requests.
	github *githubSync
}

func (p *Project) newLoop(stored *store.Loop) *Loop {
	return &Loop{Loop: stored, project: p, trusted: protect.NewTrusted(stored)}
}

// drive waits for the drive lock, and returns a new handle that holds it.
func (l *Loop) drive(ctx context.Context) (*Loop, error) {
	release, err := l.TakeDrive(ctx)
	if err != nil {
		return nil, err
	}
	return &Loop{Loop: l.Loop, project: l.project, trusted: l.trusted, release: release}, nil
}

// probeGrace is how long tryToDrive waits for the drive lock. A process that only reads the loop's status also takes
// that lock for a moment, and must not be mistaken for a driver.
const probeGrace = 300 * time.Millisecond

// CleanupGrace is how long a sandboxed loop that has ended may take to remove its containers.
const CleanupGrace = 30 * time.Second

// tryToDrive is like drive, but returns an [*ActiveError] instead of waiting for another driver.
func (l *Loop) tryToDrive(ctx context.Context) (*Loop, error) {
	wait := probeGrace
	if s, _ := l.State(); s.Contract.Sandboxed && !s.Status.Live() {
		wait = CleanupGrace
	}
	grace, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	driving, err := l.drive(grace)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		s, _ := l.State()
		return nil, Active(s)
	}
	return driving, err
}

// Close releases the drive lock.
func (l *Loop) Close() {
	if l.release != nil {
		// The error is ignored, because a caller that needs to know about a failed sync has already synced the journal
		// itself.
		_ = l.Journal.Sync()
		l.release()
		l.release = nil
	}
}

func (l *Loop) caller() turn.Caller {
	return turn.Caller{Loop: l.Loop, OnAgent: l.project.onAgent, PreTool: l.preTool}
}

func (l *Loop) preTool(backend string) []string {
	if l.PreTool == nil {
		return nil
	}
	return l.PreTool(backend)
}

// Status returns the loop's state as people should see it. A loop whose runner has died shows as interrupted. An ended
// loop shows as merged if the user's branch has its work by now.
func (l *Loop) Status() (loop.State, error) {
	s, err := l.Loop.Status()
	isClone := s.Contract.KeepsOwnBranch() && s.Tree.Head != s.Origin.Head
	if err != nil || s.Discarded || !isClone && (s.Unmerged == "" || s.Status.Live()) {
		return s, err
	}
	usersBranch := "HEAD"
	if !isClone && s.Branch != "" {
		usersBranch = "refs/heads/" + s.Branch
	}
	ctx, git := context.Background(), repo.Open(l.project.Root, l.ID)
	switch {
	case git.History().Descends(ctx, usersBranch, s.Tree.Head), land.HasWorkOf(ctx, git, usersBranch, s):
		s.Unmerged = ""
	case isClone:
		s.Unmerged = loop.NotMerged
	case git.Refs().Resolve(ctx, "refs/heads/"+s.OwnBranch()) == "":
		s.Unmerged = "that branch was deleted, and the work is still at " + l.Ref("tip")
	}
	return s, nil
}

// List returns the trusted copy of the loop's task list, which is empty if it has none.
func (l *Loop) List(s loop.State) (*tasks.List, error) { return l.trusted.List(s) }

// Report returns an account of the loop so far.
func (l *Loop) Report() (report.Report, error) { return l.reportOf(l.Events()) }

func (l *Loop) reportOf(events iter.Seq2[loop.Event, error]) (report.Report, error) {
	s, err := l.Status()
	if err != nil {
		return report.Report{}, err
	}
	list, err := l.List(s)
	if err != nil {
		// The report is made without the task list, because the journal alone gives most of it.
		list = &tasks.List{}
	}
	account, err := report.Build(secret.Masked(l.project.Secrets(), s), events, list.Tasks, list.Manual)
	for _, omission := range list.Omissions() {
		isDropped := func(w report.Work) bool { return w.Standing == report.Dropped && w.Title == omission.Text }
		if !slices.Contains(list.Manual, omission.Text) && !slices.ContainsFunc(account.Work, isDropped) {
			account.LeftOut = append(account.LeftOut, omission.String())
		}
	}
	return secret.Masked(l.project.Secrets(), account), err
}
