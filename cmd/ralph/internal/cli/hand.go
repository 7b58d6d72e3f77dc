package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

func (a *app) startCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start [PROMPT]", Short: "Start a loop that you, or an agent, move on; print its first prompt",
		Example: `  ralph start "Make the failing tests pass" --gate "make test"`, Args: cobra.ArbitraryArgs,
	}
	goal := addGoalFlags(cmd.Flags(), "")
	completeGoalFlags(cmd)
	cmd.RunE = a.inProject(func(ctx context.Context, p project, args []string) error {
		request, err := a.request(goal, args)
		if err != nil {
			return err
		}
		request.Driver = loop.DriverSelf
		d, err := a.draft(ctx, p, goal, request)
		if err != nil {
			return err
		}
		if goal.dryRun {
			return a.dryRun(ctx, p, d, goal.fresh)
		}
		terms := a.preflight(ctx, p, runRequest{Draft: d, Fresh: goal.fresh})
		reply, err := p.Begin(ctx, d, goal.fresh)
		if err != nil {
			return err
		}
		a.progress().Preflight(terms)
		for _, gate := range reply.State.Gates {
			a.progress().Text("Baseline: " + gate.String())
		}
		if a.line.Enables() {
			if err := saveEnabled(p, reply.State.ID, sources(a, p, goal.set)); err != nil {
				return err
			}
			return a.acknowledge(reply.State, "The loop is ready. `ralph run` has an agent work on it.")
		}
		return a.reply(reply)
	})
	return a.withJSON(cmd)
}

func (a *app) promptCommand() *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use: "prompt", Short: "Print the prompt of the current iteration", Example: "  ralph prompt | my-agent", Args: arguments(0, 0),
		RunE: a.inProject(func(ctx context.Context, p project, _ []string) error {
			l, err := p.LoopToDrive(a.loop)
			if err != nil {
				return err
			}
			reply, err := l.Proceed(ctx)
			if err != nil {
				return err
			}
			return a.reply(reply)
		}),
	})
}

func (a *app) iterateCommand() *cobra.Command {
	return a.endTurnCommand(false, &cobra.Command{
		Use: "iterate [SUMMARY]", Short: "End the iteration, run the gates, and print the next prompt",
		Example: `  ralph iterate "The parser is done; the writer is next"`,
	})
}

func (a *app) completeCommand() *cobra.Command {
	return a.endTurnCommand(true, &cobra.Command{
		Use: "complete [SUMMARY]", Short: "Claim that the task is done, and have the claim checked",
		Long:    "Claim that the current task is done. A claim that is refused exits 1 and prints the next prompt.",
		Example: `  ralph complete "fix: round fines to whole coins"`,
	})
}

func (a *app) endTurnCommand(claim bool, cmd *cobra.Command) *cobra.Command {
	cmd.RunE = a.inProject(func(ctx context.Context, p project, args []string) error {
		l, err := p.LoopToDrive(a.loop)
		if err != nil {
			return err
		}
		reply, err := l.Advance(ctx, control.TurnResult{Driver: loop.DriverSelf, Message: strings.Join(args, " "), Claim: claim})
		if err != nil {
			return err
		}
		if err := a.reply(reply); !errors.Is(err, exitOK) || !claim || reply.Accepted() || reply.Noted {
			return err
		}
		return exitLimit
	})
	return a.aboutLoop(cmd)
}

// reply prints the next prompt as the result, and what led to it as progress. It always returns an exit code.
func (a *app) reply(r control.Reply) error {
	summary := r.State.Summary(time.Now())
	if a.json {
		result := struct {
			loop.Summary
			Accepted *bool  `json:"accepted,omitempty"`
			Prompt   string `json:"prompt,omitempty"`
		}{Summary: summary, Prompt: r.Prompt}
		if r.Judged != nil {
			result.Accepted = new(r.Accepted())
		}
		return cmp.Or(a.printJSON(result), error(codeOf(summary.State)))
	}
	if r.Judged != nil {
		a.progress().Text(report.Describe(loop.Event{Judged: r.Judged}))
	}
	switch {
	case r.Noted:
		a.out().Text("Your claim is recorded. ralph checks it when your turn ends.")
	case r.Prompt != "":
		a.out().Text(r.Prompt)
	default:
		a.out().Status(r.State, time.Now())
	}
	return codeOf(summary.State)
}
