package worktree

import (
	"time"

	"ralph/loop"
	"ralph/loop/secret/leak"
)

// record is what ralph remembers of a copy between processes.
type record struct {
	// Ready is when the copy was complete. A copy that was never complete is made again.
	Ready time.Time `json:"ready,omitzero"`
	// At is the checkpoint of the last Reset. It is nil while a Reset is under way.
	At *loop.Checkpoint `json:"at,omitempty"`
	// Written is when the last Reset ended.
	Written time.Time `json:"written,omitzero"`
	// Unused says that the copy was made ahead of time, and has had no job yet.
	Unused bool `json:"unused,omitempty"`
	// Job names the job whose work the copy holds.
	Job *jobLabel `json:"job,omitempty"`
	// InstalledFor is the tree whose dependencies the copy has, and Incomplete says that some may be missing.
	InstalledFor string `json:"installed_for,omitempty"`
	Incomplete   bool   `json:"incomplete,omitempty"`
	// Installed lists the files that the set-up has made and that git does not ignore.
	Installed []string `json:"installed,omitempty"`
	// Private lists the key files, .env files and dependency folders that the latest snapshot has left out.
	Private leak.Privates `json:"private,omitempty"`
}

const (
	recordFile = "record.json"
	nameFile   = "name"
)

// isReady reports whether the copy has been made completely.
func (r record) isReady() bool { return !r.Ready.IsZero() }

// jobLabel names the task whose work a copy holds, and the tree on which that work stands.
type jobLabel struct {
	Task string          `json:"task"`
	Base loop.Checkpoint `json:"base"`
	// Since is when the job began. A task whose work has landed and been taken back gets a new job on the same tree,
	// and that job must not start from the old work.
	Since time.Time `json:"since,omitzero"`
	// Resumed says that the task had a branch when the copy was filled.
	Resumed bool `json:"resumed,omitempty"`
	// Stashed says that the work has been saved on the task's branch, and that the task must go on from that branch.
	Stashed bool `json:"stashed,omitempty"`
}

// holds reports whether the copy's files are the job's work as it stands.
func (r record) holds(job loop.Job) bool {
	label := r.Job
	return label != nil && !label.Stashed && label.Task == job.Task && label.Base == job.Base &&
		label.Since.Equal(job.Since)
}

// isFresh reports whether the copy has yet to get its first job.
func (r record) isFresh() bool { return !r.isReady() || r.Unused }

// movedWork returns a job's work if a landing has moved the work onto a newer tree, so that the copy is out of date.
func (r record) movedWork(job loop.Job) (loop.Checkpoint, bool) {
	// A copy that was closed or stashed has put later work on the task's branch.
	isStashed := r.isFresh() || r.Job != nil && r.Job.Stashed && r.Job.Task == job.Task
	if job.Last == nil || job.Last.Onto == nil || r.holds(job) || isStashed {
		return loop.Checkpoint{}, false
	}
	return job.Last.Tree, true
}
