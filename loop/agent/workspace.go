package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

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

// simpleCommands splits a script at its operators, since the CLIs want each part to be allowed.
func simpleCommands(script string) []string {
	var commands []string
	start := 0
	cut := func(end int) {
		if command := strings.TrimSpace(script[start:end]); command != "" {
			commands = append(commands, command)
		}
		start = end + 1
	}
	var quote byte
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '>' && strings.HasPrefix(script[i:], ">&"):
			i++
		case strings.IndexByte(";&|()\n", c) >= 0:
			cut(i)
		}
	}
	cut(len(script))
	return commands
}
