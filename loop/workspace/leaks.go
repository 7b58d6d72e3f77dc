package workspace

import (
	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
	"ralph/loop/store"
)

// Leaks builds the checks that look for secrets and private files in a loop's work.
type Leaks struct {
	Loop    *store.Loop
	Trusted *protect.Trusted
	Git     *repo.Repo
}

// OfWorker returns a check for secrets and private files in the work on a worker's current task. The parameter `files`
// is the folder that holds the work.
func (l Leaks) OfWorker(s loop.State, worker int, files folder.Folder) leak.Check {
	return l.check(s, files, func(list []loop.Task) []loop.Task {
		w := s.Workers[worker]
		return []loop.Task{s.Task(list, w.Job.Task), s.Task(list, w.Parked.Task)}
	})
}

// OfLoop returns a check for secrets and private files in the work on any of the loop's tasks.
func (l Leaks) OfLoop(s loop.State) leak.Check {
	return l.check(s, l.Loop.Project.Files(), func(list []loop.Task) []loop.Task { return list })
}

func (l Leaks) check(s loop.State, files folder.Folder, pick func([]loop.Task) []loop.Task) leak.Check {
	return leak.Check{Git: l.Git, Secrets: l.Loop.Project.Secrets(), Files: files, Tasks: func() []loop.Task {
		tasks := []loop.Task{{Body: s.Contract.Goal.Prompt}}
		// A task can allow a private file to be committed by naming it. If the task list cannot be read, only the
		// loop's prompt can allow a file.
		if list, err := l.Trusted.List(s); err == nil {
			tasks = append(tasks, pick(list.Tasks)...)
		}
		return tasks
	}}
}
