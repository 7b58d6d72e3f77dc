package report

import (
	"cmp"
	"slices"
	"strings"

	"ralph/loop"
)

// settled updates the report with the result of an errand, which is a person's accept, drop, redo or merge.
func (b *builder) settled(done loop.Settlement) {
	if done.Errand.Kind == loop.MergeWork {
		b.mergeHasConflict = done.IsConflict
		return
	}
	if done.Refusal != nil {
		return
	}
	b.mergeHasConflict = false
	for i := range b.Work {
		b.Work[i].Commit, b.Work[i].landed = done.Renamed(b.Work[i].Commit), done.Renamed(b.Work[i].landed)
	}
	work := b.work(done.Errand.Task, done.Title)
	work.Ref, work.Question = "", ""
	if done.Errand.Kind == loop.AcceptTask {
		hasProof := work.Standing == Closed && (work.grade == loop.Proven || work.grade == loop.Tested)
		if !hasProof {
			work.Standing, work.grade = Closed, loop.AcceptedByPerson
		}
		if done.Work != nil {
			work.Commit = done.To
		}
		return
	}
	work.Standing, work.Reason = Dropped, "you dropped it"
	if done.Errand.Kind == loop.RedoTask {
		work.Standing, work.Reason = Unfinished, Join(": ", "you sent it back", done.Errand.Why)
	}
	work.Commit, work.grade, work.Doubts, work.Assumed = "", "", nil, nil
}

// ran adds the facts from one run of an agent to the report: what the agent has assumed, what it was not allowed to do,
// and any review that it wrote. The critic's runs are ignored.
func (b *builder) ran(run loop.Run) {
	turn, ok := b.turns[run.Worker]
	if !ok || run.Role == loop.RoleCritic {
		return
	}
	work := b.work(turn.Task, turn.Title)
	work.Assumed, work.Denied = withNew(work.Assumed, run.Assumed), withNew(work.Denied, run.Denied)
	b.Review = cmp.Or(run.Review, b.Review)
}

// maxRemarks is the most assumptions, and also the most denied commands, that the report shows for one task.
const maxRemarks = 30

func withNew(known, more []string) []string {
	for _, text := range more {
		if len(known) < maxRemarks && !slices.Contains(known, text) {
			known = append(known, text)
		}
	}
	return known
}

// Decided returns a message for the user about the result of an accept, a drop, a redo or a merge.
func Decided(done loop.Settlement) string {
	name := Name(done.Errand.Task, done.Title)
	switch kind := done.Errand.Kind; {
	case done.Refusal != nil:
		return Join(" ", "Could not", string(kind), done.Errand.Task) + ": " + done.Refusal.Error()
	case done.By != "":
		return "Loop " + done.By + " has carried out your " + string(kind) + " of " + name + "."
	case kind == loop.MergeWork && done.From == done.To:
		return cmp.Or(done.Branch, "HEAD") + " has all of the loop's work already."
	case kind == loop.MergeWork:
		return "Merged the loop's work into " + cmp.Or(done.Branch, "HEAD") + ", which is now at " + Short(done.To) +
			withGates(done.Gates)
	case kind == loop.AcceptTask && done.Moved == nil:
		return "Accepted " + name + ". It gets its tick when the gates next pass."
	case kind == loop.AcceptTask:
		landed := naming("Its work has landed, in ", done.Files)
		return Join(" ", "Accepted "+name+".", landed, naming("Your changes stay uncommitted in ", done.UsersFiles))
	}
	what, how := "Dropped "+name+".", ""
	if done.Errand.Kind == loop.RedoTask {
		what = "Sent back " + name + "."
	}
	switch {
	case done.Reverted:
		how = "Its commit had to stay in the history, so " + Short(done.To) + " reverts it on " +
			cmp.Or(done.Branch, "HEAD") + withGates(done.Gates)
	case done.Ref != "":
		how = "Its commit is off the branch" + withGates(done.Gates) + " The branch as it was is kept as " +
			done.Ref + "."
	}
	kept := naming("Its commit also held changes of yours, which stay in ", done.UsersFiles)
	return Join(" ", what, naming("That takes back its changes to ", done.Files), how, kept, dependents(done))
}

// naming returns a sentence that begins with `start` and ends with the names of the files. It returns "" if there are
// no files.
func naming(start string, files []string) string {
	if len(files) == 0 {
		return ""
	}
	return start + loop.Abbreviate(files) + "."
}

// withGates returns the end of a message about an errand: the gates' results in parentheses, if there are any, and a
// full stop. If a gate is red, it adds "as before", because an errand that turned a gate red would have been refused.
func withGates(results []loop.GateResult) string {
	switch {
	case len(results) == 0:
		return "."
	case loop.AllGreen(results):
		return " (" + gates(results) + ")."
	}
	return " (" + gates(results) + ", as before)."
}

func dependents(done loop.Settlement) string {
	if len(done.Dependents) == 0 {
		return ""
	}
	fate := "Any that is open waits for it."
	if done.Errand.Kind == loop.DropTask {
		fate = "Any that is open can no longer start."
	}
	return "These tasks depend on it, and are unchanged: " + loop.Abbreviate(done.Dependents) + ". " + fate
}

// TaskCommand returns the command line `ralph tasks VERB ID WORDS...` for one task. It quotes the task's id for a
// shell, but not the words after the id. The task of a plain prompt needs no id, so its id is left out.
func TaskCommand(verb, task string, words ...string) string {
	id := quote(task)
	switch {
	case task == loop.PromptTask:
		id = ""
	case strings.HasPrefix(task, "-"):
		id = "-- " + id
	}
	return Join(" ", append([]string{"ralph tasks", verb, id}, words...)...)
}

// need returns a rank that says how urgently the task needs a person's attention. The most urgent tasks have the lowest
// rank.
func (w Work) need() int {
	ranks := []bool{
		w.Question != "", w.Standing == Stuck, w.Standing == Awaiting, w.Standing == Closed && w.isDoubted(),
		w.Standing == Provisional, w.Proof == loop.Unchecked, w.Proof == loop.Reviewed,
		w.Proof == loop.Tested && w.Shown.Unbuilt, w.Proof == loop.Tested, w.Proof == loop.Proven,
		w.Standing == Closed, w.Standing == Unfinished, true,
	}
	return slices.Index(ranks, true)
}

// isDoubted reports whether the task has a doubt, or the critic found changes that the task did not ask for. It returns
// false once a person has accepted the task.
func (w Work) isDoubted() bool {
	return w.Proof != loop.AcceptedByPerson && len(w.Doubts)+len(outsideTask(&w)) > 0
}

// WantsALook reports whether a person should look at this task before the others, because it is stuck, pending or in
// doubt.
func (w Work) WantsALook() bool {
	return w.Standing == Stuck || w.Standing == Awaiting || w.Standing == Provisional || w.isDoubted()
}

// ByNeed returns the tasks that the loop has worked on or that a person has accepted, with those that most need a
// person's attention first. Tasks that wait for a person come first, then tasks with doubts, and then the tasks with
// the weakest proof.
func (r Report) ByNeed() []*Work {
	var worked []*Work
	for i := range r.Work {
		if work := &r.Work[i]; work.Iterations > 0 || work.Proof == loop.AcceptedByPerson {
			worked = append(worked, work)
		}
	}
	slices.SortStableFunc(worked, func(a, b *Work) int { return a.need() - b.need() })
	return worked
}
