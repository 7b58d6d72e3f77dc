package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/cmd/ralph/internal/launch"
	"ralph/hooks/script"
	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/report"
)

func (t *table) goal() {
	value := report.Goal(t.Contract.Goal)
	if t.Contract.Goal.List != "" {
		value += fmt.Sprintf(" (%d of %s open)", t.Counts.Open, loop.Plural(t.Counts.Total, "task"))
	}
	if workers := t.Contract.Workers(); workers > 1 {
		value += fmt.Sprintf(", up to %d at once", workers)
	}
	t.row("Goal", value, "")
	if t.Contract.Goal.Follow {
		t.row("", "then waits for new tasks", "--follow")
	}
	if t.PromiseIsPrompts && t.earlier == nil {
		t.row("Promise", t.Contract.Promise.Text, "the prompt")
	}

	var leftOut []string
	for _, omission := range t.Omissions {
		leftOut = append(leftOut, loop.Headline(omission.Text))
	}
	if len(leftOut) > 0 {
		t.row("Left out", loop.Abbreviate(leftOut), "`ralph tasks` says why")
	}
}

func (t *table) agents(host launch.Host, p *control.Project) {
	first := t.Contract.Agents[0]
	switch {
	case first.Backend == loop.BackendCommand:
		t.row("Agent", first.Command, t.origin(config.KeyCommand))
	case t.origin(config.KeyBackend) == "default":
		t.row("Agent", first.String(), "first installed")
	default:
		t.row("Agent", first.String(), t.origin(config.KeyBackend))
	}

	hasPreTool := script.New(script.Options{Dir: p.Root, Hooks: t.Settings.Hooks}).HasPreTool()
	for i, each := range t.Contract.Agents {
		if i > 0 && !each.IsCritic {
			t.row("", "then "+each.String(), "fallback")
		}
		backend, _ := agent.Lookup(each.Backend)
		if key := backend.BilledKey(host.Getenv); key != "" {
			t.row("", fmt.Sprintf("the API key in %s will be billed", key), "")
		}
		if hasPreTool && !backend.RunsPreTool() {
			t.warn("The pre-tool script will not run: the " + each.Backend + " backend has no hook for it.")
		}
		if len(t.Settings.MCPServers) > 0 && !each.IsCritic && !backend.AttachesMCP() {
			const format = "[mcpServers] will not be attached: the %s backend cannot take servers for one run."
			t.warn(fmt.Sprintf(format, each.Backend))
		}
	}
}

func (t *table) access(host launch.Host) {
	permissions, first := t.Contract.Permissions, t.Contract.Agents[0]
	access := string(permissions.Access)
	switch {
	case t.Contract.Sandboxed && t.Settings.Sandbox.OnCluster():
		access += ", in pods on Kubernetes"
	case t.Contract.Sandboxed:
		access += ", in the sandbox"
	case first.Backend == loop.BackendCommand && permissions.Access != loop.AccessFull:
		access += ", if the command honours RALPH_ACCESS"
	case permissions.Access == loop.AccessFull && !host.InContainer():
		t.warn("--allow-all outside a container: the agent can do anything that you can on this machine. " +
			"--sandbox is safer.")
	}
	t.row("Access", access, "")

	// Allowed tools and extra arguments can widen the agent's access. They are always shown, because they may come
	// from a file that someone else wrote.
	if grants := slices.Concat(permissions.AllowTools, permissions.AllowURLs); len(grants) > 0 {
		t.row("", "also allows "+strings.Join(grants, ", "), "")
	}
	if len(first.Args) > 0 {
		t.row("", "passes "+strings.Join(first.Args, " "), t.origin("agent.args"))
	}
}

func (t *table) network() {
	box := t.Settings.Sandbox
	reach := map[string]string{
		"none":      "no host, not even the model",
		"allowlist": "the model, and downloads from the project's package hosts",
		"public":    "every public host, so your code can leave",
		"open":      "whatever a container reaches, so your code can leave",
	}
	t.row("Network", box.Network+": "+reach[box.Network], t.Settings.Origin("sandbox.network"))
	if len(box.AllowHosts) > 0 && box.Network != "none" {
		hosts := strings.Join(box.AllowHosts, ", ")
		t.row("", "also "+hosts+", uploads included", t.Settings.Origin("sandbox.allowHosts"))
	}
}

func (t *table) gates() {
	when := map[loop.When]string{loop.WhenClaim: ", only for a claim", loop.WhenEnd: ", only at the end"}
	label := "Gates"
	for i, gate := range t.Contract.Gates {
		origin := ""
		if t.earlier != nil {
			origin = fromEarlierLoop
		} else if i < len(t.GateOrigins) {
			origin = t.GateOrigins[i]
		}
		t.row(label, gate.Command+when[gate.When], origin)
		label = ""
	}
	if t.Contract.Goal.Preset.WritesDocument() {
		return
	}
	if len(t.Contract.Gates) == 0 {
		t.row("Gates", "none", "")
	}
	t.row("Critic", report.CriticsPart(t.Contract), t.origin(config.KeyCritic))
}

func (t *table) limits() {
	limits := t.Contract.Limits
	iterations, time, cost := "no cap on iterations", "no cap on time", "no cap on cost"
	if limits.Iterations > 0 {
		iterations = loop.Plural(limits.Iterations, "iteration")
	}
	if limits.Time > 0 {
		time = loop.Duration(limits.Time)
	}
	if limits.CostUSD > 0 {
		cost = report.Cost(&limits.CostUSD)
	}

	t.row("Limits", iterations, t.origin(config.KeyIterations))
	if limits.MinIterations > 1 {
		t.row("", "at least "+loop.Plural(limits.MinIterations, "iteration"), t.origin(config.KeyMinIterations))
	}
	t.row("", time, t.origin(config.KeyTime))
	t.row("", cost, t.origin(config.KeyCost))
	if limits.Tokens > 0 {
		t.row("", report.Amount(limits.Tokens)+" tokens", t.origin(config.KeyTokens))
	}
}

// workersUnderCap adds a row if the cap on cost or tokens keeps some of the workers from starting.
func (t *table) workersUnderCap() {
	s := loop.State{}.Apply(loop.Event{Started: &loop.Start{ID: "preflight", Contract: t.Contract}})
	if t.earlier != nil {
		s = *t.earlier
		s.Contract.Limits = t.Contract.Limits
	}
	s.Pins.Counts = t.Counts
	wanted := t.Contract.Workers()
	if afforded := s.Caps().WorkersAfforded(); afforded < min(wanted, t.Counts.Open) {
		const format = "starts with %d of %d workers, and adds only as many as the cap can see through"
		t.row("", fmt.Sprintf(format, afforded, wanted), "")
	}
}

// borrowedVariables adds a row to the table for each environment variable of another loop runner that ralph has read as
// a setting. It also warns about any variables and files of other loop runners that ralph ignores.
func (t *table) borrowedVariables() {
	label := "Variables"
	for _, borrowed := range t.Settings.Borrowed {
		use := report.Join(". ", "as "+string(borrowed.Key), borrowed.Remark)
		if t.earlier != nil {
			use = "read only when a loop begins"
		}
		t.row(label, borrowed.Variable+"="+borrowed.Value, use)
		label = ""
	}
	t.warn(t.Settings.Unread...)
}

func (t *table) git(ctx context.Context, p *control.Project) {
	scm := t.Contract.SCM
	branch, dirty, inRepo := p.Uncommitted(ctx)
	switch {
	case !inRepo:
		t.row("Git", "not a repository, so nothing is committed", "")
		return
	case !scm.Commit:
		t.row("Git", "no commits", "")
	case t.Contract.Sandboxed && !t.Settings.Sandbox.Bind:
		t.row("Git", "commits come back on a branch of their own", "")
	case scm.EachTask && scm.Branch == "":
		t.row("Git", "commits to a branch of its own", "")
	default:
		t.row("Git", "commits to "+cmp.Or(scm.Branch, branch, "the detached head"), "")
	}
	if t.Contract.InWorktrees() && !t.Contract.Sandboxed {
		t.row("", "works in a worktree, so you can go on using this folder", "")
	}
	switch {
	case scm.EachTask:
		t.row("", "opens a pull request for each task", t.origin(config.KeyEachTask))
	case scm.PullRequest:
		t.row("", "opens a pull request", t.origin(config.KeyPullRequest))
	case scm.Pushes():
		t.row("", "pushes each commit", t.origin(config.KeyPush))
	}
	t.uncommitted(dirty)
}

// uncommitted adds rows that name the user's uncommitted files, and say what the loop will do with them. It leaves out
// the task list, and adds nothing for a loop that is being continued.
func (t *table) uncommitted(files []string) {
	files = slices.DeleteFunc(files, func(name string) bool { return name == t.Contract.Goal.List })
	if len(files) == 0 || t.earlier != nil {
		return
	}
	t.row("Dirty", loop.Abbreviate(files), "")
	if t.Contract.InWorktrees() {
		t.row("", "copied for the agent to see, and left out of commits", "")
	} else if t.Contract.SCM.Commit {
		t.row("", "left out of commits, unless the agent changes them too", "")
	}
}
