package hooks

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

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
	if why := r.refusal(l.Project, s); why != "" || installed {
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
	if why := r.refusal(l.Project, s); why != "" {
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

// refusal says why the contract forbids the call, if it does.
func (r *request) refusal(p *store.Project, s loop.State) string {
	for _, rule := range s.Contract.Permissions.DenyTools {
		if r.tool.deniedBy(rule) {
			return fmt.Sprintf("Denied: this loop does not allow %s. Do the task without it.", rule)
		}
	}
	for _, file := range r.tool.writes() {
		if name, inside := r.inTree(p, file); inside && protect.Matcher(s.Contract)(name) {
			return fmt.Sprintf("Denied: %s is protected while this loop runs. Leave it as it is, and say so if it is wrong.", name)
		}
	}
	return ""
}

// inTree returns the slash path of a file in the agent's work tree: the project's, or a worktree.
func (r *request) inTree(p *store.Project, file string) (string, bool) {
	root := p.Root
	for dir := realpath.Of(r.dir); within(realpath.Of(p.Dir()), dir); dir = filepath.Dir(dir) {
		if repo.IsRoot(dir) {
			root = dir
		}
	}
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
