package loop

// TaskBranch is a branch that has one task's work, for a pull request of its own.
type TaskBranch struct {
	Task   string `json:"task"`
	Name   string `json:"name"`
	Commit string `json:"commit"`
	// Landings counts how often the task had landed when the branch was made.
	Landings int `json:"landings"`
	// On is the task on whose branch this one stands. It is "" for the commit that the loop began with.
	On string `json:"on,omitempty"`
	// With lists the other tasks whose work was added, because this task needs it and the base branch lacks it.
	With []string `json:"with,omitempty"`
	// IsUnsplit says that the task could not be separated from the other tasks. Commit is then the one that landed.
	IsUnsplit bool `json:"unsplit,omitempty"`
	// Gates is the result on Commit.
	Gates []GateResult `json:"gates,omitempty"`
}
