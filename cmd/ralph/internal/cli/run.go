package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/draft"
)

func runCommand(a *app) *cobra.Command {
	return loopCommand(a, "", &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Loop on a prompt or a task list until the work is proven done",
		Long: `Run a fresh agent for each iteration until the work is done and every gate is green.

With no prompt, the configured list, prd.json or IMPLEMENTATION_PLAN.md is used.
After a crash or Ctrl-C, the same command continues the same loop.`,
		Example: `  ralph run "Make the failing tests pass"
  ralph run -f PROMPT.md --gate "make lint" --gate "make test" -n 10
  ralph run --tasks prd.json --parallel 4 --sandbox --detach`,
		Args: cobra.ArbitraryArgs,
	})
}

func planCommand(a *app) *cobra.Command {
	return loopCommand(a, loop.PresetPlan, &cobra.Command{
		Use:     "plan",
		Short:   "Write IMPLEMENTATION_PLAN.md from specs/ and the code",
		Example: `  ralph plan --goal "Only the import feature"`,
		Args:    arguments(0, 0),
	})
}

func buildCommand(a *app) *cobra.Command {
	return loopCommand(a, loop.PresetBuild, &cobra.Command{
		Use:     "build",
		Short:   "Work through the plan, one task and one commit at a time",
		Example: "  ralph build --max-cost 25 --pr",
		Args:    arguments(0, 0),
	})
}

func reviewCommand(a *app) *cobra.Command {
	return loopCommand(a, loop.PresetReview, &cobra.Command{
		Use:   "review",
		Short: "Review this branch with read access, and write REVIEW.md",
		Long: "Review this branch with read access, and write REVIEW.md.\n" +
			"With --fix, the findings become tasks, which are built and reviewed again. " +
			"-n then bounds the rounds, 3 by default.",
		Example: "  ralph review --backend codex\n  ralph review --base develop --fix -n 2",
		Args:    arguments(0, 0),
	})
}

// runMode holds the flags --once and --detach. They say whether ralph's runner stops after one iteration, and whether
// it runs in the background.
type runMode struct{ once, detach bool }

func (m *runMode) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&m.once, "once", false, "run one iteration; the same command runs the next")
	flags.BoolVar(&m.detach, "detach", false, "run in the background, and return at once")
}

// runOptions are the flags of `run`, `plan`, `build` and `review`.
type runOptions struct {
	runMode
	preset loop.Preset
	goal   *goalFlags

	worktree, inPlace, follow bool
	// base and fix are the flags --base and --fix, which only `ralph review` has.
	base string
	fix  bool
}

// loopCommand adds the flags and the action to a command that starts a loop which ralph's runner drives.
func loopCommand(a *app, preset loop.Preset, cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	o := &runOptions{preset: preset, goal: addGoalFlags(flags, preset)}
	o.addFlags(flags)
	if !preset.WritesDocument() {
		flags.BoolVar(&o.worktree, "worktree", false, "work in a copy of the project; the default with --detach")
		flags.BoolVar(&o.inPlace, "in-place", false, "work in the project's own folder; the default in the foreground")
		flags.BoolVar(&o.follow, "follow", false, "when the list is done, wait for new tasks until the time limit")
	}
	if preset == loop.PresetReview {
		flags.StringVar(&o.base, "base", "", "compare the work with `REF`, in place of the default branch")
		flags.BoolVar(&o.fix, "fix", false, "turn the findings into tasks, work through them, and review again")
	}
	completeGoalFlags(cmd)
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
		return o.run(ctx, a, p, args)
	})
	return a.withJSON(cmd)
}

func (o *runOptions) run(ctx context.Context, a *app, p *launch.Project, args []string) error {
	request, err := o.request(a, args)
	if err != nil {
		return err
	}
	o.goal.countsRounds = o.fix
	namesWork := request.Prompt != "" || request.List != "" || request.Group != "" || !request.Issues.IsZero()
	if o.preset == "" && !namesWork {
		o.goal.enabled = findEnabled(p)
	}
	d, err := o.goal.draft(ctx, a, p.Project, request)
	if err != nil {
		return err
	}
	single := launch.Request{Draft: d, Fresh: o.goal.fresh, Once: o.once}
	if o.goal.dryRun {
		return dryRun(ctx, a, p, single)
	}
	if o.goal.enabled != nil {
		if err := p.MakeWayFor(ctx, d.Contract); err != nil {
			return err
		}
	}

	several := &series{app: a, project: p, goal: o.goal, request: request}
	person := a.Person()
	canAsk := person != nil && !o.detach && !o.once && !a.JSON
	switch {
	case o.fix:
		return several.reviewAndFix(ctx, d, roundsOf(o.goal.set))
	case o.preset == loop.PresetPlan && canAsk:
		return several.planAndAsk(ctx, d, person)
	}
	return runLoop(ctx, a, p, single, o.detach)
}

// request turns the flags and the words of the prompt into a request, or says which of the flags conflict.
func (o *runOptions) request(a *app, words []string) (draft.Request, error) {
	request, err := o.goal.request(a, words)
	switch {
	case err != nil:
		return request, err
	case o.fix && (o.detach || o.once):
		return request, loop.Problemf("--fix runs several loops in a row, so it cannot go with --detach or --once").
			Fix("run it in the foreground")
	case o.follow && o.once:
		return request, loop.Problemf("--follow and --once contradict each other").Fix("give one of them")
	case o.worktree && o.inPlace:
		return request, loop.Problemf("--worktree and --in-place contradict each other").Fix("give one of them")
	case o.worktree:
		request.Workspace = loop.Worktree
	case o.inPlace:
		request.Workspace = loop.InPlace
	}
	request.Driver = loop.DriverRunner
	request.Preset = o.preset
	request.Background = o.detach
	request.Follow = o.follow
	request.Base = o.base
	return request, nil
}
