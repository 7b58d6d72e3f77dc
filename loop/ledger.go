package loop

import (
	"iter"
	"slices"
)

// Span is a change: the difference between two git commits or trees. An empty From is the empty tree.
type Span struct {
	From string `json:"from,omitempty"`
	To   string `json:"to"`
}

// Reversed returns the change that takes this one back.
func (s Span) Reversed() Span { return Span{From: s.To, To: s.From} }

// Ledger says where in git the work on each of a loop's tasks is. Unlike a [State], a Ledger grows as the loop's
// journal grows.
type Ledger struct {
	// State is the loop after its last event.
	State State
	// HasOthersChanges says that the loop's tree includes changes that no task has made, such as a person's edits.
	HasOthersChanges bool

	tasks map[string]*TaskWork
	// commits holds the ids of the commits that ralph itself has made.
	commits map[string]bool
}

// TaskWork is the work on one task.
type TaskWork struct {
	// Landed holds the changes that have landed, the oldest first. There are several if the task was opened again.
	Landed []Span
	// Mixed holds the task's landings that happened while the user had uncommitted changes in the project.
	Mixed []MixedLanding
	// TakenBack holds each change that has landed and that a person has since taken back.
	TakenBack []Span
	// Revert is the latest commit that reverts the task's work. It is empty if the task's commit was removed from the
	// history instead.
	Revert string
	// GatesBefore is the gates' result before the first change landed.
	GatesBefore []GateResult
	// Unlanded is the task's latest work that has not landed, or that was taken back. Its field To may hold the name of
	// a git ref in place of an id.
	Unlanded *Span
}

// forget removes the task's latest change from [TaskWork.Landed] and [TaskWork.Mixed], but only if that change landed
// as the given commit.
func (w *TaskWork) forget(commit string) {
	last := len(w.Landed) - 1
	if last < 0 || w.Landed[last].To != commit {
		return
	}
	w.Landed = w.Landed[:last]
	w.Mixed = without(w.Mixed, func(m MixedLanding) bool { return m.Index == last })
}

// MixedLanding records a task's commit that landed while the user had uncommitted changes, and so may include some of
// those changes.
type MixedLanding struct {
	// Index is the position of the commit in [TaskWork.Landed].
	Index int
	// Commit is the task's change, with the commit ids that it had when it landed. They are not updated if the history
	// is rewritten.
	Commit Span
	// Before and After are the loop's tree just before and just after the commit landed. Both include the user's
	// uncommitted changes.
	Before, After Checkpoint
}

// ReadLedger builds the ledger from a journal's events.
func ReadLedger(events iter.Seq2[Event, error]) (*Ledger, error) {
	l, events := LedgerBeside(events)
	for _, err := range events {
		if err != nil {
			return nil, err
		}
	}
	return l, nil
}

// LedgerBeside returns an empty ledger, and an iterator that yields the same events as `events`. The ledger is filled
// as the caller runs the iterator, so a long journal needs to be read only once.
func LedgerBeside(events iter.Seq2[Event, error]) (*Ledger, iter.Seq2[Event, error]) {
	l := &Ledger{tasks: map[string]*TaskWork{}, commits: map[string]bool{}}
	return l, func(yield func(Event, error) bool) {
		for event, err := range events {
			if err == nil {
				l.add(event)
				l.State = l.State.Apply(event)
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

// Work returns the work on a task, which is zero if there is none.
func (l *Ledger) Work(task string) TaskWork {
	if work := l.tasks[task]; work != nil {
		return *work
	}
	return TaskWork{}
}

// HasWorkedOn reports whether the loop has judged a turn on a task, or has any other record of work on it.
func (l *Ledger) HasWorkedOn(task string) bool { return l.tasks[task] != nil }

// Landed returns every change that has landed and has not been taken back, in no fixed order.
func (l *Ledger) Landed() []Span {
	var all []Span
	for _, work := range l.tasks {
		all = append(all, work.Landed...)
	}
	return all
}

// HasMade reports whether ralph itself has made the given commit for this loop.
func (l *Ledger) HasMade(commit string) bool { return l.commits[commit] }

func (l *Ledger) entry(task string) *TaskWork {
	if l.tasks[task] == nil {
		l.tasks[task] = &TaskWork{}
	}
	return l.tasks[task]
}

// add records an event. The ledger's State must still be the state before that event.
func (l *Ledger) add(e Event) {
	s := l.State
	switch {
	case e.Judged != nil:
		l.judged(*e.Judged)
	case e.Shelved != nil && e.Shelved.Ref != "" && !s.Contract.InWorktrees():
		l.entry(e.Shelved.Task).Unlanded = &Span{From: s.Workers[e.Shelved.Worker].Job.Safe.Tree, To: e.Shelved.Ref}
	case e.Settled != nil && e.Settled.Refusal == nil && e.Settled.By == "":
		l.settled(*e.Settled)
	case e.Reopened != nil && e.Reopened.Removed != "":
		l.entry(e.Reopened.Task).forget(e.Reopened.Removed)
	case e.RolledBack != nil:
		for _, task := range e.RolledBack.Tasks {
			if !slices.Contains(e.RolledBack.Provisional, task) {
				l.takeBack(task)
			}
		}
	case e.Continued != nil && s.Baselined:
		l.HasOthersChanges = l.HasOthersChanges || e.Continued.Tree.Tree != s.Tree.Tree
	case e.Checked != nil && s.Baselined:
		l.HasOthersChanges = l.HasOthersChanges || e.Checked.Tree.Tree != s.Tree.Tree
	}
}

func (l *Ledger) judged(j Judgement) {
	s, work := l.State, l.entry(j.Turn.Task)
	job := s.JobOn(j.Turn.Worker, j.Onto)
	change := Span{From: job.Base.Tree, To: j.Tree.Tree}
	if !j.Outcome.Lands() {
		work.Unlanded = &change
		return
	}
	work.Unlanded = nil
	if s.MakesCommits() {
		change = Span{From: job.Base.Head, To: j.Commit}
		l.commits[j.Commit] = true
	}
	before := job.Base
	if s.MakesCommits() && s.Contract.InWorktrees() {
		before = s.Tree
		change.From = before.Head
	}
	if s.MakesCommits() && change.To != "" && before.Tree != before.Head {
		mixed := MixedLanding{Index: len(work.Landed), Commit: change, Before: before, After: j.Tree}
		work.Mixed = append(work.Mixed, mixed)
	}
	if len(work.Landed) == 0 {
		work.GatesBefore = job.BaselineGates
	}
	if change.To != "" {
		work.Landed = append(work.Landed, change)
	}
}

func (l *Ledger) settled(done Settlement) {
	task := done.Errand.Task
	switch done.Errand.Kind {
	case MergeWork:
		l.HasOthersChanges = l.HasOthersChanges || done.Moved != nil
		return
	case AcceptTask:
		work := l.entry(task)
		if done.Work != nil {
			work.Landed, work.Unlanded = append(work.Landed, *done.Work), nil
		}
	case DropTask, RedoTask:
		l.takeBack(task)
		if work := l.entry(task); done.Reverted && len(work.TakenBack) > 0 {
			work.Revert = done.To
		}
	}
	// If the errand has moved the branch to a new commit, ralph has made that commit. The exception is an errand that
	// only removed the branch's last commit. The branch then points to an older commit, which may be the user's.
	if done.To != done.From && done.To != done.Renamed(done.From) {
		l.commits[done.To] = true
	}
	if len(done.Replaced) == 0 {
		return
	}
	// ralph has made the commits that the errand rewrote, so they are recorded as its own. The first entry of Replaced
	// is not a rewritten commit. It maps the removed commit to its parent, which may be the user's.
	for _, replaced := range done.Replaced[1:] {
		l.commits[replaced.To] = true
	}
	for _, work := range l.tasks {
		for i, change := range work.Landed {
			work.Landed[i] = Span{From: done.Renamed(change.From), To: done.Renamed(change.To)}
		}
	}
}

func (l *Ledger) takeBack(task string) {
	if work := l.entry(task); len(work.Landed) > 0 {
		work.TakenBack = append(work.TakenBack, work.Landed...)
		work.Unlanded = &work.Landed[0]
		work.Landed, work.Mixed = nil, nil
	}
}

// MakesCommits reports whether each task's work lands as a commit.
func (s State) MakesCommits() bool {
	return !s.Shadow && (s.Contract.SCM.Commit || s.Contract.KeepsOwnBranch())
}
