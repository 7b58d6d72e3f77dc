package loop

// Evidence is what ralph found after a turn.
type Evidence struct {
	// Claimed is true for a claim of any form: the promise, the tool call, the tick.
	Claimed bool `json:"claimed,omitempty"`
	// GaveUp is the agent's reason for marking its own task blocked.
	GaveUp string `json:"gave_up,omitempty"`
	// Changed says that this turn has changed the tree. Touched says that any turn of the task has.
	Changed bool         `json:"changed,omitempty"`
	Touched bool         `json:"touched,omitempty"`
	Gates   []GateResult `json:"gates,omitempty"`
	// Onto is the newer tree onto which the work was moved. It is nil if the work was not moved.
	Onto *Checkpoint `json:"onto,omitempty"`
	// Forbidden lists the changed files that the task may not change.
	Forbidden []string `json:"forbidden,omitempty"`
	Proof     Proof    `json:"shown,omitzero"`
	// Doubts are facts for the critic and the report. Honest work raises them too, so none refuses a claim.
	Doubts    []string    `json:"concerns,omitempty"`
	Inspected []Inspected `json:"inspected,omitempty"`
	Critique  *Critique   `json:"critique,omitempty"`
	// Control is the result of running the step that [State.Suspect] named on the last good commit.
	Control *GateResult `json:"control,omitempty"`
	// Refusal is set if git would not make the commit. The last of the Gates then has git's output.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Plan is the checksum of the plan that `ralph plan` is writing. Findings holds the advice of the plan's linter.
	Plan     string   `json:"plan,omitempty"`
	Findings []string `json:"findings,omitempty"`
}

// Outcome is what an iteration has achieved.
type Outcome string

// The outcomes.
const (
	// Accepted closes the task.
	Accepted Outcome = "accepted"
	// AcceptedProvisionally commits the task, which gets its tick once every gate is green.
	AcceptedProvisionally Outcome = "provisional"
	// AwaitsPerson commits the task, and leaves its tick to a person, since there is neither proof nor a critic.
	AwaitsPerson Outcome = "awaiting"
	// Progressed is work that is not finished and has not failed.
	Progressed Outcome = "progress"
	// Failed is a failed attempt.
	Failed Outcome = "failed"
	// SetAside is the failed attempt that ends work on the task.
	SetAside Outcome = "set_aside"
	// AskCritic means that the caller must run the critic, and then judge again with its Critique.
	AskCritic Outcome = "ask_critic"
	// MachineFault means that no agent could repair the failure, so the turn is not judged yet. See [FaultPause].
	MachineFault Outcome = "machine_fault"
)

// Lands reports whether the work is to be committed.
func (o Outcome) Lands() bool {
	return o == Accepted || o == AcceptedProvisionally || o == AwaitsPerson
}

// Judgement is the record of one judged turn.
type Judgement struct {
	Turn Turn `json:"turn"`
	Evidence
	Outcome Outcome `json:"outcome"`
	// Grade is set for a task that lands, unless the task waits for a person.
	Grade Grade `json:"proof,omitempty"`
	// TaskSum is a checksum of what the task asks for, from [Task.Sum]. It is set if the task's work lands, or if the
	// loop gives up on the task.
	TaskSum string `json:"task_sum,omitempty"`
	// Reason says why a claim was refused or an attempt failed.
	Reason string `json:"reason,omitempty"`
	// Signature is equal for two attempts that failed in the same way.
	Signature string `json:"signature,omitempty"`
	// Summary is the agent's account of the turn, and Question what it asked a person.
	Summary  string `json:"summary,omitempty"`
	Question string `json:"question,omitempty"`
	// Blocked says that the agent declared that it cannot go on. Question then holds its reason.
	Blocked bool `json:"blocked,omitempty"`
	// Excused says that the iteration does not count against its task, because the loop itself cut the work short.
	Excused bool `json:"excused,omitempty"`
	// AgentBroke says that the agent crashed or never answered, which teaches nothing about the task.
	AgentBroke bool `json:"agent_broke,omitempty"`
	// Repeats says that the agent's summary is the same as in the turn before.
	Repeats bool   `json:"repeats,omitempty"`
	Undone  []Undo `json:"undone,omitempty"`

	// The remaining fields record what ralph did after the judgement.

	// Commit is the tip after the work landed, and Ticked the tasks that it closed.
	Commit string   `json:"commit,omitempty"`
	Ticked []string `json:"ticked,omitempty"`
	// Unchecked says that the project's tree is not quite the one that the gates saw.
	Unchecked bool `json:"unchecked,omitempty"`
	// Unmerged says why the user's branch did not follow the landing, if it did not.
	Unmerged string `json:"unmerged,omitempty"`
	// Stat is what the turn changed, and Landed what the whole task did, once it has landed.
	Stat   Stat `json:"stat,omitzero"`
	Landed Stat `json:"landed,omitzero"`
	// Tree is the loop's tree after a landing, and otherwise the worker's.
	Tree    Checkpoint `json:"tree"`
	Pins    Pins       `json:"pins"`
	Helpers []string   `json:"helpers,omitempty"`
}

// Stat is the size of a change.
type Stat struct {
	Commits    int `json:"commits,omitempty"`
	Files      int `json:"files,omitempty"`
	Insertions int `json:"insertions,omitempty"`
	Deletions  int `json:"deletions,omitempty"`
}
