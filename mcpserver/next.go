package mcpserver

import (
	"ralph/loop"
	"ralph/loop/report"
)

// nextStep returns the sentences that tell the client's model what to do next about a loop in the state s. The
// parameter `hasPrompt` says that the tool result also holds a prompt for the model.
func nextStep(s loop.State, hasPrompt bool) string {
	switch {
	case hasPrompt:
		return "Do what the prompt says. Then call ralph_complete if its task is done, or else ralph_iterate."
	case s.ID == "":
		return "Start a loop with ralph_start."
	case s.Discarded:
		return "The loop was discarded."
	case len(s.Questions()) > 0 && s.Blocker == "":
		return "Put the questions to the user, and pass each answer on with ralph_task. Do not answer for them."
	case s.Status == loop.StatusCompleted && s.Unmerged != "":
		return "The loop is done, but the user's checkout is unchanged: the work is on the branch " + s.WorkBranch() +
			". Show it with ralph_diff. If the user wants it, call ralph_finish."
	case s.Status == loop.StatusCompleted:
		return "The loop is done. Tell the user; ralph_diff shows the work and its proof."
	case s.Status == loop.StatusLimit:
		return "The work is not done. Tell the user, who can raise the limit with `ralph resume` at a terminal. " +
			"If they ask you to go on, ralph_resume puts that to them where the client can."
	case s.Status == loop.StatusBlocked && len(s.Awaiting()) > 0:
		return "No check proves the work, and no critic is installed. Tell the user to look at it, and to run `" +
			report.AcceptCommand(s) + "` if it is good. That is their decision, so do not run it yourself. " +
			"ralph_task asks them where the client can."
	case s.Status == loop.StatusStopped && s.Unfinished:
		return "The loop has work to do again. Call ralph_resume when the user has made all their decisions."
	case !s.Status.Live():
		return "The work is not done. Tell the user why (ralph_log has the history), " +
			"and call ralph_resume only if they ask."
	case s.WaitsForTasks():
		return "The loop has no task left, and waits for new ones in its list. ralph_cancel ends it."
	case s.Status == loop.StatusPaused:
		return "Stop working. Call ralph_resume when the user says so."
	case s.Contract.Driver == loop.DriverSelf:
		return "If you drive this loop, go on with its prompt. If you have none, ralph_resume gives it."
	case s.Contract.Driver == loop.DriverHook:
		return "The conversation that started the loop drives it. If its prompt came to you, go on with that."
	}
	return "The loop runs by itself. Follow it with ralph_status and wait_seconds."
}
