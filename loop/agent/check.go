package agent

import (
	"cmp"

	"ralph/loop"
)

// Check returns an error if the agent cannot run on this machine as asked: either [Supports] refuses the request, or
// the agent's CLI is not installed. It does not check whether the program of an --agent-command is installed.
func Check(a loop.Agent, p loop.Permissions, limits loop.Limits) error {
	if err := Supports(a, p, limits); err != nil || a.Backend == loop.BackendCommand {
		return err
	}
	b, _ := Lookup(a.Backend)
	if program := cmp.Or(a.Command, b.Program); !isOnPath(program) {
		return loop.Problemf("%s is not installed", program).
			Fix("%s, or choose another %s", b.InstallHint(), loop.TermBackend)
	}
	return nil
}

// Supports returns an error if the agent's backend cannot honour an access level, a rule, an option or a limit. It does
// not look at this machine, so its answer also holds for a sandbox.
func Supports(a loop.Agent, p loop.Permissions, limits loop.Limits) error {
	b, err := Lookup(a.Backend)
	if err != nil {
		return err
	}
	return cmp.Or(b.checkPermissions(a, p), b.checkOptions(a), b.checkLimits(limits))
}

func (b Backend) checkPermissions(a loop.Agent, p loop.Permissions) error {
	widen := loop.Errorf("use %s, or --allow-all to give it full access", loop.TermSandbox)
	inWorkspace := accessLevel(p) == loop.AccessWorkspace
	_, accessFlag := withoutFlags(a.Args, b.accessFlags...)
	switch {
	case inWorkspace && accessFlag != "":
		return loop.Problemf("%s would take its access from the argument %s, not from ralph", b.Title, accessFlag).
			Fix("remove it from --agent-arg, agent.args or agent.flags, or %v", widen)
	case inWorkspace && !b.can(enforcesWorkspace):
		return loop.Problemf("%s cannot be confined to the workspace", b.Title).Fix("%v", widen)
	case inWorkspace && len(p.AllowTools) > 0 && !b.can(allowsTools):
		return loop.Problemf("%s cannot enforce --allow-tool", b.Title).Fix("leave it out, or %v", widen)
	case inWorkspace && len(p.AllowURLs) > 0 && !b.can(allowsURLs):
		return loop.Problemf("%s cannot enforce --allow-url", b.Title).Fix("leave it out, or %v", widen)
	case len(p.DenyTools) > 0 && !b.can(deniesTools):
		return loop.Problemf("%s cannot enforce --deny-tool", b.Title).
			Fix("leave it out and use %s, or choose another %s", loop.TermSandbox, loop.TermBackend)
	}
	return nil
}

func (b Backend) checkOptions(a loop.Agent) error {
	switch {
	case a.Model != "" && !b.can(setsModel):
		return loop.Problemf("%s has no choice of model", b.Title).Fix("leave out %s", loop.TermModel)
	case a.Effort != "" && !b.can(setsEffort):
		return loop.Problemf("%s has no effort setting", b.Title).Fix("leave out --effort")
	case a.MaxTurns > 0 && !b.can(capsTurns):
		return loop.Problemf("%s cannot cap its turns", b.Title).Fix("use --iteration-timeout in place of --max-turns")
	case a.Name != "" && !b.can(selectsAgent):
		return loop.Problemf("%s has no custom agents", b.Title).Fix("leave out --agent")
	}
	return nil
}

func (b Backend) checkLimits(limits loop.Limits) error {
	lacksCost := limits.CostUSD > 0 && !b.can(reportsCost)
	switch {
	case lacksCost && b.can(reportsTokens):
		return loop.Problemf("%s reports no cost, so %s cannot hold", b.Title, loop.TermMaxCost).Fix("use --max-tokens")
	case lacksCost:
		return loop.Problemf("%s reports no cost and no tokens, so neither %s nor --max-tokens can hold",
			b.Title, loop.TermMaxCost).Fix("use %s or --max-time", loop.TermIterations)
	case limits.Tokens > 0 && !b.can(reportsTokens):
		return loop.Problemf("%s reports no tokens, so --max-tokens cannot hold", b.Title).
			Fix("use %s or --max-time", loop.TermIterations)
	}
	return nil
}
