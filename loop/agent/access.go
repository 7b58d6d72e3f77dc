package agent

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ralph/loop"
)

// accessLevel returns the access level that p grants. If the level is empty or unknown, it returns workspace access,
// and never full access.
func accessLevel(p loop.Permissions) loop.Access {
	if p.Access == loop.AccessRead || p.Access == loop.AccessFull {
		return p.Access
	}
	return loop.AccessWorkspace
}

// withoutFlags returns args without the given flags, and the name of the first flag that it removed. Write a flag with
// a final "=" if it takes a value. The value is then removed too, even if it is the next argument.
func withoutFlags(args []string, flags ...string) (rest []string, first string) {
	for i := 0; i < len(args); i++ {
		name, _, _ := strings.Cut(args[i], "=")
		if len(name) > 2 && name[0] == '-' && name[1] != '-' {
			name = name[:2] // A short flag may have its value attached, as in -sVALUE.
		}
		takesValue := slices.Contains(flags, name+"=")
		if !takesValue && !slices.Contains(flags, name) {
			rest = append(rest, args[i])
			continue
		}
		first = cmp.Or(first, name)
		if takesValue && name == args[i] {
			i++
		}
	}
	return rest, first
}

// workspaceCommands returns the prefixes of the shell commands that an agent with workspace access may run in dir. It
// allows the gates, the git commands that neither publish nor discard work, and the project's build tools. The build
// tools add no risk, because a gate already runs code that the agent wrote.
func workspaceCommands(dir string, gates []string) []string {
	var gateCommands []string
	for _, gate := range gates {
		for _, command := range simpleCommands(gate) {
			// A final " ./..." or " ." is cut off, so that an agent that may run "go test ./..." may also test a single
			// package.
			gateCommands = append(gateCommands, strings.TrimSuffix(strings.TrimSuffix(command, " ./..."), " ."))
		}
	}
	git := subcommands("git", "status diff log show blame grep ls-files rev-parse add mv rm commit")
	return unique(slices.Concat(git, gateCommands, toolchainCommands(projectDirs(dir), gateCommands)))
}

// unique returns the words in their order, without repeats.
func unique(words []string) []string {
	var kept []string
	for _, word := range words {
		if !slices.Contains(kept, word) {
			kept = append(kept, word)
		}
	}
	return kept
}

// simpleCommands returns the single commands in a shell script, or nil if the script cannot be parsed. ralph needs them
// because an agent CLI runs a script only if every command in the script is allowed.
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

// splitRule splits a permission rule of the form TOOL or TOOL(PATTERN).
func splitRule(rule string) (tool, pattern string) {
	tool, pattern, _ = strings.Cut(strings.TrimSuffix(rule, ")"), "(")
	return tool, pattern
}
