package draft

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
)

// This file helps people who come from other programs that run an agent in a loop. It makes their prompts and settings
// work in a new loop's contract.

// promise makes a <promise> tag in the user's prompt the loop's promise, unless the user has set a promise in another
// way. If the prompt has several different promises, the default promise stays.
func (d *drafter) promise(context.Context) error {
	if !d.Settings.IsDefault(config.KeyPromise) || !strings.Contains(d.request.Prompt, "<promise>") {
		return nil
	}
	var asked []string
	for _, match := range regexp.MustCompile(`<promise>([^<>\n]{1,80})</promise>`).
		FindAllStringSubmatch(d.request.Prompt, -1) {
		text := strings.Join(strings.Fields(match[1]), " ")
		givesUp := slices.Contains([]string{"BLOCKED", "FAILED", "STUCK"}, strings.ToUpper(text))
		if text != "" && !givesUp && !slices.Contains(asked, text) {
			asked = append(asked, text)
		}
	}
	switch promise := &d.Contract.Promise; {
	case len(asked) == 0, slices.Contains(asked, promise.Text):
	case len(asked) == 1:
		promise.Text, d.PromiseIsPrompts = asked[0], true
	default:
		d.warn("The prompt names several promises (%s), so the promise is %s. Choose one with %s.",
			loop.Abbreviate(asked), promise.Text, loop.TermPromise)
	}
	return nil
}

// programs finds the agent CLIs that are installed under another name.
//
// It also checks a limit on cost that was set through another agent-loop program's environment variable. If an agent
// cannot enforce that limit, programs returns an error that names the variable. The usual error would name a flag that
// the user never typed.
func (d *drafter) programs(context.Context) error {
	c := &d.Contract
	if !c.Sandboxed {
		c.Agents = slices.Clone(c.Agents)
		for i, a := range c.Agents {
			c.Agents[i] = agent.Locate(a)
		}
	}
	if !slices.ContainsFunc(d.Settings.Borrowed, func(b config.Borrowed) bool { return b.Key == config.KeyCost }) {
		return nil
	}
	full := loop.Permissions{Access: loop.AccessFull}
	for i, a := range c.Agents {
		if i > 0 && (a.IsCritic || !d.Settings.Given(config.KeyFallback)) {
			// The critic and the fallbacks from a settings file are not checked against the limit on cost here.
			// [drafter.agents] checks them, and leaves out a fallback that cannot be used.
			continue
		}
		bare := loop.Agent{Backend: a.Backend}
		if installed, found := agent.FirstInstalled(); bare.Backend == "" && found {
			bare.Backend = installed.Name
		}
		if agent.Supports(bare, full, loop.Limits{}) != nil {
			// This agent cannot be used even without a limit on cost, so the limit is not to blame. [drafter.agents]
			// reports the real error.
			continue
		}
		if err := agent.Supports(bare, full, loop.Limits{CostUSD: c.Limits.CostUSD}); err != nil {
			name := d.Settings.Origin(config.KeyCost)
			return loop.Problemf("%s is a cap on cost, but %v", name, err).Fix("then unset %s", name)
		}
	}
	return nil
}

// serverTools returns an error if the user allows only some tools of an MCP server, and one of the agents cannot
// enforce that.
func (d *drafter) serverTools(context.Context) error {
	c := d.Contract
	i := slices.IndexFunc(d.Settings.MCPServers, func(m config.MCPServer) bool { return m.Tools != nil })
	if i < 0 || c.Driver != loop.DriverRunner || c.Permissions.Access == loop.AccessRead {
		return nil
	}
	server := d.Settings.MCPServers[i]
	for _, a := range c.Agents {
		backend, _ := agent.Lookup(a.Backend)
		if !a.IsCritic && backend.AttachesMCP() && !backend.LimitsTools(c.Permissions.Access) {
			return loop.Problemf("%s cannot be held to some of the tools of the MCP server %s at %s access",
				backend.Title, server.Name, c.Permissions.Access).
				Fix("remove `tools` from %s, or choose another %s", d.Settings.Origin(server.Key()), loop.TermBackend)
		}
	}
	return nil
}
