package control

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/prompt"
	"ralph/loop/turn"
	"ralph/loop/verify"
)

// examination holds the proof for a task's work, and the critic's verdict on that work. Both stay valid for as long as
// the task's diff is the same, even if the work is moved on top of other work.
type examination struct {
	// work is the work that was examined. It is nil before the first examination.
	work *verify.Work
	// isIgnored says that the claim is refused for another reason, so addTo leaves the proof and the critique out of
	// the evidence.
	isIgnored bool
	verify.Findings
	critique *loop.Critique
}

// prove runs the gates on the old code and the old tests, to look for proof that the work has done its task. It does
// nothing if it has already examined the same diff. The parameter `after` is the gates' result on the candidate.
func (x *examination) prove(ctx context.Context, p *parts, work verify.Work, after verify.Result) error {
	x.isIgnored = false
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

// askCritic asks the critic about a claim, and stores the verdict in x. It returns errNoVerdict if no critic can answer
// yet.
func (x *examination) askCritic(
	ctx context.Context, p *parts, work verify.Work, j loop.Judgement, byGates []string,
) error {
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

// addTo returns ev with the examination's proof, its doubts and the critic's verdict added. If x.isIgnored is set, it
// returns ev unchanged.
func (x *examination) addTo(ev loop.Evidence) loop.Evidence {
	if x.isIgnored {
		return ev
	}
	ev.Proof, ev.Doubts, ev.Critique = x.Proof, slices.Concat(x.Doubts, ev.Doubts), x.critique
	return ev
}
