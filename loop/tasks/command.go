package tasks

import (
	"slices"
	"strings"
)

// commandsOf returns the commands in a JSON or YAML value that can serve as gates. The value may be a string, a
// {command, expect} object, an object of named commands, or an array of any of these. A command that expects anything
// other than success is left out.
func commandsOf(n *node) []string {
	var found []string
	for _, check := range n.elements() {
		command := check.member("command", "commands", "cmd", "run")
		switch {
		case check.kind == kindString && check.scalar() != "":
			found = append(found, check.scalar())
		case command != nil:
			if meansSuccess(check.firstText("expect", "expected")) {
				found = append(found, commandsOf(command)...)
			}
		case check.kind == kindObject:
			for _, named := range check.children {
				if isCommand(named.scalar()) {
					found = append(found, named.scalar())
				}
			}
		}
	}
	return found
}

// commands returns the commands in a Markdown field that can serve as gates: first those in its prose, and then those
// in its code fences.
func (f field) commands(p *page) []string {
	var found []string
	for _, value := range f.values() {
		found = append(found, f.commandsInProse(value)...)
	}

	for i := 1; i < len(f.lines); i++ {
		start := i
		for i < len(f.lines) && f.lines[i].role == roleFenced {
			i++
		}
		script := strings.TrimPrefix(p.promptText(f.lines[start:i]), "$ ")
		if i-start > 1 {
			found = append(found, "set -e\n"+strings.ReplaceAll(script, "\n$ ", "\n"))
		} else if script != "" {
			found = append(found, script)
		}
	}
	return found
}

// commandsInProse returns the commands that can serve as gates in one line of a Markdown field. It takes text in
// backticks that starts like a command or has no other words around it. It takes nothing if the line expects a result
// other than success. A line without backticks is returned whole if it starts like a command.
func (f field) commandsInProse(text string) []string {
	parts := strings.Split(text, "`")
	if len(parts) < 3 {
		if isCommand(text) {
			return []string{text}
		}
		return nil
	}

	var code, remarks []string
	for i := 1; i+1 < len(parts); i += 2 {
		code = append(code, strings.TrimSpace(parts[i]))
		remarks = append(remarks, parts[i+1])
	}
	expectation := strings.Join(remarks, " ")
	if isHarmlessRemark(strings.TrimSpace(expectation), f.name != fieldVerify || isCommand(code[0])) {
		expectation = ""
	}

	lead := fold(parts[0])
	standsAlone := (lead == "" || lead == "run") && (len(code) == 1 || fold(expectation) == "")
	var found []string
	for _, command := range code {
		if command != "" && meansSuccess(expectation) && (isCommand(command) || standsAlone) {
			found = append(found, command)
		}
	}
	return found
}

// isHarmlessRemark reports whether the text after a command in backticks only explains the command, as "(unit tests)"
// does. The text must be in round brackets. If surelyCommand is true, it may instead start with a dash, a colon or a
// "#". Text that expects a failure or empty output does not qualify.
func isHarmlessRemark(remark string, surelyCommand bool) bool {
	expects := func(phrase string) bool { return strings.Contains(strings.ToLower(remark), phrase) }
	return (strings.HasPrefix(remark, "(") || surelyCommand && strings.IndexAny(remark, "-–—:#") == 0) &&
		!slices.ContainsFunc([]string{"fail", "nothing", "empty", "no match", "no result", "no output"}, expects)
}

// isCommand reports whether text starts like a shell command. A sentence such as "make sure that" does not.
func isCommand(text string) bool {
	program, args, _ := strings.Cut(text, " ")
	next, _, more := strings.Cut(args, " ")
	if more && slices.Contains([]string{"sure", "to", "that", "the"}, next) {
		return false
	}
	return strings.HasPrefix(program, "./") || slices.Contains([]string{
		"make", "just", "go", "cargo", "npm", "npx", "pnpm", "yarn", "bun", "node", "deno", "python", "python3",
		"pytest", "uv", "sh", "bash", "test", "[", "grep", "cd", "true", "false", "mvn", "gradle",
		"dotnet", "bundle", "ruff", "tsc", "golangci-lint",
	}, program)
}

// meansSuccess reports whether a check's expected result is simply that it passes. A check that expects anything else
// cannot be a gate. For example, `grep FIXME` exits 1 when it finds nothing, which may be the expected result.
func meansSuccess(expectation string) bool {
	said := words(expectation)
	if !slices.ContainsFunc(said, func(word string) bool { return word != "and" && word != "then" }) {
		return true
	}
	text := " " + strings.Join(said, " ") + " "
	has := func(phrase string) bool { return strings.Contains(text, " "+phrase+" ") }
	return !has("not") && slices.ContainsFunc([]string{
		"pass", "passes", "passed", "passing", "success", "succeed", "succeeds", "successfully", "ok", "green", "clean",
		"exit 0", "exits 0", "exit code 0", "exit status 0", "exits with 0", "no errors", "no failures",
	}, has)
}
