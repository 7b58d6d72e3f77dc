package report

import (
	"iter"
	"slices"
	"time"

	"ralph/loop"
)

// Report is the account of one loop. Its JSON form extends that of [loop.Summary].
type Report struct {
	loop.Summary
	Goal      string    `json:"goal"`
	Branch    string    `json:"branch,omitempty"`
	StartedAt time.Time `json:"started_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// CostIsPartial says that an agent which reports no cost used tokens too.
	CostIsPartial bool `json:"cost_is_partial,omitempty"`
	// Work holds the tasks that the loop worked on, in that order, and then those still open.
	Work       []Work     `json:"work"`
	Iterations []Metric   `json:"iterations"`
	Waits      []Wait     `json:"waits,omitempty"`
	Questions  []Question `json:"questions,omitempty"`
	// Manual holds the list's unticked boxes that are no tasks.
	Manual     []string         `json:"manual,omitempty"`
	Undone     []loop.Undo      `json:"undone,omitempty"`
	Guardrails []loop.Guardrail `json:"guardrails,omitempty"`
	Warnings   []string         `json:"warnings,omitempty"`
	// Findings are the lint of the plan that the loop wrote.
	Findings []string `json:"findings,omitempty"`
	// Next is the command to type now.
	Next string `json:"next"`

	state loop.State
}

// Standing is what became of a task.
type Standing string

// The standings.
const (
	Closed      Standing = "closed"
	Provisional Standing = "provisional"
	Stuck       Standing = "stuck"
	Unfinished  Standing = "unfinished"
	NeverPicked Standing = "never picked"
)

// Work is what a loop did about one task.
type Work struct {
	ID       string   `json:"id"`
	Title    string   `json:"title"`
	Standing Standing `json:"standing"`
	// Reason says why it is not closed, and Ref where the work on a stuck task is kept.
	Reason     string `json:"reason,omitempty"`
	Ref        string `json:"ref,omitempty"`
	Commit     string `json:"commit,omitempty"`
	Iterations int    `json:"iterations"`
	// Summary, Gates, Critique and Concerns are those of its last iteration.
	Summary  string            `json:"summary,omitempty"`
	Gates    []loop.GateResult `json:"gates,omitempty"`
	Critique *loop.Critique    `json:"critique,omitempty"`
	Concerns []string          `json:"concerns,omitempty"`
	Figures
}

// Name is the task's id and title.
func (w Work) Name() string { return Name(w.ID, w.Title) }

// Wait is a stretch of time in which no agent could work.
type Wait struct {
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// Question is something that the agent asked a person.
type Question struct {
	Iteration int    `json:"iteration"`
	Task      string `json:"task"`
	Text      string `json:"text"`
}

// Build gives the account of the loop whose journal is events and folds to
// state. Tasks and manual come from its list, and may be nil if that is gone.
func Build(state loop.State, events iter.Seq2[loop.Event, error], tasks []loop.Task, manual []string) (Report, error) {
	b := builder{places: map[string]int{}, told: map[string]bool{}, Report: Report{
		Summary: state.Summary(state.UpdatedAt), Goal: Goal(state.Contract.Goal), Branch: state.Branch,
		StartedAt: state.StartedAt, UpdatedAt: state.UpdatedAt, Manual: manual,
		Work: []Work{}, Iterations: []Metric{}, state: state,
	}}
	for event, err := range events {
		if err != nil {
			return Report{}, err
		}
		b.add(event)
	}
	b.endWait(state.UpdatedAt)
	b.settle(state.Tasks(tasks))
	b.Next = b.next()
	return b.Report, nil
}

type builder struct {
	Report
	meter Meter
	// places indexes Work by task, and told holds the texts that are in the report already.
	places map[string]int
	told   map[string]bool
	wait   *Wait
}

// work returns the record of a task. The pointer is good until the next call.
func (b *builder) work(id, title string) *Work {
	key := id
	if id == loop.ReviewTask {
		key += title
	}
	place, ok := b.places[key]
	if !ok {
		place, b.places[key] = len(b.Work), len(b.Work)
		b.Work = append(b.Work, Work{ID: id, Title: title, Standing: NeverPicked})
	}
	return &b.Work[place]
}

func (b *builder) add(e loop.Event) {
	metric, _ := b.meter.Add(b.state.Contract, e)
	if e.Ran != nil && e.Ran.Usage.CostUSD == nil && e.Ran.Usage.Tokens() > 0 {
		b.CostIsPartial = b.CostUSD != nil
	}
	switch {
	case e.Began != nil:
		b.endWait(e.At)
		b.work(e.Began.Task, e.Began.Title).Standing = Unfinished
	case e.Ran != nil && !e.Ran.HoldUntil.IsZero() && b.wait == nil:
		b.wait = &Wait{From: e.At, Reason: loop.Hold{Kind: e.Ran.Ending.Kind, Detail: e.Ran.Ending.Detail}.Reason()}
	case e.Judged != nil:
		b.judged(e.Judged, metric)
	case e.Checked != nil:
		b.mark(Closed, e.Checked.Ticked)
	case e.Shelved != nil && e.Shelved.Task != loop.ReviewTask:
		b.work(e.Shelved.Task, "").Ref = e.Shelved.Ref
	case e.RolledBack != nil:
		b.mark(Unfinished, e.RolledBack.Tasks)
		for _, id := range e.RolledBack.Tasks {
			work := b.work(id, "")
			work.Commit, work.Reason, work.Ref = "", "rolled back", e.RolledBack.Ref
		}
	case e.Paused:
		b.endWait(e.At)
		b.wait = &Wait{From: e.At, Reason: "paused"}
	case e.Resumed != nil, e.Continued != nil:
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
	}
}

func (b *builder) judged(j *loop.Judgement, metric Metric) {
	b.Iterations = append(b.Iterations, metric)
	work := b.work(j.Turn.Task, j.Turn.Title)
	work.Iterations++
	work.Add(metric.Figures)
	work.Reason, work.Ref, work.Summary = j.Reason, "", j.Summary
	work.Gates, work.Critique, work.Concerns = j.Gates, j.Critique, j.Concerns
	if j.Outcome.Lands() {
		// Its iterations may have changed the same lines again and again.
		work.Commit, work.Files, work.Insertions, work.Deletions = j.Commit, &j.Landed.Files, &j.Landed.Insertions, &j.Landed.Deletions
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

// endWait closes the open wait. One under a second, such as a switch to a fallback, is no wait.
func (b *builder) endWait(at time.Time) {
	if b.wait != nil && at.Sub(b.wait.From) >= time.Second {
		b.Waits = append(b.Waits, Wait{b.wait.From, at, b.wait.Reason})
	}
	b.wait = nil
}

// settle adds what only the list and the final state know. Where the journal
// has a task closed it prevails: the list of a sandboxed loop is on its branch.
func (b *builder) settle(tasks []loop.Task) {
	finished := map[string]bool{}
	for _, task := range tasks {
		place, worked := b.places[task.ID]
		if worked && task.Mark == loop.Done && b.Work[place].Ref == "" {
			b.Work[place].Standing = Closed
		}
		finished[task.ID] = task.Mark == loop.Done || task.Mark == loop.Provisional || worked && b.Work[place].Standing == Closed
	}
	for _, task := range tasks {
		if finished[task.ID] || task.Mark == loop.Skipped {
			continue
		}
		work := b.work(task.ID, task.Title)
		switch {
		case task.Mark == loop.Blocked:
			work.Standing, work.Reason = Stuck, Join(": ", "marked blocked in the list", task.Notes)
		case work.Standing == NeverPicked:
			work.Reason = labelled("waits for", slices.DeleteFunc(slices.Clone(task.DependsOn), func(id string) bool { return finished[id] })...)
		}
	}
	b.mark(Provisional, b.state.Provisional)
	for _, aside := range b.state.Aside {
		work := b.work(aside.Task, aside.Title)
		work.Standing, work.Reason, work.Ref = Stuck, aside.Reason, aside.Ref
	}
	for i := range b.Work {
		if b.Work[i].Standing == Closed {
			b.Work[i].Reason = ""
		}
	}
}

// CostBeyond is what the loop has spent beyond the given figures.
func (r Report) CostBeyond(f Figures) float64 { return round(value(r.CostUSD) - value(f.CostUSD)) }

// with returns the work that has the given standing.
func (r Report) with(standing Standing) []Work {
	var found []Work
	for i := range r.Work {
		if r.Work[i].Standing == standing {
			found = append(found, r.Work[i])
		}
	}
	return found
}
