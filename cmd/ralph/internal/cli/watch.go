package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/ui/watch"
	"ralph/loop"
	"ralph/loop/control"
	files "ralph/loop/watch"
)

func (a *app) watchCommand() *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use: "watch", Short: "Follow the loop on a full screen; leaving does not stop it",
		Long: "Follow the loop on a full screen, with keys to pause, steer, skip and cancel. Leaving does not stop it.\n" +
			"Without a terminal, print its output until it ends; with --json, its status at each change.",
		Example: "  ralph run --detach && ralph watch", Args: arguments(0, 0),
		RunE: a.inProject(func(ctx context.Context, p project, _ []string) error {
			l, err := p.Loop(a.loop)
			if err != nil {
				return err
			}
			if a.json || !a.attended(a.out()) {
				return a.watchPlainly(ctx, watched{p, l})
			}
			return watch.Run(ctx, watched{p, l}, watch.Terminal{In: a.stdin, Out: a.stdout, Look: a.out().Look()})
		}),
	})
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
		if file, err := w.loop.Runs.Open(activityLog); err == nil {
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

func (w watched) logPath() []string { return []string{w.loop.Runs.Path(activityLog)} }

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

func (w watched) Skip(ctx context.Context, task string) error {
	s, err := w.loop.State()
	if err != nil {
		return err
	}
	list, err := w.project.Tasks(s.ID, s.Contract.Goal.List, s.Contract.Goal.Group)
	if err != nil {
		return err
	}
	return list.Skip(ctx, task)
}

// failure keeps only the error of a verb: its result arrives through Follow.
func failure[T any](_ T, err error) error { return err }
