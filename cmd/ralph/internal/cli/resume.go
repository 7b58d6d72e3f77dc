package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
)

func resumeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Continue a paused, interrupted or ended loop, or cut a wait short",
		Long: "Continue the latest loop with its counts, spending and contract. " +
			"Limits are totals, and may be raised.",
		Example: "  ralph resume\n  ralph resume --max-iterations 40 --max-cost 30",
		Args:    arguments(0, 0),
	}
	config.AddLimitFlags(cmd.Flags())
	var mode runMode
	mode.addFlags(cmd.Flags())
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, _ []string) error {
		return resume(ctx, a, p, cmd.Flags(), mode)
	})
	return a.aboutLoop(cmd)
}

func resume(ctx context.Context, a *app, p *launch.Project, limits *pflag.FlagSet, mode runMode) error {
	l, err := p.LoopToResume(a.loopID)
	if err != nil {
		return err
	}
	s, err := l.Status()
	if err != nil {
		return err
	}
	if s.Status == loop.StatusCompleted {
		a.Progress().Warn("This loop has completed, so there is nothing to resume. " +
			"If the list or the branch has changed since then, start a new loop.")
	} else if !s.Status.Live() {
		if s.Contract.Driver == loop.DriverHook {
			return loop.Problemf("loop %s belongs to a conversation", s.ID).Fix("type /ralph:resume there")
		}
		if err := p.Recover(ctx); err != nil {
			return err
		}
	}

	settings, err := l.Settings(config.Sources{Base: a.dir, Flags: limits})
	if err != nil {
		return err
	}
	isOwnAgent := s.ID == a.Getenv("RALPH_LOOP_ID")
	if isOwnAgent && settings.LimitsOver(s.Contract.Limits) != s.Contract.Limits {
		return loop.Problemf("a loop's own agent cannot change its limits").Fix("a person can, from another terminal")
	}

	reply, err := l.Resume(ctx, settings.LimitsOver)
	s = reply.State
	switch {
	case errors.Is(err, control.ErrNeedsRunner):
		s.Contract.Limits = settings.LimitsOver(s.Contract.Limits)
		again := draft.Draft{Settings: settings, Contract: s.Contract}
		return runLoop(ctx, a, p, launch.Request{Draft: again, Restart: s.ID, Once: mode.once}, mode.detach)
	case err != nil:
		return err
	case s.Contract.Driver == loop.DriverRunner && s.Status.Live():
		return acknowledge(a, s, fmt.Sprintf("Loop %s goes on.", s.ID))
	}
	return printReply(a, reply)
}
