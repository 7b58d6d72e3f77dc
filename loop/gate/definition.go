package gate

import (
	"cmp"
	"io/fs"
	"strings"

	"github.com/tidwall/gjson"

	"ralph/loop"
)

// A Definition is a part of a Makefile or package.json that says what a gate does.
type Definition struct {
	File string
	// Kind is "target", "variable" or "script".
	Kind, Name string
}

// Definitions returns the definitions that the gates depend on, each with its text. The text of a make target is its
// prerequisites on one line, followed by its recipe.
func Definitions(fsys fs.FS, gates []loop.Gate) map[Definition]string {
	return trace(fsys, gates).definitions
}

// define records a definition with its text. It reports true if the tracer had not recorded that definition before.
func (t *tracer) define(d Definition, text string) bool {
	_, known := t.definitions[d]
	t.definitions[d] = text
	return !known
}

// traceMake follows a call of make to the targets that it runs, and to the commands in their recipes.
func (t *tracer) traceMake(args []string, dir string) {
	dir = join(dir, optionValue(args, "-C", "--directory"))
	file := findMakefile(t.fsys, dir)
	if name := optionValue(args, "-f", "--file"); name != "" {
		file = join(dir, name)
	}
	m := t.makefiles[file]
	if m == nil {
		m = parseMakefile(readText(t.fsys, file))
		t.makefiles[file] = m
	}

	// The variables below and the special target .IGNORE affect every recipe. They are recorded even if the Makefile
	// lacks them, so that ralph notices when an agent adds one.
	useVariable := func(name string) { t.define(Definition{file, "variable", name}, m.variables[name]) }
	for _, name := range []string{"SHELL", ".SHELLFLAGS", "MAKEFLAGS", "GOFLAGS", "PYTEST_ADDOPTS"} {
		useVariable(name)
	}
	ignore := ""
	if m.rules[".IGNORE"] != nil {
		ignore = "\nset"
	}
	t.define(Definition{file, "target", ".IGNORE"}, ignore)

	for targets := m.targetsIn(args); len(targets) > 0; targets = targets[1:] {
		r := m.rules[targets[0]]
		if r == nil {
			continue
		}
		prerequisites := strings.Join(r.prerequisites, " ")
		isNew := t.define(Definition{file, "target", targets[0]}, prerequisites+"\n"+strings.Join(r.recipe, "\n"))
		if !isNew {
			continue
		}
		for _, name := range strings.Fields(m.expand(prerequisites, useVariable)) {
			// A prerequisite with a dot or a slash in its name is taken for a file, and is not followed. Such a file is
			// built from the code under test, so its rule is not part of the gate.
			if !strings.ContainsAny(name, "./") {
				targets = append(targets, name)
			}
		}
		for _, line := range r.recipe {
			t.traceShell(m.expand(strings.TrimLeft(line, "-@"), useVariable), dir)
		}
	}
}

// targetsIn returns the targets that are named in make's arguments. If none is named, it returns the default target.
func (m *makefile) targetsIn(args []string) []string {
	var targets []string
	for args = operands(args, "-C", "-f"); len(args) > 0; args = operands(args[1:], "-C", "-f") {
		// An argument that is only digits is skipped. It is the value of an option, as in "-j 4", and not a target.
		if strings.Trim(args[0], "0123456789") != "" {
			targets = append(targets, args[0])
		}
	}
	if len(targets) == 0 {
		return []string{cmp.Or(m.variables[".DEFAULT_GOAL"], m.firstTarget)}
	}
	return targets
}

// tracePackageManager follows a call of npm, pnpm, yarn or bun to the package.json scripts that it runs.
func (t *tracer) tracePackageManager(name string, args []string, at location) {
	dirOptions := []string{"--prefix", "-C", "--dir", "--cwd"}
	at.dir = join(at.dir, optionValue(args, dirOptions...))
	args = operands(args, dirOptions...)
	if len(args) == 0 || name == "bun" && args[0] == "test" {
		return
	}
	switch args[0] {
	case "run", "run-script":
		args = operands(args[1:], dirOptions...)
	case "exec":
		t.traceCall(operands(args[1:]), at)
		return
	case "t":
		args = []string{"test"}
	}
	if len(args) == 0 {
		return
	}
	t.noteExecutable(args[0], at) // For bun, the argument may be a file instead of a script's name.

	file := join(at.dir, "package.json")
	scripts := gjson.Get(readText(t.fsys, file), "scripts").Map()
	if !scripts[args[0]].Exists() {
		return
	}
	for _, script := range []string{"pre" + args[0], args[0], "post" + args[0]} {
		isNew := t.define(Definition{file, "script", script}, scripts[script].Str)
		if isNew {
			t.traceShell(scripts[script].Str, at.dir)
		}
	}
}
