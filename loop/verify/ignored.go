package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/workspace"
)

// explainRed finds out whether a gate is red only because the clean checkout lacks ignored files from the agent's
// folder. It runs the gate in the agent's folder, and returns true if it passes there.
//
// The ignored files may be generated ones, so explainRed then repeats the set-up command and the gates on the checkout.
// If the gate is still red, a note that names those files is added to its output.
func (c candidateCheck) explainRed(
	ctx context.Context, agents runner, gates []loop.GateResult,
) ([]loop.GateResult, bool, error) {
	// Look for ignored files that have changed since the loop began, or since the job began if that was earlier. Files
	// from earlier tasks matter too, because an agent in the project's own folder still sees them.
	since := c.State.StartedAt
	if c.Job.Since.Before(since) {
		since = c.Job.Since
	}
	ignored, err := agents.ws.IgnoredChanges(ctx, since)
	if err != nil || len(ignored) == 0 {
		return gates, false, err
	}
	red := c.Job.Broken(gates)[0]
	theirs, err := agents.run(ctx, gateOf(c.State.Contract, red.Command), "gate-in-workspace.log")
	if err != nil || !theirs.Passed {
		return gates, false, err
	}
	if gates, err = c.runAll(ctx, workspace.Again, greens{}); err != nil {
		return nil, false, err
	}
	for i := range gates {
		if !gates[i].Passed && gates[i].Command == red.Command {
			gates[i].Output = fmt.Sprintf(ignoredFilesDiffer, nameIgnored(ignored)) + gates[i].Output
		}
	}
	return gates, true, nil
}

const ignoredFilesDiffer = "This gate passes in your folder, but fails on a clean checkout of your work. " +
	"Git ignores these files, so no commit holds them: %s. " +
	"Make the gate pass without them or, if they are source files, have git track them.\n\n"

// nameIgnored lists ignored files for a message. Those that an installation or a build has probably written come last.
func nameIgnored(names []string) string {
	isMade := func(name string) bool { return workspace.Inside("", name, workspace.IsDisposable) != "" }
	names = slices.Concat(slices.DeleteFunc(slices.Clone(names), isMade),
		slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isMade(name) }))
	if len(names) <= maxNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
}

// IgnoredDoubts returns a doubt if files that git ignores have changed in the agent's workspace after the time `since`.
// It is for gates that run in that workspace, and so can see those files. Call it before the gates run, because they
// write ignored files too.
func IgnoredDoubts(ctx context.Context, agents workspace.Workspace, since time.Time) ([]string, error) {
	ignored, err := agents.IgnoredChanges(ctx, since)
	if err != nil || len(ignored) == 0 {
		return nil, err
	}
	const doubt = "the gates can see these ignored files, which have changed and are in no commit: "
	return []string{doubt + nameIgnored(ignored)}, nil
}
