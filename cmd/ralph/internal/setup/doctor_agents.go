package setup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"ralph/hooks/script"
	"ralph/loop"
	"ralph/loop/agent"
)

// agents checks the agents that a loop would use, and then lists the other agent CLIs that are installed.
func (d *doctor) agents(ctx context.Context) []Check {
	agents := slices.Clone(d.settings.Contract.Agents)
	if agents[0].Backend == "" {
		first, found := agent.FirstInstalled()
		if !found {
			return []Check{{"agent", Failure, "no agent CLI is installed",
				agent.Backends()[0].InstallHint() + ", or name any other agent with --agent-command"}}
		}
		agents[0].Backend = first.Name
	}
	used := len(agents)
	for _, b := range agent.Backends() {
		if b.Installed() && !slices.ContainsFunc(agents, func(a loop.Agent) bool { return a.Backend == b.Name }) {
			agents = append(agents, loop.Agent{Backend: b.Name})
		}
	}
	found := make([][]Check, len(agents))
	var running sync.WaitGroup
	for i, a := range agents {
		running.Go(func() {
			if i < used {
				found[i] = d.usedAgent(ctx, a)
			} else {
				found[i] = []Check{d.otherAgent(ctx, a)}
			}
		})
	}
	running.Wait()
	return slices.Concat(found...)
}

func (d *doctor) otherAgent(ctx context.Context, a loop.Agent) Check {
	b, _ := agent.Lookup(a.Backend)
	version, err := ask(ctx, os.TempDir(), b.Program, "--version")
	if err != nil {
		return Check{b.Name, Info, "not in use; " + err.Error(), ""}
	}
	return Check{b.Name, Info, fmt.Sprintf("not in use; %s; %s", version, d.login(ctx, b).Detail), ""}
}

func (d *doctor) usedAgent(ctx context.Context, a loop.Agent) []Check {
	c, sandboxed := d.settings.Contract, d.settings.Sandbox.Enabled
	check := agent.Check
	if sandboxed {
		check, c.Permissions.Access = agent.Supports, loop.AccessFull
	} else {
		a = agent.Locate(a)
	}
	if err := check(a, c.Permissions, c.Limits); err != nil {
		return []Check{finding(a.String(), Failure, err, "choose another agent with --backend")}
	}
	b, _ := agent.Lookup(a.Backend)
	var checks []Check
	switch {
	case a.Command != "":
		detail := fmt.Sprintf("`%s`, which was not run", loop.Headline(a.Command))
		checks = append(checks, Check{"agent", Info, detail, ""})
	case sandboxed:
		checks = append(checks, Check{a.String(), OK, "runs in the sandbox's image", ""})
	default:
		version, err := ask(ctx, os.TempDir(), b.Program, "--version")
		if err != nil {
			return []Check{{a.String(), Failure, err.Error(), b.InstallHint()}}
		}
		checks = append(checks, Check{a.String(), OK, version, ""})
	}
	if !b.RunsPreTool() && script.New(script.Options{Dir: d.Dir, Hooks: d.settings.Hooks}).HasPreTool() {
		const fix = "remove the script, or choose another agent"
		checks = append(checks, Check{"pre-tool script", Warning, a.Backend + " cannot run it", fix})
	}
	if a.Backend == loop.BackendCommand {
		return checks
	}
	login := d.login(ctx, b)
	if sandboxed && login.Status != OK {
		login.Status, login.Fix = Warning, "unless the sandbox has a login of its own, run `ralph sandbox login`"
	}
	return append(checks, login, d.service(ctx, b, a))
}

// login checks whether a backend has credentials. It does not test that they work, because that would call the model.
func (d *doctor) login(ctx context.Context, b agent.Backend) Check {
	name := b.Name + " login"
	if key := b.BilledKey(d.Getenv); key != "" {
		return Check{name, OK, key + " is set, and is billed by use", ""}
	}
	if i := slices.IndexFunc(b.Tokens, func(variable string) bool { return d.Getenv(variable) != "" }); i >= 0 {
		return Check{name, OK, b.Tokens[i] + " is set", ""}
	}
	fix := "run `" + strings.Join(b.Login.Command, " ") + "`, or set " + b.KeyVariable()
	// Claude Code is asked directly, because its login may be in a keychain or with a cloud provider.
	if b.Name == "claude" && b.Installed() {
		if _, err := ask(ctx, os.TempDir(), b.Program, "auth", "status"); err != nil {
			return Check{name, Failure, "not logged in", fix}
		}
		return Check{name, OK, "logged in", ""}
	}
	if b.Login.Stored(d.Getenv("HOME"), d.Getenv) {
		return Check{name, OK, "has a stored login", ""}
	}
	return Check{name, Warning, "no key or login file", "unless its login is in a keychain, " + fix}
}

func (d *doctor) service(ctx context.Context, b agent.Backend, a loop.Agent) Check {
	name := b.Name + " service"
	switch {
	case !d.settings.NetworkCheck:
		return Check{name, Info, "not checked", ""}
	case !b.HasEndpoint():
		return Check{name, Info, "not checked, since ralph cannot tell which service it uses", ""}
	case agent.Reachable(ctx, a):
		return Check{name, OK, "answers", ""}
	}
	fix := "check the network, any proxy, and the base URL that " + cmp.Or(b.Title, b.Name) + " is set to"
	return Check{name, Failure, "does not answer", fix}
}
