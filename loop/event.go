package loop

import (
	"cmp"
	"fmt"
	"time"
)

// Event is one line of a journal. Apart from At and Why, exactly one field is set.
type Event struct {
	At time.Time `json:"at"`
	// Why is the reason for a request or a pause, if one was given.
	Why string `json:"why,omitempty"`

	Started *Start `json:"started,omitempty"`
	// Checked is a run of the gates outside an iteration; the first is the baseline.
	Checked *Check `json:"checked,omitempty"`
	Began   *Turn  `json:"began,omitempty"`
	// Claimed records that the agent has claimed its task with a tool call during its turn.
	Claimed *Claim `json:"claimed,omitempty"`
	Ran     *Run   `json:"ran,omitempty"`
	// Referred records that a claim was sent to the critic.
	Referred *Referral `json:"referred,omitempty"`
	// Queued records that a worker's work was moved onto a newer commit. Only older journals have this event, and newer
	// ones use [Evidence.Onto].
	Queued *Rebase `json:"queued,omitempty"`
	// Landing is written before the branch is moved, so that the move can be finished after a crash. Its Tree.Head is
	// the new commit. If the loop works in the project's own folder, its Tree also records the uncommitted and the
	// staged changes.
	Landing *Judgement `json:"landing,omitempty"`
	Judged  *Judgement `json:"judged,omitempty"`
	// Shelved records that a worker has put away its unfinished work, because the task is no longer open.
	Shelved *Shelf `json:"shelved,omitempty"`
	// Left is the project's tree after a turn that was cut short.
	Left *Checkpoint `json:"left,omitempty"`
	// Renamed is the new name of the loop's branch.
	Renamed string `json:"renamed,omitempty"`
	// Undid records that ralph has undone an edit to a protected file or a task file.
	Undid *Undo `json:"undid,omitempty"`
	// Pinned records that ralph has accepted an edit to a protected file or a task file. It names the new trusted
	// copies.
	Pinned    *Pins      `json:"pinned,omitempty"`
	Learned   *Guardrail `json:"learned,omitempty"`
	Requested Request    `json:"requested,omitempty"`
	Steered   string     `json:"steered,omitempty"`
	Paused    bool       `json:"paused,omitempty"`
	Resumed   *Resume    `json:"resumed,omitempty"`
	// Continued records the project's tree at the end of a pause, or after a restart.
	Continued  *Handover `json:"continued,omitempty"`
	Skipped    *Aside    `json:"skipped,omitempty"`
	Reopened   *Reopen   `json:"reopened,omitempty"`
	RolledBack *Rollback `json:"rolled_back,omitempty"`
	// Told is a person's answer to the question that an agent asked about a task. Added lists the tasks that were put
	// on the list during a turn.
	Told  *Feedback `json:"told,omitempty"`
	Added []string  `json:"added,omitempty"`
	// Asked records an errand that waits for ralph's runner to carry it out. Settled records the result of an errand.
	Asked     *Errand     `json:"asked,omitempty"`
	Settled   *Settlement `json:"settled,omitempty"`
	Discarded *Discard    `json:"discarded,omitempty"`
	// Noted does not change the state. It is for the log and the report.
	Noted *Note `json:"noted,omitempty"`
	Ended *End  `json:"ended,omitempty"`
}

// Start is the first event of a journal. It records what the loop begins with.
type Start struct {
	ID       string   `json:"id"`
	Project  string   `json:"project"`
	Contract Contract `json:"contract"`
	Pins     Pins     `json:"pins"`
	// Branch is the branch that the loop commits to. It is empty if the project is not a git repository.
	Branch string `json:"branch,omitempty"`
	// From is the branch that was checked out when the loop started. Older journals lack it.
	From string `json:"from,omitempty"`
	// Shadow says that the project is not a git repository, so ralph keeps its checkpoints in a repository in the state
	// folder.
	Shadow bool `json:"shadow,omitempty"`
	// Aside, Pending and Job come from the previous loop on the same goal. They are the tasks that it set aside, the
	// tasks that it committed without a tick, and the job that it left unfinished.
	Aside   []Aside   `json:"aside,omitempty"`
	Pending []Pending `json:"pending,omitempty"`
	Job     Job       `json:"job,omitzero"`
	// Feedback is what a person has already said about the tasks.
	Feedback []Feedback `json:"feedback,omitempty"`
	// Provisional holds the ids of the pending tasks. Only older journals have this field, and newer ones use Pending.
	Provisional []string `json:"provisional,omitempty"`
}

// Pins identify the trusted copies of the files that the agent may not freely change. Each string is the checksum of a
// set of files that is stored in the journal's folder.
type Pins struct {
	Protected string `json:"protected,omitempty"`
	List      string `json:"list,omitempty"`
	Progress  string `json:"progress,omitempty"`
	// Apart is the checksum of a stored list of paths that are never treated as the agent's work. The list has the
	// files that git ignored at the baseline, and the binary files that the gates built then.
	Apart string `json:"apart,omitempty"`
	// Shown is the checksum of the version of the task list that was last written to the user's own folder. It is set
	// only if the agents work in copies of the project.
	Shown string `json:"shown,omitempty"`
	// Counts says how many tasks the list's file marks as done, open and blocked.
	Counts Counts `json:"counts"`
}

// ShownList returns the checksum of the version of the task list that was last written to the user's own folder.
func (p Pins) ShownList() string { return cmp.Or(p.Shown, p.List) }

// Checkpoint is the work tree at one moment.
type Checkpoint struct {
	// Head is the commit that is checked out. It is empty if the repository has no commit yet.
	Head string `json:"head,omitempty"`
	// Tree is a git tree of the files, including the uncommitted changes. It equals Head if nothing is uncommitted.
	Tree string `json:"tree,omitempty"`
	// Index is a git tree that holds what is staged. It is empty if nothing is.
	Index string `json:"index,omitempty"`
	// Submodules has a line "TREE PATH" for each submodule with uncommitted changes.
	Submodules string `json:"submodules,omitempty"`
}

// Bounds holds the two trees with which ralph tells a job's work apart from other changes, such as a person's edits.
type Bounds struct {
	// Base is the tree that the task started from. Whatever differs from Base is the task's work.
	Base Checkpoint `json:"base,omitzero"`
	// Safe is the tree that ralph restores if the task is set aside. If both the agent and a person have changed a
	// file, Safe has the person's version of it, and differs from Base in that.
	Safe Checkpoint `json:"safe,omitzero"`
}

// Handover records the project's tree after something other than an agent may have changed it, such as a person during
// a pause. Job and Parked are the [Bounds] of the unfinished jobs (see [Worker]), updated to include those changes.
type Handover struct {
	Tree   Checkpoint `json:"tree"`
	Job    Bounds     `json:"job,omitzero"`
	Parked Bounds     `json:"parked,omitzero"`
	// Midway says that this handover does not end a pause or follow a restart, so the loop's status stays as it is. It
	// is set, for example, when a person makes a commit while the loop runs.
	Midway bool `json:"midway,omitempty"`
	// Merged says that the user's branch has caught up with all the landed work.
	Merged bool `json:"merged,omitempty"`
	// Workspace, if set, replaces [Contract.Workspace]. It is for a sandboxed loop that an older release started
	// without recording the kind of workspace.
	Workspace WorkspaceKind `json:"workspace,omitempty"`
}

// Check records a run of the gates on the loop's tree that is not part of an iteration.
type Check struct {
	Gates []GateResult `json:"gates,omitempty"`
	Tree  Checkpoint   `json:"tree"`
	// WhyGatesInPlace says why the gates must run in the project's own folder. The baseline sets it if the gates give
	// another result in a copy of the project.
	WhyGatesInPlace string `json:"unfaithful,omitempty"`
	// GatesReadProject says that a gate may read the project's own folder even when it runs in a copy. The baseline
	// sets it.
	GatesReadProject bool `json:"blind,omitempty"`
	// NoTestNames says that a gate fails if ralph asks its test runner to print the name of every test, so ralph stops
	// asking test runners for that. The baseline sets it.
	NoTestNames bool `json:"unasked,omitempty"`
	// Unmerged says why the user's branch lacks some of the landed work. It is empty if the branch has all of it.
	Unmerged string `json:"unmerged,omitempty"`
	// Ticked lists the pending tasks that got their tick because the gates passed in this run.
	Ticked []string `json:"ticked,omitempty"`
	// Final says that this is the check at the end of the loop, which also runs the `verify` commands of the closed
	// tasks. Relapses lists the closed tasks that this check has opened again.
	Final    bool      `json:"final,omitempty"`
	Relapses []Relapse `json:"relapses,omitempty"`
	Pins     Pins      `json:"pins"`
}

// GateResult is one run of one gate.
type GateResult struct {
	Command  string        `json:"command"`
	Passed   bool          `json:"passed"`
	ExitCode int           `json:"exit_code,omitempty"`
	TimedOut bool          `json:"timed_out,omitempty"`
	Wall     time.Duration `json:"wall_ns,omitempty"`
	// Own says that the task must pass this command even if the command was red at the baseline. That is true of a
	// task's own `verify` commands, for example.
	Own bool `json:"own,omitempty"`
	// Tests is the number of tests that ran, according to the gate's output. It is nil if the output gives no number.
	Tests *int `json:"tests,omitempty"`
	// Report names the file with the result of each test. It is empty if ralph does not know the test runner.
	Report string `json:"report,omitempty"`
	// Regressed lists the tests that passed before the task and fail now, in a gate that was already red before the
	// task.
	Regressed []string `json:"regressed,omitempty"`
	// Flaky says that the gate failed and then passed on the same files. FailedOnce names the tests that failed.
	Flaky      bool     `json:"flaky,omitempty"`
	FailedOnce []string `json:"failed_once,omitempty"`
	// Recalled says that the gate was not run, because it had already passed on this tree. All other fields are from
	// that earlier run.
	Recalled bool `json:"recalled,omitempty"`
	// Reason is set if no command has failed, but ralph itself has refused the work. It says why, and Command then
	// holds the name of the step at which ralph refused.
	Reason string `json:"reason,omitempty"`
	// Output is the start and the end of a red gate's output. Log is the path of the file that holds the whole output.
	Output string `json:"output,omitempty"`
	Log    string `json:"log,omitempty"`
}

// Unproven reports whether the gate passed without running a single test.
func (g GateResult) Unproven() bool { return g.Passed && g.Tests != nil && *g.Tests == 0 }

// String says how the gate did.
func (g GateResult) String() string {
	switch {
	case g.Passed:
		return fmt.Sprintf("`%s` passed", g.Command)
	case g.Reason != "":
		return g.Reason
	case g.TimedOut:
		return fmt.Sprintf("`%s` timed out", g.Command)
	case len(g.Regressed) > 0:
		return fmt.Sprintf("`%s` was red already, but now also fails in %s", g.Command, Abbreviate(g.Regressed))
	}
	return fmt.Sprintf("`%s` failed with exit code %d", g.Command, g.ExitCode)
}

// Turn is one call of an agent to work on a task.
type Turn struct {
	// Seq is the turn's number among all turns of the loop. Unlike Iteration, it also goes up for reviews and for turns
	// that have to be repeated.
	Seq       int    `json:"seq"`
	Iteration int    `json:"iteration"`
	Worker    int    `json:"worker"`
	Task      string `json:"task"`
	Title     string `json:"title"`
	// Issue is the number of the GitHub issue that the task was made from.
	Issue int `json:"issue,omitempty"`
	// Agent is the index in Contract.Agents of the agent that takes the turn.
	Agent  int    `json:"agent"`
	Budget Budget `json:"budget,omitzero"`
	// Notes are the user's steering notes that go into the turn's prompt.
	Notes []string `json:"notes,omitempty"`
	// Unlocked lists the protected files that the task may change. Only the first turn of a job sets it.
	Unlocked []string `json:"unlocked,omitempty"`
	// Brief asks for a shorter prompt, because the model's context has overflowed in an earlier turn.
	Brief bool `json:"brief,omitempty"`
}

// Role returns whether the turn's agent is a reviewer or a worker.
func (t Turn) Role() Role {
	if t.Task == ReviewTask {
		return RoleReviewer
	}
	return RoleWorker
}

// Claim is an agent's statement that its task is finished.
type Claim struct {
	Worker  int    `json:"worker"`
	Summary string `json:"summary,omitempty"`
}

// Referral is a claim on its way to the critic.
type Referral struct {
	Worker int    `json:"worker"`
	Why    string `json:"why"`
	// Held says that the claim must wait, because no critic can be called yet.
	Held   bool   `json:"held,omitempty"`
	Agent  int    `json:"agent,omitempty"`
	Budget Budget `json:"budget,omitzero"`
}

// Rebase records that a worker's work, which is in the commit Work, was moved on top of the newer commit Onto.
type Rebase struct {
	Worker int    `json:"worker"`
	Work   string `json:"work"`
	Onto   string `json:"onto"`
}

// Shelf records that a job has ended without landing, and where its work is kept.
type Shelf struct {
	Worker int    `json:"worker"`
	Task   string `json:"task"`
	// Ref holds the job's work. It is empty if there was no work.
	Ref string `json:"ref,omitempty"`
	// Tree is the project's tree after the job's work has been put away.
	Tree Checkpoint `json:"tree"`
}

// Undo is one edit that ralph took back.
type Undo struct {
	Worker int    `json:"worker"`
	Path   string `json:"path"`
	Why    string `json:"why"`
	// Saved is where the undone edit is kept, in case it was a person's. It is the path of a file, or a git ref.
	Saved string `json:"saved,omitempty"`
}

// Guardrail is a lesson for later iterations.
type Guardrail struct {
	Title       string `json:"title"`
	Trigger     string `json:"trigger,omitempty"`
	Instruction string `json:"instruction"`
	AddedAfter  string `json:"added_after,omitempty"`
	// Task is the id of the task that the guardrail is about, if ralph wrote the guardrail automatically when it set
	// that task aside.
	Task string `json:"task,omitempty"`
}

// Request is a person's request to pause, stop or cancel a live loop.
type Request string

// These are the requests that a person can make. A pause or a stop waits until the current iteration has ended, and a
// cancel does not.
const (
	RequestPause  Request = "pause"
	RequestStop   Request = "stop"
	RequestCancel Request = "cancel"
)

// Resume records that a loop is to go on after it has paused, waited or ended.
type Resume struct {
	// Limits holds new limits, which replace those in the contract. It is nil if the limits stay as they are.
	Limits *Limits `json:"limits,omitempty"`
	// Restarted says that the loop's driver is a new process, so no agent is running.
	Restarted bool `json:"restarted,omitempty"`
	// Reached says that the loop resumes because the model service answers again, and not at a person's request.
	Reached bool `json:"reached,omitempty"`
}

// Aside is a task that the loop has set aside, which means that the loop has given up on it.
type Aside struct {
	Task   string `json:"task"`
	Title  string `json:"title"`
	Reason string `json:"reason"`
	// Ref is the git ref that holds the unfinished work on the task.
	Ref string `json:"ref,omitempty"`
	// Marked says that the list's file also marks the task as blocked.
	Marked bool `json:"marked,omitempty"`
	// Sum is the checksum of what the task asked for, from [Task.Sum]. Question is what the task's agent has asked a
	// person.
	Sum      string `json:"sum,omitempty"`
	Question string `json:"question,omitempty"`
}

// Is reports whether the given task is the task that was set aside, and has not been rewritten since.
func (a Aside) Is(task Task) bool { return task.is(a.Task, a.Title, a.Sum) }

// Reopen records that a task which was set aside is open again, and that its failures are forgotten. An empty Task
// means all tasks. If Withdrawn or Accepted is set, the event is about a pending task instead.
type Reopen struct {
	Task string `json:"task,omitempty"`
	// Withdrawn says that a pending task is no longer pending, for example because its commit has left the branch.
	// Accepted says that a person has accepted a pending task's work.
	Withdrawn bool `json:"withdrawn,omitempty"`
	Accepted  bool `json:"accepted,omitempty"`
	// Removed is the task's commit, if the work is withdrawn because the user has taken that commit back with git.
	Removed string `json:"removed,omitempty"`
}

// Rollback records that a person has returned the work tree to the end of an earlier iteration.
type Rollback struct {
	Iteration int `json:"iteration"`
	// Ref holds the work that was undone. Tasks lists the tasks that are open again.
	Ref   string     `json:"ref"`
	Tasks []string   `json:"tasks,omitempty"`
	Tree  Checkpoint `json:"tree"`
	// UsersEdits holds the trees from before and after the changes that the user had made since the loop ended. This
	// rollback has kept those changes, and so must a later one.
	UsersEdits Span `json:"users_edits,omitzero"`
	// Ticked, Job, Provisional, Pending and PromptDone restore the loop's state. They hold the values from the end of
	// the iteration that the loop is rolled back to.
	Ticked      []string  `json:"ticked,omitempty"`
	Job         Job       `json:"job,omitzero"`
	Provisional []string  `json:"provisional,omitempty"`
	Pending     []Pending `json:"pending,omitempty"`
	PromptDone  bool      `json:"prompt_done,omitempty"`
	// Commits holds the subjects of the commits that were taken off the branch.
	Commits []string `json:"commits,omitempty"`
	// Unfinished lists the refs that hold the unfinished work which was undone, for a loop in worktrees.
	Unfinished []string `json:"unfinished,omitempty"`
}

// KeptAt names the refs that hold what the rollback has undone. It returns "" if nothing was undone.
func (r Rollback) KeptAt() string {
	if r.Ref == "" {
		return Abbreviate(r.Unfinished)
	}
	return Abbreviate(append([]string{r.Ref}, r.Unfinished...))
}

// Discard records that a loop's branches, workspaces and refs have been removed. Such a loop cannot go on.
type Discard struct {
	// Tasks lists the tasks whose work was removed with the branch.
	Tasks []string `json:"tasks,omitempty"`
	// Staying lists the tasks whose work stays on the user's branch, because the commit that reverted that work was
	// removed with the loop's branch.
	Staying []string `json:"staying,omitempty"`
}

// Note is a remark for the log and the report. It does not change the state.
type Note struct {
	Text    string `json:"text"`
	Warning bool   `json:"warning,omitempty"`
	// Task, if set, is the id of the task that the note is about. The note is out of date once that task's work has
	// landed.
	Task string `json:"task,omitempty"`
	// Branched describes the branch that ralph has made for one task's own pull request. It is nil in any other note.
	Branched *TaskBranch `json:"branched,omitempty"`
	// Traffic lists the hosts that the sandbox has sent data to, or was not allowed to reach, since the last note that
	// had Traffic. Text may be empty if Traffic is set.
	Traffic []HostUse `json:"traffic,omitempty"`
	// Effort is the time that ralph has spent between turns since the last note that had an Effort. Text may be empty
	// if Effort is set.
	Effort Effort `json:"effort,omitzero"`
}

// End is how and why a loop ended.
type End struct {
	Status Status `json:"status"`
	Reason string `json:"reason,omitempty"`
	// Unfinished says that running the same command again continues this loop.
	Unfinished bool `json:"unfinished,omitempty"`
	// MayHaveIllegalEdits says that the files may still hold edits that the agent was not allowed to make. ralph must
	// not mistake those edits for a person's.
	MayHaveIllegalEdits bool `json:"untidy,omitempty"`
}
