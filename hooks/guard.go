package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"ralph/hooks/script"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/protect"
	"ralph/loop/realpath"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// rulesVariable names the variable that carries a loop's rules to the hook in a sandbox, where the loop's state cannot
// be read.
const rulesVariable = "RALPH_TOOL_RULES"

// rules holds what a loop allows and forbids in its agents' tool calls.
type rules struct {
	DenyTools []string
	// Protect holds the globs of the protected files.
	Protect []string
	// Unlocked lists the protected files that a current task may change.
	Unlocked []string
	Scripts  config.Hooks
}

func rulesOf(s loop.State) rules {
	return rules{DenyTools: s.Contract.Permissions.DenyTools, Protect: s.Contract.Protect, Unlocked: s.Unlocked()}
}

// SandboxEnv returns the NAME=value entry that gives a loop's rules to the hook of an agent in a sandbox.
func SandboxEnv(s loop.State, scripts config.Hooks) string {
	given := rulesOf(s)
	given.Scripts = config.Hooks{PreTool: scripts.PreTool, Timeout: scripts.Timeout}
	data, _ := json.Marshal(given) // The rules hold only text and numbers, which always encode.
	return rulesVariable + "=" + string(data)
}

// guard decides whether one tool call of an agent is allowed. Each of its checks gives the reason for denying the call,
// or an empty reason to let the call through.
type guard struct {
	hook Hook
	call call
}

// isInstalled reports whether this hook was set up by `ralph install`, and not by ralph's runner when it started the
// agent. An agent can have both hooks. Only the runner's hook then runs the user's pre-tool script, so that the script
// runs once.
func (g guard) isInstalled() bool { return g.hook.Dir == "" }

// checkForRunner decides whether to allow a tool call of an agent that ralph's runner has started. The parameter `id`
// is the id of the agent's loop.
func (g guard) checkForRunner(ctx context.Context, id string) (answer, error) {
	if encoded := g.hook.Getenv(rulesVariable); encoded != "" {
		return answer{block: g.checkInSandbox(ctx, encoded)}, nil
	}
	p, err := g.hook.Open(cmp.Or(g.hook.Dir, g.call.workDir))
	if err != nil {
		return answer{}, err
	}
	if g.isInstalled() && !p.Has(id) {
		return answer{}, nil
	}
	l, err := p.Loop(id)
	if err != nil {
		return answer{}, loop.Problemf("loop %s is unknown in %s", id, p.Root).Fix("check RALPH_STATE_DIR")
	}
	s, err := l.State()
	if err != nil {
		return answer{}, err
	}

	if why := g.checkRules(rulesOf(s), g.workTree(l.Project)); why != "" || g.isInstalled() {
		return answer{block: why}, nil
	}
	return answer{block: g.askProjectScript(ctx, l)}, nil
}

// checkInConversation checks a tool call in a loop that a conversation's stop hook drives. It returns the reason for
// denying the call, or "" to allow it. A turn must be in progress.
func (g guard) checkInConversation(ctx context.Context, l *control.Loop, s loop.State) string {
	if why := g.checkRules(rulesOf(s), g.workTree(l.Project)); why != "" {
		return why
	}
	turn := *s.Workers[0].Turn
	return g.askProjectScript(ctx, l, s.Env(turn, turn.Role())...)
}

// checkInSandbox checks a tool call against the rules that the host has encoded with [SandboxEnv]. It returns the
// reason for denying the call, or "" to allow it.
func (g guard) checkInSandbox(ctx context.Context, encoded string) string {
	var given rules
	if err := json.Unmarshal([]byte(encoded), &given); err != nil {
		return "Denied: ralph cannot read the rules for this call: " + err.Error()
	}
	root, _ := filepath.Abs(cmp.Or(g.hook.Dir, g.call.workDir))
	root = realpath.Of(root)
	if why := g.checkRules(given, root); why != "" || g.isInstalled() {
		return why
	}
	return g.askScript(ctx, root, given.Scripts)
}

// askProjectScript runs the user's pre-tool script, if there is one, and returns the reason for denying the tool call,
// or "" to allow it. If the loop's settings cannot be read, the call is denied. An error would not be enough, because
// most CLIs let a call through when its hook fails.
func (g guard) askProjectScript(ctx context.Context, l *control.Loop, env ...string) string {
	settings, err := l.Settings(config.Sources{})
	if err != nil {
		return "Denied: ralph cannot tell whether a script must approve this call: " + err.Error()
	}
	return g.askScript(ctx, l.Project.Root, settings.Hooks, env...)
}

func (g guard) askScript(ctx context.Context, root string, hooks config.Hooks, env ...string) string {
	scripts := script.New(script.Options{Dir: root, Hooks: hooks})
	_, why := scripts.PreTool(ctx, g.call.tool.name, g.call.tool.args, env...)
	return why
}

// checkRules returns the reason for denying the tool call, or "" if the rules allow it. It checks the --deny-tool rules
// first, and then whether the call would write a protected file. The parameter `root` is the root of the agent's work
// tree.
func (g guard) checkRules(given rules, root string) string {
	for _, rule := range given.DenyTools {
		if g.call.tool.deniedBy(rule) {
			return fmt.Sprintf("Denied: this loop does not allow %s. Do the task without it.", rule)
		}
	}
	isProtected := protect.Globs(given.Protect)
	for _, file := range g.call.tool.writes() {
		if !filepath.IsAbs(file) {
			file = filepath.Join(g.call.workDir, file)
		}
		name, isInTree := realpath.Below(root, realpath.Of(file))
		if isInTree && isProtected(name) && !slices.Contains(given.Unlocked, name) {
			return "Denied: " + name + " is protected while this loop runs. Leave it as it is, " +
				"and say so if it is wrong."
		}
	}
	return ""
}

// workTree returns the root of the agent's work tree. That is the project's root, unless the agent works in a copy of
// the project inside ralph's state folder.
func (g guard) workTree(p *store.Project) string {
	root := p.Root
	stateDir := realpath.Of(p.Dir())
	for dir := realpath.Of(g.call.workDir); isWithin(stateDir, dir); dir = filepath.Dir(dir) {
		if repo.IsRoot(dir) {
			root = dir
		}
	}
	return root
}

func isWithin(dir, path string) bool {
	_, isInside := realpath.Below(dir, path)
	return isInside
}
