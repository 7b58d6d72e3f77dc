package mcpserver

import (
	"context"
	"strconv"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/draft"
)

const (
	modeSelf       = "self"
	modeBackground = "background"
)

func (c call) start(ctx context.Context, args startArgs) (result, error) {
	if args.Mode != modeBackground && args.backgroundArgs != (backgroundArgs{}) {
		return result{}, loop.Problemf("backend, model, sandbox, parallel and max_cost_usd are for ralph's own agents").
			Fix("leave them out, or set mode to background")
	}
	args.Project = ""
	return c.join(ctx, slowWork{flight: &c.project.turns, key: string(marshal(args)), work: func(ctx context.Context) (result, error) {
		d, err := c.draft(ctx, args)
		if err != nil {
			return result{}, err
		}
		r, err := c.begin(ctx, d)
		r.Warnings = d.Warnings
		return r, err
	}})
}

func (c call) begin(ctx context.Context, d draft.Draft) (result, error) {
	p := c.project.Project
	if err := p.CheckRoom(d.Contract); err != nil {
		return result{}, err
	}
	// Continuing an unfinished loop keeps its contract, which must then be the one that was asked for.
	s, continues := p.Continues(d)
	fresh := continues && terms(s.Contract) != terms(d.Contract)
	if d.Contract.Driver == loop.DriverSelf {
		c.guard()
		return c.replied(p.Begin(ctx, d, fresh))
	}
	if err := c.approveSandbox(ctx, d.Contract); err != nil {
		return result{}, err
	}
	return c.shown(c.server.options.Detach(ctx, p, d, fresh, ""))
}

// terms is what checks a loop's work and who does it, in a form that can be compared.
func terms(c loop.Contract) string {
	return string(marshal(loop.Contract{Gates: c.Gates, Promise: c.Promise, Agents: c.Agents, Permissions: c.Permissions, Parallel: c.Parallel}))
}

// draft works out the loop that a caller asks for. A caller may ask for less than the user allows, never for more.
func (c call) draft(ctx context.Context, args startArgs) (draft.Draft, error) {
	if err := c.project.Recover(ctx); err != nil {
		return draft.Draft{}, err
	}
	configured, err := c.settings(nil)
	if err != nil {
		return draft.Draft{}, err
	}
	request := draft.Request{Driver: loop.DriverSelf, Prompt: args.Prompt, List: args.Tasks, Gates: args.Gates}
	request.Issues = loop.IssuesOf(args.Issues, args.IssueLabel)
	if args.Mode == modeBackground {
		request.Driver, request.Background = loop.DriverRunner, true
		request.Sandboxed = args.Sandbox == nil || *args.Sandbox
	}
	switch most := configured.Contract.Limits.CostUSD; {
	case most > 0 && args.MaxCostUSD > most:
		return draft.Draft{}, loop.Problemf("%s caps the cost at %g dollars", configured.Origin(config.KeyCost), most).
			Fix("ask for no more")
	case request.Driver == loop.DriverRunner && !request.Sandboxed && configured.Sandbox.Enabled:
		return draft.Draft{}, loop.Problemf("%s has loops run in the sandbox", configured.Origin(config.KeySandbox)).
			Fix("leave out `sandbox`")
	}
	settings, err := c.settings(args.overrides())
	if err != nil {
		return draft.Draft{}, err
	}
	settings.Sandbox.Enabled = request.Sandboxed
	return c.project.Draft(ctx, settings, request)
}

// overrides are the arguments that are settings.
func (args startArgs) overrides() map[config.Key]string {
	values := map[config.Key]string{
		config.KeyPromise: args.Promise, config.KeyBackend: args.Backend, config.KeyModel: args.Model,
	}
	if args.MaxIterations != nil {
		values[config.KeyIterations] = strconv.Itoa(*args.MaxIterations)
	}
	if args.Parallel != 0 {
		values[config.KeyWorkers] = strconv.Itoa(args.Parallel)
	}
	if args.MaxCostUSD != 0 {
		values[config.KeyCost] = strconv.FormatFloat(args.MaxCostUSD, 'f', -1, 64)
	}
	return values
}

func (c call) settings(overrides map[config.Key]string) (config.Settings, error) {
	return config.Load(config.Sources{Dir: c.project.Root, Overrides: overrides, Getenv: c.server.options.Getenv})
}
