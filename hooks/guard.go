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

// spawned answers for an agent that ralph started: it stops normally, and its tools are guarded.
func (r *request) spawned(ctx context.Context, id string) (answer, error) {
	if r.Event != PreTool {
		return answer{}, nil
	}
	if given := r.Getenv(rulesVariable); given != "" {
		return answer{block: r.inSandbox(ctx, given)}, nil
	}
	p, err := r.Open(cmp.Or(r.Dir, r.dir))
	if err != nil {
		return answer{}, err
	}
	installed := r.Dir == ""
	if installed && !p.Has(id) {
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
	// Where there is a script, the runner's own hook asks it.
	if why := r.refusal(rulesOf(s), r.treeOf(l.Project)); why != "" || installed {
		return answer{block: why}, nil
	}
	return answer{block: r.askScript(ctx, l)}, nil
}

// guard decides on a tool call in the conversation's own loop.
func (r *request) guard(ctx context.Context) (answer, error) {
	l, s, err := r.owned()
	if l == nil || !s.Workers[0].Working() {
		return answer{}, err
	}
	if why := r.refusal(rulesOf(s), r.treeOf(l.Project)); why != "" {
		return answer{block: why}, nil
	}
	turn := *s.Workers[0].Turn
	return answer{block: r.askScript(ctx, l, s.Env(turn, turn.Role())...)}, nil
}

// askScript says why the user's pre-tool script refuses the call, if it does. It
// returns no error, because a hook that fails lets the call through.
func (r *request) askScript(ctx context.Context, l *control.Loop, env ...string) string {
	settings, err := l.Settings(config.Sources{})
	if err != nil {
		return "Denied: ralph cannot tell whether a script must approve this call: " + err.Error()
	}
	_, why := script.New(script.Options{Dir: l.Project.Root, Hooks: settings.Hooks}).PreTool(ctx, r.tool.name, r.tool.args, env...)
	return why
}

// rulesVariable carries the rules to the hook in a sandbox, which cannot read the loop's state.
const rulesVariable = "RALPH_TOOL_RULES"

// rules are what a loop says about its agents' tool calls.
type rules struct {
	DenyTools, Protect, Unlocked []string
	Scripts                      config.Hooks
}

func rulesOf(s loop.State) rules {
	return rules{DenyTools: s.Contract.Permissions.DenyTools, Protect: s.Contract.Protect, Unlocked: s.Unlocked()}
}

// SandboxEnv returns the variable that the hook of an agent in a sandbox needs.
func SandboxEnv(s loop.State, scripts config.Hooks) string {
	given := rulesOf(s)
	given.Scripts = config.Hooks{PreTool: scripts.PreTool, Timeout: scripts.Timeout}
	data, _ := json.Marshal(given) // it holds only text and numbers
	return rulesVariable + "=" + string(data)
}

// inSandbox says why the rules that the host has given refuse the call, if they do.
func (r *request) inSandbox(ctx context.Context, text string) string {
	var given rules
	if err := json.Unmarshal([]byte(text), &given); err != nil {
		return "Denied: ralph cannot read the rules for this call: " + err.Error()
	}
	// A hook that was installed names no project. The runner's own hook, which does, asks the script.
	root, _ := filepath.Abs(cmp.Or(r.Dir, r.dir))
	root = realpath.Of(root)
	if why := r.refusal(given, root); why != "" || r.Dir == "" {
		return why
	}
	_, why := script.New(script.Options{Dir: root, Hooks: given.Scripts}).PreTool(ctx, r.tool.name, r.tool.args)
	return why
}

// refusal says why the rules forbid the call, if they do. Root is that of the agent's work tree.
func (r *request) refusal(given rules, root string) string {
	for _, rule := range given.DenyTools {
		if r.tool.deniedBy(rule) {
			return fmt.Sprintf("Denied: this loop does not allow %s. Do the task without it.", rule)
		}
	}
	isProtected := protect.Globs(given.Protect)
	for _, file := range r.tool.writes() {
		if name, inside := r.inTree(root, file); inside && isProtected(name) && !slices.Contains(given.Unlocked, name) {
			return fmt.Sprintf("Denied: %s is protected while this loop runs. Leave it as it is, and say so if it is wrong.", name)
		}
	}
	return ""
}

// treeOf returns the root of the agent's work tree: the project's, or that of a copy.
func (r *request) treeOf(p *store.Project) string {
	root := p.Root
	for dir := realpath.Of(r.dir); within(realpath.Of(p.Dir()), dir); dir = filepath.Dir(dir) {
		if repo.IsRoot(dir) {
			root = dir
		}
	}
	return root
}

// inTree returns the slash path of a file in the work tree at root.
func (r *request) inTree(root, file string) (string, bool) {
	if !filepath.IsAbs(file) {
		file = filepath.Join(r.dir, file)
	}
	name, err := filepath.Rel(root, realpath.Of(file))
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

func within(dir, path string) bool {
	name, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(name)
}
