package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

func pauseCommand(a *app) *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use:     "pause",
		Short:   "Pause after this iteration; edits made then are yours",
		Example: "  ralph pause",
		Args:    arguments(0, 0),
		RunE: a.changingLoop(func(_ context.Context, l *control.Loop, _ []string) error {
			s, err := l.Pause()
			if err != nil {
				return err
			}
			edit := "edit what you like"
			if s.Contract.InWorktrees() {
				edit = "edit the task list, or commit what the agent should see"
			}
			return acknowledge(a, s, "The loop pauses after this iteration. "+
				"Once `ralph status` says so, "+edit+"; `ralph resume` goes on.")
		}),
	})
}

func stopCommand(a *app) *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use:     "stop",
		Short:   "End the loop after this iteration",
		Example: "  ralph stop",
		Args:    arguments(0, 0),
		RunE: a.changingLoop(func(ctx context.Context, l *control.Loop, _ []string) error {
			s, err := l.Stop(ctx)
			if err != nil {
				return err
			}
			return acknowledge(a, s, "The loop stops after this iteration. `ralph cancel` stops it at once.")
		}),
	})
}

// cancelPatience is how long `ralph cancel` waits for the runner to stop. It is long enough even if the runner has to
// kill its agent.
const cancelPatience = 30 * time.Second

func cancelCommand(a *app) *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use:     "cancel [REASON]",
		Short:   "End the loop at once, leaving its work in place",
		Example: "  ralph cancel",
		RunE: a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
			l, err := p.LoopToChange(a.loopID)
			if err != nil {
				return err
			}
			s, err := l.Cancel(ctx, strings.Join(args, " "))
			if err != nil {
				return err
			}
			if s.Status.Live() && l.ID != a.Getenv("RALPH_LOOP_ID") {
				ctx, cancel := context.WithTimeout(ctx, cancelPatience)
				defer cancel()
				s, err = p.Await(ctx, l.ID, func(s loop.State) bool { return !s.Status.Live() })
				if errors.Is(err, context.DeadlineExceeded) {
					return loop.Problemf("the loop was told to cancel, but its runner has not answered").
						Fix("look again with `ralph status`")
				} else if err != nil {
					return err
				}
			}
			if s.Status == loop.StatusCompleted {
				return acknowledge(a, s, fmt.Sprintf("Loop %s is completed.", s.ID))
			}
			return acknowledge(a, s, fmt.Sprintf("Loop %s is %s. `ralph resume` would continue it.", s.ID, s.Status))
		}),
	})
}

func steerCommand(a *app) *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use:     "steer TEXT",
		Short:   "Add a note to the next prompt",
		Example: `  ralph steer "Use the parser in lib/, do not write another"`,
		Args:    arguments(1, math.MaxInt),
		RunE: a.changingLoop(func(_ context.Context, l *control.Loop, args []string) error {
			s, err := l.Steer(strings.Join(args, " "))
			if err != nil {
				return err
			}
			sentence := "The next prompt will carry your note."
			if questions := s.Questions(); len(questions) > 0 && s.Contract.Goal.List != "" {
				sentence += " It does not answer a task's question. For that, use `" +
					report.TaskCommand("answer", questions[0].Task, "'ANSWER'") + "`."
			}
			return acknowledge(a, s, sentence)
		}),
	})
}
