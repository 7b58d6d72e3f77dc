package draft

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
)

// agents decides which agents do the work, and which one is the critic.
func (d *drafter) agents(context.Context) error {
	c := &d.Contract
	c.Agents = slices.Clone(c.Agents)
	switch {
	case c.Goal.Preset == loop.PresetReview:
		c.Permissions = loop.Permissions{Access: loop.AccessRead}
	case c.Sandboxed:
		c.Permissions.Access = loop.AccessFull
	}
	if c.Critic == loop.CriticNever || c.Goal.Preset.WritesDocument() {
		c.Agents = slices.DeleteFunc(c.Agents, func(a loop.Agent) bool { return a.IsCritic })
	}
	if err := d.chooseFirstAgent(); err != nil {
		return err
	}
	var usable []loop.Agent
	for i, a := range c.Agents {
		switch err := d.checkAgent(a); {
		case err == nil:
			usable = append(usable, a)
		case a.IsCritic:
			return loop.Errorf("the critic of %s: %w", d.Settings.Origin(config.KeyCriticAgent), err)
		case c.Driver != loop.DriverRunner && isKnown(a):
			// The unusable agent is left out without an error. ralph's runner does not drive this loop, so ralph would
			// have called the agent only as the critic.
		case i == 0 || d.Settings.Given(config.KeyFallback):
			return err
		default:
			// An unusable fallback from a settings file is left out with a warning. The file may be shared with
			// machines that have this agent, and the loop can run without it.
			d.warn("The fallback %s of %s is left out: %v", a, d.Settings.Origin(config.KeyFallback), err)
		}
	}
	c.Agents = usable
	d.warnOfNoProof()
	return nil
}

// chooseFirstAgent picks an installed agent CLI as the loop's preferred agent, if the user has named none. If none is
// installed either, it returns an error, unless the loop is sandboxed or ralph's runner does not drive it.
func (d *drafter) chooseFirstAgent() error {
	c := &d.Contract
	if c.Agents[0].Backend != "" {
		return nil
	}
	switch backend, installed := agent.FirstInstalled(); {
	case installed:
		c.Agents[0].Backend = backend.Name
	case c.Sandboxed:
		// No agent CLI is needed on this machine, because the default one will be installed in the container's image.
		c.Agents[0].Backend = agent.Backends()[0].Name
	case c.Driver == loop.DriverRunner:
		return loop.Problemf("no agent CLI is installed").
			Fix("%s, or name another agent with --agent-command", agent.Backends()[0].InstallHint())
	default:
		c.Agents = c.Agents[1:]
	}
	return nil
}

func isKnown(a loop.Agent) bool {
	_, err := agent.Lookup(a.Backend)
	return err == nil
}

func (d *drafter) checkAgent(a loop.Agent) error {
	c := d.Contract
	permissions, limits := c.Permissions, c.Limits
	if a.IsCritic || c.Driver != loop.DriverRunner {
		permissions = loop.Permissions{Access: loop.AccessRead}
	}
	if c.Driver != loop.DriverRunner {
		limits = loop.Limits{}
	}
	if c.Sandboxed {
		return agent.Supports(a, permissions, limits)
	}
	return agent.Check(a, permissions, limits)
}

func (d *drafter) warnOfNoProof() {
	c := d.Contract
	lacksCheck := func(t loop.Task) bool { return t.Mark == loop.Open && len(t.Verify) == 0 }
	verified := len(d.list.Tasks) > 0 && !slices.ContainsFunc(d.list.Tasks, lacksCheck)
	switch {
	case len(c.Gates) > 0, verified, c.Goal.Preset.WritesDocument():
	case c.Critic == loop.CriticNever:
		d.warn("There is no gate and no critic, so the agent's word is taken.")
	case !c.HasCritic():
		d.warn("There is no gate, and no agent CLI is installed to act as the critic, " +
			"so every claim waits for you to accept it.")
	case c.Agents[0].Backend == loop.BackendCommand && !c.NamesCritic():
		d.warn("There is no gate, so your command is called again, with RALPH_ROLE=critic, " +
			"and must approve each claim. " +
			"If it cannot, give --gate, --critic-agent or --critic never.")
	default:
		d.warn("There is no gate, so only the critic checks a claim. " +
			"A test command is better proof: give one as a gate.")
	}
}
