package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
)

// Describe returns one line of plain text that says what happened in an event.
func Describe(e loop.Event) string { return OneLine(describe(e)) }

func describe(e loop.Event) string {
	switch {
	case e.Started != nil:
		return fmt.Sprintf("Started loop %s: %s", e.Started.ID, Goal(e.Started.Contract.Goal))
	case e.Checked != nil && e.Checked.Final:
		return Join("; ", "Ran the closed tasks' own checks once more",
			labelled("opened again:", e.Checked.Reopened()...))
	case e.Checked != nil:
		return Join("; ", "Checked the project", gates(e.Checked.Gates), labelled("ticked", e.Checked.Ticked...))
	case e.Began != nil:
		return TurnName(*e.Began) + " began: " + Name(e.Began.Task, e.Began.Title)
	case e.Claimed != nil:
		return Join(": ", "The agent claimed its task", loop.Headline(e.Claimed.Summary))
	case e.Ran != nil:
		return describeRun(e)
	case e.Referred != nil:
		return Join(": ", "Asking the critic", e.Referred.Why)
	case e.Queued != nil:
		return "Moving the work onto " + Short(e.Queued.Onto)
	case e.Landing != nil:
		return TurnName(e.Landing.Turn) + " is being committed"
	case e.Shelved != nil:
		return Join(", ", "Work on "+e.Shelved.Task+" has ended", labelled("and is kept at", Ref(e.Shelved.Ref)))
	case e.Left != nil:
		return "Noted the work of a turn that was cut short"
	case e.Continued != nil && e.Continued.Midway:
		return "Took in the commits on your branch"
	case e.Continued != nil:
		return "Going on"
	case e.Judged != nil:
		return describeJudgement(*e.Judged)
	case e.Undid != nil:
		return Join("; ", "Undid an edit to "+e.Undid.Path+": "+e.Undid.Why, labelled("saved as", e.Undid.Saved))
	case e.Pinned != nil:
		return "Accepted edits to the plan or to protected files"
	case e.Learned != nil:
		return "Recorded a guardrail: " + loop.Headline(e.Learned.Title)
	case e.Requested != "":
		return Join(": ", "Asked to "+string(e.Requested), e.Why)
	case e.Steered != "":
		return "Note for the next prompt: " + loop.Headline(e.Steered)
	case e.Paused && e.Why == loop.WhyFollow:
		return "Waiting for new tasks"
	case e.Paused:
		return "Paused"
	case e.Resumed != nil:
		return describeResume(*e.Resumed)
	case e.Skipped != nil:
		a := e.Skipped
		return Join("; ", Join(": ", "Set aside "+Name(a.Task, a.Title), loop.Headline(a.Reason)),
			labelled("work kept at", Ref(a.Ref)))
	case e.Reopened != nil && e.Reopened.Accepted:
		return "A person accepted " + e.Reopened.Task
	case e.Reopened != nil:
		return Join(": ", "Reopened "+cmp.Or(e.Reopened.Task, "every task"), e.Why)
	case e.RolledBack != nil:
		r := e.RolledBack
		return Join("; ", fmt.Sprintf("Rolled back to iteration %d", r.Iteration),
			labelled("reopened", reopened(*r)...), labelled("undone work kept at", r.KeptAt()))
	case e.Told != nil:
		return "A person answered " + e.Told.Task + ": " + loop.Headline(e.Told.Answer)
	case e.Added != nil:
		return "Added to the list: " + loop.Abbreviate(e.Added)
	case e.Asked != nil:
		return Join(" ", "Asked to", string(e.Asked.Kind), e.Asked.Task)
	case e.Settled != nil:
		return Decided(*e.Settled)
	case e.Discarded != nil:
		return "Discarded the loop's branch, workspaces and refs"
	case e.Renamed != "":
		return "The branch was renamed to " + e.Renamed
	case e.Noted != nil && e.Noted.Effort != (loop.Effort{}):
		return "Counted the time of a step: " + Duration(e.Noted.Effort.Steps)
	case e.Noted != nil && e.Noted.Text == "":
		return "Counted the sandbox's traffic with " + loop.Plural(len(e.Noted.Traffic), "host")
	case e.Noted != nil:
		return e.Noted.Text
	case e.Ended != nil:
		return Ending(e.Ended.Status, e.Ended.Reason)
	}
	return "An event that this version of ralph does not know"
}

func describeRun(e loop.Event) string {
	run := e.Ran
	who := "The agent"
	if run.Role == loop.RoleCritic || run.Role == loop.RoleReviewer {
		who = "The " + string(run.Role)
	}
	how := "failed"
	switch run.Ending.Kind {
	case loop.Finished:
		return Join(", ", who+" finished in "+Duration(run.Wall), Cost(run.Usage.CostUSD))
	case loop.Capped:
		how = "reached its cap"
	case loop.Limited:
		how = "met a rate or usage limit"
	case loop.Outage:
		how = "could not reach the model service"
	case loop.Denied:
		how = "cannot go on"
	case loop.Overflow:
		how = "ran out of context"
	case loop.Stalled:
		how = "stalled"
	case loop.Aborted:
		how = "was stopped"
	case loop.Lost:
		how = "lost its container, and starts again"
	case loop.Crashed:
	}
	again := ""
	if !run.HoldUntil.IsZero() {
		again = fmt.Sprintf("next try in %s, at %s", Duration(run.HoldUntil.Sub(e.At)), Clock(run.HoldUntil, e.At))
	}
	return Join("; ", Join(": ", who+" "+how, strings.TrimSuffix(loop.Headline(run.Ending.Detail), ".")),
		run.Ending.Fix, again)
}

func describeJudgement(j loop.Judgement) string {
	var untold []loop.GateResult
	var flaky []string
	for _, gate := range j.Gates {
		if loop.AllGreen(j.Gates) || !gate.Passed && !strings.Contains(j.Reason, gate.String()) {
			untold = append(untold, gate)
		}
		if gate.Flaky {
			flaky = append(flaky, loop.Headline(gate.Command))
		}
	}
	return Join("; ", TurnName(j.Turn)+": "+Verdict(j), gates(untold), labelled("flaky:", flaky...),
		labelled("commit", Short(j.Commit)))
}

func describeResume(r loop.Resume) string {
	switch {
	case r.Reached:
		return "The model service answers again"
	case r.Limits != nil:
		return "Resumed with new limits"
	}
	return "Resumed"
}

// reopened returns the ids of the tasks whose work the rollback r has undone. It leaves out the tasks that kept their
// work and lost only their tick, which are now pending.
func reopened(r loop.Rollback) []string {
	return slices.DeleteFunc(slices.Clone(r.Tasks), func(id string) bool { return slices.Contains(r.Provisional, id) })
}

// IsBookkeeping reports whether the event is only for ralph's own records, and is not worth showing to a person.
func IsBookkeeping(e loop.Event) bool {
	return e.Pinned != nil || e.Queued != nil || e.Landing != nil || e.Left != nil ||
		e.Noted != nil && e.Noted.Text == "" ||
		e.Shelved != nil && e.Shelved.Ref == "" || e.Continued != nil && e.Continued.Midway
}

// IsTrouble reports whether the event tells of something that went wrong.
func IsTrouble(e loop.Event) bool {
	switch {
	case e.Checked != nil:
		return !loop.AllGreen(e.Checked.Gates) || len(e.Checked.Relapses) > 0
	case e.Ran != nil:
		return e.Ran.Ending.Kind != loop.Finished && e.Ran.Ending.Kind != loop.Aborted
	case e.Judged != nil:
		j := e.Judged
		return j.Outcome == loop.Failed || j.Outcome == loop.SetAside || !loop.AllGreen(j.Gates)
	case e.Settled != nil:
		return e.Settled.Refusal != nil
	case e.Noted != nil:
		return e.Noted.Warning
	case e.Ended != nil:
		return e.Ended.Status != loop.StatusCompleted && e.Ended.Status != loop.StatusStopped
	}
	return e.Undid != nil || e.Skipped != nil
}

// Goal says in a few words what a loop is for.
func Goal(g loop.Goal) string {
	switch {
	case g.List != "":
		return Join(", ", g.ListName(), labelled("group", g.Group))
	case g.Preset != "":
		return Join(": ", string(g.Preset), loop.Headline(g.Aim))
	}
	return loop.Headline(g.Prompt)
}

// CriticsPart describes a loop's critic to the user, in the form "SETTING: WHO, for WHICH CLAIMS". If the critic is
// turned off, it returns only the setting.
func CriticsPart(c loop.Contract) string {
	claims := "every claim"
	switch closes := c.ClosesWithoutCritic(); {
	case c.Critic == loop.CriticNever:
		return string(c.Critic)
	case slices.Contains(closes, loop.Tested):
		claims = "claims that no test proves"
	case slices.Contains(closes, loop.Proven):
		claims = "claims that none of your checks proves"
	}
	who := "you, with `ralph tasks accept`"
	if c.HasCritic() {
		critic := c.Agents[max(slices.IndexFunc(c.Agents, func(a loop.Agent) bool { return a.IsCritic }), 0)]
		who = critic.String()
		if critic.Backend == loop.BackendCommand {
			who = "your command"
		}
	}
	return fmt.Sprintf("%s: %s, for %s", c.Critic, who, claims)
}

// TurnName returns a name such as "Iteration 3". A review does not count as an iteration, so its name is "Review".
func TurnName(t loop.Turn) string {
	if t.Role() == loop.RoleReviewer {
		return "Review"
	}
	return fmt.Sprintf("Iteration %d", t.Iteration)
}

// Verdict returns one line with the outcome of an iteration, its grade and its reason.
func Verdict(j loop.Judgement) string {
	outcome := Outcome(j.Outcome)
	if j.Grade != "" {
		outcome += " (" + string(j.Grade) + ")"
	}
	return Join(": ", outcome, strings.TrimSuffix(loop.Headline(j.Reason), "."))
}

// Outcome returns the words that users see for the outcome of an iteration, such as "unfinished".
func Outcome(o loop.Outcome) string {
	if o == loop.Progressed {
		return "unfinished"
	}
	if o == loop.AwaitsPerson {
		return "waits for a person"
	}
	return strings.ReplaceAll(string(o), "_", " ")
}

// Ending returns a sentence that gives the status with which a loop ended, and the reason.
func Ending(s loop.Status, reason string) string {
	if s == loop.StatusLimit && reason != "" {
		return Capital(reason)
	}
	return Join(": ", Capital(string(s)), reason)
}

// Capital returns the phrase with its first letter in upper case. It is meant for ralph's own phrases, and changes only
// the letters a to z.
func Capital(phrase string) string {
	if phrase == "" || phrase[0] < 'a' || phrase[0] > 'z' {
		return phrase
	}
	return strings.ToUpper(phrase[:1]) + phrase[1:]
}

func gates(results []loop.GateResult) string {
	var failed []string
	for _, g := range results {
		if !g.Passed {
			failed = append(failed, loop.Headline(g.Command))
		}
	}
	if len(failed) == 0 && len(results) > 0 {
		return loop.Plural(len(results), "gate") + " green"
	}
	return labelled("red:", failed...)
}

// labelled returns the label, followed by the values with commas between them. It leaves out empty values, and returns
// "" if none is left.
func labelled(label string, values ...string) string {
	if list := Join(", ", values...); list != "" {
		return label + " " + list
	}
	return ""
}
