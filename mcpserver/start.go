package mcpserver

import (
	"context"
	"strconv"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/draft"
	"ralph/loop/jsontext"
)

const (
	modeSelf       = "self"
	modeBackground = "background"
)

func startLoop(ctx context.Context, c call, args startArgs) (result, error) {
	if args.Mode != modeBackground && args.backgroundArgs != (backgroundArgs{}) {
		return result{}, loop.Problemf("backend, model, sandbox, parallel and max_cost_usd are for ralph's own agents").
			Fix("leave them out, or set mode to background")
	}

	// A repeated call is recognised by comparing its arguments with those of the earlier call. The project's path is
	// cleared first, so that a call which spells the path in another way still matches.
	args.Project = ""
	start := func(ctx context.Context) (result, error) {
		d, err := draftLoop(ctx, c, args)
		if err != nil {
			return result{}, err
		}
		r, err := beginLoop(ctx, c, d)
		r.Warnings = d.Warnings
		return r, err
	}
	return c.project.turns.join(ctx, c, slowWork{key: jsontext.Of(args), run: start})
}

// beginLoop starts or continues the loop that the draft d describes. Depending on the draft, either the calling model
// drives the loop or a runner in the background does.
func beginLoop(ctx context.Context, c call, d draft.Draft) (result, error) {
	p := c.project.Project
	if err := p.CheckRoom(d.Contract); err != nil {
		return result{}, err
	}
	// An unfinished loop keeps its contract when it is continued. So if the caller asks for different gates, agents or
	// other such settings, a new loop is started instead.
	s, continues := p.Continues(d)
	fresh := continues && comparableTerms(s.Contract) != comparableTerms(d.Contract)
	if d.Contract.Driver == loop.DriverSelf {
		c.guardFiles()
		return c.replyResult(p.Begin(ctx, d, fresh))
	}
	if err := approveSandbox(ctx, c, d.Contract); err != nil {
		return result{}, err
	}
	return c.stateResult(c.server.options.Detach(ctx, p, d, fresh, ""))
}

// comparableTerms encodes a contract's gates, promise, agents, permissions and settings for parallel work as a string,
// so that two contracts can be compared on just those fields.
func comparableTerms(c loop.Contract) string {
	return jsontext.Of(loop.Contract{
		Gates:       c.Gates,
		Promise:     c.Promise,
		Agents:      c.Agents,
		Permissions: c.Permissions,
		Parallel:    c.Parallel,
	})
}

// draftLoop returns a draft of the loop that a call of ralph_start asks for. It refuses a cost limit above the limit in
// the user's settings. It also refuses a background loop outside the sandbox if those settings enable the sandbox.
func draftLoop(ctx context.Context, c call, args startArgs) (draft.Draft, error) {
	if err := c.project.Recover(ctx); err != nil {
		return draft.Draft{}, err
	}
	configured, err := c.project.settings(nil)
	if err != nil {
		return draft.Draft{}, err
	}

	request := draft.Request{Driver: loop.DriverSelf, Prompt: args.Prompt, List: args.Tasks, Gates: args.Gates}
	request.Issues = loop.IssuesOf(args.Issues, args.IssueLabel)
	if args.Mode == modeBackground {
		request.Driver = loop.DriverRunner
		request.Background = true
		request.Sandboxed = args.Sandbox == nil || *args.Sandbox
	}

	costCap := configured.Contract.Limits.CostUSD
	switch {
	case costCap > 0 && args.MaxCostUSD > costCap:
		origin := configured.Origin(config.KeyCost)
		return draft.Draft{}, loop.Problemf("%s caps the cost at %g dollars", origin, costCap).Fix("ask for no more")
	case request.Driver == loop.DriverRunner && !request.Sandboxed && configured.Sandbox.Enabled:
		return draft.Draft{}, loop.Problemf("%s has loops run in the sandbox", configured.Origin(config.KeySandbox)).
			Fix("leave out `sandbox`")
	}

	settings, err := c.project.settings(args.overrides())
	if err != nil {
		return draft.Draft{}, err
	}
	settings.Sandbox.Enabled = request.Sandboxed
	return c.project.Draft(ctx, settings, request)
}

// overrides returns the settings that the arguments of ralph_start override, such as the backend and the limits. Each
// value is a string, as the user would type it on the command line.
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
