package loop

// Evidence is what ralph found after a turn.
type Evidence struct {
	// Claimed is true for a claim of any form: the promise, the tool call, the tick.
	Claimed bool `json:"claimed,omitempty"`
	// GaveUp is the agent's reason for marking its own task blocked.
	GaveUp string `json:"gave_up,omitempty"`
	// Changed compares the tree with that before the turn, and Touched with that before the task.
	Changed bool         `json:"changed,omitempty"`
	Touched bool         `json:"touched,omitempty"`
	Gates   []GateResult `json:"gates,omitempty"`
	// Onto is set if the work was moved onto a newer tree of the loop, and is that tree.
	Onto *Checkpoint `json:"onto,omitempty"`
	// Forbidden lists the changed files that the task may not change.
	Forbidden []string `json:"forbidden,omitempty"`
	Proof     Proof    `json:"shown,omitzero"`
	// Doubts are facts for the critic and the report. Honest work raises them too, so none refuses a claim.
	Doubts    []string    `json:"concerns,omitempty"`
	Inspected []Inspected `json:"inspected,omitempty"`
	Critique  *Critique   `json:"critique,omitempty"`
	// Control is the result on the last good commit of the step that [State.Suspect] named.
	Control *GateResult `json:"control,omitempty"`
	// Refusal is set if git would not make the commit. The gates then end with its result.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Plan is the sum of the plan that `ralph plan` is writing, and Findings its
	// lint, which is advice and no gate.
	Plan     string   `json:"plan,omitempty"`
	Findings []string `json:"findings,omitempty"`
}

// Outcome is what an iteration was worth.
type Outcome string

// The outcomes.
const (
	// Accepted closes the task.
	Accepted Outcome = "accepted"
	// AcceptedProvisionally commits the task as provisional.
	AcceptedProvisionally Outcome = "provisional"
	// AwaitsPerson commits the task, and leaves its tick to a person, since there is neither proof nor a critic.
	AwaitsPerson Outcome = "awaiting"
	// Progressed is work that is not finished and has not failed.
	Progressed Outcome = "progress"
	// Failed is a failed attempt.
	Failed Outcome = "failed"
	// SetAside is the failed attempt that ends work on the task.
	SetAside Outcome = "set_aside"
	// AskCritic is no judgement yet: judge again with a Critique.
	AskCritic Outcome = "ask_critic"
	// MachineFault is no judgement either: the failure is none that an agent could mend. See [FaultPause].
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
	// Grade is that of a task which lands, unless it waits for a person.
	Grade Grade `json:"proof,omitempty"`
	// TaskSum is the [Task.Sum] of a task that lands or is set aside.
	TaskSum string `json:"task_sum,omitempty"`
	// Reason says why a claim was refused or an attempt failed.
	Reason string `json:"reason,omitempty"`
	// Signature is equal for two attempts that failed in the same way.
	Signature string `json:"signature,omitempty"`
	// Summary is the agent's account of the turn, and Question what it asked a person.
	Summary  string `json:"summary,omitempty"`
	Question string `json:"question,omitempty"`
	// Blocked says that the agent took the honest way out. Question then has its words.
	Blocked bool `json:"blocked,omitempty"`
	// Excused says that the iteration does not count against its task, which was held up by the loop.
	Excused bool `json:"excused,omitempty"`
	// AgentBroke says that the agent crashed or never answered, which teaches nothing about the task.
	AgentBroke bool `json:"agent_broke,omitempty"`
	// Repeats says that the account is the same as the turn before.
	Repeats bool   `json:"repeats,omitempty"`
	Undone  []Undo `json:"undone,omitempty"`

	// The rest is what ralph did about it.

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
