package loop

import (
	"cmp"
	"fmt"
	"time"
)

// Event is one line of a journal. Beside At and Why, exactly one field is set.
type Event struct {
	At time.Time `json:"at"`
	// Why is the reason for a request or a pause, if one was given.
	Why string `json:"why,omitempty"`

	Started *Start `json:"started,omitempty"`
	// Checked is a run of the gates outside an iteration; the first is the baseline.
	Checked *Check `json:"checked,omitempty"`
	Began   *Turn  `json:"began,omitempty"`
	// Claimed is a claim made during a turn, by a tool call.
	Claimed *Claim `json:"claimed,omitempty"`
	Ran     *Run   `json:"ran,omitempty"`
	// Referred sends a claim to the critic.
	Referred *Referral `json:"referred,omitempty"`
	// Queued moves a worker's work onto a newer commit. Only older journals have it; see [Evidence.Onto].
	Queued *Rebase `json:"queued,omitempty"`
	// Landing is written before the branch is moved, so that the move can be finished after a crash. The Head of its
	// Tree is the new commit. For a loop in place, the Tree also has the captured files and index.
	Landing *Judgement `json:"landing,omitempty"`
	Judged  *Judgement `json:"judged,omitempty"`
	// Shelved ends a job whose task is no longer open.
	Shelved *Shelf `json:"shelved,omitempty"`
	// Left is the project's tree after a turn that was cut short.
	Left *Checkpoint `json:"left,omitempty"`
	// Renamed is the new name of the loop's branch.
	Renamed string `json:"renamed,omitempty"`
	// Undid is an edit to a protected file or to the plan that ralph took back.
	Undid *Undo `json:"undid,omitempty"`
	// Pinned is a person's edit to those files, accepted as the new trusted copy.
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
	// Told is a person's answer to one task, and Added lists the tasks that were put on the list during a turn.
	Told  *Feedback `json:"told,omitempty"`
	Added []string  `json:"added,omitempty"`
	// Asked leaves an errand for the runner. Settled records the result of an errand.
	Asked     *Errand     `json:"asked,omitempty"`
	Settled   *Settlement `json:"settled,omitempty"`
	Discarded *Discard    `json:"discarded,omitempty"`
	// Noted does not change the state. It is for the log and the report.
	Noted *Note `json:"noted,omitempty"`
	Ended *End  `json:"ended,omitempty"`
}

// Start opens a journal.
type Start struct {
	ID       string   `json:"id"`
	Project  string   `json:"project"`
	Contract Contract `json:"contract"`
	Pins     Pins     `json:"pins"`
	// Branch is the one that the loop commits to; empty outside a repository.
	Branch string `json:"branch,omitempty"`
	// From is the branch that was checked out. Older journals lack it.
	From string `json:"from,omitempty"`
	// Shadow says that the project is no repository.
	Shadow bool `json:"shadow,omitempty"`
	// Aside, Pending and Job come from the previous loop on the same goal. They are the tasks that it set aside, the
	// tasks that it committed without a tick, and the job that it left unfinished.
	Aside   []Aside   `json:"aside,omitempty"`
	Pending []Pending `json:"pending,omitempty"`
	Job     Job       `json:"job,omitzero"`
	// Feedback is what a person has already said about the tasks.
	Feedback []Feedback `json:"feedback,omitempty"`
	// Provisional is what older journals have in place of Pending.
	Provisional []string `json:"provisional,omitempty"`
}

// Pins name the trusted copies of the files that the agent may not freely change.
// Each is the sum of a set of files kept beside the journal.
type Pins struct {
	Protected string `json:"protected,omitempty"`
	List      string `json:"list,omitempty"`
	Progress  string `json:"progress,omitempty"`
	// Apart names the list of paths that never count as the agent's work: those that git ignored at the baseline, and
	// the programs that the gates built then.
	Apart string `json:"apart,omitempty"`
	// Shown names the version of the list that was last written to the user's own copy. It is set only in a loop that
	// works in worktrees.
	Shown string `json:"shown,omitempty"`
	// Counts sums up the marks in the list's file.
	Counts Counts `json:"counts"`
}

// ShownList returns the sum of the list as it was last written to the user's copy.
func (p Pins) ShownList() string { return cmp.Or(p.Shown, p.List) }

// Checkpoint is the work tree at one moment.
type Checkpoint struct {
	// Head is the commit checked out; empty before a repository's first.
	Head string `json:"head,omitempty"`
	// Tree is a git tree that holds the uncommitted changes too, or Head if there are none.
	Tree string `json:"tree,omitempty"`
	// Index is a git tree that holds what is staged. It is empty if nothing is.
	Index string `json:"index,omitempty"`
	// Submodules has a line "TREE PATH" for each submodule with uncommitted changes.
	Submodules string `json:"submodules,omitempty"`
}

// Bounds are two trees that separate a job's work from everyone else's changes.
type Bounds struct {
	// Base is the tree that the task started from. What differs from it is the task's work.
	Base Checkpoint `json:"base,omitzero"`
	// Safe is the tree to return to if the task is set aside. It differs from Base where the agent and a person have
	// changed the same file: Safe has the person's version.
	Safe Checkpoint `json:"safe,omitzero"`
}

// Handover is the project's tree after a person has had the chance to change it. It also has the bounds of the current
// job and of a parked job, with the person's changes added to them.
type Handover struct {
	Tree   Checkpoint `json:"tree"`
	Job    Bounds     `json:"job,omitzero"`
	Parked Bounds     `json:"parked,omitzero"`
	// Midway says that the loop was not paused: the person made a commit while it ran.
	Midway bool `json:"midway,omitempty"`
	// Merged says that the user's branch has caught up with all the landed work.
	Merged bool `json:"merged,omitempty"`
	// Workspace gives the kind of workspace for a sandboxed loop whose older journal does not name one.
	Workspace WorkspaceKind `json:"workspace,omitempty"`
}

// Check is the gates' result on the loop's tree, outside any iteration.
type Check struct {
	Gates []GateResult `json:"gates,omitempty"`
	Tree  Checkpoint   `json:"tree"`
	// WhyGatesInPlace says why the gates must run in the project's own folder. The baseline sets it if the gates give
	// another result in a copy of the project.
	WhyGatesInPlace string `json:"unfaithful,omitempty"`
	// GatesReadProject says that a gate may read the project's own folder even when it runs in a copy. The baseline
	// sets it.
	GatesReadProject bool `json:"blind,omitempty"`
	// NoTestNames says that a gate fails if its test runner is asked to name every test, so no runner is asked again.
	// The baseline sets it.
	NoTestNames bool `json:"unasked,omitempty"`
	// Unmerged is as in [Judgement].
	Unmerged string `json:"unmerged,omitempty"`
	// Ticked holds the provisional tasks that this check proved.
	Ticked []string `json:"ticked,omitempty"`
	// Final says that the checks of the closed tasks ran too, and Relapses holds the tasks whose check failed.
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
	// Own marks a check of the current task. It must pass even if it was red at the baseline.
	Own bool `json:"own,omitempty"`
	// Tests is how many tests the output says were run; nil if it does not say.
	Tests *int `json:"tests,omitempty"`
	// Report names the file with the result of each test. It is empty if ralph does not know the test runner.
	Report string `json:"report,omitempty"`
	// Regressed names tests that passed before the task, and fail now behind a gate that was red already.
	Regressed []string `json:"regressed,omitempty"`
	// Flaky says that the gate failed and then passed on the same files. FailedOnce names the tests that failed.
	Flaky      bool     `json:"flaky,omitempty"`
	FailedOnce []string `json:"failed_once,omitempty"`
	// Recalled says that the gate had already passed on this tree. All other fields are from that earlier run.
	Recalled bool `json:"recalled,omitempty"`
	// Reason says why ralph itself refused the work. In that case Command only names the step, and did not fail.
	Reason string `json:"reason,omitempty"`
	// Output is the head and tail of a red gate's output, and Log the file with all of it.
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
	// Seq counts every turn of the loop. Unlike Iteration, it also counts turns that have to be repeated.
	Seq       int    `json:"seq"`
	Iteration int    `json:"iteration"`
	Worker    int    `json:"worker"`
	Task      string `json:"task"`
	Title     string `json:"title"`
	// Issue is the number of the GitHub issue that the task was made from.
	Issue int `json:"issue,omitempty"`
	// Agent indexes Contract.Agents.
	Agent  int    `json:"agent"`
	Budget Budget `json:"budget,omitzero"`
	// Notes are the steering notes that its prompt carries.
	Notes []string `json:"notes,omitempty"`
	// Unlocked lists the protected files that the task may change. Only the first turn of a job sets it.
	Unlocked []string `json:"unlocked,omitempty"`
	// Brief asks for a smaller prompt, after one that was too long.
	Brief bool `json:"brief,omitempty"`
}

// Role is the part that the turn's agent plays.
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
	// Held says that the critic cannot be called yet.
	Held   bool   `json:"held,omitempty"`
	Agent  int    `json:"agent,omitempty"`
	Budget Budget `json:"budget,omitzero"`
}

// Rebase moves a worker's work, held by the commit Work, onto the project's tip.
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
	// Tree is the project's tree afterwards.
	Tree Checkpoint `json:"tree"`
}

// Undo is one edit that ralph took back.
type Undo struct {
	Worker int    `json:"worker"`
	Path   string `json:"path"`
	Why    string `json:"why"`
	// Saved is the file that holds the edit, which may have been a person's.
	Saved string `json:"saved,omitempty"`
}

// Guardrail is a lesson for later iterations.
type Guardrail struct {
	Title       string `json:"title"`
	Trigger     string `json:"trigger,omitempty"`
	Instruction string `json:"instruction"`
	AddedAfter  string `json:"added_after,omitempty"`
	// Task is the id of the task that an automatic guardrail is about.
	Task string `json:"task,omitempty"`
}

// Request is something that a person asked of a live loop.
type Request string

// Pause and stop wait for the iteration to end. Cancel does not.
const (
	RequestPause  Request = "pause"
	RequestStop   Request = "stop"
	RequestCancel Request = "cancel"
)

// Resume ends a pause, a wait or an ending.
type Resume struct {
	// Limits replace the contract's, if set.
	Limits *Limits `json:"limits,omitempty"`
	// Restarted says that the loop's driver is a new process, so no agent is running.
	Restarted bool `json:"restarted,omitempty"`
	// Reached says that the loop resumes because the model service answers again, and not at a person's request.
	Reached bool `json:"reached,omitempty"`
}

// Aside is a task that the loop has given up on.
type Aside struct {
	Task   string `json:"task"`
	Title  string `json:"title"`
	Reason string `json:"reason"`
	// Ref is the git ref that holds its work.
	Ref string `json:"ref,omitempty"`
	// Marked says that the list's file also marks the task as blocked.
	Marked bool `json:"marked,omitempty"`
	// Sum is the task's [Task.Sum], and Question what its agent asked.
	Sum      string `json:"sum,omitempty"`
	Question string `json:"question,omitempty"`
}

// Is reports whether task is still the one that was set aside.
func (a Aside) Is(task Task) bool { return task.is(a.Task, a.Title, a.Sum) }

// Reopen takes back a task that was set aside, and forgets its failures. An empty Task means all tasks.
type Reopen struct {
	Task string `json:"task,omitempty"`
	// Withdrawn says that the task's landed work no longer counts for it. Accepted says that a person has accepted that
	// work.
	Withdrawn bool `json:"withdrawn,omitempty"`
	Accepted  bool `json:"accepted,omitempty"`
	// Removed is the task's commit, if the work is withdrawn because the user has taken that commit back with git.
	Removed string `json:"removed,omitempty"`
}

// Rollback returns the work tree to the end of an earlier iteration.
type Rollback struct {
	Iteration int `json:"iteration"`
	// Ref holds the work that was undone. Tasks lists the tasks that are open again.
	Ref   string     `json:"ref"`
	Tasks []string   `json:"tasks,omitempty"`
	Tree  Checkpoint `json:"tree"`
	// These fields restore the state at the end of that iteration.
	Ticked      []string  `json:"ticked,omitempty"`
	Job         Job       `json:"job,omitzero"`
	Provisional []string  `json:"provisional,omitempty"`
	Pending     []Pending `json:"pending,omitempty"`
	PromptDone  bool      `json:"prompt_done,omitempty"`
	// Commits holds the subjects of the commits that were taken off the branch.
	Commits []string `json:"commits,omitempty"`
}

// Discard removes a loop's branches, workspaces and refs. Such a loop cannot go on.
type Discard struct {
	// Tasks lists the tasks whose work was removed with the branch.
	Tasks []string `json:"tasks,omitempty"`
	// Staying lists the tasks that were taken back only on the branch, so that the user's branch still has their work.
	Staying []string `json:"staying,omitempty"`
}

// Note is a remark for the log and the report. It does not change the state.
type Note struct {
	Text    string `json:"text"`
	Warning bool   `json:"warning,omitempty"`
	// Task is set for a note that no longer holds once that task has landed.
	Task string `json:"task,omitempty"`
	// Branched is set if a task has got a branch of its own.
	Branched *TaskBranch `json:"branched,omitempty"`
	// Traffic is what the sandbox has sent and refused since the last note with traffic. Text may then be empty.
	Traffic []HostUse `json:"traffic,omitempty"`
	// Effort is the time that ralph has spent since the last note with an effort. Text may then be empty.
	Effort Effort `json:"effort,omitzero"`
}

// End is how and why a loop ended.
type End struct {
	Status Status `json:"status"`
	Reason string `json:"reason,omitempty"`
	// Unfinished says that the same command continues this loop.
	Unfinished bool `json:"unfinished,omitempty"`
	// MayHaveIllegalEdits says that an agent's illegal edits may still be in the files, so those must not be taken for
	// a person's.
	MayHaveIllegalEdits bool `json:"untidy,omitempty"`
}
