package launch

import (
	"context"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/repo"
)

// ProbeAgents checks that the loop's critic can start, so that a broken critic is found before money is spent on a
// turn. If the loop will run in the background, where nobody would see a failure, it checks the loop's first agent too.
// For a sandboxed loop it checks nothing.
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

// ProbeSigner checks that git can sign a commit, if the loop will make commits. It is called before a loop goes into
// the background, while the user is still there to unlock the signing key.
func (p *Project) ProbeSigner(ctx context.Context, c loop.Contract) error {
	if !c.SCM.Commit || c.Goal.Preset.WritesDocument() || !repo.IsRoot(p.Root) {
		return nil
	}
	if err := repo.Open(p.Root, "").Commits().TrySigning(ctx); err != nil {
		return loop.Problemf("git cannot sign a commit: %v", err).Fix("unlock the key, and start again")
	}
	return nil
}
