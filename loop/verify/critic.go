package verify

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/prompt"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/turn"
	"ralph/loop/workspace"
)

// Critique asks the critic about a claim, in a checkout of its candidate. It returns nil while no verdict can be
// had yet: the step function then waits, tries again or ends the loop.
func (v Verifier) Critique(ctx context.Context, t loop.Turn, candidate loop.Checkpoint, claim prompt.Claim) (*loop.Critique, error) {
	s, err := v.Loop.State()
	if err != nil {
		return nil, err
	}
	if len(s.Contract.Agents) == 0 {
		return &loop.Critique{Reasons: "No agent CLI is installed to act as the critic, and " + claim.Why +
			". Install one, or start a loop with a gate or with --critic never."}, nil
	}
	s, referral, err := v.refer(t.Worker, claim.Why)
	if err != nil || referral.Held {
		return nil, err
	}
	t.Agent, t.Budget = referral.Agent, referral.Budget
	request := agent.Request{
		Agent: s.Contract.Agents[t.Agent], Prompt: prompt.Critic(claim), Budget: t.Budget,
		Permissions: loop.Permissions{Access: loop.AccessRead},
	}
	if err := agent.Check(request.Agent, request.Permissions, loop.Limits{}); err != nil {
		return &loop.Critique{Reasons: "The critic cannot run: " + err.Error()}, nil
	}
	ws, release, err := v.Checkouts.Take(ctx, t.Worker, candidate)
	if err != nil {
		return nil, err
	}
	defer release()
	return v.askCritic(ctx, s, ws, t, request)
}

// refer records that a claim goes to the critic, with the agent and the budget that are free for it.
func (v Verifier) refer(worker int, why string) (loop.State, loop.Referral, error) {
	referral := loop.Referral{Worker: worker, Why: why}
	s, err := v.Loop.Update(func(s loop.State) ([]loop.Event, error) {
		index, free := s.FreeAgent(store.Now())
		budget, funded := s.Share(worker)
		referral.Agent, referral.Held = index, !free || !funded || s.Blocker != ""
		if !referral.Held {
			referral.Budget = budget
		}
		return []loop.Event{{Referred: &referral}}, nil
	})
	return s, referral, err
}

func (v Verifier) askCritic(ctx context.Context, s loop.State, ws workspace.Workspace, t loop.Turn, request agent.Request) (*loop.Critique, error) {
	before, err := ws.Capture(ctx)
	if err != nil {
		return nil, err
	}
	run, message := v.Caller.Call(ctx, s, ws, t, loop.RoleCritic, request)
	if err := v.Caller.Record(run); err != nil {
		return nil, err
	}
	var tampered bool
	if !turn.EnforcesAccess(request.Agent) {
		// The files are put right even when the loop is ending.
		tampered, err = v.undoCritic(context.WithoutCancel(ctx), ws, before)
	}
	switch kind := run.Ending.Kind; {
	case err != nil:
		return nil, err
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case tampered:
		return &loop.Critique{Reasons: "The critic changed files, so its verdict does not count."}, nil
	case kind == loop.Finished:
		return new(loop.ReadCritique(message, request.Prompt)), nil
	case kind.Answered(), s.Contract.Driver != loop.DriverRunner && !kind.Transient():
		return &loop.Critique{Reasons: "The critic gave no verdict: " + run.Ending.String()}, nil
	}
	return nil, nil
}

// undoCritic restores the files if the critic has changed any, and reports whether it had.
func (v Verifier) undoCritic(ctx context.Context, ws workspace.Workspace, before workspace.Snapshot) (bool, error) {
	after, err := ws.Capture(ctx)
	if err != nil {
		return false, err
	}
	added := slices.DeleteFunc(after.Untracked, repo.Among(before.Untracked))
	if after.Tree == before.Tree && after.Submodules == before.Submodules && len(added) == 0 {
		return false, nil
	}
	return true, ws.Reset(ctx, before.Checkpoint)
}
