package loop

import (
	"cmp"
	"time"
)

// WhyFollow is the reason that is recorded for a pause in which a loop waits for new tasks. Unlike any other pause,
// this pause uses up the loop's time limit, and ends without a person resuming the loop.
const WhyFollow = "follow"

// WaitsForTasks reports whether the loop has nothing left to do, and waits for its list to grow.
func (s State) WaitsForTasks() bool { return s.Status == StatusPaused && s.Following }

// afterList returns a worker's next step when the loop has no task left. The loop either ends or, with --follow, waits
// for new tasks. Worker 0 starts that wait, and the other workers are idle.
func (s scheduler) afterList(at Situation, tasks []Task) Step {
	_, mustEnd := s.obstacle(at, Task{})
	switch {
	case !s.Contract.Goal.Follow, mustEnd, at.Last > 0:
		return Step{Do: Finish, End: s.conclusion(tasks)}
	case at.Worker > 0:
		return Step{}
	}
	return Step{Do: Follow}
}

// whileFollowing returns the next step of a loop that is waiting for new tasks.
func (s scheduler) whileFollowing(at Situation) Step {
	if at.Worker > 0 {
		return Step{}
	}
	end, mustEnd := s.obstacle(at, Task{})
	if s.Request == RequestCancel {
		end, mustEnd = s.requestedEnd(), true
	}
	switch {
	case mustEnd:
		return Step{Do: Finish, End: s.endOfWait(at, end)}
	case s.Request == RequestPause || at.PauseFile:
		return Step{Do: Pause}
	case s.hasNewWork(at), at.Edited != nil && len(s.Reopenings(at.Edited)) > 0:
		return Step{Do: Continue}
	}
	return Step{Until: s.followsUntil()}
}

// EndOfWait returns how a loop ends if it is stopped, for example by a limit, while it waits for new tasks. The
// parameter `end` describes that stop, and is returned unchanged if a new task has just arrived. Otherwise the loop
// ends as if it had run out of tasks, so that finished work is not reported as a failure.
func (s State) EndOfWait(at Situation, end End) End { return scheduler{&s}.endOfWait(at, end) }

func (s scheduler) endOfWait(at Situation, end End) End {
	if s.hasNewWork(at) {
		return end
	}
	concluded := s.conclusion(s.Tasks(at.List))
	concluded.Reason = cmp.Or(concluded.Reason, "it waited for new tasks: "+end.Reason)
	return concluded
}

func (s scheduler) hasNewWork(at Situation) bool {
	return s.hasWorkIn(at.List) || at.Edited != nil && s.hasWorkIn(at.Edited)
}

// hasWorkIn reports whether a list has a task that could start.
func (s scheduler) hasWorkIn(list []Task) bool {
	_, found := Pick(s.Tasks(list), nil)
	return found
}

// followsUntil returns when a waiting loop reaches its time limit. It returns zero if the loop has no limit.
func (s State) followsUntil() time.Time {
	if s.Contract.Limits.Time == 0 {
		return time.Time{}
	}
	deadline, _ := s.Deadline()
	return deadline
}
