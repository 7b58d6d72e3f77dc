package loop

import (
	"cmp"
	"slices"
)

// Pending is a task whose work has landed, and that has no tick yet.
type Pending struct {
	Task  string `json:"task"`
	Title string `json:"title,omitempty"`
	// Sum is the checksum of what the task asked for when it landed, from [Task.Sum]. Commit is the branch's latest
	// commit after the landing.
	Sum    string `json:"sum,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Grade is the grade with which the task will close. It is empty while the task waits for a person.
	Grade Grade `json:"grade,omitempty"`
}

// Is reports whether the given task is this pending task, and has not been rewritten since its work landed.
func (p Pending) Is(task Task) bool { return task.is(p.Task, p.Title, p.Sum) }

// pending returns the [Pending] record for the judged task, whose work has landed but which is not marked as done yet.
func (j Judgement) pending() Pending {
	p := Pending{Task: j.Turn.Task, Title: j.Turn.Title, Sum: j.TaskSum, Commit: j.Tree.Head}
	if j.Outcome != AwaitsPerson {
		// A judgement from an older journal may have no grade, so the grade is then worked out from its evidence.
		p.Grade = cmp.Or(j.Grade, j.grade())
	}
	return p
}

// Provisional lists the pending tasks that get their tick as soon as every gate is green.
func (s State) Provisional() []string { return s.pendingTasks(false) }

// Awaiting lists the tasks that wait for a person to accept them.
func (s State) Awaiting() []string { return s.pendingTasks(true) }

// Unticked lists all pending tasks, whether they wait for green gates or for a person.
func (s State) Unticked() []string { return append(s.Provisional(), s.Awaiting()...) }

func (s State) pendingTasks(awaiting bool) []string {
	var ids []string
	for _, p := range s.Pending {
		if (p.Grade == "") == awaiting {
			ids = append(ids, p.Task)
		}
	}
	return ids
}

// pendingOf returns the pending tasks that an event records. An event from an older journal has only their ids, in
// `provisional`, so pendingOf makes a record for each id.
func pendingOf(pending []Pending, provisional []string) []Pending {
	if len(pending) > 0 {
		return pending
	}
	for _, id := range provisional {
		pending = append(pending, Pending{Task: id, Grade: Unchecked})
	}
	return pending
}

// Relapse is a closed task that the final check has opened again. Either the task's own check failed, or the task broke
// a gate that runs only at the end.
type Relapse struct {
	Task  string     `json:"task"`
	Title string     `json:"title"`
	Gate  GateResult `json:"gate"`
	// Times counts how often the final check has opened the task again.
	Times int `json:"times,omitempty"`
}

// Reopened lists the tasks that the check has opened again.
func (c Check) Reopened() []string {
	var ids []string
	for _, relapse := range c.Relapses {
		ids = append(ids, relapse.Task)
	}
	return ids
}

// maxRelapses is how often the final check may open a task again before the task is set aside. Without this limit, two
// tasks could undo each other for ever.
const maxRelapses = 3

// RelapseOf returns the record of the last time that the final check opened a task again, or nil if it never has.
func (s State) RelapseOf(task string) *Relapse {
	if i := slices.IndexFunc(s.Relapses, func(r Relapse) bool { return r.Task == task }); i >= 0 {
		return &s.Relapses[i]
	}
	return nil
}
