package loop

import (
	"cmp"
	"slices"
	"time"
)

// Contract is what a loop is for and how it is judged. It is fixed when the
// loop starts; only a person who resumes the loop can change its Limits.
type Contract struct {
	Goal    Goal       `json:"goal"`
	Driver  Driver     `json:"driver"`
	Gates   []Gate     `json:"gates,omitempty"`
	Limits  Limits     `json:"limits"`
	Promise Promise    `json:"promise"`
	Critic  CriticMode `json:"critic"`
	// Protect holds the patterns of the protected files, in the syntax of .gitignore. A pattern that starts with "!"
	// takes the protection off files that an earlier pattern matches.
	Protect []string `json:"protect,omitempty"`
	// Agents holds the preferred agent, and then its fallbacks. It is empty if an agent drives the loop itself and no
	// agent CLI is installed to act as the critic.
	Agents      []Agent     `json:"agents,omitempty"`
	Permissions Permissions `json:"permissions"`
	SCM         SCM         `json:"scm"`
	Reviews     Reviews     `json:"reviews,omitzero"`
	Parallel    Parallel    `json:"parallel,omitzero"`
	Style       PromptStyle `json:"style,omitzero"`
	// Workspace is where the agents work. Older journals lack it, so read it through [Contract.InWorktrees].
	Workspace WorkspaceKind `json:"workspace,omitempty"`
	// Sandboxed says that the loop runs every agent, gate, hook and script in a container.
	Sandboxed bool `json:"sandboxed,omitempty"`
	// Conversation is the id of the agent's session that owns the loop, if a stop hook drives the loop.
	Conversation string `json:"conversation,omitempty"`
}

// WorkspaceKind is the kind of folder that a loop's agents work in.
type WorkspaceKind string

// The kinds of workspace.
const (
	// InPlace is the project's own folder.
	InPlace WorkspaceKind = "in_place"
	// Worktree is a copy of the project for each worker.
	Worktree WorkspaceKind = "worktree"
	// Container gives each worker a copy of the project without the files that git ignores. The programs that work on
	// the copy run in a container.
	Container WorkspaceKind = "container"
)

// InWorktrees reports whether the agents work in copies of the project.
func (c Contract) InWorktrees() bool {
	return c.Workspace == Worktree || c.Workspace == Container || c.Workspace == "" && c.Workers() > 1
}

// KeepsOwnBranch reports whether the work lands on a branch of the loop's own, and never reaches the user's checkout.
func (c Contract) KeepsOwnBranch() bool {
	return c.Workspace == Container || c.Workspace == "" && c.Sandboxed
}

// WorksInPlace reports whether the agent works in the user's own folder.
func (c Contract) WorksInPlace() bool { return !c.KeepsOwnBranch() && !c.InWorktrees() }

// CanRunBeside reports whether two loops may be live in one project at the same time.
func (c Contract) CanRunBeside(other Contract) bool {
	sharePlace := c.WorksInPlace() && other.WorksInPlace()
	return !sharePlace && !c.Goal.SameWork(other.Goal)
}

// Goal is the work: a prompt, or a task list. Paths are slash-separated and
// relative to the project.
type Goal struct {
	Preset Preset `json:"preset,omitempty"`
	// Prompt is the task itself. If List is set, Prompt is instead a text that comes before each task in the agent's
	// prompt.
	Prompt string `json:"prompt,omitempty"`
	List   string `json:"list,omitempty"`
	Group  string `json:"group,omitempty"`
	// Issues names the GitHub issues from which ralph makes the List.
	Issues Issues `json:"issues,omitzero"`
	// Fixes is the id of the loop whose pull request this loop repairs.
	Fixes string `json:"fixes,omitempty"`
	// Follow says that the loop waits for new tasks when its list is done.
	Follow bool `json:"follow,omitempty"`
	// Aim is the user's description of what the work is for, from the flag --goal.
	Aim string `json:"aim,omitempty"`
	// Progress is a file to which each iteration adds one entry.
	Progress string `json:"progress,omitempty"`
	// Guardrails is the path of an extra file of guardrails, which ralph reads in addition to .ralph/guardrails.md.
	Guardrails string `json:"guardrails,omitempty"`
	// Since is the commit after which `ralph review` looks at the changes.
	Since string `json:"since,omitempty"`
	// Dir is the folder that the agent and the gates run in; empty is the root.
	Dir string `json:"dir,omitempty"`
}

// ListName returns the name of the task list as it is shown to a person.
func (g Goal) ListName() string {
	switch {
	case !g.Issues.IsZero():
		return g.Issues.String()
	case g.Fixes != "":
		return "the findings on the pull request of loop " + g.Fixes
	}
	return g.List
}

// SameWork reports whether two loops with these goals would do the same tasks.
func (g Goal) SameWork(other Goal) bool {
	if g.List != "" {
		return g.List == other.List && g.Group == other.Group
	}
	return g == other
}

// Preset is a ready-made kind of loop, such as that of `ralph plan`. It stands for a prompt, an access level and a rule
// for when the loop ends.
type Preset string

// The presets. A plain run has none.
const (
	PresetPlan   Preset = "plan"
	PresetBuild  Preset = "build"
	PresetReview Preset = "review"
)

// WritesDocument reports whether the preset produces a document. Such a loop has no gates, critic or commits.
func (p Preset) WritesDocument() bool { return p == PresetPlan || p == PresetReview }

// StrayUndo returns the record that ralph has undone edits to files outside the preset's document. The git ref `ref`
// keeps those edits.
func (p Preset) StrayUndo(files []string, ref string) Undo {
	return Undo{Path: Abbreviate(files), Why: "`ralph " + string(p) + "` changes nothing else", Saved: ref}
}

// Driver is what moves a loop forward.
type Driver string

// The drivers.
const (
	DriverRunner Driver = "runner"
	DriverSelf   Driver = "self"
	DriverHook   Driver = "hook"
)

// Gate is a shell command that must exit 0.
type Gate struct {
	Command    string        `json:"command"`
	Hint       string        `json:"hint,omitempty"`
	FailAction FailAction    `json:"fail_action,omitempty"`
	Timeout    time.Duration `json:"timeout_ns,omitempty"`
	When       When          `json:"when,omitempty"`
}

// GatesOf makes a gate of each command.
func GatesOf(commands []string) []Gate {
	gates := make([]Gate, len(commands))
	for i, command := range commands {
		gates[i].Command = command
	}
	return gates
}

// FailAction is where a red gate's output goes in the next prompt. Empty means Append.
type FailAction string

// These constants say where a red gate's output goes in the next prompt. With Replace, the prompt asks the agent to fix
// the failure, and gives the task only as background.
const (
	Append  FailAction = "APPEND"
	Prepend FailAction = "PREPEND"
	Replace FailAction = "REPLACE"
)

// Limits bound a loop. A zero Iterations, Time, CostUSD or Tokens is unlimited.
type Limits struct {
	Iterations    int           `json:"iterations"`
	MinIterations int           `json:"min_iterations,omitempty"`
	Time          time.Duration `json:"time_ns,omitempty"`
	CostUSD       float64       `json:"cost_usd,omitempty"`
	Tokens        int64         `json:"tokens,omitempty"`
	// Retries is how many errors of the agent in a row are tolerated. One more error blocks the loop.
	Retries int `json:"retries"`
	// Stall is how long an agent may be silent before ralph stops it. Zero means the backend's default.
	Stall            time.Duration `json:"stall_ns,omitempty"`
	IterationTimeout time.Duration `json:"iteration_timeout_ns,omitempty"`
	// Sleep is how long a worker waits between two iterations.
	Sleep time.Duration `json:"sleep_ns,omitempty"`
	// NetworkRetry is the first wait after an outage, and NetworkMax the longest.
	NetworkRetry time.Duration `json:"network_retry_ns,omitempty"`
	NetworkMax   time.Duration `json:"network_max_ns,omitempty"`
	// LimitWait is the first wait after a rate limit that gives no reset time. Zero means the default.
	LimitWait time.Duration `json:"limit_wait_ns,omitempty"`
	// Failures is the number of similar failures in a row after which a task is set aside. Zero means the default.
	Failures int `json:"failures,omitempty"`
	// Poll is the shortest time between two readings of the list, while the loop waits for new tasks.
	Poll time.Duration `json:"poll_ns,omitempty"`
}

// CriticMode says which claims go to the critic.
type CriticMode string

// These are the values of [CriticMode].
const (
	CriticAuto   CriticMode = "auto"
	CriticAlways CriticMode = "always"
	CriticNever  CriticMode = "never"
)

// Agent names an agent CLI and how to call it. Empty fields are the CLI's own defaults.
type Agent struct {
	// Backend is a backend's name, or BackendCommand.
	Backend string `json:"backend"`
	// Command is the shell command to run if Backend is BackendCommand. With any other backend, it is the program to
	// run in place of the backend's usual program.
	Command  string `json:"command,omitempty"`
	Model    string `json:"model,omitempty"`
	Effort   string `json:"effort,omitempty"`
	MaxTurns int    `json:"max_turns,omitempty"`
	// Name is the custom agent of the CLI to run as. The user gives it with --agent.
	Name string   `json:"name,omitempty"`
	Args []string `json:"args,omitempty"`
	// IsCritic marks the agent that the user chose as the critic. It works on no task, and is the only critic.
	IsCritic bool `json:"is_critic,omitempty"`
}

// BackendCommand is the backend that runs the shell command which the user gave with --agent-command.
const BackendCommand = "command"

// String returns the agent in the form BACKEND[:MODEL].
func (a Agent) String() string {
	if a.Model == "" {
		return a.Backend
	}
	return a.Backend + ":" + a.Model
}

// Access is how much an agent may do.
type Access string

// The access levels.
const (
	AccessRead      Access = "read"
	AccessWorkspace Access = "workspace"
	AccessFull      Access = "full"
)

// Permissions say what an agent may do. They are an access level and the user's rules for tools and URLs, which are
// written in the backend's own syntax.
type Permissions struct {
	Access     Access   `json:"access"`
	AllowTools []string `json:"allow_tools,omitempty"`
	DenyTools  []string `json:"deny_tools,omitempty"`
	AllowURLs  []string `json:"allow_urls,omitempty"`
}

// SCM holds the settings for version control. They say whether accepted work is committed, pushed or proposed in a pull
// request.
type SCM struct {
	Commit bool `json:"commit"`
	Push   bool `json:"push,omitempty"`
	// Branch is the branch that the user wants the work to land on. It is created, or switched to, when the loop
	// starts. It may be empty.
	Branch      string `json:"branch,omitempty"`
	PullRequest bool   `json:"pull_request,omitempty"`
	// EachTask makes the loop open a separate pull request for each task.
	EachTask bool `json:"pull_request_each,omitempty"`
	// Command is the version control program, which is git by default. Tasks lists the subcommands of that program,
	// such as "commit" and "push", that run after every iteration with green gates. They have nothing to do with the
	// tasks of a list.
	Command string   `json:"command,omitempty"`
	Tasks   []string `json:"tasks,omitempty"`
}

// Proposes reports whether the loop opens any pull request.
func (scm SCM) Proposes() bool { return scm.PullRequest || scm.EachTask }

// IsGit reports whether the version control program is git. If so, ralph commits and pushes by itself.
func (scm SCM) IsGit() bool { return scm.Command == "" || scm.Command == "git" }

// Pushes reports whether landed work is pushed with git.
func (scm SCM) Pushes() bool { return scm.Push || scm.IsGit() && slices.Contains(scm.Tasks, "push") }

// Reviews are extra passes over the work, which do not count as iterations. They are off if After is zero.
type Reviews struct {
	After      int            `json:"after,omitempty"`
	RetryLimit int            `json:"retry_limit,omitempty"`
	Prompts    []ReviewPrompt `json:"prompts,omitempty"`
}

// ReviewPrompt is one pass of a review cycle.
type ReviewPrompt struct {
	Name   string `json:"name"`
	Prompt string `json:"prompt"`
}

// Parallel holds the settings for parallel work. They say how many tasks run at once, and how a new copy of the project
// is set up.
type Parallel struct {
	Workers int `json:"workers,omitempty"`
	// Window is the largest number of claims whose gates may run at the same time. Read it through [Contract.Window],
	// which supplies the default.
	Window int    `json:"window,omitempty"`
	Setup  string `json:"setup,omitempty"`
	// Copy holds patterns of files that git ignores but that every copy of the project must get, however large they
	// are.
	Copy []string `json:"copy,omitempty"`
}

// PromptStyle holds the user's choices about prompts.
type PromptStyle struct {
	// OutputChars limits how much of a red gate's output is kept and quoted in a prompt.
	OutputChars   int  `json:"output_chars,omitempty"`
	HideIteration bool `json:"hide_iteration,omitempty"`
	AutoAgents    bool `json:"auto_agents,omitempty"`
}

// Workers returns the number of agents that may work at once.
func (c Contract) Workers() int { return max(c.Parallel.Workers, 1) }

// Window returns the largest number of claims whose gates may run at the same time. By default, that is the number of
// agents that may work at once.
func (c Contract) Window() int { return cmp.Or(c.Parallel.Window, c.Workers()) }

// PromiseFor returns the promise with which an agent claims the task. That is the task's own promise if it has one, and
// otherwise the contract's.
func (c Contract) PromiseFor(task Task) Promise {
	return Promise{Text: cmp.Or(task.Promise, c.Promise.Text), Bare: c.Promise.Bare}
}
