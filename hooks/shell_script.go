package hooks

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxScript is how much of a shell script is read; the parser recurses on its nesting.
	maxScript = 32 << 10
	// maxShells is how deep a script is followed into `sh -c`.
	maxShells = 4
)

// shellCommand is one simple command of a script, and the files that it plainly changes.
type shellCommand struct{ words, writes []string }

// shellCommands reads a script without running any of it. It finds what an agent
// does by mistake, not what one hides: ralph checks the files again after the turn.
func shellCommands(script string) []shellCommand {
	return readScript(script[:min(len(script), maxScript)], maxShells)
}

func readScript(script string, shells int) []shellCommand {
	var commands []shellCommand
	moved := false // after a cd, a relative path may be anywhere
	visit := func(node syntax.Node) {
		var command shellCommand
		switch node := node.(type) {
		case *syntax.Redirect:
			if !slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll}, node.Op) {
				return
			}
			command.writes = []string{literal(node.Word.Parts)}
		case *syntax.CallExpr:
			if command.words = plainWords(node.Args); len(command.words) == 0 {
				return
			}
			command.writes = changedBy(command.words)
			moved = moved || command.words[0] == "cd" || command.words[0] == "pushd"
			if inner, ok := innerScript(command.words); ok && shells > 0 {
				commands = append(commands, readScript(inner, shells-1)...)
			}
		default:
			return
		}
		command.writes = slices.DeleteFunc(command.writes, func(file string) bool { return moved && !path.IsAbs(file) })
		commands = append(commands, command)
	}
	// A shell, too, runs the statements that come before a syntax error.
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script)) {
		if err != nil {
			continue
		}
		for node := range syntax.Preorder(statement) {
			visit(node)
		}
	}
	return commands
}

// literal is a word without its quotes. What only a running shell knows becomes "$".
func literal(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(literal(part.Parts))
		default:
			text.WriteString("$")
		}
	}
	return text.String()
}

// plainWords is a command as a rule would name it: without a wrapper, the
// program's folder, or the options that git takes before its verb.
func plainWords(args []*syntax.Word) []string {
	var words []string
	for _, arg := range args {
		words = append(words, literal(arg.Parts))
	}
	for len(words) > 1 && (isOption(words[0]) || strings.Contains(words[0], "=") ||
		slices.Contains([]string{"env", "command", "exec", "nohup"}, words[0])) {
		words = words[1:]
	}
	if len(words) > 0 && path.IsAbs(words[0]) {
		words[0] = path.Base(words[0])
	}
	for len(words) > 2 && words[0] == "git" && isOption(words[1]) {
		if words[1] == "-C" || words[1] == "-c" {
			words = words[1:]
		}
		words = words[1:]
		words[0] = "git"
	}
	return words
}

func isOption(word string) bool { return strings.HasPrefix(word, "-") }

// innerScript returns the script of `sh -c SCRIPT`.
func innerScript(words []string) (string, bool) {
	if len(words) < 3 || !slices.Contains([]string{"sh", "bash", "zsh"}, words[0]) {
		return "", false
	}
	return words[2], isOption(words[1]) && strings.HasSuffix(words[1], "c")
}

// changedBy returns the files that a common file command changes.
func changedBy(words []string) []string {
	operands := slices.DeleteFunc(slices.Clone(words[1:]), isOption)
	inPlace := func(word string) bool { return strings.HasPrefix(word, "-i") || strings.HasPrefix(word, "--in-place") }
	switch {
	case slices.Contains([]string{"rm", "mv", "tee", "truncate"}, words[0]):
		return operands
	case words[0] == "cp" && len(operands) > 1:
		return operands[len(operands)-1:]
	case words[0] == "sed" && len(operands) > 1 && slices.ContainsFunc(words, inPlace):
		return operands[1:]
	}
	return nil
}
