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

// Critic asks a second agent about claims. It is safe for concurrent use.
type Critic struct {
	Loop   *store.Loop
	Caller turn.Caller
	// Checkouts provides the checkouts in which the critic works. They are separate from those of the gates, because
	// the gates run only where no agent has worked.
	Checkouts workspace.Checkouts
	// Project is the user's own folder. The critic reads the code there if the gates, or the critic's own command,
	// would not work in a copy of the project.
	Project workspace.Checkouts
}

// Ask asks the critic about a claim, in a checkout of the candidate. It returns nil if no critic can answer yet, and
// [loop.State.Next] then decides what to do. The parameter byGates lists the files that the gates write whenever they
// run. The critic may run the gates, so it is not blamed for changing those files.
func (c Critic) Ask(ctx context.Context, w Work, claim prompt.Claim, byGates []string) (*loop.Critique, error) {
	s, referral, err := c.refer(w.Turn.Worker, claim.Why)
	if err != nil || referral.Held {
		return nil, err
	}
	t := w.Turn
	t.Agent, t.Budget = referral.Agent, referral.Budget
	request := turn.Request(s, t, loop.Task{Verify: w.Task.Verify}, "")
	checkouts := c.Checkouts
	request.Permissions = criticsPermissions(s, request.Agent)
	if c.needsProject(s, request.Agent) {
		checkouts, request.Permissions = c.Project, loop.Permissions{Access: loop.AccessRead}
	}
	check := agent.Check
	if s.Contract.Driver == loop.DriverRunner {
		// If ralph's runner drives the loop, check only that the critic's backend supports the permissions, and not
		// that its CLI is installed. The CLI may be missing for a moment while it updates itself, and the runner waits
		// for that.
		check = agent.Supports
	}
	if err := check(request.Agent, request.Permissions, loop.Limits{}); err != nil {
		return nil, loop.Block(loop.Problemf("the critic cannot run: %v", err).Fix("then run %s", loop.TermResume))
	}
	ws, release, err := checkouts.Take(ctx, t.Worker, w.Candidate)
	if err != nil {
		return nil, err
	}
	defer release()
	if claim.MayRun = request.Permissions.Access != loop.AccessRead; claim.MayRun {
		// A failed installation of the dependencies is ignored, because the critic can still read the code.
		if _, err := ws.Install(ctx, workspace.ForBase); err != nil {
			return nil, err
		}
	}
	if claim.Diff, err = showDiff(ctx, c.Loop, w, ws.Files()); err != nil {
		return nil, err
	}
	// The error is ignored. If the folder of diffs cannot be removed, it is removed for the next claim.
	defer func() { _ = ws.Files().Remove(diffDir) }()
	before, err := ws.Capture(ctx)
	if err != nil {
		return nil, err
	}
	claim.Notes, claim.Feedback = s.Notes, s.FeedbackOn(t.Task)
	request.Prompt = prompt.Critic(claim)
	run, message := c.Caller.Call(ctx, s, ws, t, loop.RoleCritic, request)
	critique := loop.ReadCritique(message, request.Prompt, claim.Criteria())
	// A missing verdict is not the worker's fault. It counts as an error of the critic, which is then asked again.
	if run.Ending.Kind == loop.Finished && critique.IsSilent {
		run.Ending = noVerdict(request.Agent)
	}
	if err := c.Caller.Record(run); err != nil {
		return nil, err
	}
	// The critic's changes are undone even if the loop is ending.
	changed, err := c.undo(context.WithoutCancel(ctx), ws, before, request.Agent)
	changed = slices.DeleteFunc(changed, repo.Among(byGates))
	switch kind := run.Ending.Kind; {
	case err != nil:
		return nil, err
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case kind == loop.Finished && critique.Approved && len(changed) > 0:
		reasons := "The critic changed " + loop.Abbreviate(changed) + ", so its verdict does not count."
		return &loop.Critique{Reasons: reasons}, nil
	case kind == loop.Finished:
		return &critique, nil
	case t.Budget.Stopped(run):
		return nil, nil
	case kind.Answered(), s.Contract.Driver != loop.DriverRunner && !kind.Transient():
		return &loop.Critique{Reasons: "The critic could not judge the claim: " + run.Ending.String()}, nil
	}
	return nil, nil
}

func noVerdict(critic loop.Agent) loop.Ending {
	ending := loop.Ending{Kind: loop.Crashed, Detail: "it gave no verdict"}
	if critic.Backend == loop.BackendCommand {
		ending.Fix = "have your command give one when RALPH_ROLE is critic, " +
			"or run it with --critic-agent or --critic never"
	}
	return ending
}

// refer records that a worker's claim goes to the critic, with the agent and the budget that the critic gets. If the
// critic cannot be called yet, for example because no agent or budget is free, the returned referral has Held set.
func (c Critic) refer(worker int, why string) (loop.State, loop.Referral, error) {
	referral := loop.Referral{Worker: worker, Why: why}
	s, err := c.Loop.Update(func(s loop.State) ([]loop.Event, error) {
		index, free := s.Roster().FreeAgent(loop.RoleCritic, store.Now())
		budget, funded := s.Caps().Share(worker)
		referral.Agent, referral.Held = index, !free || !funded || s.Blocker != ""
		if !referral.Held {
			referral.Budget = budget
		}
		return []loop.Event{{Referred: &referral}}, nil
	})
	return s, referral, err
}

// criticsPermissions returns the permissions with which the critic is called. The critic may run commands such as the
// gates, if its backend can allow that within the limits that the user has set for the workers. Otherwise the critic
// may only read.
func criticsPermissions(s loop.State, critic loop.Agent) loop.Permissions {
	c, read := s.Contract, loop.Permissions{Access: loop.AccessRead}
	switch {
	// The critic gets read-only access if that is all the workers have. It also does if the user has denied some tools
	// and the critic uses another backend, which would not understand the syntax of those rules.
	case c.Permissions.Access == loop.AccessRead,
		len(c.Permissions.DenyTools) > 0 && critic.Backend != c.Agents[0].Backend:
		return read
	case c.Sandboxed:
		return loop.Permissions{Access: loop.AccessFull, DenyTools: c.Permissions.DenyTools}
	}
	confined := loop.Permissions{Access: loop.AccessWorkspace, DenyTools: c.Permissions.DenyTools}
	if agent.Supports(critic, confined, loop.Limits{}) != nil {
		return read
	}
	return confined
}

// needsProject reports whether the critic must read the project's own folder instead of a copy. It must if the gates do
// not work in a copy, or if the critic's command would not be found from a copy.
func (c Critic) needsProject(s loop.State, critic loop.Agent) bool {
	isBeside := placeBeside(c.Loop.Project.Files(), s.Contract, critic.Command) != ""
	return s.WhyGatesInPlace != "" || isBeside && s.Contract.WorksInPlace()
}

// undo returns the files that the critic has changed, and restores them if the critic worked in the project's own
// folder. It skips that folder if the critic's backend enforces read-only access.
//
// New untracked files count as changes only if the critic is a custom command. A model may leave scratch files in its
// checkout.
func (c Critic) undo(
	ctx context.Context, ws workspace.Workspace, before workspace.Snapshot, critic loop.Agent,
) ([]string, error) {
	isProject := ws.Files() == c.Loop.Project.Files()
	if isProject && turn.EnforcesAccess(critic) {
		return nil, nil
	}
	after, err := ws.Capture(ctx)
	if err != nil {
		return nil, err
	}
	git, err := c.Loop.Repo(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := git.Diff(ctx, before.Tree, after.Tree)
	if err != nil {
		return nil, err
	}
	changed := append(changes.Paths(), repo.ChangedSubmodules(before.Checkpoint, after.Checkpoint)...)
	if isProject && len(changed) > 0 {
		return changed, ws.Reset(ctx, before.Checkpoint)
	}
	if critic.Backend == loop.BackendCommand {
		changed = append(changed, slices.DeleteFunc(after.Untracked, repo.Among(before.Untracked))...)
	}
	return changed, nil
}
