// Package preflight describes a loop before it runs: its goal, agents, gates, limits and use of git,
// and the flag or file that each of them came from.
package preflight

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"ralph/cmd/ralph/internal/launch"
	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
)

// Subject is the loop to describe.
type Subject struct {
	Host    launch.Host
	Project *control.Project
	Request launch.Request
	// NamesProject makes the description include a row with the project's folder. It is set if the user started ralph
	// in another folder, or named the folder with -C.
	NamesProject bool
}

// Describe returns the table of settings, and the warnings, that ralph shows before a loop starts.
func Describe(ctx context.Context, subject Subject) ui.Preflight {
	t := &table{Draft: subject.Request.Draft}
	if earlier, isContinued := continuedLoop(subject.Project, subject.Request); isContinued {
		t.continues(earlier)
	}
	t.warn(t.Warnings...)
	if subject.NamesProject {
		t.row("Project", subject.Project.Root, "")
	}
	t.goal()
	if t.Contract.Driver == loop.DriverRunner {
		t.agents(subject.Host, subject.Project)
		t.access(subject.Host)
	}
	if t.Contract.Sandboxed {
		t.network()
	}
	t.gates()
	t.limits()
	t.workersUnderCap()
	t.borrowedVariables()
	t.git(ctx, subject.Project)
	return t.result
}

// continuedLoop returns the earlier loop that a request would continue. It returns false if the request starts a new
// loop.
func continuedLoop(p *control.Project, request launch.Request) (loop.State, bool) {
	if request.Restart != "" {
		earlier, _ := p.Status(request.Restart)
		return earlier, true
	}
	earlier, isSame := p.Continues(request.Draft)
	return earlier, isSame && !request.Fresh
}

// table collects the rows and warnings that describe a loop before it starts.
type table struct {
	draft.Draft
	// earlier is the loop that is continued, or nil for a new loop.
	earlier *loop.State
	result  ui.Preflight
}

// fromEarlierLoop is shown as the origin of a setting that a continued loop has kept since it began. Other settings
// show a flag, a variable or a file as their origin.
const fromEarlierLoop = "as the loop began"

func (t *table) row(label, value, origin string) {
	t.result.Rows = append(t.result.Rows, ui.Row{Label: label, Value: value, Origin: origin})
}

func (t *table) warn(warnings ...string) { t.result.Warnings = append(t.result.Warnings, warnings...) }

// origin names the flag, variable or file that a setting came from. For a loop that is being continued, it returns
// fromEarlierLoop instead, unless the setting is a limit that the user has given.
func (t *table) origin(key config.Key) string {
	isNewLimit := strings.HasPrefix(string(key), "limits.") && t.Settings.Given(key)
	if t.earlier != nil && !isNewLimit {
		return fromEarlierLoop
	}
	return t.Settings.Origin(key)
}

// continues makes the table describe an earlier loop that is being continued. Such a loop keeps its contract, apart
// from any new limits. So if the user has changed other settings, the table gets a warning that names them.
func (t *table) continues(earlier loop.State) {
	if ignored := differences(earlier.Contract, t.Contract); len(ignored) > 0 {
		const format = "The loop keeps the %s that it began with. To use the new ones, add --new."
		t.warn(fmt.Sprintf(format, strings.Join(ignored, ", ")))
	}
	t.earlier = &earlier
	t.Counts = earlier.Counts()
	t.Contract = earlier.Contract
	t.Contract.Limits = t.Settings.LimitsOver(earlier.Contract.Limits)
	t.row("Loop", fmt.Sprintf("%s, continued after %s", earlier.ID, loop.Plural(earlier.Iteration, "iteration")), "")
}

// differences compares the main settings of two contracts, such as the agents and the gates, and names the settings
// that differ. It does not compare the limits.
func differences(a, b loop.Contract) []string {
	sameGit := a.SCM.Commit == b.SCM.Commit && a.SCM.Push == b.SCM.Push &&
		a.SCM.PullRequest == b.SCM.PullRequest && a.SCM.Branch == b.SCM.Branch
	var names []string
	for _, setting := range []struct {
		name   string
		isSame bool
	}{
		{"access", a.Permissions.Access == b.Permissions.Access},
		{"agent", reflect.DeepEqual(a.Agents, b.Agents)},
		{"choice of --follow", a.Goal.Follow == b.Goal.Follow},
		{"critic", a.Critic == b.Critic},
		{"gates", slices.Equal(a.Gates, b.Gates)},
		{"git settings", sameGit},
		{"promise", a.Promise == b.Promise},
		{"window", a.Parallel.Window == b.Parallel.Window},
		{"workers", a.Workers() == b.Workers()},
		{"workspace", a.InWorktrees() == b.InWorktrees()},
	} {
		if !setting.isSame {
			names = append(names, setting.name)
		}
	}
	return names
}
