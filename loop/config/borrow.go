package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/spelling"
)

// Borrowed is a setting that ralph took from an environment variable of another loop runner, which is another tool like
// ralph.
type Borrowed struct {
	Variable string `json:"variable"`
	Value    string `json:"value"`
	Key      Key    `json:"key"`
	// Remark explains any difference between what the variable means to ralph and to the other runner.
	Remark string `json:"remark,omitempty"`
}

// borrow reads the environment variables of other loop runners (tools like ralph), and uses them for the settings that
// are still at their defaults. It adds a warning if it finds a variable or a file of those tools that ralph cannot use.
func (d *draft) borrow(getenv func(string) string) error {
	backend := d.agent.Backend
	if backend == "" {
		first, _ := agent.FirstInstalled()
		backend = first.Name
	}
	for _, s := range spelling.Of(spelling.Variable) {
		for _, pattern := range s.Theirs {
			isGeneric := strings.Contains(pattern, "<BACKEND>")
			if isGeneric && (backend == "" || backend == loop.BackendCommand) {
				continue
			}
			name := strings.Replace(pattern, "<BACKEND>", strings.ToUpper(backend), 1)
			if err := d.borrowVariable(s, name, getenv(name), backend); err != nil {
				return err
			}
		}
	}
	for _, s := range spelling.Of(spelling.File) {
		for _, name := range s.Theirs {
			if _, err := os.Stat(filepath.Join(d.dir, name)); err == nil {
				d.Unread = append(d.Unread, name+" is another runner's, and is not read; "+s.Advice+".")
			}
		}
	}
	return nil
}

func (d *draft) borrowVariable(s spelling.Spelling, name, value, backend string) error {
	key := Key(s.Ours)
	switch {
	case value == "":
		return nil
	case s.Advice != "":
		d.Unread = append(d.Unread, name+" is another runner's, and is not read; "+s.Advice+".")
		return nil
	case !d.IsDefault(key), key == KeyGates && (d.NoGate || !d.IsDefault(KeyTest)):
		return nil
	case s.Backend != "" && s.Backend != backend:
		d.Unread = append(d.Unread, name+" is read only for "+s.Backend+"; for another agent, set `"+s.Ours+"`.")
		return nil
	}
	text := value
	if key == KeyFallback {
		text = backend + ":" + value
	}
	// A limit of 0 iterations or 0 dollars in another tool's variable is refused as ambiguous. ralph would read it as
	// no limit, while that tool reads it as allowing nothing.
	if amount, ok := parseAmount(value); ok && amount == 0 && slices.Contains([]Key{KeyIterations, KeyCost}, key) {
		return loop.Problemf("%s=0 may mean nothing at all or no limit", name).
			Fix("unset it, or write %s 0 for no limit", loop.Term("--"+d.row(key).names()[0]))
	}
	// A setting from another tool's variable is recorded with the precedence layerUser, only to mark it as no longer at
	// its default. The exact precedence does not matter, because all other sources have been read already.
	d.source = Source{Name: name, Layer: layerUser}
	if err := d.set(d.row(key), word(text)); err != nil {
		return loop.Problemf("%s stands for %s, and %v", name, key, err).Fix("change or unset it")
	}
	d.Borrowed = append(d.Borrowed, Borrowed{name, value, key, s.Remark})
	return nil
}

// Forget removes the record that a setting came from another loop runner's variable. It does not change the setting's
// value. Callers use it when the setting will have no effect, so that ralph does not report it as applied.
func (s *Settings) Forget(key Key) {
	if i := slices.IndexFunc(s.Borrowed, func(b Borrowed) bool { return b.Key == key }); i >= 0 {
		s.Borrowed = slices.Delete(s.Borrowed, i, i+1)
		delete(s.Origins, key)
	}
}

// rebaseOnFile supports projects that keep ralph.toml and the task list together in a subfolder, as the tool
// taberoajorge/ralph does. If the task list that the configuration file f names exists beside f, and not at the
// project's root, rebaseOnFile puts f's folder before the paths in f's [prd] section.
func (d *draft) rebaseOnFile(f file) {
	absolute, _ := filepath.Abs(f.path)
	folder, isInside := inside(d.dir, resolved(filepath.Dir(absolute)))
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(d.dir, name))
		return err == nil
	}
	if !isInside || d.Origins[keyList] != f.Source || folder == "." || !has(filepath.Join(folder, d.PRD.Path)) {
		return
	}
	if has(d.PRD.Path) {
		d.Unread = append(d.Unread, fmt.Sprintf("%s names %s, which is at the project's root. For the one beside it, "+
			"write %s/%[2]s.", f.Name, d.PRD.Path, folder))
		return
	}
	goal := &d.Contract.Goal
	for key, target := range map[Key]*string{
		keyList: &d.PRD.Path, "prd.prompt": &d.PRD.Prompt, "prd.backup": &d.PRD.Backup,
		"prd.guardrails": &goal.Guardrails, "prd.progress": &goal.Progress,
	} {
		if d.Origins[key] == f.Source && *target != "" {
			*target = folder + "/" + *target
		}
	}
}
