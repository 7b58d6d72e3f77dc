package report

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"ralph/loop"
)

// Build returns the report of a loop from its state and the events of its journal. The parameters `tasks` and `manual`
// come from the loop's list, where `manual` holds the checks that a person must do by hand. Both may be nil if the list
// is gone.
func Build(state loop.State, events iter.Seq2[loop.Event, error], tasks []loop.Task, manual []string) (Report, error) {
	b := builder{Report: Report{
		Summary: state.Summary(state.UpdatedAt), Goal: Goal(state.Contract.Goal),
		StartedAt: state.StartedAt, UpdatedAt: state.UpdatedAt, Manual: manual, Helpers: state.Helpers,
		Work: []Work{}, Iterations: []Metric{}, state: state,
	}}
	b.places, b.turns = map[string]int{}, map[int]loop.Turn{}
	b.told, b.tickedByHand, b.added = map[string]bool{}, map[string]bool{}, map[string]bool{}
	for event, err := range events {
		if err != nil {
			return Report{}, err
		}
		b.add(event)
	}
	b.endWait(state.UpdatedAt)
	b.Time = b.stopwatch.read(state.UpdatedAt)
	b.settle(state.Tasks(tasks))
	if !state.Status.Live() {
		b.UnreadNotes = state.UnreadNotes()
	}
	sortMetrics(b.Iterations)
	b.Next = b.next(b.last)
	return b.Report, nil
}

type builder struct {
	// passing holds the warnings that concern one task. The report drops such a warning once that task's work has
	// landed.
	passing []loop.Note
	Report
	meter     Meter
	stopwatch stopwatch
	// places maps each task to its index in Work. The field `told` holds the warnings and questions that are in the
	// report already, so that none is listed twice.
	places       map[string]int
	told         map[string]bool
	tickedByHand map[string]bool
	// added holds the ids of the tasks that were put on the task list during a turn. turns maps each worker's number to
	// its latest turn.
	added      map[string]bool
	turns      map[int]loop.Turn
	hostPlaces map[[2]string]int
	wait       *Wait
	last       loop.Run
}

// work returns the report's entry for a task, and creates the entry if it is missing. The pointer is valid only until
// the next call.
func (b *builder) work(id, title string) *Work {
	key := id
	if id == loop.ReviewTask {
		key += title
	}
	place, ok := b.places[key]
	if !ok {
		place, b.places[key] = len(b.Work), len(b.Work)
		b.Work = append(b.Work, Work{ID: id, Title: title, Standing: NotStarted})
	}
	b.Work[place].Title = cmp.Or(b.Work[place].Title, title)
	return &b.Work[place]
}

func (b *builder) add(e loop.Event) {
	metric, _ := b.meter.Add(b.state.Contract, e)
	b.stopwatch.add(e)
	if e.Ran != nil {
		b.last = *e.Ran
		b.ran(*e.Ran)
		if usage := e.Ran.Usage; usage.CostUSD == nil && usage.Tokens() > 0 {
			b.CostIsPartial = b.CostUSD != nil
		}
	}
	if e.Noted != nil {
		b.addTraffic(e.Noted.Traffic)
	}
	switch {
	case e.Started != nil:
		for _, pending := range e.Started.Pending {
			work := b.work(pending.Task, pending.Title)
			work.Commit, work.landed, work.grade = pending.Commit, pending.Commit, pending.Grade
		}
	case e.Reopened != nil && e.Reopened.Accepted:
		b.work(e.Reopened.Task, "").grade = loop.AcceptedByPerson
	case e.Reopened != nil && e.Reopened.Withdrawn:
		work := b.work(e.Reopened.Task, "")
		work.Standing, work.Commit, work.Reason, work.grade = Unfinished, "", e.Why, ""
	case e.Began != nil:
		b.endWait(e.At)
		b.turns[e.Began.Worker] = *e.Began
		b.work(e.Began.Task, e.Began.Title).Standing = Unfinished
	case e.Ran != nil && !e.Ran.HoldUntil.IsZero() && b.wait == nil:
		b.wait = &Wait{From: e.At, Reason: loop.Hold{Kind: e.Ran.Ending.Kind, Detail: e.Ran.Ending.Detail}.Reason()}
	case e.Judged != nil:
		b.judged(e.Judged, metric)
	case e.Checked != nil:
		b.mark(Closed, e.Checked.Ticked)
		for _, relapse := range e.Checked.Relapses {
			work := b.work(relapse.Task, relapse.Title)
			work.Standing, work.Reason = Unfinished, "it was opened again, since "+relapse.Gate.String()
		}
	case e.Shelved != nil && e.Shelved.Task != loop.ReviewTask:
		b.work(e.Shelved.Task, "").Ref = Ref(e.Shelved.Ref)
	case e.Settled != nil:
		b.settled(*e.Settled)
	case e.Told != nil:
		work := b.work(e.Told.Task, "")
		work.Told, work.Reason = append(work.Told, e.Told.Answer), "you have answered, and it is open again"
		b.Questions = slices.DeleteFunc(b.Questions, func(q Question) bool { return q.Task == e.Told.Task })
	case e.Discarded != nil:
		for _, id := range e.Discarded.Tasks {
			work := b.work(id, "")
			work.Standing, work.Reason, work.Commit = Dropped, "you discarded the loop", ""
		}
		for _, id := range e.Discarded.Staying {
			b.work(id, "").Reason = "its work is still on your branch, because you discarded the commit that reverts it"
		}
	case e.Added != nil:
		for _, id := range e.Added {
			b.added[id] = true
		}
	case e.RolledBack != nil:
		b.rolledBack(*e.RolledBack)
	case e.Paused:
		b.endWait(e.At)
		b.wait = &Wait{From: e.At, Reason: "paused"}
		if e.Why == loop.WhyFollow {
			b.wait.Reason = "waiting for new tasks"
		}
	case e.Resumed != nil, e.Continued != nil && !e.Continued.Midway:
		b.endWait(e.At)
	case e.Ended != nil:
		b.endWait(e.At)
		b.wait = &Wait{From: e.At, Reason: "not running"}
	case e.Undid != nil:
		b.Undone = append(b.Undone, *e.Undid)
	case e.Learned != nil:
		b.Guardrails = append(b.Guardrails, *e.Learned)
	case e.Noted != nil && e.Noted.Warning && b.isNews(e.Noted.Text):
		b.Warnings = append(b.Warnings, e.Noted.Text)
		if e.Noted.Task != "" {
			b.passing = append(b.passing, *e.Noted)
		}
	}
}

func (b *builder) judged(j *loop.Judgement, metric Metric) {
	b.Iterations = append(b.Iterations, metric)
	if j.Outcome.Lands() {
		b.Warnings = slices.DeleteFunc(b.Warnings, func(text string) bool {
			return slices.ContainsFunc(b.passing, func(n loop.Note) bool {
				return n.Text == text && n.Task == j.Turn.Task
			})
		})
	}
	work := b.work(j.Turn.Task, j.Turn.Title)
	work.Iterations++
	work.add(metric.Figures)
	work.Reason, work.Ref, work.Summary = j.Reason, "", j.Summary
	work.Gates, work.Critique, work.Doubts = j.Gates, j.Critique, j.Doubts
	work.Shown, work.grade = j.Proof, j.Grade
	for _, gate := range j.Gates {
		if gate.Flaky {
			b.flaked(gate)
		}
	}
	if j.Outcome.Lands() {
		work.Commit, work.landed = j.Commit, j.Commit
		// The report gives the size of the commit that has landed. Adding up the task's iterations could count the same
		// lines many times.
		work.Files, work.Insertions, work.Deletions = &j.Landed.Files, &j.Landed.Insertions, &j.Landed.Deletions
	} else if work.Iterations > 1 {
		// The task has had several iterations and has not landed, so the size of its change is unknown. Adding up the
		// iterations could count the same files many times.
		work.Files, work.Insertions, work.Deletions = nil, nil, nil
	}
	if j.Outcome == loop.Accepted {
		work.Standing = Closed
	}
	b.mark(Closed, j.Ticked)
	b.Findings = j.Findings
	if j.Question != "" && b.isNews(j.Question) {
		b.Questions = append(b.Questions, Question{j.Turn.Iteration, j.Turn.Task, j.Question})
	}
}

func (b *builder) flaked(gate loop.GateResult) {
	i := slices.IndexFunc(b.Flaky, func(f Flake) bool { return f.Command == gate.Command })
	if i < 0 {
		i, b.Flaky = len(b.Flaky), append(b.Flaky, Flake{Command: gate.Command})
	}
	flake := &b.Flaky[i]
	flake.Tests = slices.Compact(slices.Sorted(slices.Values(slices.Concat(flake.Tests, gate.FailedOnce))))
	flake.Times++
}

// rolledBack updates the tasks in the report after a rollback. Tasks whose work was undone become unfinished. A task
// can also become closed again, because a rollback may restore work that an earlier rollback undid.
func (b *builder) rolledBack(back loop.Rollback) {
	undone, closed := reopened(back), slices.Clone(back.Ticked)
	if back.PromptDone {
		closed = append(closed, loop.PromptTask)
	} else if place, ok := b.places[loop.PromptTask]; ok && b.Work[place].Standing == Closed {
		undone = append(undone, loop.PromptTask)
	}
	for _, id := range undone {
		work := b.work(id, "")
		work.Standing, work.Commit, work.Reason, work.Ref = Unfinished, "", "rolled back", back.Ref
	}
	for _, id := range slices.Concat(closed, back.Provisional) {
		work := b.work(id, "")
		work.Commit, work.Reason, work.Ref = work.landed, "", ""
	}
	b.mark(Closed, closed)
	b.mark(Provisional, back.Provisional)
}

func (b *builder) mark(standing Standing, ids []string) {
	for _, id := range ids {
		b.work(id, "").Standing = standing
	}
}

func (b *builder) isNews(text string) bool {
	told := b.told[text]
	b.told[text] = true
	return !told
}

// endWait ends the current wait at the time `at`, and adds it to the report. A wait of less than a second, such as for
// a switch to a fallback agent, is left out.
func (b *builder) endWait(at time.Time) {
	if b.wait != nil && at.Sub(b.wait.From) >= time.Second {
		b.Waits = append(b.Waits, Wait{b.wait.From, at, b.wait.Reason})
	}
	b.wait = nil
}

// settle completes the report with facts from the task list and the loop's final state. If the journal shows a task as
// closed and the list does not, the task stays closed, because a sandboxed loop ticks only the copy of the list on its
// own branch.
func (b *builder) settle(tasks []loop.Task) {
	finished := map[string]bool{}
	for _, task := range tasks {
		place, worked := b.places[task.ID]
		if worked && task.Mark == loop.Done && b.Work[place].Ref == "" && b.Work[place].Standing != Dropped {
			b.tickedByHand[task.ID] = b.Work[place].Standing != Closed
			b.Work[place].Standing = Closed
		}
		finished[task.ID] = task.Mark.HasLanded() || worked && b.Work[place].Standing == Closed
	}
	doomed := unreachable(tasks, finished)
	for _, task := range tasks {
		if finished[task.ID] || task.Mark == loop.Skipped {
			continue
		}
		work := b.work(task.ID, task.Title)
		switch {
		case task.Mark == loop.Blocked:
			work.Standing, work.Reason = Stuck, Join(": ", "marked blocked in the list", task.Notes)
		case work.Standing == NotStarted && doomed[task.ID]:
			work.Standing = NeverPicked
			isReachable := func(id string) bool { return !doomed[id] }
			work.Reason = labelled("waits for", slices.DeleteFunc(slices.Clone(task.DependsOn), isReachable)...)
		}
	}
	b.mark(Provisional, b.state.Provisional())
	b.mark(Awaiting, b.state.Awaiting())
	for _, aside := range b.state.Aside {
		work := b.work(aside.Task, aside.Title)
		if work.Standing == Dropped {
			continue
		}
		work.Standing, work.Reason, work.Ref = Stuck, aside.Reason, Ref(aside.Ref)
		work.Question = aside.Question
	}
	// ralph may have added a task to repair red gates. If the gates are now green although that task is unfinished, the
	// task is no longer needed and is left out of the report.
	repair, hasRepair := b.places[loop.RepairTask]
	if hasRepair && b.Work[repair].Standing == Unfinished && loop.AllGreen(b.state.Gates) {
		b.Work = slices.Delete(b.Work, repair, repair+1)
	}
	for i := range b.Work {
		work := &b.Work[i]
		if work.Standing == Closed {
			work.Reason, work.Proof = "", b.gradeOf(*work)
		}
		work.isFinal = b.state.Discarded || b.state.Contract.Goal.Preset.WritesDocument()
		switch {
		case b.added[work.ID] && b.state.Contract.WorksInPlace():
			work.Added = "by the agent, unless you added it during an iteration"
		case b.added[work.ID]:
			work.Added = "by the agent"
		}
	}
}

// gradeOf returns the grade of a closed task. If the journal recorded no grade, it works one out from how the task was
// closed.
func (b *builder) gradeOf(work Work) loop.Grade {
	switch {
	case work.grade != "", work.ID == loop.ReviewTask, b.state.Contract.Goal.Preset.WritesDocument():
		return work.grade
	case b.tickedByHand[work.ID]:
		return loop.AcceptedByPerson
	case work.Critique != nil && work.Critique.Approved: // A journal of format 1 may have no grade.
		return loop.Reviewed
	}
	return loop.Unchecked
}

// unreachable returns the tasks that no loop can finish. These are the tasks that are neither finished nor open, such
// as blocked or skipped tasks, and the unfinished tasks that depend on them, directly or not.
func unreachable(tasks []loop.Task, finished map[string]bool) map[string]bool {
	var found []string
	waiting := map[string][]string{}
	for _, task := range tasks {
		if task.Mark != loop.Open {
			found = append(found, task.ID)
		}
		for _, id := range task.DependsOn {
			waiting[id] = append(waiting[id], task.ID)
		}
	}
	doomed := map[string]bool{}
	for i := 0; i < len(found); i++ {
		if id := found[i]; !doomed[id] && !finished[id] {
			doomed[id], found = true, append(found, waiting[id]...)
		}
	}
	return doomed
}
