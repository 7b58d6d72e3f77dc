package loop

// Evidence is what ralph found after a turn.
type Evidence struct {
	// Claimed says that the agent has claimed its task. It can do so with the promise, with a tool call, or by ticking
	// the task in the list.
	Claimed bool `json:"claimed,omitempty"`
	// GaveUp is the agent's reason for marking its own task blocked.
	GaveUp string `json:"gave_up,omitempty"`
	// Changed says that this turn has changed the files. Touched says that this turn or an earlier turn of the task has
	// changed them.
	Changed bool         `json:"changed,omitempty"`
	Touched bool         `json:"touched,omitempty"`
	Gates   []GateResult `json:"gates,omitempty"`
	// Onto is set if the work was moved on top of a newer tree before it was judged, and holds that tree.
	Onto *Checkpoint `json:"onto,omitempty"`
	// Forbidden lists the changed files that the task may not change.
	Forbidden []string `json:"forbidden,omitempty"`
	Proof     Proof    `json:"shown,omitzero"`
	// Doubts are suspicious facts about the claim, for the critic and the report. Honest work can cause doubts too, so
	// a doubt never refuses a claim.
	Doubts    []string    `json:"concerns,omitempty"`
	Inspected []Inspected `json:"inspected,omitempty"`
	Critique  *Critique   `json:"critique,omitempty"`
	// Control is the result of running the failed step again on the last good commit, to see whether the machine is at
	// fault. [State.Suspect] chooses that step.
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
	// AcceptedProvisionally means that the work lands although a gate is still red. The task is pending, and gets its
	// tick once every gate is green.
	AcceptedProvisionally Outcome = "provisional"
	// AwaitsPerson means that the work lands, but a person must accept the task, because there is neither proof nor a
	// critic.
	AwaitsPerson Outcome = "awaiting"
	// Progressed means that the work is not finished and has not failed.
	Progressed Outcome = "progress"
	// Failed means that the attempt has failed, and that the task stays open.
	Failed Outcome = "failed"
	// SetAside means that the loop gives up on the task.
	SetAside Outcome = "set_aside"
	// AskCritic means that the caller must run the critic, and then judge again with its Critique.
	AskCritic Outcome = "ask_critic"
	// MachineFault means that the failure is the machine's fault, so no agent could repair it. The turn is judged again
	// after the wait that [FaultPause] gives.
	MachineFault Outcome = "machine_fault"
)

// Lands reports whether work with this outcome goes onto the loop's branch. That is so if the task is closed or becomes
// pending.
func (o Outcome) Lands() bool {
	return o == Accepted || o == AcceptedProvisionally || o == AwaitsPerson
}

// Judgement is the record of one judged turn.
type Judgement struct {
	Turn Turn `json:"turn"`
	Evidence
	Outcome Outcome `json:"outcome"`
	// Grade says how strong the evidence for the work is. It is set only if the work lands. It stays empty for a
	// review, for a plan, and for a task that waits for a person to accept it.
	Grade Grade `json:"proof,omitempty"`
	// TaskSum is a checksum of what the task asks for, from [Task.Sum]. If the task becomes pending or is set aside,
	// ralph uses it later to tell whether the task has been rewritten.
	TaskSum string `json:"task_sum,omitempty"`
	// Reason says why a claim was refused or an attempt failed.
	Reason string `json:"reason,omitempty"`
	// Signature is a checksum of the failure. It is equal for two attempts that failed in the same way.
	Signature string `json:"signature,omitempty"`
	// Summary is the agent's own description of the turn. Question is what the agent has asked a person.
	Summary  string `json:"summary,omitempty"`
	Question string `json:"question,omitempty"`
	// Blocked says that the agent declared that it cannot go on. Question then holds its reason.
	Blocked bool `json:"blocked,omitempty"`
	// Excused says that the iteration does not count as an attempt at its task. Either the agent used up its share of
	// the loop's budget, or the user sent a note that the agent has yet to read.
	Excused bool `json:"excused,omitempty"`
	// AgentBroke says that the agent crashed or never answered, which teaches nothing about the task.
	AgentBroke bool `json:"agent_broke,omitempty"`
	// Repeats says that the agent's summary is the same as in the turn before.
	Repeats bool   `json:"repeats,omitempty"`
	Undone  []Undo `json:"undone,omitempty"`

	// The remaining fields of a Judgement record what ralph did after it had judged the turn.

	// Commit is the branch's latest commit after the work has landed. Ticked lists the tasks that the landing has
	// closed.
	Commit string   `json:"commit,omitempty"`
	Ticked []string `json:"ticked,omitempty"`
	// Unchecked says that the project's files after the landing may differ from those that the gates ran on, so the
	// gates must run again.
	Unchecked bool `json:"unchecked,omitempty"`
	// Unmerged says why the user's branch could not be updated with the landed work. It is empty if the branch was
	// updated.
	Unmerged string `json:"unmerged,omitempty"`
	// Stat is the size of this turn's change. Landed is the size of the whole task's change, and is set once the task
	// has landed.
	Stat   Stat `json:"stat,omitzero"`
	Landed Stat `json:"landed,omitzero"`
	// Tree is the loop's tree if the work has landed. Otherwise it is the tree in the worker's workspace.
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
