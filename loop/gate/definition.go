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

// Definitions returns the definitions that gates rest on, and their text. A
// target's is its prerequisites on one line, and then its recipe.
func Definitions(fsys fs.FS, gates []loop.Gate) map[Definition]string {
	return trace(fsys, gates).definitions
}

// define notes a definition, and reports whether it is new.
func (t *tracer) define(d Definition, text string) bool {
	_, known := t.definitions[d]
	t.definitions[d] = text
	return !known
}

func (t *tracer) make(args []string, dir string) {
	dir = join(dir, option(args, "-C", "--directory"))
	file := findMakefile(t.fsys, dir)
	if name := option(args, "-f", "--file"); name != "" {
		file = join(dir, name)
	}
	m := t.makefiles[file]
	if m == nil {
		m = parseMakefile(read(t.fsys, file))
		t.makefiles[file] = m
	}
	var targets []string
	for args = operands(args, "-C", "-f"); len(args) > 0; args = operands(args[1:], "-C", "-f") {
		if strings.Trim(args[0], "0123456789") != "" { // not the 4 of "-j 4"
			targets = append(targets, args[0])
		}
	}
	if len(targets) == 0 {
		targets = []string{cmp.Or(m.variables[".DEFAULT_GOAL"], m.first)}
	}
	used := func(name string) { t.define(Definition{file, "variable", name}, m.variables[name]) }
	// These change every recipe, so their absence is noted too.
	for _, name := range []string{"SHELL", ".SHELLFLAGS", "MAKEFLAGS", "GOFLAGS", "PYTEST_ADDOPTS"} {
		used(name)
	}
	if t.define(Definition{file, "target", ".IGNORE"}, ""); m.rules[".IGNORE"] != nil {
		t.define(Definition{file, "target", ".IGNORE"}, "\nset")
	}
	for ; len(targets) > 0; targets = targets[1:] {
		r := m.rules[targets[0]]
		if r == nil || !t.define(Definition{file, "target", targets[0]}, strings.Join(r.needs, " ")+"\n"+strings.Join(r.recipe, "\n")) {
			continue
		}
		for _, need := range strings.Fields(m.expand(strings.Join(r.needs, " "), used)) {
			if !strings.ContainsAny(need, "./") { // a rule that builds a file is the product's
				targets = append(targets, need)
			}
		}
		for _, line := range r.recipe {
			t.shell(m.expand(strings.TrimLeft(line, "-@"), used), dir)
		}
	}
}

func (t *tracer) packageManager(name string, args []string, at place) {
	dirOptions := []string{"--prefix", "-C", "--dir", "--cwd"}
	at.dir = join(at.dir, option(args, dirOptions...))
	args = operands(args, dirOptions...)
	if len(args) == 0 || name == "bun" && args[0] == "test" {
		return
	}
	switch args[0] {
	case "run", "run-script":
		args = operands(args[1:], dirOptions...)
	case "exec":
		t.call(operands(args[1:]), at)
		return
	case "t":
		args = []string{"test"}
	}
	if len(args) == 0 {
		return
	}
	t.run(args[0], at) // bun runs files too
	file := join(at.dir, "package.json")
	scripts := gjson.Get(read(t.fsys, file), "scripts").Map()
	if !scripts[args[0]].Exists() {
		return
	}
	for _, script := range []string{"pre" + args[0], args[0], "post" + args[0]} {
		if t.define(Definition{file, "script", script}, scripts[script].Str) {
			t.shell(scripts[script].Str, at.dir)
		}
	}
}
