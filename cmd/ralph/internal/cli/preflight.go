package cli

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"ralph/cmd/ralph/internal/ui"
	"ralph/hooks/script"
	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/repo"
	"ralph/loop/report"
)

// preflight is a request's terms, and where each came from.
type preflight struct {
	ui.Preflight
	draft.Draft
	// continued is the origin of every term of a loop that began earlier.
	continued string
}

func (a *app) preflight(ctx context.Context, p project, run runRequest) ui.Preflight {
	f := &preflight{Draft: run.Draft}
	s, same := p.Continues(run.Draft)
	if run.Restart != "" {
		s, _ = p.Status(run.Restart)
	}
	if run.Restart != "" || same && !run.Fresh {
		if ignored := differences(s.Contract, f.Contract); len(ignored) > 0 {
			f.warn(fmt.Sprintf("The loop keeps the %s that it began with. To use the new ones, add --new.", strings.Join(ignored, ", ")))
		}
		f.Contract, f.Counts, f.GateOrigins, f.continued = s.Contract, s.Counts(), nil, "as the loop began"
		f.Contract.Limits = f.Settings.LimitsOver(s.Contract.Limits)
		f.row("Loop", fmt.Sprintf("%s, continued after %s", s.ID, loop.Plural(s.Iteration, "iteration")), "")
	}
	f.Preflight.Warnings = append(f.Preflight.Warnings, f.Draft.Warnings...)
	if here, _ := p.Files().Relative(a.path("."), "."); here != "." || a.dir != "" {
		f.row("Project", p.Root, "")
	}
	f.goal()
	if f.Contract.Driver == loop.DriverRunner {
		f.agents(a, p)
	}
	if f.Contract.Sandboxed {
		f.network()
	}
	f.gates()
	f.limits()
	f.heldBack(s)
	f.borrowed()
	f.git(ctx, p)
	return f.Preflight
}

// differences names the terms in which two contracts differ, apart from the limits.
func differences(a, b loop.Contract) []string {
	var names []string
	for name, same := range map[string]bool{
		"gates": slices.Equal(a.Gates, b.Gates), "agent": reflect.DeepEqual(a.Agents, b.Agents), "critic": a.Critic == b.Critic,
		"access": a.Permissions.Access == b.Permissions.Access, "promise": a.Promise == b.Promise, "workers": a.Workers() == b.Workers(),
		"window":             a.Parallel.Window == b.Parallel.Window,
		"choice of --follow": a.Goal.Follow == b.Goal.Follow,
		"workspace":          a.InWorktrees() == b.InWorktrees(),
		"git settings":       a.SCM.Commit == b.SCM.Commit && a.SCM.Push == b.SCM.Push && a.SCM.PullRequest == b.SCM.PullRequest && a.SCM.Branch == b.SCM.Branch,
	} {
		if !same {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (f *preflight) row(label, value, origin string) {
	f.Rows = append(f.Rows, ui.Row{Label: label, Value: value, Origin: origin})
}

func (f *preflight) warn(text string) { f.Preflight.Warnings = append(f.Preflight.Warnings, text) }

func (f *preflight) origin(key config.Key) string {
	if raised := strings.HasPrefix(string(key), "limits.") && f.Settings.Given(key); f.continued != "" && !raised {
		return f.continued
	}
	return f.Settings.Origin(key)
}

func (f *preflight) goal() {
	value := report.Goal(f.Contract.Goal)
	if f.Contract.Goal.List != "" {
		value += fmt.Sprintf(" (%d of %s open)", f.Counts.Open, loop.Plural(f.Counts.Total, "task"))
	}
	if workers := f.Contract.Workers(); workers > 1 {
		value += fmt.Sprintf(", up to %d at once", workers)
	}
	f.row("Goal", value, "")
	if f.Contract.Goal.Follow {
		f.row("", "then waits for new tasks", "--follow")
	}
	if f.PromiseIsPrompts && f.continued == "" {
		f.row("Promise", f.Contract.Promise.Text, "the prompt")
	}
	var leftOut []string
	for _, omission := range f.Omissions {
		leftOut = append(leftOut, loop.Headline(omission.Text))
	}
	if len(leftOut) > 0 {
		f.row("Left out", loop.Abbreviate(leftOut), "`ralph tasks` says why")
	}
}

func (f *preflight) agents(a *app, p project) {
	c := f.Contract
	first := c.Agents[0]
	switch {
	case first.Backend == loop.BackendCommand:
		f.row("Agent", first.Command, f.origin(config.KeyCommand))
	case f.origin(config.KeyBackend) == "default":
		f.row("Agent", first.String(), "first installed")
	default:
		f.row("Agent", first.String(), f.origin(config.KeyBackend))
	}
	preTool := script.New(script.Options{Dir: p.Root, Hooks: f.Settings.Hooks}).HasPreTool()
	for i, each := range c.Agents {
		if i > 0 && !each.IsCritic {
			f.row("", "then "+each.String(), "fallback")
		}
		backend, _ := agent.Lookup(each.Backend)
		if key := backend.BilledKey(a.getenv); key != "" {
			f.row("", fmt.Sprintf("the API key in %s will be billed", key), "")
		}
		if preTool && !backend.RunsPreTool() {
			f.warn(fmt.Sprintf("The pre-tool script will not run: the %s backend has no hook for it.", each.Backend))
		}
		if len(f.Settings.MCPServers) > 0 && !each.IsCritic && !backend.AttachesMCP() {
			f.warn(fmt.Sprintf("[mcpServers] will not be attached: the %s backend cannot take servers for one run.", each.Backend))
		}
	}
	access := string(c.Permissions.Access)
	switch {
	case c.Sandboxed:
		access += ", in the sandbox"
	case first.Backend == loop.BackendCommand && c.Permissions.Access != loop.AccessFull:
		access += ", if the command honours RALPH_ACCESS"
	case c.Permissions.Access == loop.AccessFull && !a.inContainer():
		f.warn("--allow-all outside a container: the agent can do anything that you can on this machine. --sandbox is safer.")
	}
	f.row("Access", access, "")
	// Each of these can widen it, and may come from a file that someone else wrote.
	if grants := slices.Concat(c.Permissions.AllowTools, c.Permissions.AllowURLs); len(grants) > 0 {
		f.row("", "also allows "+strings.Join(grants, ", "), "")
	}
	if len(first.Args) > 0 {
		f.row("", "passes "+strings.Join(first.Args, " "), f.origin("agent.args"))
	}
}

func (f *preflight) network() {
	box := f.Settings.Sandbox
	reach := map[string]string{
		"none":      "no host, not even the model",
		"allowlist": "the model, and downloads from the project's package hosts",
		"public":    "every public host, so your code can leave",
		"open":      "whatever a container reaches, so your code can leave",
	}
	f.row("Network", box.Network+": "+reach[box.Network], f.Settings.Origin("sandbox.network"))
	if len(box.AllowHosts) > 0 && box.Network != "none" {
		f.row("", "also "+strings.Join(box.AllowHosts, ", ")+", uploads included", f.Settings.Origin("sandbox.allowHosts"))
	}
}

func (f *preflight) gates() {
	label := "Gates"
	for i, gate := range f.Contract.Gates {
		origin := f.continued
		if i < len(f.GateOrigins) {
			origin = f.GateOrigins[i]
		}
		when := map[loop.When]string{loop.WhenClaim: ", only for a claim", loop.WhenEnd: ", only at the end"}
		f.row(label, gate.Command+when[gate.When], origin)
		label = ""
	}
	if !f.Contract.Goal.Preset.WritesDocument() {
		if label != "" {
			f.row(label, "none", "")
		}
		f.row("Critic", report.CriticsPart(f.Contract), f.origin(config.KeyCritic))
	}
}

func (f *preflight) limits() {
	limits := f.Contract.Limits
	orNone := func(set bool, value, none string) string {
		if set {
			return value
		}
		return none
	}
	f.row("Limits", orNone(limits.Iterations > 0, loop.Plural(limits.Iterations, "iteration"), "no cap on iterations"), f.origin(config.KeyIterations))
	if limits.MinIterations > 1 {
		f.row("", "at least "+loop.Plural(limits.MinIterations, "iteration"), f.origin(config.KeyMinIterations))
	}
	f.row("", orNone(limits.Time > 0, loop.Duration(limits.Time), "no cap on time"), f.origin(config.KeyTime))
	f.row("", orNone(limits.CostUSD > 0, report.Cost(&limits.CostUSD), "no cap on cost"), f.origin(config.KeyCost))
	if limits.Tokens > 0 {
		f.row("", report.Amount(limits.Tokens)+" tokens", f.origin(config.KeyTokens))
	}
}

// heldBack says if a cap keeps workers from starting. Earlier is the loop that is continued, if one is.
func (f *preflight) heldBack(earlier loop.State) {
	s := loop.State{}.Apply(loop.Event{Started: &loop.Start{ID: "preflight", Contract: f.Contract}})
	if f.continued != "" {
		s = earlier
		s.Contract.Limits = f.Contract.Limits
	}
	s.Pins.Counts = f.Counts
	wanted := f.Contract.Workers()
	if afforded := s.WorkersAfforded(); afforded < min(wanted, f.Counts.Open) {
		const format = "starts with %d of %d workers, and adds only as many as the cap can see through"
		f.row("", fmt.Sprintf(format, afforded, wanted), "")
	}
}

// probeAgents finds an agent that cannot start, where its first call would show that too late: a critic is first called
// after a worker has been paid, and no one sees the first call of a detached loop.
func probeAgents(ctx context.Context, p project, c loop.Contract, detach bool) error {
	for i, each := range c.Agents {
		if c.Sandboxed || !each.IsCritic && (i > 0 || !detach) {
			continue
		}
		if err := agent.Probe(ctx, each, p.Files().Path(c.Goal.Dir)); err != nil {
			return err
		}
	}
	return nil
}

// probeSigner finds a signer that is locked while the user who starts a detached loop is still there to unlock it.
func probeSigner(ctx context.Context, p project, c loop.Contract) error {
	if !c.SCM.Commit || c.Goal.Preset.WritesDocument() || !repo.IsRoot(p.Root) {
		return nil
	}
	if err := repo.Open(p.Root, "").TrySigning(ctx); err != nil {
		return loop.Problemf("git cannot sign a commit: %v", err).Fix("unlock the key, and start again")
	}
	return nil
}

// borrowed shows what other runners' variables have set, and what of theirs is not read.
func (f *preflight) borrowed() {
	label := "Variables"
	for _, b := range f.Settings.Borrowed {
		use := report.Join(". ", "as "+string(b.Key), b.Remark)
		if f.continued != "" {
			use = "read only when a loop begins"
		}
		f.row(label, b.Variable+"="+b.Value, use)
		label = ""
	}
	for _, warning := range f.Settings.Unread {
		f.warn(warning)
	}
}

func (f *preflight) git(ctx context.Context, p project) {
	scm := f.Contract.SCM
	branch, dirty, inRepo := p.Uncommitted(ctx)
	switch {
	case !inRepo:
		f.row("Git", "not a repository, so nothing is committed", "")
		return
	case !scm.Commit:
		f.row("Git", "no commits", "")
	case f.Contract.Sandboxed && !f.Settings.Sandbox.Bind:
		f.row("Git", "commits come back on a branch of their own", "")
	case scm.EachTask && scm.Branch == "":
		f.row("Git", "commits to a branch of its own", "")
	default:
		f.row("Git", "commits to "+cmp.Or(scm.Branch, branch, "the detached head"), "")
	}
	if f.Contract.InWorktrees() && !f.Contract.Sandboxed {
		f.row("", "works in a worktree, so you can go on using this folder", "")
	}
	switch {
	case scm.EachTask:
		f.row("", "opens a pull request for each task", f.origin(config.KeyEachTask))
	case scm.PullRequest:
		f.row("", "opens a pull request", f.origin(config.KeyPullRequest))
	case scm.Pushes():
		f.row("", "pushes each commit", f.origin(config.KeyPush))
	}
	dirty = slices.DeleteFunc(dirty, func(name string) bool { return name == f.Contract.Goal.List })
	if len(dirty) == 0 || f.continued != "" {
		return
	}
	f.row("Dirty", loop.Abbreviate(dirty), "")
	if f.Contract.InWorktrees() {
		f.row("", "copied for the agent to see, and left out of commits", "")
	} else if scm.Commit {
		f.row("", "left out of commits, unless the agent changes them too", "")
	}
}

// dryRun shows what a loop would do, and does none of it.
func (a *app) dryRun(ctx context.Context, p project, d draft.Draft, fresh bool) error {
	preview, err := p.Preview(ctx, d)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(struct {
			Project  string        `json:"project"`
			Contract loop.Contract `json:"contract"`
			control.Preview
		}{p.Root, d.Contract, preview})
	}
	terms := a.preflight(ctx, p, runRequest{Draft: d, Fresh: fresh})
	if len(preview.Argv) > 0 {
		terms.Rows = append(terms.Rows, ui.Row{Label: "Command", Value: strings.Join(preview.Argv, " ")})
	}
	a.out().Preflight(terms)
	a.out().Text(cmp.Or(preview.Prompt, "No task is open."))
	return nil
}
