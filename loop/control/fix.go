package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/draft"
	"ralph/loop/pull"
	"ralph/loop/repo"
	"ralph/loop/report"
)

const (
	maxFixRounds = 3
	// checksPoll is how often ralph polls the checks of a pull request, unless the user has set another interval.
	checksPoll = 15 * time.Second
)

// Fixer fixes the failed checks and addresses the review comments of a loop's pull requests. It works in rounds. Each
// round is a new loop on the pull request's branch, and counts against the limits of the loop that opened the pull
// request. A Fixer never merges, approves or forces a push.
type Fixer struct {
	// Sources holds the user's settings for this command, whose flags may raise the loop's limits.
	Sources config.Sources
	// Run starts a new loop, and drives it to its end.
	Run func(ctx context.Context, d draft.Draft) (loop.State, error)
	// Tell receives the progress messages.
	Tell func(text string)
}

// Fixed describes how the work on one pull request has ended.
type Fixed struct {
	URL string `json:"url"`
	// State is [loop.StatusCompleted] if at least one of the pull request's checks has passed and ralph has nothing
	// left to fix. Any other status says why the work stopped.
	State  loop.Status `json:"state"`
	Reason string      `json:"reason"`
	Rounds int         `json:"rounds"`
}

// Fix opens or updates each of the loop's pull requests, and works on it until it is green or ralph can do no more.
func (f Fixer) Fix(ctx context.Context, l *Loop) ([]Fixed, error) {
	if err := refuseAgent(l.project, "publish work"); err != nil {
		return nil, err
	}
	if err := l.project.Recover(ctx); err != nil {
		return nil, err
	}
	l, err := proposer(l)
	if err != nil {
		return nil, err
	}
	s, err := l.Status()
	if err != nil {
		return nil, err
	}
	if s.Status.Live() {
		return nil, loop.Problemf("loop %s is still %s", s.ID, s.Status).Fix("wait for its end, or use `ralph stop`")
	}
	settings, err := l.Settings(f.Sources)
	if err != nil {
		return nil, err
	}
	s.Contract.Limits = settings.LimitsOver(s.Contract.Limits)
	opened, err := l.PullRequest(ctx)
	if err != nil {
		return nil, err
	}
	var all []Fixed
	for _, one := range opened.All() {
		git := repo.Open(l.project.Root, l.ID)
		m := pullRequestFix{Fixer: f, loop: l, state: s, settings: settings, pull: one, git: git}
		fixed, err := m.run(ctx)
		if err != nil {
			return all, err
		}
		all = append(all, fixed)
		if fixed.State == loop.StatusInterrupted || fixed.State == loop.StatusStopped {
			break
		}
	}
	return all, nil
}

// pullRequestFix is the work on one pull request. It stores nothing of its own, because GitHub and the journals say
// what is left to do. So it can be killed at any step and run again.
type pullRequestFix struct {
	Fixer
	// loop is the loop that opened the pull request.
	loop     *Loop
	state    loop.State
	settings config.Settings
	pull     pull.Result
	git      *repo.Repo
	review   pull.Review
}

func (m pullRequestFix) run(ctx context.Context) (fixed Fixed, err error) {
	head := m.git.Remotes().PullRequestHead(ctx, m.pull.Branch)
	if m.review, err = pull.OpenReview(ctx, pull.Client(m.loop.Loop, m.state), head); err != nil {
		return fixed, err
	}
	// The variable `last` is how the latest round ended, and `checked` is the commit at which that round began.
	var last loop.End
	var checked string
	for fixed.URL = m.pull.URL; ; fixed.Rounds++ {
		tip, err := m.deliver(ctx, last)
		if err != nil {
			return fixed, err
		}
		if !slices.Contains([]loop.Status{"", loop.StatusCompleted, loop.StatusBlocked}, last.Status) {
			return fixed.as(last.Status, last.Reason), nil
		}
		found, err := m.look(ctx, tip)
		switch {
		case err != nil:
			return fixed, err
		case len(found.Tasks) == 0:
			return fixed.as(found.Verdict()), nil
		case tip == checked && (last.Status == loop.StatusBlocked || len(found.Requests) == 0):
			return fixed.as(loop.StatusBlocked, report.Join(": ", "the last round changed nothing", last.Reason)), nil
		case fixed.Rounds == maxFixRounds:
			return fixed.as(loop.StatusLimit, "three rounds have left "+found.String()), nil
		}
		limits, spent := limitsLeft(m.state, fixLoops(m.loop))
		if spent != "" {
			return fixed.as(loop.StatusLimit, spent+", which leaves "+found.String()), nil
		}
		d, err := m.draft(ctx, found.Tasks, limits)
		if err != nil {
			return fixed, err
		}
		m.Tell(fmt.Sprintf("Round %d of %d: %s", fixed.Rounds+1, maxFixRounds, found.String()))
		ended, err := m.Run(ctx, d)
		if err != nil {
			return fixed, err
		}
		last, checked = ended.End, tip
	}
}

func (f Fixed) as(status loop.Status, reason string) Fixed {
	f.State, f.Reason = status, reason
	return f
}

// deliver pushes the commits that the rounds of fixes have landed so far, and then replies to the review comments that
// those rounds have dealt with. It returns the branch's latest commit.
func (m pullRequestFix) deliver(ctx context.Context, last loop.End) (string, error) {
	if last.Status == loop.StatusInterrupted {
		return "", nil
	}
	ref, rounds := "refs/heads/"+m.pull.Branch, m.rounds()
	for _, s := range rounds {
		// A round of fixes leaves its work on a separate branch if it was sandboxed, or if the user's checkout could
		// not be updated. Fast-forward the pull request's branch to any such work.
		isAhead := s.Tree.Head != "" && !m.git.History().Descends(ctx, ref, s.Tree.Head)
		if !isAhead || !m.git.History().Descends(ctx, s.Tree.Head, ref) || s.Discarded {
			continue
		}
		if err := m.git.Branches().FastForward(ctx, m.pull.Branch, s.Tree.Head); err != nil {
			return "", loop.Problemf("%s is checked out, and lacks the fixes on %s", m.pull.Branch, s.WorkBranch()).
				Fix("run `ralph merge --loop %s`, and then this again", s.ID)
		}
	}
	if err := pull.Push(ctx, m.loop.Loop, m.pull.Branch); err != nil {
		return "", err
	}
	tip := m.git.Refs().Resolve(ctx, ref)
	if len(rounds) == 0 {
		return tip, nil
	}
	return tip, m.reply(ctx, tip, rounds)
}

func (m pullRequestFix) reply(ctx context.Context, tip string, rounds []loop.State) error {
	done := map[string]report.Work{}
	for _, s := range rounds {
		account, err := m.loop.project.newLoop(m.loop.project.Unshared(s.ID)).Report()
		if err != nil {
			return err
		}
		for _, w := range account.Work {
			isLanded := w.Standing == report.Closed || w.Standing == report.Provisional
			if w.Standing == report.Stuck || isLanded && m.git.History().Descends(ctx, tip, w.Commit) {
				done[w.ID] = w
			}
		}
	}
	comments, err := m.review.Comments(ctx)
	for _, request := range comments.Requests {
		if work, ok := done[request.Task.ID]; ok && err == nil {
			err = m.review.Reply(ctx, request, work, pull.Public(m.loop.Loop))
		}
	}
	return err
}

// rounds returns the loops that have worked on this pull request, the oldest first.
func (m pullRequestFix) rounds() []loop.State {
	return slices.DeleteFunc(fixLoops(m.loop), func(s loop.State) bool { return s.Contract.Goal.List != m.list() })
}

func (m pullRequestFix) list() string { return loop.ImportedList(m.pull.URL) }

func (m pullRequestFix) look(ctx context.Context, tip string) (found pull.Findings, err error) {
	m.Tell(fmt.Sprintf("Waiting for the checks on %s of %s", report.Short(tip), m.pull.URL))
	return m.review.Await(ctx, tip, cmp.Or(m.state.Contract.Limits.Poll, checksPoll))
}
