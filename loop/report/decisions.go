package report

import (
	"cmp"
	"slices"
	"strings"

	"ralph/loop"
)

// settled records what a person has decided about the work.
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

// ran records what a worker's agent has assumed, and what it was not allowed to do.
func (b *builder) ran(run loop.Run) {
	turn, ok := b.turns[run.Worker]
	if !ok || run.Role == loop.RoleCritic {
		return
	}
	work := b.work(turn.Task, turn.Title)
	work.Assumed, work.Denied = withNew(work.Assumed, run.Assumed), withNew(work.Denied, run.Denied)
	b.Review = cmp.Or(run.Review, b.Review)
}

// maxRemarks bounds the assumptions, and the denied commands, that one task shows.
const maxRemarks = 30

func withNew(known, more []string) []string {
	for _, text := range more {
		if len(known) < maxRemarks && !slices.Contains(known, text) {
			known = append(known, text)
		}
	}
	return known
}

// Decided tells the user the result of an accept, a drop, a redo or a merge.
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

// naming ends a sentence with the names of files. It returns "" if there are none.
func naming(start string, files []string) string {
	if len(files) == 0 {
		return ""
	}
	return start + loop.Abbreviate(files) + "."
}

// withGates ends a sentence with the gates' result, if there is one. An errand is refused if it breaks a gate, so a
// gate that is red here is not the errand's fault.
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

// TaskCommand returns the `ralph tasks` command that applies verb to one task. It quotes the task's id, but not the
// words after it.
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

// need ranks a task by how much it needs a person. The lowest comes first.
func (w Work) need() int {
	ranks := []bool{
		w.Question != "", w.Standing == Stuck, w.Standing == Awaiting, w.Standing == Closed && w.isDoubted(),
		w.Standing == Provisional, w.Proof == loop.Unchecked, w.Proof == loop.Reviewed,
		w.Proof == loop.Tested && w.Shown.Unbuilt, w.Proof == loop.Tested, w.Proof == loop.Proven,
		w.Standing == Closed, w.Standing == Unfinished, true,
	}
	return slices.Index(ranks, true)
}

// isDoubted reports whether the work has a doubt, or goes outside its task, and no person has accepted it yet.
func (w Work) isDoubted() bool {
	return w.Proof != loop.AcceptedByPerson && len(w.Doubts)+len(outsideTask(&w)) > 0
}

// WantsALook reports whether the task is one that a person should open first.
func (w Work) WantsALook() bool {
	return w.Standing == Stuck || w.Standing == Awaiting || w.Standing == Provisional || w.isDoubted()
}

// ByNeed returns the tasks that the loop has worked on, in the order in which they need a person. Questions come first,
// then doubts, and then the tasks with the weakest proof.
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
