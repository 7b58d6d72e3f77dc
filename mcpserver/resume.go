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

func resumeLoop(ctx context.Context, c call, _ loopArgs) (result, error) {
	l, err := c.project.LoopToResume(c.loopID)
	if err != nil {
		return result{}, err
	}
	// ralph_resume refuses a loop that a stop hook drives. The hook judges turns only in the conversation that started
	// the loop, and this tool call may come from another conversation.
	s, err := l.Status()
	if err == nil && s.Contract.Driver == loop.DriverHook && s.Status != loop.StatusCompleted {
		return result{}, loop.Problemf("loop %s belongs to the conversation that started it", s.ID).
			Fix("ask the user to type /ralph:resume there, or to cancel it")
	}

	resume := func(ctx context.Context) (result, error) {
		limits, err := limitsToResume(l, c.person)
		if err != nil {
			return result{}, err
		}
		if isAtLimit(s) && limits == s.Contract.Limits {
			// The loop ended at a limit that has not been raised, so the call only reports the loop's state. If the
			// loop were resumed, the caller would be told that it is running, but it would end again at once.
			return c.stateResult(s, nil)
		}
		reply, err := l.Resume(ctx, func(loop.Limits) loop.Limits { return limits })
		if errors.Is(err, control.ErrNeedsRunner) {
			reply.State.Contract.Limits = limits
			return restartLoop(ctx, c, l, reply.State.Contract)
		}
		if reply.State.Contract.Driver == loop.DriverSelf {
			c.guardFiles()
		}
		return c.replyResult(reply, err)
	}
	return c.project.turns.join(ctx, c, slowWork{key: l.ID, run: resume})
}

// isAtLimit reports whether a loop has ended at a limit, and cannot go on unless that limit is raised.
func isAtLimit(s loop.State) bool {
	return s.Status == loop.StatusLimit && report.RaisedLimits(s).Flags != ""
}

// limitsToResume returns the limits with which to resume a loop, which are normally its current limits. If the loop
// ended at a limit and the client can ask its user, limitsToResume proposes higher limits to the user. It returns an
// error until the user has agreed.
func limitsToResume(l *control.Loop, user person) (loop.Limits, error) {
	s, err := l.Status()
	if err != nil || !isAtLimit(s) || !user.canBeAsked {
		return s.Contract.Limits, err
	}
	raise := report.RaisedLimits(s)
	question := "Loop " + s.ID + " has stopped: " + s.Reason + ". Go on with " + raise.Flags + "?"
	return raise.Limits, user.confirm(question)
}

// restartLoop starts a new runner for a loop that has ended, with the flags that the loop was started with. It
// refuses if those flags gave the loop more access to the host than the user's settings give.
func restartLoop(ctx context.Context, c call, l *control.Loop, contract loop.Contract) (result, error) {
	if err := c.project.Recover(ctx); err != nil {
		return result{}, err
	}
	settings, err := l.Settings(config.Sources{})
	if err != nil {
		return result{}, err
	}
	configured, err := c.project.settings(nil)
	if err != nil {
		return result{}, err
	}

	d := draft.Draft{Settings: settings, Contract: contract}
	if grant := extraHostAccess(d, configured); grant != "" {
		return result{}, loop.Problemf("that loop was given %s, so only a person can continue it", grant).
			Fix("ask the user to run ralph resume at a terminal")
	}
	if err := approveSandbox(ctx, c, contract); err != nil {
		return result{}, err
	}
	return c.stateResult(c.server.options.Detach(ctx, c.project.Project, d, false, l.ID))
}

// extraHostAccess describes, in a few words, any access to the host that the loop drafted in d has beyond what the
// user's `configured` settings allow. It returns "" if there is none.
func extraHostAccess(d draft.Draft, configured config.Settings) string {
	if !d.Contract.Sandboxed {
		hasFullAccess := d.Contract.Permissions.Access == loop.AccessFull
		if hasFullAccess && configured.Contract.Permissions.Access != loop.AccessFull {
			return "full access on the host"
		}
		return ""
	}

	given, allowed := d.Settings.Sandbox, configured.Sandbox
	switch {
	case given.Bind && !allowed.Bind,
		given.Network == "open" && allowed.Network != "open",
		!slices.Equal(given.Share, allowed.Share),
		!slices.Equal(given.Mounts, allowed.Mounts):
		return "resources of the host"
	}
	return ""
}
