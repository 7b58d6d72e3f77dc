package cli

import (
	"context"
	"time"

	"ralph/cmd/ralph/internal/launch"
	"ralph/cmd/ralph/internal/ui/watch"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
	"ralph/loop/store"
	files "ralph/loop/watch"
)

// watched lets the full-screen view follow one loop and act on it.
type watched struct {
	project *launch.Project
	loop    *control.Loop
}

const (
	// outputSettle is the delay before new output is read from the activity log, which limits how often a fast-growing
	// log is read. The log is also read every outputPoll, because some file systems do not report changes.
	outputSettle = 50 * time.Millisecond
	outputPoll   = 2 * time.Second
)

func (w watched) Follow(ctx context.Context, send func(watch.News)) error {
	grown := make(chan struct{}, 1)
	go files.Watcher{Settle: outputSettle, Poll: outputPoll, Paths: w.logPath, Changed: func() {
		select {
		case grown <- struct{}{}:
		default:
		}
	}}.Run(ctx)
	var news watch.News
	var log watch.Tail
	for {
		changed := w.project.Changed()
		s, err := w.loop.Status()
		if err != nil {
			return err
		}
		moved := s.ID != news.State.ID || !s.UpdatedAt.Equal(news.State.UpdatedAt) || s.End != news.State.End
		if moved {
			news = watch.News{State: s, Tasks: w.tasks(s)}
		}
		news.Output = nil
		if file, err := w.loop.Runs.Open(store.ActivityLog); err == nil {
			news.Output = log.Read(file)
			_ = file.Close()
		}
		if moved || len(news.Output) > 0 {
			send(news)
		}
		select {
		case <-changed:
		case <-grown:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (w watched) logPath() []string { return []string{w.loop.Runs.Path(store.ActivityLog)} }

// tasks returns the tasks on the loop's list. If the list cannot be read, it returns nil and no error, because the rest
// of the view is still useful.
func (w watched) tasks(s loop.State) []loop.Task {
	list, err := w.loop.List(s)
	if err != nil {
		return nil
	}
	return list.Tasks
}

func (w watched) Pause() error { return failure(w.loop.Pause()) }

func (w watched) Steer(note string) error { return failure(w.loop.Steer(note)) }

func (w watched) Cancel(ctx context.Context) error { return failure(w.loop.Cancel(ctx, "")) }

func (w watched) Resume(ctx context.Context) error {
	return failure(w.loop.Resume(ctx, func(limits loop.Limits) loop.Limits { return limits }))
}

func (w watched) list() (control.TaskList, error) {
	s, err := w.loop.State()
	if err != nil {
		return control.TaskList{}, err
	}
	return w.project.Tasks(s.ID, s.Contract.Goal.List, s.Contract.Goal.Group)
}

func (w watched) Skip(ctx context.Context, task string) error {
	list, err := w.list()
	if err != nil {
		return err
	}
	return list.Skip(ctx, task)
}

func (w watched) Answer(ctx context.Context, task, text string) error {
	list, err := w.list()
	if err != nil {
		return err
	}
	return list.Answer(ctx, task, text)
}

func (w watched) Decide(ctx context.Context, kind loop.ErrandKind, task, why string) (string, error) {
	if kind == loop.MergeWork {
		done, err := w.loop.Merge(ctx)
		return report.Decided(done), err
	}
	list, err := w.list()
	if err != nil {
		return "", err
	}
	decisions := map[loop.ErrandKind]decision{
		loop.AcceptTask: acceptTask,
		loop.DropTask:   dropTask,
		loop.RedoTask:   redoTask,
	}
	return decisions[kind](ctx, list, task, why)
}

func (w watched) Work(ctx context.Context, task string) (report.Work, error) {
	account, err := w.loop.FullReport(ctx, control.ReportDepth{Patches: true, Task: task})
	if err != nil {
		return report.Work{}, err
	}
	for _, work := range account.Work {
		if work.ID == task {
			return work, nil
		}
	}
	return report.Work{}, loop.Problemf("this loop has not worked on %s", task).
		Fix("`ralph loops` lists the earlier ones")
}

// failure takes the two results of a call that changes the loop, and returns only the error. The view does not need the
// other result, because it gets the new state from Follow.
func failure[T any](_ T, err error) error { return err }
