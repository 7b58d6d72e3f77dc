package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ralph/loop"
)

// level is the access that p grants. Anything unknown is the default, never more.
func level(p loop.Permissions) loop.Access {
	if p.Access == loop.AccessRead || p.Access == loop.AccessFull {
		return p.Access
	}
	return loop.AccessWorkspace
}

// withoutFlags returns args less any of flags, and the first that it found. A
// flag that ends in "=" takes a value, which may be the next argument.
func withoutFlags(args []string, flags ...string) (rest []string, found string) {
	for i := 0; i < len(args); i++ {
		name, _, _ := strings.Cut(args[i], "=")
		if len(name) > 2 && name[0] == '-' && name[1] != '-' {
			name = name[:2] // As in -sVALUE.
		}
		valued := slices.Contains(flags, name+"=")
		if !valued && !slices.Contains(flags, name) {
			rest = append(rest, args[i])
			continue
		}
		if found = cmp.Or(found, name); valued && name == args[i] {
			i++
		}
	}
	return rest, found
}

// root is the top of the work tree that Dir is in, or Dir outside a repository.
func (l *launch) root() string {
	for dir := l.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return l.Dir
}

// commands returns the beginnings of the shell commands that workspace access
// allows: the gates, and git short of publishing or discarding work.
func (l *launch) commands() []string {
	var commands []string
	for sub := range strings.FieldsSeq("status diff log show blame grep ls-files rev-parse add mv rm commit") {
		commands = append(commands, "git "+sub)
	}
	for _, gate := range l.Gates {
		for _, command := range simpleCommands(gate) {
			// An agent that may test every package may test one.
			command = strings.TrimSuffix(strings.TrimSuffix(command, " ./..."), " .")
			if !slices.Contains(commands, command) {
				commands = append(commands, command)
			}
		}
	}
	return commands
}

// simpleCommands returns the commands of a script, since the CLIs want each to be allowed.
func simpleCommands(script string) []string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	var commands []string
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && call.Pos().Offset() < call.End().Offset() {
			commands = append(commands, script[call.Pos().Offset():min(int(call.End().Offset()), len(script))])
		}
		return true
	})
	return commands
}
