package hooks

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxScript is how many bytes of a shell script are read. The limit also bounds how deep the parser recurses.
	maxScript = 32 << 10
	// maxShells is how many levels of nested `sh -c` are followed.
	maxShells = 4
)

// shellCommand is one simple command or one redirection in a script.
type shellCommand struct {
	// words holds the program and its arguments. It is empty for a redirection.
	words []string
	// writes lists the files that the command would change, as far as its text shows them.
	writes []string
}

// shellCommands returns the commands in the first maxScript bytes of a shell script, without running any of them. It
// finds the commands of an agent that makes a mistake, but not a command that the agent tries to hide. That is enough,
// because ralph checks the protected files again after the turn.
func shellCommands(script string) []shellCommand {
	return readScript(script[:min(len(script), maxScript)], maxShells)
}

// readScript returns the commands in a script, and those in up to shellsLeft levels of nested `sh -c`.
func readScript(script string, shellsLeft int) []shellCommand {
	reader := scriptReader{shellsLeft: shellsLeft}
	// The statements before a syntax error are read, because a shell would run them too.
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script)) {
		if err != nil {
			continue
		}
		for node := range syntax.Preorder(statement) {
			reader.visit(node)
		}
	}
	return reader.commands
}

// scriptReader collects the commands of one script.
type scriptReader struct {
	commands   []shellCommand
	shellsLeft int
	// changedDir says that the script has run cd or pushd. A relative path could then be anywhere, so such paths are
	// left out of the files that later commands write.
	changedDir bool
}

func (r *scriptReader) visit(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.Redirect:
		writing := []syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll}
		if slices.Contains(writing, node.Op) {
			r.add(shellCommand{writes: []string{literal(node.Word.Parts)}})
		}
	case *syntax.CallExpr:
		words := plainWords(node.Args)
		if len(words) == 0 {
			return
		}
		r.changedDir = r.changedDir || words[0] == "cd" || words[0] == "pushd"
		if inner, ok := innerScript(words); ok && r.shellsLeft > 0 {
			r.commands = append(r.commands, readScript(inner, r.shellsLeft-1)...)
		}
		r.add(shellCommand{words: words, writes: changedBy(words)})
	}
}

func (r *scriptReader) add(command shellCommand) {
	if r.changedDir {
		command.writes = slices.DeleteFunc(command.writes, func(file string) bool { return !path.IsAbs(file) })
	}
	r.commands = append(r.commands, command)
}

// literal returns a shell word without its quotes. A part that only a running shell could expand becomes "$".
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

// plainWords returns the words of a shell command, simplified for matching against --deny-tool rules. For example, `env
// A=1 /usr/bin/git -C dir push` becomes `git push`.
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

// changedBy returns the files that a command changes, given the command's words. It knows only rm, mv, cp, tee,
// truncate and `sed -i`, and returns nil for any other command.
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
