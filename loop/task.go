package loop

import (
	"path"
	"slices"
	"strings"
)

// Task is one item of a task list. A plain prompt is a list of one task.
type Task struct {
	// ID is unique in its list, and stays the same if the list is reordered. If the file gives a task no id, ralph
	// makes one from the task's title.
	ID    string `json:"id"`
	Title string `json:"title"`
	// Issue is the number of the GitHub issue that the task was made from, or zero.
	Issue int `json:"issue,omitempty"`
	// Body is what the agent needs beyond the title: description, criteria, steps.
	Body string `json:"-"`
	// Criteria holds one string for each of the task's acceptance criteria. The same text is also part of Body.
	Criteria []string `json:"-"`
	Notes    string   `json:"notes,omitempty"`
	Mark     Mark     `json:"status"`
	// Priority orders open tasks, lowest first; the list's order breaks ties.
	Priority  int      `json:"-"`
	DependsOn []string `json:"depends_on,omitempty"`
	// Stage is the number of the group of tasks that this task may run in parallel with. Tasks of different stages
	// never run at the same time.
	Stage int `json:"-"`
	// Files are the paths, folders or globs that the task expects to change.
	Files []string `json:"files,omitempty"`
	// Only holds the paths, folders or globs to which the task's changes are limited. Forbidden holds the paths,
	// folders or globs that the task must not change.
	Only      []string `json:"only,omitempty"`
	Forbidden []string `json:"forbidden,omitempty"`
	// Inspections are the task's commands whose exit code does not show whether they have passed, so that someone must
	// read their output.
	Inspections []Inspection `json:"inspections,omitempty"`
	// Verify holds the task's own checks, which are commands that must exit with 0.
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

// is reports whether t is the task that a record in the journal refers to. It compares the id and the checksum. If an
// older record has no checksum, it compares the id and any title.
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

// These are the marks that a task can have. Only Open, Done, Blocked and Skipped are ever read from or written to a
// list's file.
const (
	Open    Mark = "open"
	Done    Mark = "done"
	Blocked Mark = "blocked"
	// Skipped marks a task that is never picked, because its list says that it is optional or cancelled, or gives it
	// the box [~].
	Skipped Mark = "skipped"
	// Provisional marks a pending task whose work is committed, but that has no tick yet because a gate that was red at
	// the baseline is still red.
	Provisional Mark = "provisional"
	// Awaiting marks a pending task whose work is committed without proof, and that waits for a person to accept it.
	Awaiting Mark = "awaiting"
)

// HasLanded reports whether the task's work is on the branch, so that the tasks which depend on it can start.
func (m Mark) HasLanded() bool { return m == Done || m == Provisional || m == Awaiting }

// These are the ids of the tasks that ralph makes up. No list can use these ids.
const (
	// PromptTask is the one task of a loop with no list.
	PromptTask = "@prompt"
	// RepairTask is the task of making the gates pass, when no other task is left but some gates are still red.
	RepairTask = "@gates"
	// ReviewTask is one pass of a review cycle.
	ReviewTask = "@review"
)

// IsSynthetic reports whether ralph has made a task up, so that it is in no list.
func IsSynthetic(task string) bool { return strings.HasPrefix(task, "@") }

// Counts says how many tasks of a list are done, open and blocked. Skipped tasks are included only in Total.
type Counts struct {
	Total   int `json:"total"`
	Done    int `json:"done"`
	Open    int `json:"open"`
	Blocked int `json:"blocked"`
}

// Count counts the tasks by their marks. A pending task is counted as open until it has its tick.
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

// collides reports whether t must wait for the running task `other`, because they are the same task or expect to change
// the same files.
func (t *Task) collides(other Task) bool {
	if t.ID == other.ID {
		return true
	}
	// Tasks of different stages are never reported as colliding, even if they share files. The scheduler skips a
	// colliding task, so a report would let a later task start out of order.
	return t.Stage == other.Stage && slices.ContainsFunc(t.Files, func(mine string) bool {
		return slices.ContainsFunc(other.Files, func(theirs string) bool {
			return covers(mine, theirs) || covers(theirs, mine)
		})
	})
}

// covers reports whether `pattern`, which is a path, a folder or a glob, may include the path `file`. A glob is taken
// to include the whole folder before its first wildcard.
func covers(pattern, file string) bool {
	if wildcard := strings.IndexAny(pattern, "*?"); wildcard >= 0 {
		pattern, _ = path.Split(pattern[:wildcard])
	}
	pattern = path.Clean(pattern)
	return pattern == "." || strings.HasPrefix(path.Clean(file)+"/", pattern+"/")
}
