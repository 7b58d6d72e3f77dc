package mcpserver

import (
	"context"
	"errors"
	"slices"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/report"
)

func (c call) resume(ctx context.Context, _ loopArgs) (result, error) {
	l, err := c.project.LoopToResume(c.loop)
	if err != nil {
		return result{}, err
	}
	// No hook would judge the turn that began, and its prompt would go to the wrong conversation.
	if s, err := l.Status(); err == nil && s.Contract.Driver == loop.DriverHook && s.Status != loop.StatusCompleted {
		return result{}, loop.Problemf("loop %s belongs to the conversation that started it", s.ID).
			Fix("ask the user to type /ralph:resume there, or to cancel it")
	}
	return c.join(ctx, slowWork{flight: &c.project.turns, key: l.ID, work: func(ctx context.Context) (result, error) {
		limits, err := c.limitsToResume(l)
		if err != nil {
			return result{}, err
		}
		reply, err := l.Resume(ctx, func(loop.Limits) loop.Limits { return limits })
		if errors.Is(err, control.ErrNeedsRunner) {
			reply.State.Contract.Limits = limits
			return c.restart(ctx, l, reply.State.Contract)
		}
		if reply.State.Contract.Driver == loop.DriverSelf {
			c.guard()
		}
		return c.replied(reply, err)
	}})
}

// limitsToResume returns the loop's limits, raised if they have run out and the person agrees.
func (c call) limitsToResume(l *control.Loop) (loop.Limits, error) {
	s, err := l.Status()
	raise := report.RaisedLimits(s)
	if err != nil || s.Status != loop.StatusLimit || raise.Flags == "" || !c.person.canBeAsked {
		return s.Contract.Limits, err
	}
	return raise.Limits, c.person.confirm("Loop " + s.ID + " has stopped: " + s.Reason + ". Go on with " + raise.Flags + "?")
}

// restart gives a runner's loop that has ended a new runner, under the flags that it was started with.
func (c call) restart(ctx context.Context, l *control.Loop, contract loop.Contract) (result, error) {
	if err := c.project.Recover(ctx); err != nil {
		return result{}, err
	}
	settings, err := l.Settings(config.Sources{})
	if err != nil {
		return result{}, err
	}
	standing, err := c.settings(nil)
	if err != nil {
		return result{}, err
	}
	d := draft.Draft{Settings: settings, Contract: contract}
	if grant := grantBeyond(d, standing); grant != "" {
		return result{}, loop.Problemf("that loop was given %s, so only a person can continue it", grant).
			Fix("ask the user to run ralph resume at a terminal")
	}
	if err := c.approveSandbox(ctx, contract); err != nil {
		return result{}, err
	}
	return c.shown(c.server.options.Detach(ctx, c.project.Project, d, false, l.ID))
}

// grantBeyond names what a person gave one loop of the host, and the standing settings do not give every loop.
func grantBeyond(d draft.Draft, standing config.Settings) string {
	given, always := d.Settings.Sandbox, standing.Sandbox
	switch {
	case !d.Contract.Sandboxed:
		if d.Contract.Permissions.Access == loop.AccessFull && standing.Contract.Permissions.Access != loop.AccessFull {
			return "full access on the host"
		}
	case given.Bind && !always.Bind, given.Network == "open" && always.Network != "open",
		!slices.Equal(given.Share, always.Share), !slices.Equal(given.Mounts, always.Mounts):
		return "resources of the host"
	}
	return ""
}
