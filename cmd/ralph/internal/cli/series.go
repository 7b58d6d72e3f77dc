package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"ralph/cmd/ralph/internal/console"
	"ralph/cmd/ralph/internal/exit"
	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/report"
	"ralph/loop/review"
)

// series runs several loops in a row for one command. The limits on cost, tokens and time apply to the total of all
// these loops.
type series struct {
	app     *app
	project *launch.Project
	goal    *goalFlags
	request draft.Request
	// spent holds the total cost, tokens and time that the earlier loops of the series have used.
	spent loop.Limits
}

// run runs one loop to its end and returns its report. It first lowers the loop's limits by what the earlier loops have
// spent. If a limit is used up, or if the loop does not complete, it returns an exit code as its error.
func (s *series) run(ctx context.Context, d draft.Draft, fresh bool) (report.Report, error) {
	limits := &d.Contract.Limits
	hasRoom := reduce(&limits.CostUSD, s.spent.CostUSD) && reduce(&limits.Tokens, s.spent.Tokens) &&
		reduce(&limits.Time, s.spent.Time)
	if !hasRoom {
		s.app.Progress().Warn("The limit on cost, tokens or time has been reached, so there is no further round.")
		return report.Report{}, exit.Limit
	}
	if err := runLoop(ctx, s.app, s.project, launch.Request{Draft: d, Fresh: fresh}, false); !exit.IsSuccess(err) {
		return report.Report{}, err
	}
	last, err := s.project.Last()
	if err != nil {
		return report.Report{}, err
	}
	l, err := s.project.Loop(last.ID)
	if err != nil {
		return report.Report{}, err
	}
	state, err := l.State()
	if err != nil {
		return report.Report{}, err
	}
	s.spent.CostUSD += state.Usage.Cost() + state.Unreported
	s.spent.Tokens += state.Usage.Tokens()
	s.spent.Time += state.Elapsed.Round(time.Second)
	return l.Report()
}

// reduce subtracts `used` from a limit, and reports whether any of the limit is left. A limit of zero means that there
// is no limit, and is not changed.
func reduce[N ~int64 | float64](limit *N, used N) bool {
	if *limit == 0 {
		return true
	}
	*limit -= used
	return *limit > 0
}

// reviewRounds is how often `review --fix` fixes the findings, unless -n says otherwise.
const reviewRounds = 3

// roundsOf returns the number of rounds of fixes that the flag -n asks for, or reviewRounds if the flag was not given.
func roundsOf(flags *pflag.FlagSet) int {
	flag := flags.Lookup("max-iterations")
	rounds, err := strconv.Atoi(flag.Value.String())
	if !flag.Changed || err != nil {
		return reviewRounds
	}
	return rounds
}

// reviewAndFix runs a review, turns its findings into tasks, works through those tasks and reviews again. It stops when
// a review finds nothing, when a loop does not complete, or when the fixes are not on the user's branch. It also stops
// after `rounds` rounds of fixes, unless `rounds` is 0.
func (s *series) reviewAndFix(ctx context.Context, d draft.Draft, rounds int) error {
	for round := 1; ; round++ {
		account, err := s.run(ctx, d, s.goal.fresh || round > 1)
		if err != nil {
			return err
		}
		switch found := account.Review; {
		case found == nil || found.Verdict == "" && len(found.Findings) == 0:
			return loop.Problemf("the review has neither a Verdict nor a Findings section").
				Fix("read REVIEW.md, and have your review prompt ask for both")
		case len(found.Findings) == 0 && found.IsReady():
			return nil
		case len(found.Findings) == 0:
			s.app.Progress().Warn("The reviewer is not content, but names no finding to fix. Read REVIEW.md.")
			return exit.Blocked
		case rounds > 0 && round > rounds:
			s.app.Progress().Warn(fmt.Sprintf("After %s of fixes, the review still has %s.",
				loop.Plural(rounds, "round"), loop.Plural(len(found.Findings), "finding")))
			return exit.Limit
		}
		fixed, err := s.fix(ctx, account)
		if err != nil {
			return err
		}
		if !fixed.Merged {
			s.app.Progress().Warn("The fixes are not on your branch yet. Merge them, and then review again.")
			return exit.Blocked
		}
		s.request.Base = d.Contract.Goal.Since
		d, err = s.goal.draft(ctx, s.app, s.project.Project, s.request)
		if err != nil {
			return err
		}
	}
}

// fix runs a loop on the findings of a review.
func (s *series) fix(ctx context.Context, reviewed report.Report) (report.Report, error) {
	list, err := review.Tasks(reviewed.Review.Findings)
	if err != nil {
		return report.Report{}, err
	}
	runs := s.project.Unshared(reviewed.ID).Runs
	const name = "findings.json"
	if _, err := runs.Appender(name).Write(list); err != nil {
		return report.Report{}, err
	}
	request := draft.Request{Driver: loop.DriverRunner, List: runs.Path(name)}
	d, err := s.goal.draft(ctx, s.app, s.project.Project, request)
	if err != nil {
		return report.Report{}, err
	}
	return s.run(ctx, d, true)
}

// planAndAsk runs a loop that writes the plan, and then asks the person to check each guess that the agent made. If the
// person corrects any guess, it runs another loop with the corrections, and asks about the new guesses.
func (s *series) planAndAsk(ctx context.Context, d draft.Draft, person *console.Person) error {
	var known []string
	for fresh := s.goal.fresh; ; fresh = true {
		account, err := s.run(ctx, d, fresh)
		if err != nil {
			return err
		}
		isKnown := func(guess string) bool { return slices.Contains(known, guess) }
		guesses := slices.DeleteFunc(account.Guesses(), isKnown)
		corrections := askAbout(s.app, person, guesses)
		if len(corrections) == 0 || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		known = append(known, guesses...)
		d.Feedback = append(d.Feedback, corrections...)
	}
}

func askAbout(a *app, person *console.Person, guesses []string) []loop.Feedback {
	if len(guesses) > 0 {
		a.Progress().Text("\nPress Enter to keep a guess, or type what is right.")
	}
	var corrections []loop.Feedback
	for i, guess := range guesses {
		a.Progress().Text(fmt.Sprintf("\n%d of %d: %s", i+1, len(guesses), report.OneLine(guess)))
		if answer := person.Ask(">"); answer != "" {
			corrections = append(corrections, loop.Feedback{
				Task:     loop.PromptTask,
				Question: "Is this guess right? " + guess,
				Answer:   loop.Excerpt(answer, loop.MaxMessage),
			})
		}
	}
	return corrections
}
