package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ralph/loop"
)

// Landed returns the tasks whose work is on the loop's branch, in the order in which they were begun.
func (r Report) Landed() []Work {
	return slices.DeleteFunc(slices.Clone(r.Work), func(w Work) bool { return !w.hasLanded() })
}

func (w Work) hasLanded() bool {
	return w.Commit != "" && slices.Contains([]Standing{Closed, Provisional, Awaiting}, w.Standing)
}

// Part returns a copy of the report that covers only the task b.Task, for use in that task's own pull request. The
// copy's Work is empty if the task's commit is no longer on the loop's branch.
func (r Report) Part(b loop.TaskBranch) Report {
	r.Work = slices.DeleteFunc(r.Landed(), func(w Work) bool { return w.ID != b.Task })
	for i := range r.Work {
		r.Work[i].Commit = b.Commit
	}
	alone := loop.Checkpoint{Head: b.Commit, Tree: b.Commit}
	r.state.BaselineGates, r.state.Origin, r.state.Tree = b.Gates, alone, alone
	return r
}

const maxPullTitle = 100

// PullTitle returns the title for a pull request with the loop's work. If only one task has landed, the title is the
// subject of that task's commit. ralph's own repair and review tasks are ignored, unless nothing else has landed.
func (p Public) PullTitle(r Report) string {
	landed := r.Landed()
	isChore := func(w Work) bool { return w.ID == loop.RepairTask || w.ID == loop.ReviewTask }
	if asked := slices.DeleteFunc(slices.Clone(landed), isChore); len(asked) > 0 {
		landed = asked
	}
	switch len(landed) {
	case 0:
		return p.Quiet("Unfinished work on " + r.Goal)
	case 1:
		w := landed[0]
		commit := loop.Judgement{Turn: loop.Turn{Task: w.ID, Title: w.Title}, Summary: w.Summary}
		return p.Quiet(loop.Headline(commit.CommitMessage()))
	}
	title := strings.TrimRight(loop.Headline(landed[0].Title), ".")
	for i, w := range landed[1:] {
		longer := title + "; " + strings.TrimRight(loop.Headline(w.Title), ".")
		if len(longer) > maxPullTitle {
			return p.Quiet(fmt.Sprintf("%s, and %s", title, loop.Plural(len(landed)-1-i, "more task")))
		}
		title = longer
	}
	return p.Quiet(title)
}

// PullBody describes the loop's work to a reviewer. The most important facts come first, because GitHub limits the
// length of a body.
func (p Public) PullBody(r Report) string {
	var md strings.Builder
	r.Work = slices.Clone(r.Work)
	var closes []string
	for i, w := range r.Work {
		if number := r.issueOf(w); number != 0 {
			r.Work[i].ID = "#" + w.ID
			if w.hasLanded() {
				closes = append(closes, loop.Closes(number))
			}
		}
	}
	landed := r.Landed()
	list := func(heading string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&md, "\n## %s\n\n- %s\n", heading, strings.Join(items, "\n- "))
		}
	}
	var changes, doubts []string
	for _, w := range landed {
		changes = append(changes, p.Remark(w.Name())+" ("+Join(", ", w.grading(), Diffstat(w.Stat()))+")")
		for _, doubt := range w.Doubts {
			doubts = append(doubts, p.Remark(w.Name()+": "+doubt))
		}
		for _, outside := range outsideTask(&w) {
			doubts = append(doubts, p.Remark(w.Name()+": the critic found work outside the task: "+outside))
		}
	}
	list("What changed", changes)
	if len(closes) > 0 {
		md.WriteString("\n" + strings.Join(closes, "\n") + "\n")
	}
	list("Doubts", doubts)
	list("Not done", p.notDone(r))
	list("Checks on "+Short(r.state.Tree.Head), p.checks(r.state))
	if len(landed) > 0 {
		md.WriteString("\n## Each task\n")
	}
	for _, w := range landed {
		p.task(&md, w)
	}
	return strings.TrimSpace(md.String())
}

func (p Public) checks(s loop.State) []string {
	var items []string
	for _, gate := range s.BaselineGates {
		items = append(items, code(p.Quiet(gate.Command))+" "+p.Remark(GateVerdict(gate)))
	}
	if len(items) > 0 && s.Origin.Tree != s.Origin.Head {
		items = append(items, "They ran together with uncommitted changes, which are not in this pull request.")
	}
	return items
}

// issueOf returns the number of the GitHub issue that a task was made from, or zero if the task does not come from an
// issue.
func (r Report) issueOf(w Work) int {
	if r.state.Contract.Goal.Issues.IsZero() {
		return 0
	}
	number, _ := strconv.Atoi(w.ID)
	return number
}

// grading returns the task's grade. For a pending task, it returns a phrase that says why the task has no grade yet.
func (w Work) grading() string {
	switch w.Standing {
	case Provisional:
		return "not proven, since a check is still red"
	case Awaiting:
		return "no proof, and no review"
	}
	return w.briefGrade()
}

func (p Public) notDone(r Report) []string {
	var items []string
	for _, w := range r.Work {
		switch {
		case w.Standing == Stuck && w.Question != "":
			items = append(items, p.Remark(w.Name()+": the agent asks: "+w.Question))
		case w.Standing == Stuck:
			items = append(items, p.Remark(w.Name()+": set aside"))
		case slices.Contains([]Standing{Unfinished, NotStarted, NeverPicked}, w.Standing):
			items = append(items, p.Remark(w.Name()+": "+string(w.Standing)))
		}
	}
	return items
}

func (p Public) task(md *strings.Builder, w Work) {
	fmt.Fprintf(md, "\n### %s\n\n", p.Remark(w.Name()))
	fact := func(label, value string) {
		if value != "" {
			fmt.Fprintf(md, "- %s: %s\n", label, p.Remark(value))
		}
	}
	fact("Commit", Short(w.Commit))
	fact("Proof", cmp.Or(w.Evidence(), w.grading()))
	fact("Critic", loop.Excerpt(criticVerdict(w.Critique), 600))
	if w.Critique != nil {
		for _, verdict := range w.Critique.Criteria {
			fact("Criterion", verdict.String())
		}
	}
	fact("The agent said", loop.Excerpt(w.Summary, 1000))
}
