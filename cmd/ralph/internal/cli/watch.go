package cli

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/ui/watch"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
	"ralph/loop/store"
	files "ralph/loop/watch"
)

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch", Short: "Follow the loop on a full screen; leaving does not stop it",
		Long: "Follow the loop on a full screen, with keys to steer it, to open a task and to decide on it. Leaving does not stop it.\n" +
			"Without a terminal, print its output until it ends; with --json, its status at each change.",
		Example: "  ralph run --detach && ralph watch\n  ralph watch --all", Args: arguments(0, 0),
	}
	all := cmd.Flags().Bool("all", false, "every live loop, of every project")
	cmd.RunE = a.inProject(func(ctx context.Context, p project, _ []string) error {
		if *all {
			return watchAll(ctx, a)
		}
		l, err := p.Loop(a.loop)
		if err != nil {
			return err
		}
		if a.json || !a.attended(a.out()) {
			return a.watchPlainly(ctx, watched{p, l})
		}
		return watchOnScreen(ctx, a, watched{p, l})
	})
	return a.aboutLoop(cmd)
}

func terminalFor(a *app) watch.Terminal {
	return watch.Terminal{In: a.stdin, Out: a.stdout, Look: a.out().Look()}
}

// watchOnScreen keeps warnings and a sandbox's progress off the terminal while the view has it. The log has them too.
func watchOnScreen(ctx context.Context, a *app, w watched) error {
	stderr := a.stderr
	a.stderr = io.Discard
	defer func() { a.stderr = stderr }()
	return watch.Run(ctx, w, terminalFor(a))
}

// watchPlainly prints the loop's output, or each new status, until the loop ends.
func (a *app) watchPlainly(ctx context.Context, w watched) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var last loop.State
	err := w.Follow(ctx, func(news watch.News) {
		s := news.State
		if !a.json {
			a.out().Text(strings.Join(append(news.Output, ""), "\n"))
		} else if !s.UpdatedAt.Equal(last.UpdatedAt) || s.End != last.End {
			if err := a.printJSON(s.Summary(time.Now())); err != nil {
				stop(err)
			}
		}
		if last = s; !s.Status.Live() {
			stop(exitOK)
		}
	})
	if !errors.Is(err, exitOK) || a.json {
		return err
	}
	r, err := w.loop.Report()
	if err == nil {
		a.out().Closing(r)
	}
	return err
}

// watched is a loop as package watch sees it.
type watched struct {
	project project
	loop    *control.Loop
}

const (
	// outputSettle bounds how often a fast stream is read, and outputPoll covers file systems that send no events.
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

// tasks returns nothing for a list that cannot be read: the rest is still worth watching.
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
	decisions := map[loop.ErrandKind]decision{loop.AcceptTask: acceptTask, loop.DropTask: dropTask, loop.RedoTask: redoTask}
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
	return report.Work{}, loop.Problemf("this loop has not worked on %s", task).Fix("`ralph loops` lists the earlier ones")
}

// failure keeps only the error of a verb: its result arrives through Follow.
func failure[T any](_ T, err error) error { return err }
