package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
)

func (a *app) runCommand() *cobra.Command {
	return a.loopCommand("", &cobra.Command{
		Use: "run [PROMPT]", Short: "Loop on a prompt or a task list until the work is proven done",
		Long: `Run a fresh agent for each iteration until the work is done and every gate is green.

With no prompt, the configured list, prd.json or IMPLEMENTATION_PLAN.md is used.
After a crash or Ctrl-C, the same command continues the same loop.`,
		Example: `  ralph run "Make the failing tests pass"
  ralph run -f PROMPT.md --gate "make lint" --gate "make test" -n 10
  ralph run --tasks prd.json --parallel 4 --sandbox --detach`,
		Args: cobra.ArbitraryArgs,
	})
}

func (a *app) planCommand() *cobra.Command {
	return a.loopCommand(loop.PresetPlan, &cobra.Command{
		Use: "plan", Short: "Write IMPLEMENTATION_PLAN.md from specs/ and the code",
		Example: `  ralph plan --goal "Only the import feature"`, Args: arguments(0, 0),
	})
}

func (a *app) buildCommand() *cobra.Command {
	return a.loopCommand(loop.PresetBuild, &cobra.Command{
		Use: "build", Short: "Work through the plan, one task and one commit at a time",
		Example: "  ralph build --max-cost 25 --pr", Args: arguments(0, 0),
	})
}

func (a *app) reviewCommand() *cobra.Command {
	return a.loopCommand(loop.PresetReview, &cobra.Command{
		Use: "review", Short: "Review this branch with read access, and write REVIEW.md",
		Long: "Review this branch with read access, and write REVIEW.md.\n" +
			"With --fix, the findings become tasks, which are built and reviewed again. -n then bounds the rounds, 3 by default.",
		Example: "  ralph review --backend codex\n  ralph review --base develop --fix -n 2", Args: arguments(0, 0),
	})
}

// runFlags say how a runner is run.
type runFlags struct{ once, detach bool }

func addRunFlags(cmd *cobra.Command) *runFlags {
	r := &runFlags{}
	cmd.Flags().BoolVar(&r.once, "once", false, "run one iteration; the same command runs the next")
	cmd.Flags().BoolVar(&r.detach, "detach", false, "run in the background, and return at once")
	return r
}

// workspaceFlags say where the agents work.
type workspaceFlags struct{ worktree, inPlace bool }

func addWorkspaceFlags(cmd *cobra.Command, preset loop.Preset) *workspaceFlags {
	w := &workspaceFlags{}
	if !preset.WritesDocument() {
		cmd.Flags().BoolVar(&w.worktree, "worktree", false, "work in a copy of the project; the default with --detach")
		cmd.Flags().BoolVar(&w.inPlace, "in-place", false, "work in the project's own folder; the default in the foreground")
	}
	return w
}

func (w *workspaceFlags) kind() (loop.WorkspaceKind, error) {
	switch {
	case w.worktree && w.inPlace:
		return "", loop.Problemf("--worktree and --in-place contradict each other").Fix("give one of them")
	case w.worktree:
		return loop.Worktree, nil
	case w.inPlace:
		return loop.InPlace, nil
	}
	return "", nil
}

// loopCommand completes a command that starts a runner's loop.
func (a *app) loopCommand(preset loop.Preset, cmd *cobra.Command) *cobra.Command {
	goal, how := addGoalFlags(cmd.Flags(), preset), addRunFlags(cmd)
	where := addWorkspaceFlags(cmd, preset)
	var follow bool
	if !preset.WritesDocument() {
		cmd.Flags().BoolVar(&follow, "follow", false, "when the list is done, wait for new tasks until the time limit")
	}
	var base string
	var fix bool
	if preset == loop.PresetReview {
		cmd.Flags().StringVar(&base, "base", "", "compare the work with `REF`, in place of the default branch")
		cmd.Flags().BoolVar(&fix, "fix", false, "turn the findings into tasks, work through them, and review again")
	}
	completeGoalFlags(cmd)
	cmd.RunE = a.inProject(func(ctx context.Context, p project, args []string) error {
		request, err := a.request(goal, args)
		if err != nil {
			return err
		}
		request.Driver, request.Preset = loop.DriverRunner, preset
		request.Background, request.Follow, request.Base = how.detach, follow, base
		if fix && (how.detach || how.once) {
			return loop.Problemf("--fix runs several loops in a row, so it cannot go with --detach or --once").
				Fix("run it in the foreground")
		}
		if follow && how.once {
			return loop.Problemf("--follow and --once contradict each other").Fix("give one of them")
		}
		goal.countsRounds = fix
		if request.Workspace, err = where.kind(); err != nil {
			return err
		}
		namesWork := request.Prompt != "" || request.List != "" || request.Group != "" || !request.Issues.IsZero()
		if preset == "" && !namesWork {
			goal.enabled = findEnabled(p)
		}
		d, err := a.draft(ctx, p, goal, request)
		if err != nil {
			return err
		}
		if goal.dryRun {
			return a.dryRun(ctx, p, d, goal.fresh)
		}
		if goal.enabled != nil {
			if err := p.MakeWayFor(ctx, d.Contract); err != nil {
				return err
			}
		}
		several := &series{app: a, project: p, goal: goal, request: request}
		if fix {
			return several.reviewAndFix(ctx, d, roundsOf(goal.set))
		}
		if asked := personAt(a); preset == loop.PresetPlan && asked != nil && !how.detach && !how.once && !a.json {
			return several.planAndAsk(ctx, d, asked)
		}
		return a.launch(ctx, p, runRequest{Draft: d, Fresh: goal.fresh, Once: how.once}, how.detach)
	})
	return a.withJSON(cmd)
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resume", Short: "Continue a paused, interrupted or ended loop, or cut a wait short",
		Long:    "Continue the latest loop with its counts, spending and contract. Limits are totals, and may be raised.",
		Example: "  ralph resume\n  ralph resume --max-iterations 40 --max-cost 30", Args: arguments(0, 0),
	}
	config.AddLimitFlags(cmd.Flags())
	how := addRunFlags(cmd)
	cmd.RunE = a.inProject(func(ctx context.Context, p project, _ []string) error {
		l, err := p.LoopToResume(a.loop)
		if err != nil {
			return err
		}
		s, err := l.Status()
		switch {
		case err != nil, s.Status.Live(), s.Status == loop.StatusCompleted:
		case s.Contract.Driver == loop.DriverHook:
			err = loop.Problemf("loop %s belongs to a conversation", s.ID).Fix("type /ralph:resume there")
		default:
			err = p.Recover(ctx)
		}
		if err != nil {
			return err
		}
		settings, err := l.Settings(config.Sources{Base: a.dir, Flags: cmd.Flags()})
		if err != nil {
			return err
		}
		if s.ID == a.getenv("RALPH_LOOP_ID") && settings.LimitsOver(s.Contract.Limits) != s.Contract.Limits {
			return loop.Problemf("a loop's own agent cannot change its limits").
				Fix("a person can, from another terminal")
		}
		reply, err := l.Resume(ctx, settings.LimitsOver)
		switch {
		case errors.Is(err, control.ErrNeedsRunner):
			again := resumption(settings, reply.State)
			again.Once = how.once
			return a.launch(ctx, p, again, how.detach)
		case err != nil:
			return err
		case reply.State.Contract.Driver == loop.DriverRunner && reply.State.Status.Live():
			return a.acknowledge(reply.State, fmt.Sprintf("Loop %s goes on.", reply.State.ID))
		}
		return a.reply(reply)
	})
	return a.aboutLoop(cmd)
}

// resumption is the request that continues a runner's loop which has ended.
func resumption(settings config.Settings, s loop.State) runRequest {
	s.Contract.Limits = settings.LimitsOver(s.Contract.Limits)
	return runRequest{Draft: draft.Draft{Settings: settings, Contract: s.Contract}, Restart: s.ID}
}
