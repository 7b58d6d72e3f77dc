package cli

import (
	"encoding/json"
	"os"
	"path/filepath"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/loop/draft"
)

// enabled records a loop that `ralph enable` has started, so that a later `ralph run` with no goal can take the loop
// over. Users of copilot-ralph-mode, another loop runner, start their loops with these two commands.
type enabled struct {
	ID    string         `json:"id"`
	Flags []config.Typed `json:"flags"`
	goal  loop.Goal
}

func enabledPath(p *launch.Project) string { return filepath.Join(p.Dir(), "enabled.json") }

func saveEnabled(p *launch.Project, id string, from config.Sources) error {
	data, err := json.Marshal(enabled{ID: id, Flags: from.Typed()})
	if err != nil {
		return err
	}
	return os.WriteFile(enabledPath(p), data, 0o600)
}

// findEnabled returns the loop that `ralph enable` started, so that `ralph run` can take its work over. It returns nil
// if no work is left. Work is left if that loop is still live, or if the project's latest loop has the same goal and is
// live or unfinished.
func findEnabled(p *launch.Project) *enabled {
	var e enabled
	data, _ := os.ReadFile(enabledPath(p))
	if json.Unmarshal(data, &e) != nil {
		return nil
	}
	first, err := p.Status(e.ID)
	if err != nil || first.ID != e.ID {
		return nil
	}
	e.goal = first.Contract.Goal
	latest, _ := p.Status("")
	goesOn := (latest.Unfinished || latest.Status.Live()) && latest.Contract.Goal.SameWork(e.goal)
	if !first.Status.Live() && !goesOn {
		return nil
	}
	return &e
}

// request copies the goal of the loop that `ralph enable` started into the request r, and returns r.
func (e *enabled) request(r draft.Request) draft.Request {
	r.List, r.Group = e.goal.List, e.goal.Group
	if r.List == "" {
		r.Prompt = e.goal.Prompt
	}
	return r
}

// settings loads ralph's settings, and applies the flags that were given earlier to `ralph enable`. The current
// command's flags, which are in `from`, override those earlier flags.
func (e *enabled) settings(from config.Sources) (config.Settings, error) {
	// Copilot becomes the default backend if it is installed. The command `ralph enable` exists for users of
	// copilot-ralph-mode, another loop runner, and those users will name Copilot's models and permission rules.
	if copilot, _ := agent.Lookup("copilot"); copilot.Installed() {
		from.Backend = config.Default{Value: copilot.Name, Origin: "ralph enable"}
	}
	return config.LoadAgain(from, e.Flags)
}
