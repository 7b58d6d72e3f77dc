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

// explainRed handles a claim that is red on the checkout but green in the agent's folder, and reports whether this is
// such a claim. The cause must be ignored files that the agent wrote. They may be generated files, so the set-up and
// the gates run once more. If the claim is still red, the results name those files.
func (c candidateCheck) explainRed(
	ctx context.Context, agents runner, gates []loop.GateResult,
) ([]loop.GateResult, bool, error) {
	// In place the agent also sees what the agents of earlier tasks have left.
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

// IgnoredDoubts returns what to doubt about a task whose gates run in the folder that the agent works in.
// Call it before they run, since they write ignored files too.
func IgnoredDoubts(ctx context.Context, agents workspace.Workspace, since time.Time) ([]string, error) {
	ignored, err := agents.IgnoredChanges(ctx, since)
	if err != nil || len(ignored) == 0 {
		return nil, err
	}
	const doubt = "the gates can see these ignored files, which have changed and are in no commit: "
	return []string{doubt + nameIgnored(ignored)}, nil
}
