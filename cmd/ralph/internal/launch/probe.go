package launch

import (
	"context"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/repo"
)

// ProbeAgents checks that an agent can start, wherever its first real call would show a failure too late.
// A critic is first called after a worker has been paid for, and nobody watches the first call of a detached loop.
func (p *Project) ProbeAgents(ctx context.Context, c loop.Contract, isDetached bool) error {
	if c.Sandboxed {
		return nil
	}
	for i, candidate := range c.Agents {
		isUnwatched := i == 0 && isDetached
		if !candidate.IsCritic && !isUnwatched {
			continue
		}
		if err := agent.Probe(ctx, candidate, p.Files().Path(c.Goal.Dir)); err != nil {
			return err
		}
	}
	return nil
}

// ProbeSigner checks that git can sign a commit. A detached loop does this while its user is still there
// to unlock the key.
func (p *Project) ProbeSigner(ctx context.Context, c loop.Contract) error {
	if !c.SCM.Commit || c.Goal.Preset.WritesDocument() || !repo.IsRoot(p.Root) {
		return nil
	}
	if err := repo.Open(p.Root, "").Commits().TrySigning(ctx); err != nil {
		return loop.Problemf("git cannot sign a commit: %v", err).Fix("unlock the key, and start again")
	}
	return nil
}
