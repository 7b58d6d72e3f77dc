package loop

// TaskBranch is a branch that has one task's work, for a pull request of its own.
type TaskBranch struct {
	Task   string `json:"task"`
	Name   string `json:"name"`
	Commit string `json:"commit"`
	// Landings is how many times work on the task had landed when this branch was made. A task can land more than once
	// if it is opened again.
	Landings int `json:"landings"`
	// On is the id of the task whose branch this branch starts from. It is "" if this branch starts from the commit
	// that the loop began with.
	On string `json:"on,omitempty"`
	// With lists the other tasks whose work was added to this branch, because this task needs that work and the base
	// branch lacks it.
	With []string `json:"with,omitempty"`
	// IsUnsplit says that the task's work could not be separated from that of the other tasks. Commit is then the
	// commit with which the task landed on the loop's branch.
	IsUnsplit bool `json:"unsplit,omitempty"`
	// Gates holds the results of the gates on Commit.
	Gates []GateResult `json:"gates,omitempty"`
}
