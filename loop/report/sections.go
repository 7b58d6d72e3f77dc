package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/plan"
)

// Tone says whether a fact is good or bad news. Each front end chooses a colour by it.
type Tone string

// These are the tones.
const (
	Neutral Tone = "neutral"
	Good    Tone = "good"
	Doubt   Tone = "doubt"
	Bad     Tone = "bad"
)

// StatusTone is the tone of a loop's status.
func StatusTone(s loop.Status) Tone {
	switch s {
	case loop.StatusCompleted:
		return Good
	case loop.StatusBlocked, loop.StatusFailed:
		return Bad
	case loop.StatusNone, loop.StatusRunning:
		return Neutral
	default:
		return Doubt
	}
}

// OutcomeTone is the tone of an iteration's outcome.
func OutcomeTone(o loop.Outcome) Tone {
	switch o {
	case loop.Accepted:
		return Good
	case loop.AcceptedProvisionally, loop.AwaitsPerson:
		return Doubt
	case loop.Failed, loop.SetAside:
		return Bad
	default:
		return Neutral
	}
}

// GateTone is the tone of a gate's result.
func GateTone(g loop.GateResult) Tone {
	switch {
	case !g.Passed:
		return Bad
	case g.Unproven():
		return Doubt
	}
	return Good
}

// Tone says whether it is good or bad news that a task is in this state.
func (s Standing) Tone() Tone {
	switch s {
	case Closed:
		return Good
	case Provisional, Awaiting:
		return Doubt
	case Stuck:
		return Bad
	default:
		return Neutral
	}
}

// Section is a titled list in a loop's report, such as the list of red gates. Every format of the report shows the same
// sections.
type Section struct {
	Title string
	Tone  Tone
	Items []Item
}

// Item is one entry of a section. Each field is a single line with no control characters.
type Item struct {
	Text, Detail string
	// Place is a git ref or a file in which a person can find more about the item.
	Place string
	// Command is a command that a person can run to deal with the item.
	Command string
}

func item(text, detail, place string) Item {
	return Item{Text: OneLine(text), Detail: OneLine(loop.Excerpt(detail, 400)), Place: OneLine(place)}
}

func section[T any](title string, tone Tone, from []T, convert func(T) Item) Section {
	s := Section{Title: title, Tone: tone}
	for _, one := range from {
		s.Items = append(s.Items, convert(one))
	}
	return s
}

// document returns the path of the file that the preset writes: the plan's index for `ralph plan`, and REVIEW.md
// otherwise.
func document(preset loop.Preset) string {
	if preset == loop.PresetPlan {
		return plan.Index
	}
	return "REVIEW.md"
}

// Closed returns the section that lists the tasks that the loop has closed. If the loop's job was to write a plan or a
// review, the section names that document instead.
func (r Report) Closed() Section {
	if preset := r.state.Contract.Goal.Preset; preset.WritesDocument() {
		return section("Written", Good, r.with(Closed), func(Work) Item { return Item{Text: document(preset)} })
	}
	closed := r.with(Closed)
	slices.SortStableFunc(closed, func(a, b Work) int { return a.need() - b.need() })
	return section("Closed", Good, closed, func(w Work) Item {
		return item(w.Name(), Join(", ", w.briefGrade(), Short(w.Commit), Diffstat(w.Stat())), "")
	})
}

func (w Work) briefGrade() string {
	if w.Proof == loop.Tested && w.Shown.Unbuilt {
		return "tested, by tests that do not load without it"
	}
	return string(w.Proof)
}

// Attention lists what a person should look at, the most pressing first.
func (r Report) Attention() []Section {
	task := func(w Work) Item { return item(w.Name(), w.Reason, w.Ref) }
	gate := func(g loop.GateResult) Item { return item(g.Command, GateVerdict(g), g.Log) }
	line := func(text string) Item { return item(text, "", "") }
	gates := func(tone Tone) []loop.GateResult {
		return slices.DeleteFunc(slices.Clone(r.state.Gates), func(g loop.GateResult) bool {
			return GateTone(g) != tone
		})
	}
	asks := func(w Work) bool { return w.Question != "" }
	withQuestion := slices.DeleteFunc(r.with(Stuck), func(w Work) bool { return !asks(w) })
	sections := []Section{
		r.verdict(),
		section("Questions for you", Doubt, withQuestion, question),
		section("Stuck", Bad, slices.DeleteFunc(r.with(Stuck), asks), task),
		r.reviewFindings(),
		r.guesses(),
		section("Your notes that no agent has read", Doubt, r.UnreadNotes, line),
		section("Red gates", Bad, gates(Bad), gate),
		section("Gates that have not run on this work yet", Doubt, r.endGatesNotRun(), func(g loop.Gate) Item {
			return item(g.Command, "it waits for the end of the list", "")
		}),
		{"Not on your branch yet", Doubt, r.unmerged()},
		section("Waiting for you: committed, with no proof and no critic", Doubt, r.with(Awaiting), func(w Work) Item {
			return item(w.Name(), Join(", ", Short(w.Commit), w.Reason), "")
		}),
		section("The agent asked", Doubt, r.otherQuestions(), func(q Question) Item {
			return item(q.Text, fmt.Sprintf("iteration %d", q.Iteration), "")
		}),
		section("Provisional: committed, and ticked once every gate is green", Doubt, r.with(Provisional),
			func(w Work) Item {
				return item(w.Name(), Short(w.Commit), "")
			}),
		{"Doubts", Doubt, r.remarks(func(w *Work) []string { return w.Doubts })},
		{"Work outside its task, as the critic sees it", Doubt, r.remarks(outsideTask)},
		{"Commands that were denied", Doubt, r.remarks(deniedToUnfinished)},
		{"Tasks that were added during the loop", Neutral, r.added()},
		section("Flaky gates", Doubt, r.Flaky, func(f Flake) Item {
			return item(f.Command, Join(": ", "flaky for "+loop.Plural(f.Times, "claim"), loop.Abbreviate(f.Tests)), "")
		}),
		section("Unproven gates", Doubt, gates(Doubt), gate),
		{"Edits that were undone", Doubt, r.undone()},
		section("Warnings", Doubt, r.Warnings, line),
		r.refusedHosts(),
		section("Weak spots in the plan", Doubt, r.Findings, line),
		section("Check by hand", Neutral, r.Manual, line),
		section("Left out of the list", Neutral, r.LeftOut, line),
		section("Unfinished", Neutral, r.with(Unfinished), task),
		section("Dropped", Neutral, r.with(Dropped), task),
		section("Never picked", Neutral, r.with(NeverPicked), task),
		section("Not started", Neutral, r.with(NotStarted), task),
		r.reachedHosts(),
	}
	return slices.DeleteFunc(sections, func(s Section) bool { return len(s.Items) == 0 })
}

// endGatesNotRun returns the gates that run only when the whole list is done, and that have not run on the loop's work.
// It returns nil while the loop is still live, and if the loop has closed no task.
func (r Report) endGatesNotRun() []loop.Gate {
	if r.state.Status.Live() || len(r.with(Closed)) == 0 {
		return nil
	}
	return r.state.EndGatesNotRun()
}

func question(w Work) Item {
	asked := item(w.Name(), "", w.Ref)
	asked.Detail, asked.Command = OneLine(w.Question), OneLine(TaskCommand("answer", w.ID, "'ANSWER'"))
	return asked
}

// verdict is the section with the verdict of `ralph review`.
func (r Report) verdict() Section {
	if r.Review == nil || r.Review.Verdict == "" {
		return Section{}
	}
	tone := Bad
	if r.Review.IsReady() {
		tone = Good
	}
	return Section{"Verdict", tone, []Item{item(r.Review.Verdict, "", "")}}
}

func (r Report) reviewFindings() Section {
	if r.Review == nil {
		return Section{}
	}
	return section("Findings", Doubt, r.Review.Findings, func(f loop.Finding) Item {
		return item(f.Title(), f.Severity, "")
	})
}

// guesses returns the section that lists the assumptions which the agent made while it wrote a plan. The section is
// empty unless the loop was started by `ralph plan`.
func (r Report) guesses() Section {
	if r.state.Contract.Goal.Preset != loop.PresetPlan {
		return Section{}
	}
	return section("What the agent had to guess", Doubt, r.Guesses(), func(text string) Item {
		return item(text, "", "")
	})
}

func (r Report) added() []Item {
	var items []Item
	for i := range r.Work {
		if work := &r.Work[i]; work.Added != "" {
			items = append(items, item(work.Name(), work.Added, ""))
		}
	}
	return items
}

// deniedToUnfinished returns the tool calls that the agent was not allowed to make, if the task w is [Unfinished]. For
// any other task it returns nil. A stuck task needs no such list, because its Reason names the calls.
func deniedToUnfinished(w *Work) []string {
	if w.Standing != Unfinished {
		return nil
	}
	return w.Denied
}

// unmerged returns an item that names the loop's branch, if that branch has work which the user's branch lacks.
func (r Report) unmerged() []Item {
	if s := r.state; s.Unmerged != "" && !s.Discarded {
		return []Item{item("The work is on "+s.WorkBranch(), s.Unmerged, "")}
	}
	return nil
}

// undone lists the edits that ralph has undone. An edit that was made many times is listed once, with its latest saved
// copy.
func (r Report) undone() []Item {
	var items []Item
	type tally struct{ place, times int }
	seen := map[[2]string]tally{}
	for _, u := range r.Undone {
		key, why := [2]string{u.Path, u.Why}, u.Why
		t, again := seen[key]
		if again {
			why += fmt.Sprintf(", %d times", t.times+1)
		} else {
			t.place, items = len(items), append(items, Item{})
		}
		seen[key] = tally{t.place, t.times + 1}
		items[t.place] = item(u.Path, why, cmp.Or(u.Saved, items[t.place].Place))
	}
	return items
}

// remarks returns an item for each text that the function `of` returns for a task in the report. It skips the tasks
// that a person has accepted, and the tasks whose work is only kept under a git ref, such as after a rollback.
func (r Report) remarks(of func(*Work) []string) []Item {
	var items []Item
	for i := range r.Work {
		if work := &r.Work[i]; work.Ref == "" && work.Proof != loop.AcceptedByPerson {
			for _, remark := range of(work) {
				items = append(items, item(remark, work.Name(), ""))
			}
		}
	}
	return items
}

func outsideTask(w *Work) []string {
	if w.Critique == nil {
		return nil
	}
	return w.Critique.Outside
}

// otherQuestions returns the questions that agents have asked, except for those that caused a task to be set aside. The
// report lists the questions of set-aside tasks in a section of their own.
func (r Report) otherQuestions() []Question {
	return slices.DeleteFunc(slices.Clone(r.Questions), func(q Question) bool {
		return slices.ContainsFunc(r.state.Aside, func(a loop.Aside) bool {
			return a.Task == q.Task && a.Question == q.Text
		})
	})
}

// Heading gives a loop's state in a few words, and the reason for it.
func Heading(sum loop.Summary) (state, why string) {
	state = Capital(string(sum.State))
	if sum.State == loop.StatusLimit {
		state = "Stopped at a limit"
	}
	return OneLine(state), Capital(OneLine(sum.Reason))
}

// Totals returns short phrases for the number of tasks done, the iterations, the time, the cost and the tokens. It
// leaves out a figure that is unknown, and the number of tasks if the loop has no task list.
func (r Report) Totals() []string {
	tasks := ""
	if r.state.Contract.Goal.List != "" {
		tasks = fmt.Sprintf("%d of %s done", r.Tasks.Done, loop.Plural(r.Tasks.Total, "task"))
	}
	totals := []string{tasks, loop.Plural(r.Iteration, "iteration"), Duration(r.state.Elapsed),
		spent(r.CostUSD, r.CostIsPartial), Tokens(r.state.Usage)}
	return slices.DeleteFunc(totals, func(total string) bool { return total == "" })
}

// moment is a turn or a wait on the timeline.
type moment struct {
	At   time.Time
	Wall time.Duration
	// Turn holds the measurements of the turn. It is nil if the moment is a wait.
	Turn         *Metric
	What, Result string
	Tone         Tone
}

// timeline returns the turns and the waits in the order in which they began.
func (r Report) timeline() []moment {
	moments := make([]moment, 0, len(r.Iterations)+len(r.Waits))
	for i := range r.Iterations {
		m := &r.Iterations[i]
		moments = append(moments,
			moment{m.StartedAt, m.Wall(), m, Name(m.Task, m.Title), Outcome(m.Outcome), OutcomeTone(m.Outcome)})
	}
	for _, w := range r.Waits {
		moments = append(moments,
			moment{w.From, w.Until.Sub(w.From), nil, OneLine(Capital(w.Reason)), "waited", Neutral})
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.At.Compare(b.At) })
	return moments
}

// maxMoments is the most rows in a report's timeline table. `ralph metrics` lists every iteration.
const maxMoments = 200

// latest returns the last maxMoments moments, for the timeline table. If it leaves any out, it also returns a note for
// the reader that says so.
func latest(moments []moment) ([]moment, string) {
	if len(moments) <= maxMoments {
		return moments, ""
	}
	note := fmt.Sprintf("The last %d of %d. The command ralph metrics lists every iteration.", maxMoments, len(moments))
	return moments[len(moments)-maxMoments:], note
}

// Facts returns one line with the task's number of iterations, its time, its cost and the size of its change.
func (w Work) Facts() string {
	return Join(", ", loop.Plural(w.Iterations, "iteration"), Duration(w.Wall()), Cost(w.CostUSD), Diffstat(w.Stat()))
}

// criticVerdict returns the critic's answer as one line. It returns "" if c is nil, which means that the critic was not
// asked.
func criticVerdict(c *loop.Critique) string {
	switch {
	case c == nil:
		return ""
	case c.Approved:
		return Join(": ", "approved", OneLine(c.Reasons))
	}
	return Join(": ", "rejected", OneLine(cmp.Or(c.Reasons, c.Objection())))
}
