package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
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
		// What is committed must be what the gates saw, whoever changed it while the critic read.
		if stale, err := l.changedSince(ctx, t); err != nil {
			return err
		} else if stale {
			if err := l.gather(ctx, t, b); err != nil {
				return err
			}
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
	if last := t.worker().Job.Last; err == nil && j.Repeats && !last.Repeats {
		l.Note(loop.Note{Text: fmt.Sprintf("The agent repeats itself on %q: it ended two iterations with the same words.", j.Turn.Title), Warning: true, Task: j.Turn.Task})
	}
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
