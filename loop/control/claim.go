package control

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/prompt"
	"ralph/loop/turn"
	"ralph/loop/verify"
)

// examination is what has been found out about one diff of a task, beyond the gates' result.
// It holds for as long as that diff stays the same, also when the work is moved onto other work.
type examination struct {
	// work is the work as it was examined. It is nil until it has been.
	work *verify.Work
	// isMoot says that the claim fails whatever was found, so that none of it counts for now.
	isMoot bool
	verify.Findings
	critique *loop.Critique
}

// prove makes the runs that show whether the work has done its task, unless they have been made for its diff.
func (x *examination) prove(ctx context.Context, p *parts, work verify.Work, after verify.Result) error {
	x.isMoot = false
	if x.work != nil {
		same, err := verify.SameDiff(ctx, p.git, *x.work, work)
		if err != nil || same {
			return err
		}
	}
	findings, err := p.verifier.Prove(ctx, work, after)
	if err == nil {
		*x = examination{work: &work, Findings: findings}
	}
	return err
}

// askCritic asks the critic about the claim that j refers to it. The error is errNoVerdict if none can be had yet.
func (x *examination) askCritic(ctx context.Context, p *parts, work verify.Work, j loop.Judgement, byGates []string) error {
	s := work.State
	list, err := p.trusted.List(s)
	if err != nil {
		return err
	}
	claim := prompt.Claim{
		Goal: s.Contract.Goal, Task: work.Task, Context: list.Context, Rules: turn.Rules(p.project.Files()),
		Why: j.Reason, Summary: j.Summary, Evidence: j.Evidence, Objections: work.Job.Objections,
	}
	x.critique, err = p.critic.Ask(ctx, work, claim, byGates)
	if err == nil && x.critique == nil {
		return errNoVerdict
	}
	return err
}

// addTo returns the evidence with what the examination has found.
func (x *examination) addTo(ev loop.Evidence) loop.Evidence {
	if x.isMoot {
		return ev
	}
	ev.Proof, ev.Doubts, ev.Critique = x.Proof, slices.Concat(x.Doubts, ev.Doubts), x.critique
	return ev
}
