package worktree

import (
	"time"

	"ralph/loop"
	"ralph/loop/secret/leak"
)

// record is what ralph knows about a copy of the project. It is stored in a file, so that a later ralph process can go
// on using the copy.
type record struct {
	// Ready is the time at which ralph finished making the copy. If it is zero, the copy was never finished, and is
	// made again.
	Ready time.Time `json:"ready,omitzero"`
	// At is the checkpoint of the last Reset. It is nil while a Reset is under way.
	At *loop.Checkpoint `json:"at,omitempty"`
	// Written is when the last Reset ended.
	Written time.Time `json:"written,omitzero"`
	// Unused says that the copy was made ahead of time, and has had no job yet.
	Unused bool `json:"unused,omitempty"`
	// Job names the job whose work the copy holds. It is nil if the copy holds no job's work.
	Job *jobLabel `json:"job,omitempty"`
	// InstalledFor is the tree whose dependencies are installed in the copy. Incomplete is true if some of those
	// dependencies may be missing.
	InstalledFor string `json:"installed_for,omitempty"`
	Incomplete   bool   `json:"incomplete,omitempty"`
	// Installed lists the files that the install command has made and that git does not ignore. They are never taken
	// for an agent's work.
	Installed []string `json:"installed,omitempty"`
	// Private lists the key files, .env files and dependency folders that the latest Capture has left out of its
	// checkpoint.
	Private leak.Privates `json:"private,omitempty"`
}

const (
	recordFile = "record.json"
	nameFile   = "name"
)

// isReady reports whether the copy has been made completely.
func (r record) isReady() bool { return !r.Ready.IsZero() }

// jobLabel names the task whose work a copy holds, and the checkpoint from which that work started.
type jobLabel struct {
	Task string          `json:"task"`
	Base loop.Checkpoint `json:"base"`
	// Since is when the job began. It tells apart two jobs with the same task and base, as when a task lands, is undone
	// and starts again. The second job must not continue from the first job's work.
	Since time.Time `json:"since,omitzero"`
	// Resumed is true if the task's branch already had saved work when the copy was prepared for the task.
	Resumed bool `json:"resumed,omitempty"`
	// Stashed says that the work has been saved on the task's branch, and that the task must go on from that branch.
	Stashed bool `json:"stashed,omitempty"`
}

// holds reports whether the copy has the current work of the given job. It does if it was prepared for that job with
// the same base, unless the work has since been saved on the task's branch.
func (r record) holds(job loop.Job) bool {
	label := r.Job
	return label != nil && !label.Stashed && label.Task == job.Task && label.Base == job.Base &&
		label.Since.Equal(job.Since)
}

// isFresh reports whether the copy has never been used for a job. It may not exist yet, or it may have been made ahead
// of time.
func (r record) isFresh() bool { return !r.isReady() || r.Unused }

// movedWork reports whether the copy is out of date because ralph has moved the job's work onto a newer tree while
// trying to land it. If so, it also returns the checkpoint of the moved work.
func (r record) movedWork(job loop.Job) (loop.Checkpoint, bool) {
	// isStashed is true if the job's latest work is on the task's branch, because the copy was deleted or its work was
	// saved there. The branch is then newer than the checkpoint in job.Last, so that checkpoint must not be used.
	isStashed := r.isFresh() || r.Job != nil && r.Job.Stashed && r.Job.Task == job.Task
	if job.Last == nil || job.Last.Onto == nil || r.holds(job) || isStashed {
		return loop.Checkpoint{}, false
	}
	return job.Last.Tree, true
}
