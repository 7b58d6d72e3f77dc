package loop

import (
	"path"
	"slices"
	"strings"
)

// Task is one item of a task list. A plain prompt is a list of one task.
type Task struct {
	// ID is unique in its list and survives reordering. A task that the file
	// gives no id has one made from its title.
	ID    string `json:"id"`
	Title string `json:"title"`
	// Issue is the number of the GitHub issue that the task was made from, or zero.
	Issue int `json:"issue,omitempty"`
	// Body is what the agent needs beyond the title: description, criteria, steps.
	Body string `json:"-"`
	// Criteria are the task's acceptance criteria, one each. Body has them too.
	Criteria []string `json:"-"`
	Notes    string   `json:"notes,omitempty"`
	Mark     Mark     `json:"status"`
	// Priority orders open tasks, lowest first; the list's order breaks ties.
	Priority  int      `json:"-"`
	DependsOn []string `json:"depends_on,omitempty"`
	// Stage keeps tasks apart: only those of one stage run at the same time.
	Stage int `json:"-"`
	// Files are the paths, folders or globs that the task expects to change.
	Files []string `json:"files,omitempty"`
	// Only holds the paths, folders or globs to which the task is limited. Forbidden holds those that it must not
	// change.
	Only      []string `json:"only,omitempty"`
	Forbidden []string `json:"forbidden,omitempty"`
	// Inspections are the task's commands whose output a reader must judge.
	Inspections []Inspection `json:"inspections,omitempty"`
	// Verify holds the task's own gates.
	Verify        []string `json:"verify,omitempty"`
	Model         string   `json:"model,omitempty"`
	Promise       string   `json:"-"`
	MaxIterations int      `json:"-"`
}

// Sum returns a checksum of what the task asks for. Its mark and its notes make no difference.
func (t Task) Sum() string {
	parts := append([]string{t.Title, t.Body}, t.Verify...)
	return checksum([]byte(strings.Join(strings.Fields(strings.Join(parts, " \x00 ")), " ")))
}

// is reports whether a stored record is about this task. An older record may lack the sum, and even the title.
func (t Task) is(id, title, sum string) bool {
	if sum != "" {
		return t.ID == id && t.Sum() == sum
	}
	return t.ID == id && (title == "" || t.Title == title)
}

// Inspection is a command that a task gives as a check, and whose exit code does not settle whether it has passed.
type Inspection struct {
	Command string `json:"command"`
	// Expect is what the task says about the result, in its own words. It may be empty.
	Expect string `json:"expect,omitempty"`
}

// Mark is a task's status.
type Mark string

// Only the first four marks are ever read from or written to a file.
const (
	Open    Mark = "open"
	Done    Mark = "done"
	Blocked Mark = "blocked"
	// Skipped is a task that is never picked, because it is optional, cancelled or marked [~].
	Skipped Mark = "skipped"
	// Provisional is committed work that has no tick yet, because a gate that was red at the baseline is still red.
	Provisional Mark = "provisional"
	// Awaiting is committed work that has no proof, and waits for a person to accept it.
	Awaiting Mark = "awaiting"
)

// HasLanded reports whether the task's work is on the branch, so that the tasks which depend on it can start.
func (m Mark) HasLanded() bool { return m == Done || m == Provisional || m == Awaiting }

// These are the tasks that ralph makes up. No list can use their ids.
const (
	// PromptTask is the one task of a loop with no list.
	PromptTask = "@prompt"
	// RepairTask is the work that is left when only red gates remain.
	RepairTask = "@gates"
	// ReviewTask is one pass of a review cycle.
	ReviewTask = "@review"
)

// IsSynthetic reports whether ralph has made a task up, so that it is in no list.
func IsSynthetic(task string) bool { return strings.HasPrefix(task, "@") }

// Counts sums up a list. Skipped tasks count only in Total.
type Counts struct {
	Total   int `json:"total"`
	Done    int `json:"done"`
	Open    int `json:"open"`
	Blocked int `json:"blocked"`
}

// Count sums up tasks. A task is open until it has its tick.
func Count(tasks []Task) Counts {
	counts := Counts{Total: len(tasks)}
	for i := range tasks {
		switch tasks[i].Mark {
		case Done:
			counts.Done++
		case Open, Provisional, Awaiting:
			counts.Open++
		case Blocked:
			counts.Blocked++
		case Skipped:
		}
	}
	return counts
}

// Find returns the task with the given id.
func Find(tasks []Task, id string) (Task, bool) {
	for i := range tasks {
		if tasks[i].ID == id {
			return tasks[i], true
		}
	}
	return Task{}, false
}

// collides reports whether t must wait for other, a running task.
func (t *Task) collides(other Task) bool {
	if t.ID == other.ID {
		return true
	}
	// A task of another stage does not collide. It must stay the next task, or a later task would overtake it.
	return t.Stage == other.Stage && slices.ContainsFunc(t.Files, func(mine string) bool {
		return slices.ContainsFunc(other.Files, func(theirs string) bool {
			return covers(mine, theirs) || covers(theirs, mine)
		})
	})
}

// covers reports whether a path, folder or glob may include file. A glob stands
// for the whole folder before its first wildcard.
func covers(pattern, file string) bool {
	if wildcard := strings.IndexAny(pattern, "*?"); wildcard >= 0 {
		pattern, _ = path.Split(pattern[:wildcard])
	}
	pattern = path.Clean(pattern)
	return pattern == "." || strings.HasPrefix(path.Clean(file)+"/", pattern+"/")
}
