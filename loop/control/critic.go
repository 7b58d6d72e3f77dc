package control

import (
	"context"
	"fmt"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/prompt"
)

// critique asks the critic about a claim. It returns nil while no verdict can be
// had yet: the step function then waits, tries again or ends the loop.
func (l *Loop) critique(ctx context.Context, t *trial, j loop.Judgement) (*loop.Critique, error) {
	worker, contract := t.work.worker, t.state.Contract
	if len(contract.Agents) == 0 {
		return &loop.Critique{Reasons: "No agent CLI is installed to act as the critic, and " + j.Reason +
			". Install one, or start a loop with a gate or with --critic never."}, nil
	}
	turn, callable := j.Turn, false
	s, err := l.update(func(s loop.State) ([]loop.Event, error) {
		var free, funded bool
		turn.Agent, free = s.FreeAgent(now())
		turn.Budget, funded = s.Share(worker)
		if callable = free && funded && s.Blocker == ""; !callable {
			turn.Budget = loop.Budget{}
		}
		return []loop.Event{{Referred: &loop.Referral{Worker: worker, Why: j.Reason, Held: !callable, Agent: turn.Agent, Budget: turn.Budget}}}, nil
	})
	if err != nil || !callable {
		return nil, err
	}
	reading := loop.Permissions{Access: loop.AccessRead}
	if err := agent.Check(contract.Agents[turn.Agent], reading, loop.Limits{}); err != nil {
		return &loop.Critique{Reasons: "The critic cannot run: " + err.Error()}, nil //nolint:nilerr // that is the verdict
	}

	claim := prompt.Claim{Task: t.task(), Why: j.Reason, Summary: j.Summary, Evidence: t.evidence, Objections: t.worker().Job.Objections}
	if claim.Diff, err = t.work.diff(ctx, t.books); err != nil {
		return nil, err
	}
	text := prompt.Critic(claim)
	run, message := l.call(ctx, s, t.work.bench, turn, loop.RoleCritic, agent.Request{
		Agent: contract.Agents[turn.Agent], Prompt: text, Permissions: reading, Budget: turn.Budget,
	})
	if err := l.ran(run); err != nil {
		return nil, err
	}
	// The tree is put right even when the loop is ending.
	var tampered bool
	if !enforcesAccess(contract.Agents[turn.Agent]) {
		tampered, err = l.undoCritic(context.WithoutCancel(ctx), t)
	}
	switch kind := run.Ending.Kind; {
	case err != nil:
		return nil, err
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case tampered:
		return &loop.Critique{Reasons: "The critic changed files, so its verdict does not count."}, nil
	case kind == loop.Finished:
		return new(loop.ReadCritique(message, text)), nil
	case kind.Answered(), contract.Driver != loop.DriverRunner && !kind.Passing():
		return &loop.Critique{Reasons: "The critic gave no verdict: " + run.Ending.String()}, nil
	}
	return nil, nil
}

// enforcesAccess reports whether an agent with read access really cannot write.
// What changes while such an agent runs is a person's doing.
func enforcesAccess(a loop.Agent) bool { return a.Backend != loop.BackendCommand }

// undoCritic restores the tree if the critic changed it, and reports whether it did.
func (l *Loop) undoCritic(ctx context.Context, t *trial) (bool, error) {
	if err := l.guard(t.work.bench, true); err != nil {
		return false, err
	}
	before, err := t.work.checkpoint(ctx)
	if err != nil {
		return false, err
	}
	kept := l.ref(fmt.Sprint("during-critic-", t.worker().Turn.Seq))
	undone, err := l.goBack(ctx, t.state, t.work.bench, before, kept, "changes made while the critic ran")
	if undone {
		l.warn("Files changed while the critic ran. That was undone, and is kept as " + kept)
	}
	return undone, err
}
