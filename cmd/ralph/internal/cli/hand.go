package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/exit"
	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

func startCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "start [PROMPT]",
		Short:   "Start a loop that you, or an agent, move on; print its first prompt",
		Example: `  ralph start "Make the failing tests pass" --gate "make test"`,
		Args:    cobra.ArbitraryArgs,
	}
	goal := addGoalFlags(cmd.Flags(), "")
	completeGoalFlags(cmd)
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
		request, err := goal.request(a, args)
		if err != nil {
			return err
		}
		request.Driver = loop.DriverSelf
		d, err := goal.draft(ctx, a, p.Project, request)
		if err != nil {
			return err
		}
		start := launch.Request{Draft: d, Fresh: goal.fresh}
		if goal.dryRun {
			return dryRun(ctx, a, p, start)
		}
		// The table of the loop's settings must be made before the loop begins. If it were made later, it would find
		// the new loop on disk, and wrongly say that an earlier loop is being continued.
		table := preflightOf(ctx, a, p, start)
		reply, err := p.Begin(ctx, d, goal.fresh)
		if err != nil {
			return err
		}
		a.Progress().Preflight(table)
		for _, gate := range reply.State.Gates {
			a.Progress().Text("Baseline: " + gate.String())
		}
		if a.line.Enables() {
			if err := saveEnabled(p, reply.State.ID, a.sources(p.Project, goal.set)); err != nil {
				return err
			}
			return acknowledge(a, reply.State, "The loop is ready. `ralph run` has an agent work on it.")
		}
		return printReply(a, reply)
	})
	return a.withJSON(cmd)
}

func promptCommand(a *app) *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use:     "prompt",
		Short:   "Print the prompt of the current iteration",
		Example: "  ralph prompt | my-agent",
		Args:    arguments(0, 0),
		RunE: a.inProject(func(ctx context.Context, p *launch.Project, _ []string) error {
			l, err := p.LoopToDrive(a.loopID)
			if err != nil {
				return err
			}
			reply, err := l.Proceed(ctx)
			if err != nil {
				return err
			}
			return printReply(a, reply)
		}),
	})
}

func iterateCommand(a *app) *cobra.Command {
	return endTurnCommand(a, false, &cobra.Command{
		Use:     "iterate [SUMMARY]",
		Short:   "End the iteration, run the gates, and print the next prompt",
		Example: `  ralph iterate "The parser is done; the writer is next"`,
	})
}

func completeCommand(a *app) *cobra.Command {
	return endTurnCommand(a, true, &cobra.Command{
		Use:     "complete [SUMMARY]",
		Short:   "Claim that the task is done, and have the claim checked",
		Long:    "Claim that the current task is done. A claim that is refused exits 1 and prints the next prompt.",
		Example: `  ralph complete "fix: round fines to whole coins"`,
	})
}

// endTurnCommand makes cmd end the current turn and print the result. The parameter `claim` is true for `ralph
// complete`, which claims that the task is done, and false for `ralph iterate`.
func endTurnCommand(a *app, claim bool, cmd *cobra.Command) *cobra.Command {
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
		l, err := p.LoopToDrive(a.loopID)
		if err != nil {
			return err
		}
		turn := control.TurnResult{Driver: loop.DriverSelf, Message: strings.Join(args, " "), Claim: claim}
		reply, err := l.Advance(ctx, turn)
		if err != nil {
			return err
		}
		err = printReply(a, reply)
		isRefused := claim && !reply.Accepted() && !reply.Noted
		if isRefused && exit.IsSuccess(err) {
			return exit.Limit
		}
		return err
	})
	return a.aboutLoop(cmd)
}

// printReply prints the last turn's judgement on standard error, and the next prompt on standard output. If there is no
// prompt, it prints the loop's status, or says that a claim has been recorded. With --json, it prints one JSON object
// instead. It returns the exit code for the loop's status.
func printReply(a *app, r control.Reply) error {
	summary := r.State.Summary(time.Now())
	if a.JSON {
		result := struct {
			loop.Summary
			Accepted *bool  `json:"accepted,omitempty"`
			Prompt   string `json:"prompt,omitempty"`
		}{Summary: summary, Prompt: r.Prompt}
		if r.Judged != nil {
			result.Accepted = new(r.Accepted())
		}
		return cmp.Or(a.PrintJSON(result), error(exit.For(summary.State)))
	}
	if r.Judged != nil {
		a.Progress().Text(report.Describe(loop.Event{Judged: r.Judged}))
	}
	switch {
	case r.Noted:
		a.Out().Text("Your claim is recorded. ralph checks it when your turn ends.")
	case r.Prompt != "":
		a.Out().Text(r.Prompt)
	default:
		a.Out().Status(r.State, time.Now())
	}
	return exit.For(summary.State)
}
