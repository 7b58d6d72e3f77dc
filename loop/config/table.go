package config

import (
	"slices"
	"time"

	"ralph/loop"
)

// Key is a setting's dotted name in ralph.toml.
type Key string

// These are the keys that code refers to by name.
const (
	KeyBackend       Key = "agent.backend"
	KeyCommand       Key = "agent.command"
	KeyModel         Key = "agent.model"
	KeyFallback      Key = "agent.fallback"
	KeyIterations    Key = "limits.iterations"
	KeyMinIterations Key = "limits.minIterations"
	KeyTime          Key = "limits.time"
	KeyCost          Key = "limits.costUsd"
	KeyTokens        Key = "limits.tokens"
	KeyGates         Key = "gate"
	KeyTest          Key = "test.command"
	KeyPromise       Key = "loop.completionPromise"
	KeyCritic        Key = "loop.critic"
	KeyCriticAgent   Key = "loop.critic_agent"
	KeyCommit        Key = "scm.commit"
	KeyPush          Key = "scm.push"
	KeyEachTask      Key = "scm.pullRequestEach"
	KeyPullRequest   Key = "scm.pullRequest"
	KeyWorkers       Key = "parallel.workers"
	KeyWebhook       Key = "notify.webhook"
	KeySandbox       Key = "sandbox.enabled"

	keyRetries          Key = "limits.retries"
	keyFailures         Key = "limits.failures"
	keyLimitWait        Key = "limits.rateLimitWait"
	keyPoll             Key = "limits.pollInterval"
	keyStall            Key = "limits.stallTimeout"
	keyIterationTimeout Key = "limits.iterationTimeout"
	keyList             Key = "prd.path"
	keyAllowAll         Key = "permissions.allowAll"
	keyBranch           Key = "scm.branch"
	keyEffort           Key = "agent.effort"
	keyMaxTurns         Key = "agent.maxTurns"
	keyAgentName        Key = "agent.name"
	keyArgs             Key = "agent.args"
	keyNetworkCheck     Key = "network.check"
	keyNetworkRetry     Key = "network.retry"
	keyNetworkMax       Key = "network.max"
	keyNoGate           Key = "loop.noGate"
	keyInhibitSleep     Key = "loop.inhibitSleep"
	keySkipPush         Key = "scm.skipPush"
	keyBind             Key = "sandbox.bind"
	keyEngine           Key = "sandbox.engine"
	keyServices         Key = "services"
	keyMCPServers       Key = "mcpServers"
)

// row describes one setting: its key, its flags, how its value is parsed, and its help text.
type row struct {
	key Key
	// flags holds the flag's name, followed by any short letter or alias, separated by spaces. A flag named no-X sets
	// its key to false. The exception is --no-gate, which sets loop.noGate to true.
	flags string
	field
	help string
}

// draft holds the [Settings] while the files, variables and flags are still being read. Its other fields, such as the
// agent and the critic, are merged into the settings once everything has been read.
type draft struct {
	Settings
	dir, home string
	// source is the file, flag or environment variable whose settings are being read at the moment.
	source Source

	agent    loop.Agent
	fallback []loop.Agent
	critic   loop.Agent
	test     loop.Gate
	allowAll bool
	cli      cliAgent
}

func newDraft() *draft {
	return &draft{Settings: Settings{
		Contract: loop.Contract{
			Limits: loop.Limits{
				Iterations: 20, MinIterations: 1, Time: 12 * time.Hour, Retries: 5, IterationTimeout: 2 * time.Hour,
				NetworkRetry: 5 * time.Second, NetworkMax: 5 * time.Minute,
			},
			Promise:     loop.Promise{Text: "DONE"},
			Critic:      loop.CriticAuto,
			Permissions: loop.Permissions{Access: loop.AccessWorkspace},
			SCM:         loop.SCM{Commit: true, Command: "git"},
			Reviews:     loop.Reviews{RetryLimit: 3},
			Parallel:    loop.Parallel{Workers: 1},
			Style:       loop.PromptStyle{OutputChars: 5000},
		},
		NetworkCheck: true,
		InhibitSleep: true,
		Hooks:        Hooks{Timeout: time.Minute},
		Notify:       Notify{Format: FormatAuto, LongWait: 10 * time.Minute},
		Sandbox:      Sandbox{Network: "allowlist", Engine: EngineDocker, Kubernetes: defaultKubernetes()},
		Output:       Output{Stream: true, Metrics: true},
		Origins:      map[Key]Source{},
	}}
}

const (
	maxOutputChars = 1 << 20
	maxFailures    = 1000
)

// table returns the description of every setting, one [row] each. Each row is bound to a field of d, and stores the
// values that it decodes there.
func (d *draft) table() []row {
	return slices.Concat(d.agentRows(), limitRows(&d.Contract.Limits), d.loopRows(), d.scmRows(), d.companionRows(),
		d.sandboxRows(), d.kubernetesRows())
}

func (d *draft) row(key Key) row {
	rows := d.table()
	return rows[slices.IndexFunc(rows, func(r row) bool { return r.key == key })]
}

func (d *draft) agentRows() []row {
	a, p := &d.agent, &d.Contract.Permissions
	return []row{
		{KeyBackend, "backend b provider", one(&a.Backend, backendName),
			"agent CLI to run (default: the first one installed)"},
		{KeyCommand, "agent-command", one(&a.Command, command),
			"any other agent: gets the prompt on stdin, prints its final message"},
		{KeyModel, "model m", one(&a.Model, name), "model (default: the CLI's own)"},
		{KeyFallback, "fallback", list(&d.fallback, fallback).commas(),
			"agents to go on with during a rate limit or an outage"},
		{keyEffort, "effort", one(&a.Effort, name), "reasoning effort, in the CLI's own words"},
		{keyMaxTurns, "max-turns", one(&a.MaxTurns, count[int]()), "most model turns in one iteration"},
		{keyAgentName, "agent", one(&a.Name, name), "custom agent of the CLI to run as"},
		{keyArgs, "agent-arg", list(&a.Args, text), "extra arguments for the agent CLI"},
		{"agent.autoAgents", "auto-agents", one(&d.Contract.Style.AutoAgents, boolean),
			"let the agent write specialised agent files"},

		{keyAllowAll, "allow-all", one(&d.allowAll, boolean).userOnly(), "give the agent full access on the host"},
		{"permissions.allowTools", "allow-tool", union(&p.AllowTools, rule), "tools to allow, in the CLI's own syntax"},
		{"permissions.denyTools", "deny-tool", union(&p.DenyTools, rule), "tools to deny, in the CLI's own syntax"},
		{"permissions.allowUrls", "allow-url", union(&p.AllowURLs, rule), "URLs that the agent may fetch"},
	}
}

func limitRows(l *loop.Limits) []row {
	return []row{
		{KeyIterations, "max-iterations n iterations", one(&l.Iterations, count[int]()).varies(),
			"most iterations; 0 is unlimited (default: 20 for a prompt; 50, or 3 per open task, for a list)"},
		{KeyMinIterations, "min-iterations", one(&l.MinIterations, count[int]()),
			"refuse a claim before this iteration"},
		{KeyTime, "max-time", one(&l.Time, duration), "most time, waits included; 0 is unlimited"},
		{KeyCost, "max-cost", one(&l.CostUSD, amount).called("USD"), "most US dollars; 0 is unlimited"},
		{KeyTokens, "max-tokens", one(&l.Tokens, count[int64]()), "most tokens, in and out; 0 is unlimited"},
		{keyRetries, "max-retries", one(&l.Retries, count[int]()), "agent errors in a row to tolerate"},
		{keyStall, "stall-timeout", one(&l.Stall, duration),
			"stop an agent that is silent this long (default: per backend, at least 10m)"},
		{keyIterationTimeout, "iteration-timeout", one(&l.IterationTimeout, duration),
			"stop an agent that runs this long; 0 is never"},
		{"limits.sleep", "sleep", one(&l.Sleep, duration), "rest between iterations"},
		{keyFailures, "max-failures", one(&l.Failures, upTo(maxFailures)),
			"like failures in a row that set a task aside (default: 3)"},
		{keyLimitWait, "rate-limit-wait", one(&l.LimitWait, period),
			"first wait after a rate limit that names no time (default: 2m)"},
		{keyPoll, "poll-interval", one(&l.Poll, period), "time between looks at a list (1s) or GitHub (1m)"},
		{keyNetworkRetry, "network-retry", one(&l.NetworkRetry, period), "first wait after an outage"},
		{keyNetworkMax, "network-max", one(&l.NetworkMax, period), "longest wait after an outage"},
	}
}

func (d *draft) loopRows() []row {
	c := &d.Contract
	return []row{
		{keyNetworkCheck, "no-network-check", one(&d.NetworkCheck, boolean),
			"probe the model service to end an outage's wait early"},

		{KeyGates, "gate", list(&c.Gates, gate), "commands that must exit 0 (default: detected from the project)"},
		{KeyTest, "", one(&d.test.Command, command), "one more gate, run last"},
		{"test.timeout", "", one(&d.test.Timeout, duration), "time-out of that gate (default: 30m)"},

		{keyNoGate, "no-gate", one(&d.NoGate, boolean), "run no gate"},
		{KeyPromise, "completion-promise c", one(&c.Promise.Text, promise),
			"text with which the agent claims its task"},
		{KeyCritic, "critic", one(&c.Critic, choice(loop.CriticAuto, loop.CriticAlways, loop.CriticNever)),
			"which claims a second agent checks"},
		{KeyCriticAgent, "critic-agent", one(&d.critic, fallback),
			"the agent that checks claims, if not the one that does the work"},
		{"loop.protect", "protect", added(&c.Protect, glob),
			"more files that the agent may not change; !GLOB lifts one"},
		{"loop.goal", "goal g", one(&c.Goal.Aim, text), "what the work is for; fills {{GOAL}} in prompts"},
		{"loop.outputChars", "", one(&c.Style.OutputChars, upTo(maxOutputChars)),
			"how much of a red gate's output the next prompt quotes"},
		{"loop.hideIteration", "", one(&c.Style.HideIteration, boolean), "leave the iteration count out of prompts"},
		{keyInhibitSleep, "no-inhibit-sleep", one(&d.InhibitSleep, boolean), "keep the machine awake"},

		{"project.workingDirectory", "", one(&c.Goal.Dir, d.projectPath()),
			"folder that the agent and the gates run in"},
		{keyList, "", one(&d.PRD.Path, d.projectPath()), "task list to run when no goal is given"},
		{"prd.prompt", "", one(&d.PRD.Prompt, d.projectPath()), "file whose text precedes every task"},
		{"prd.guardrails", "", one(&c.Goal.Guardrails, d.projectPath()), "file of lessons to read beside ralph's own"},
		{"prd.progress", "", one(&c.Goal.Progress, d.projectPath()), "file that gets one entry an iteration"},
		{"prd.backup", "", one(&d.PRD.Backup, d.projectPath()), "file that gets a copy of the list when a loop starts"},

		{"reviews.reviewAfter", "", one(&c.Reviews.After, count[int]()),
			"iterations with green gates between review cycles; 0 is never"},
		{"reviews.guardrailRetryLimit", "", one(&c.Reviews.RetryLimit, count[int]()),
			"retries of a review pass that leaves a gate red"},
		{"reviews.prompts", "", list(&c.Reviews.Prompts, reviewPrompt),
			"the passes (default: correctness, architecture, security, code health)"},

		{KeyWorkers, "parallel", one(&c.Parallel.Workers, upTo(loop.MaxWorkers)),
			"tasks to run at once, each in a worktree"},
		{"parallel.window", "", one(&c.Parallel.Window, upTo(loop.MaxWorkers)),
			"claims that the merge queue checks at once (default: the number of workers)"},
		{"parallel.setup", "", one(&c.Parallel.Setup, command),
			"command that installs dependencies in a copy of the project; default: by the lock file"},
		{"parallel.copy", "", list(&c.Parallel.Copy, glob),
			"ignored files that a copy of the project gets even if they are large or a cache"},

		{"output.stream", "no-stream", one(&d.Output.Stream, boolean), "show the agent's output as it comes"},
		{"output.metrics", "no-metrics", one(&d.Output.Metrics, boolean), "write metrics.jsonl"},
	}
}

func (d *draft) scmRows() []row {
	s := &d.Contract.SCM
	return []row{
		{KeyCommit, "no-commit", one(&s.Commit, boolean), "commit accepted work"},
		{keyBranch, "branch", one(&s.Branch, name), "branch to create or switch to"},
		{KeyPush, "push", one(&s.Push, boolean), "push after each commit"},
		{keySkipPush, "skip-push", one(&d.SkipPush, boolean), "never push, not even in `ralph build`"},
		{KeyPullRequest, "pr", one(&s.PullRequest, boolean), "at the end, push and open a pull request with gh"},
		{KeyEachTask, "pr-each", one(&s.EachTask, boolean), "open a pull request for each task"},
		{"scm.command", "", one(&s.Command, command), "program that runs scm.tasks"},
		{"scm.tasks", "", list(&s.Tasks, command), "its subcommands to run after green gates"},
	}
}

// companionRows returns the settings for what runs beside a loop: services, MCP servers, scripts and notifications.
func (d *draft) companionRows() []row {
	h, n := &d.Hooks, &d.Notify
	return []row{
		{keyServices, "", named(d, keyServices, &d.Services, service), "what must be up while the agent works"},
		{keyMCPServers, "", named(d, keyMCPServers, &d.MCPServers, mcpServer), "MCP servers to attach to the agent"},

		{"hooks.pre-iteration", "", one(&h.PreIteration, command), "runs before each iteration"},
		{"hooks.post-iteration", "", one(&h.PostIteration, command), "runs after each iteration is judged"},
		{"hooks.pre-tool", "", one(&h.PreTool, command), "runs before each tool call, and denies it by failing"},
		{"hooks.on-completion", "", one(&h.OnCompletion, command), "runs when the loop completes"},
		{"hooks.on-network-wait", "", one(&h.OnNetworkWait, command),
			"runs when the loop starts to wait out a limit or an outage"},
		{"hooks.on-blocked", "", one(&h.OnBlocked, command), "runs when the loop ends because it needs a person"},
		{"hooks.on-exit", "", one(&h.OnExit, command), "runs last, however the loop ends"},
		{"hooks.timeout", "", one(&h.Timeout, period), "time-out of each script"},

		{"notify.desktop", "notify", one(&n.Desktop, boolean), "notify the desktop when the loop ends or waits long"},
		{KeyWebhook, "webhook", one(&n.Webhook, webURL), "post those notifications to this URL"},
		{"notify.format", "", one(&n.Format, choice(FormatAuto, FormatJSON, FormatSlack, FormatNtfy)),
			"shape of the webhook's request"},
		{"notify.longWait", "", one(&n.LongWait, duration), "shortest wait that is worth a notification"},
	}
}

func (d *draft) sandboxRows() []row {
	s := &d.Sandbox
	networks := []string{"none", "allowlist", "public", "open"}
	shares := choice("ssh-agent", "ssh", "gh", "docker", "agent-home")
	return []row{
		{KeySandbox, "sandbox", one(&s.Enabled, boolean).narrowing("true", "false"), "run the loop in a container"},
		{keyBind, "bind", one(&s.Bind, boolean).userOnly(),
			"run in a container on the real work tree, not on a private copy"},
		{keyEngine, "engine", one(&s.Engine, choice(EngineDocker, EngineKubernetes)).userOnly(),
			"where a loop's containers run; kubernetes implies --sandbox"},
		{"sandbox.share", "share", union(&s.Share, shares).commas().userOnly(),
			"host resources to share with the container"},
		{"sandbox.mounts", "mount", union(&s.Mounts, d.hostPath()).called("SOURCE:TARGET[:ro]").userOnly(),
			"host folders to mount in the container"},
		{"sandbox.env", "", union(&s.Env, name).userOnly(), "names of host variables to pass into the container"},
		{"sandbox.network", "network", one(&s.Network, choice(networks...)).narrowing(networks...),
			"what the container can reach"},
		{"sandbox.allowHosts", "allow-host", union(&s.AllowHosts, name).called("HOST").commas().userOnly(),
			"more hosts that the container can reach"},
		{"sandbox.devcontainer", "", one(&s.Devcontainer, d.projectPath()),
			"devcontainer.json to use, or `default` for ralph's own (default: the project's, if it has one)"},
		{"sandbox.image", "", one(&s.Image, name), "base of the default image"},
		{"sandbox.buildNetwork", "", one(&s.BuildNetwork, name).userOnly(), "Docker network that image builds use"},
		{"sandbox.caCertificates", "", union(&s.CACertificates, d.hostPath()).userOnly(),
			"PEM files that the container trusts too"},
		{"sandbox.memory", "", one(&s.Memory, size).userOnly(), "most memory"},
		{"sandbox.cpus", "", one(&s.CPUs, amount).userOnly(), "most CPUs"},
		{"sandbox.pids", "", one(&s.PIDs, count[int64]()).userOnly(), "most processes"},
	}
}
