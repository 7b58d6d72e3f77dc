package loop

import "slices"

// This file decides when a parallel loop starts a task, and which task.
//
// A claim that waits in the merge queue keeps its worker and that worker's copy of the project, in case the claim is
// refused. Meanwhile an agent starts the next task in another worker. So a loop has more workers than agents that may
// run at once.

// WorkerSlots returns how many workers the loop has. There is one for each agent that may run at once. A parallel loop
// also has one for each claim that may be checked at once, unless the loop sleeps between iterations.
func (c Contract) WorkerSlots() int {
	if c.Workers() == 1 || c.Limits.Sleep > 0 {
		return c.Workers()
	}
	return c.Workers() + c.Window()
}

func (c Contract) hasValidWorkers() bool {
	return c.Window() > 0 && max(c.Workers(), c.Window()) <= MaxWorkers
}

// hasRoomFor reports whether the given worker may call an agent now without exceeding the number of agents that may run
// at once. Workers that have a task go before workers that would start a new one. Among the latter, the lowest numbers
// go first, because their copies of the project already exist.
func (s scheduler) hasRoomFor(worker int) bool {
	var calling, busy, holding, freeBefore int
	for i := range s.Workers {
		w := &s.Workers[i]
		_, _, isCalling := w.Calling()
		switch {
		case i == worker:
			continue
		case isCalling:
			calling++
			busy++
		case w.isQueued():
		case w.Job.Task != "":
			busy++
		case i < worker:
			freeBefore++
		}
		if w.Job.Task != "" {
			holding++
		}
	}
	most := s.Contract.Workers()
	if s.Workers[worker].Job.Task != "" {
		return calling < most
	}
	return freeBefore < min(most-busy, most+s.Window()-holding)
}

// isQueued reports whether a worker's claim is in the merge queue and needs no agent at present. Another worker can
// then start a task.
func (w *Worker) isQueued() bool { return w.hasClaimToJudge() && w.Critic == nil && !w.Held }

// Pick returns the next task to start while the tasks in `running` are in progress. It takes the first open task, by
// priority, that is ready. A task is ready if its dependencies have landed, and it expects to change no file that a
// running task changes. Pick reports false if no task is ready, or if the first ready task is in another [Task.Stage]
// than the running tasks.
func Pick(tasks, running []Task) (Task, bool) { return pick(tasks, running, nil) }

// pick does the work of [Pick]. Among tasks with the same priority and stage, it prefers the task with the highest
// number in `chains`, which is the length of the longest chain of tasks that wait for it.
func pick(tasks, running []Task, chains map[string]int) (Task, bool) {
	finished := map[string]bool{}
	for i := range tasks {
		if tasks[i].Mark.HasLanded() {
			finished[tasks[i].ID] = true
		}
	}
	unfinished := func(id string) bool { return !finished[id] }
	var best *Task
	goesFirst := func(t *Task) bool {
		return best == nil || t.Priority < best.Priority ||
			t.Priority == best.Priority && t.Stage == best.Stage && chains[t.ID] > chains[best.ID]
	}
	for i := range tasks {
		t := &tasks[i]
		if t.Mark != Open || !goesFirst(t) {
			continue
		}
		if !slices.ContainsFunc(t.DependsOn, unfinished) && !slices.ContainsFunc(running, t.collides) {
			best = t
		}
	}
	if best == nil || len(running) > 0 && running[0].Stage != best.Stage {
		return Task{}, false
	}
	return *best, true
}

// chains returns, for each task, the length of the longest chain of open tasks that wait for it.
func chains(tasks []Task) map[string]int {
	waiting := map[string][]string{}
	for i := range tasks {
		for _, id := range tasks[i].DependsOn {
			if tasks[i].Mark == Open {
				waiting[id] = append(waiting[id], tasks[i].ID)
			}
		}
	}
	lengths := make(map[string]int, len(waiting))
	var measure func(id string) int
	measure = func(id string) int {
		if _, known := lengths[id]; !known {
			// The task gets its entry in `lengths` before the recursive calls, so that circular dependencies cannot
			// make the recursion endless.
			lengths[id] = 0
			for _, next := range waiting[id] {
				lengths[id] = max(lengths[id], measure(next)+1)
			}
		}
		return lengths[id]
	}
	for i := range tasks {
		if len(waiting[tasks[i].ID]) > 0 {
			measure(tasks[i].ID)
		}
	}
	return lengths
}
