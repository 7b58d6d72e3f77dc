package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/repo"
)

// judge weighs the turn of a worker whose agent has ended, and acts on the
// judgement. Every driver comes here. It can be repeated after a crash, and it
// records no judgement while the claim waits for the critic.
func (l *Loop) judge(ctx context.Context, b bench) error {
	if err := l.guard(b, true); err != nil {
		return err
	}
	s, err := l.State()
	if err != nil {
		return err
	}
	t := &trial{state: s}
	if t.books, err = l.books(s); err != nil {
		return err
	}
	if err := l.gather(ctx, t, b); err != nil {
		return err
	}
	j := t.judgement()
	if j.Outcome == loop.AskCritic {
		if t.evidence.Critique, err = l.critique(ctx, t, j); err != nil || t.evidence.Critique == nil {
			return err
		}
		j = t.judgement()
	}
	if j.Outcome.Lands() {
		var refused *refusal
		if err := l.land(ctx, t, j); !errors.As(err, &refused) {
			return err
		}
		t.evidence.Gates = append(slices.Clone(t.evidence.Gates), refused.gates...)
		j = t.judgement()
	}
	return l.conclude(ctx, t, j)
}

// trial is a turn on its way to a judgement.
type trial struct {
	state    loop.State
	books    bookkeeping
	work     *work
	evidence loop.Evidence
}

func (t *trial) worker() loop.Worker { return t.state.Workers[t.work.worker] }

func (t *trial) task() loop.Task { return t.state.Task(t.books.list.Tasks, t.worker().Turn.Task) }

func (t *trial) judgement() loop.Judgement {
	j := t.state.Judge(t.work.worker, t.books.list.Tasks, t.evidence)
	j.Helpers = helpersAmong(t.state, t.work.touched)
	return j
}

// gather runs the gates and looks at the tree.
func (l *Loop) gather(ctx context.Context, t *trial, b bench) (err error) {
	w, ev := t.state.Workers[b.worker], &t.evidence
	task := t.state.Task(t.books.list.Tasks, w.Turn.Task)
	ev.Claimed, ev.Gates = w.Run.Claimed || w.Claim != nil, t.state.Gates
	var scan repo.Scan
	var gatesStarted time.Time
	// Gates that delete what mend has put back would do so every time, so they get one second run at most.
	for runs, again := 0, true; again && runs < 2; runs++ {
		if gatesStarted = time.Now(); gaveUp(t.state, task) == "" {
			if ev.Gates, err = l.runGates(ctx, t.state, b, *w.Turn, t.books.list); err != nil {
				return err
			}
		}
		if scan, again, err = l.mend(ctx, t.state, b); err != nil {
			return err
		}
	}
	// A cancel may have ended the turn meanwhile, and a person may have skipped the task.
	if t.state, err = l.State(); err != nil {
		return err
	} else if !t.state.Status.Live() {
		return &EndError{t.state.End}
	}
	if t.work, err = l.examine(ctx, t.state, b, scan); err != nil {
		return err
	}
	ev.GaveUp, ev.Changed, ev.Touched = gaveUp(t.state, task), t.work.changed, t.work.byAgent(gatesStarted)
	if ev.Concerns, err = t.work.concerns(ctx, t.state.Contract.Gates); err != nil {
		return err
	}
	ev.Concerns = append(ev.Concerns, w.Job.GateConcerns(ev.Gates)...)
	return l.applyPreset(ctx, t)
}

// gaveUp says why a task is not to be worked on any longer, if it is not.
func gaveUp(s loop.State, task loop.Task) string {
	switch {
	case s.IsAside(task.ID):
		return "it was skipped"
	case task.Mark == loop.Blocked:
		return "the agent marked it blocked: " + cmp.Or(loop.Headline(task.Notes), "it gave no reason")
	case task.Mark != loop.Open:
		return "it is no longer open in the list"
	}
	return ""
}

// conclude records a judgement that closes no task.
func (l *Loop) conclude(ctx context.Context, t *trial, j loop.Judgement) (err error) {
	interim := len(t.state.Contract.SCM.Tasks) > 0 && j.Outcome == loop.Progressed && loop.AllGreen(j.Gates) && !t.work.isolated
	if interim {
		var refused *refusal
		if err := l.land(ctx, t, j); !errors.As(err, &refused) {
			return err
		}
		j.Gates = append(slices.Clone(j.Gates), refused.gates...)
	}
	if j.Tree, err = t.work.checkpoint(ctx); err != nil {
		return err
	}
	if err := t.work.measure(ctx, &j); err != nil {
		return err
	}
	err = l.atMain(ctx, t.work.worker, func(main bench) error {
		return l.withFiles(func() error {
			entry, err := l.enter(main, &j, nil)
			if err == nil {
				err = entry.write(main.root, entry.changed)
			}
			if err != nil {
				return err
			}
			return l.settle(loop.Event{Judged: &j})
		})
	})
	if err == nil && j.Outcome == loop.SetAside && j.GaveUp == "" && j.Turn.Task != loop.ReviewTask {
		l.learnFrom(j, t.worker().Job)
	}
	return err
}

// learnFrom records a guardrail for a task that is set aside.
func (l *Loop) learnFrom(j loop.Judgement, job loop.Job) {
	var tried []string
	for _, attempt := range job.Tried {
		if attempt.Summary != "" && !slices.Contains(tried, attempt.Summary) {
			tried = append(tried, attempt.Summary)
		}
	}
	instruction := fmt.Sprintf("An earlier try %s. Find the cause before you change anything, and take another approach.", strings.Replace(j.Reason, "not finished", "was not finished", 1))
	if len(tried) > 0 {
		instruction += " Already tried: " + strings.Join(tried, "; ")
	}
	_, err := l.project.Learn(loop.Guardrail{
		Title: "Stuck on " + loop.Headline(j.Turn.Title), Trigger: "Working on " + loop.Headline(j.Turn.Title),
		Instruction: loop.Excerpt(instruction, 1500),
	})
	if err != nil {
		l.warn("No guardrail was recorded: " + err.Error())
	}
}
