package agent

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ralph/loop"
	"ralph/loop/repo"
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
		if repo.IsRoot(dir) {
			return dir
		}
	}
	return l.Dir
}

// dirs are the top of the work tree and, if it is another folder, Dir.
func (l *launch) dirs() []string { return slices.Compact([]string{l.root(), l.Dir}) }

// workspaceCommands returns the beginnings of the shell commands that workspace access allows: the gates, git short
// of publishing or discarding work, and the project's toolchains. A gate already runs the agent's code, so those
// give it nothing that it lacked.
func (l *launch) workspaceCommands() []string {
	var gates []string
	for _, gate := range l.Gates {
		for _, command := range simpleCommands(gate) {
			// An agent that may test every package may test one.
			gates = append(gates, strings.TrimSuffix(strings.TrimSuffix(command, " ./..."), " ."))
		}
	}
	git := under("git", "status diff log show blame grep ls-files rev-parse add mv rm commit")
	return unique(slices.Concat(git, gates, toolchainCommands(l.dirs(), gates)))
}

// unique leaves out each word that has come before.
func unique(words []string) []string {
	var kept []string
	for _, word := range words {
		if !slices.Contains(kept, word) {
			kept = append(kept, word)
		}
	}
	return kept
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
