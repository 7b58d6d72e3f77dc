package tasks

import (
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/lazy"
)

func isCheckLabel(name string) bool {
	return slices.Contains([]string{
		"verify", "verifycommand", "verifycommands", "verification", "verificationcommand", "verificationcommands",
		"verificationsteps", "automatedverification", "howtoverify", "validation", "validationcommands",
	}, name)
}

// addInspections adds commands whose output the critic is to judge, up to 50 for the task. It leaves out a command that
// the task already has, either in Verify or in Inspections, and a command that ralph cannot run.
func (it *item) addInspections(checks []loop.Inspection) {
	const maxInspections = 50
	gates := "\n" + strings.Join(it.Verify, "\n") + "\n"
	for _, check := range checks {
		first, _, _ := strings.Cut(check.Command, "\n")
		isGate := strings.Contains(gates, "\n"+first+"\n")
		same := func(old loop.Inspection) bool { return old.Command == check.Command }
		known := slices.ContainsFunc(it.Inspections, same)
		if !isGate && !known && len(it.Inspections) < maxInspections && !cannotRun().MatchString(check.Command) {
			it.Inspections = append(it.Inspections, check)
		}
	}
}

// cannotRun matches a command that contains a placeholder, never ends, or publishes something.
var cannotRun = lazy.Regexp(`(^|[\s=/:])(<[\w-][\w -]*>|\{\{?[A-Za-z_-]+\}\}?|\[[A-Za-z_-]+\])(\s|$|[/.])` +
	`|\s\.\.\.(\s|$)|\\$|…|path/to/|YOUR_|--watch(\s|$)|runserver|http\.server` +
	`|(?m)^(npm|pnpm|yarn|bun|make|just)( run)? (dev|start|serve|watch|preview|deploy|publish|release)(\s|$)`)

// inspectionsOf returns the commands whose output the critic is to judge, each with its expected result. It reads them
// from the JSON or YAML value n, which holds objects such as {"command": "ls", "expect": "a.txt"}.
func inspectionsOf(n *node) []loop.Inspection {
	var found []loop.Inspection
	for _, check := range n.elements() {
		expect := check.member("expect", "expected", "expects", "expectedoutput").prose()
		for _, command := range commandsOf(check.member("command", "commands", "cmd", "run")) {
			// The file has explicitly labelled this text as a command, so it need not start with a well-known program.
			// It is left out only if it reads like an English sentence, and does not start with a path or a variable
			// assignment.
			program, _, _ := strings.Cut(command, " ")
			if !isSentence(command) || strings.ContainsAny(program, "/=") {
				found = append(found, loop.Inspection{Command: command, Expect: expect})
			}
		}
	}
	return found
}

// inspectionsIn returns the commands whose output the critic is to judge. It reads them from a Markdown label such as
// "Verify:", where `value` is the text after the label and `lines` are the lines below it.
func inspectionsIn(value string, lines []line) []loop.Inspection {
	found := inspectionsInProse(value)
	for i := 0; i < len(lines); i++ {
		switch l := &lines[i]; {
		case l.role == roleFenceMarker:
			start := i + 1
			i = start
			for i < len(lines) && lines[i].role == roleFenced {
				i++
			}
			if slices.Contains([]string{"", "sh", "bash", "zsh", "shell", "console"}, fold(l.text)) {
				found = append(found, inspectionsInScript(lines[start:i])...)
			}
		case l.literal || l.level > 0:
		case strings.HasPrefix(fold(l.text), "expect") && len(found) > 0 && found[len(found)-1].Expect == "":
			found[len(found)-1].Expect = l.text
		default:
			found = append(found, inspectionsInProse(l.text)...)
		}
	}
	return found
}

// inspectionsInProse returns the commands in backticks in one line of prose, or the whole line if it is a command. It
// returns nothing if the text before the first backtick has a warning such as "do not run".
func inspectionsInProse(text string) []loop.Inspection {
	parts := strings.Split(text, "`")
	if len(parts) == 1 && isCheck(text) && !isSentence(text) {
		return []loop.Inspection{{Command: text}}
	}
	warns := func(word string) bool { return slices.Contains([]string{"not", "never", "don", "without"}, word) }
	if slices.ContainsFunc(words(parts[0]), warns) {
		return nil
	}
	var found []loop.Inspection
	for i := 1; i+1 < len(parts); i += 2 {
		if command := strings.TrimPrefix(strings.TrimSpace(parts[i]), "$ "); isCheck(command) {
			expect := strings.TrimLeft(strings.Join(parts[i+1:], "`"), " -–—:→,.")
			found = append(found, loop.Inspection{Command: command, Expect: expect})
		}
	}
	return found
}

// inspectionsInScript returns the commands in a Markdown code block for the critic to judge. The comments or sample
// output next to a command become its expected result. If the commands may depend on each other, the whole block is
// returned as one command, provided that [isCheck] accepts the first of them.
func inspectionsInScript(lines []line) []loop.Inspection {
	prompted := slices.ContainsFunc(lines, func(l line) bool { return strings.HasPrefix(l.text, "$ ") })
	var steps []loop.Inspection
	var remark string
	for _, l := range lines {
		command, hasPrompt := strings.CutPrefix(l.text, "$ ")
		switch last := len(steps) - 1; {
		case last >= 0 && strings.HasSuffix(steps[last].Command, `\`):
			steps[last].Command += "\n" + l.text
		case hasPrompt || !prompted && !strings.HasPrefix(command, "#"):
			steps = append(steps, loop.Inspection{Command: command, Expect: remark})
			remark = ""
		case last >= 0 && !l.afterBlank && remark == "":
			steps[last].Expect = oneLine(steps[last].Expect + " " + strings.TrimLeft(l.text, "# "))
		default:
			remark = oneLine(remark + " " + strings.TrimLeft(l.text, "# "))
		}
	}

	dependent := func(step loop.Inspection) bool {
		return !isCheck(step.Command) || strings.HasPrefix(step.Command, "cd ")
	}
	if !slices.ContainsFunc(steps, dependent) {
		return steps
	}
	if !isCheck(steps[0].Command) {
		return nil
	}
	var script, expected []string
	for _, step := range steps {
		script = append(script, step.Command)
		expected = append(expected, step.Expect)
	}
	return []loop.Inspection{{Command: strings.Join(script, "\n"), Expect: paragraphs(expected...)}}
}

// isCheck reports whether text starts with a well-known program that builds, tests or reads files.
func isCheck(text string) bool {
	program, args, _ := strings.Cut(text, " ")
	verb, _, _ := strings.Cut(args, " ")
	switch {
	case program == "git":
		return slices.Contains([]string{"diff", "status", "log", "show", "grep", "ls-files", "check-ignore"}, verb)
	case args == "":
		return slices.Contains([]string{"make", "pytest", "tsc", "ctest", "rspec", "tox"}, program) ||
			strings.HasPrefix(program, "./") && strings.HasSuffix(program, ".sh")
	}
	return isCommand(text) || slices.Contains([]string{
		"ls", "cat", "head", "tail", "wc", "find", "rg", "diff", "cmp", "stat", "jq", "yq", "curl", "!",
		"mypy", "eslint", "jest", "vitest", "tox", "poetry", "ctest", "rspec", "rake", "ruby", "php",
		"mix", "swift", "shellcheck", "gofmt",
	}, program)
}

// isSentence reports whether text that starts with a program's name is really English. "test login works" and
// "npm test passes" are sentences, but "test -f a" and "npm test" are commands.
func isSentence(text string) bool {
	if strings.ContainsAny(text, `|"'$`) {
		return false
	}
	said := strings.Fields(text)
	english := []string{
		"the", "an", "is", "are", "it", "that", "and", "with", "should", "must", "passes", "succeeds", "works", "shows",
		"returns", "prints", "exits", "fails", "manually", "manual", "in", "on", "for", "-", "—", "→",
	}
	isEnglish := func(word string) bool { return slices.Contains(english, strings.TrimRight(word, ".,")) }
	return text != strings.ToLower(text[:1])+text[1:] || strings.HasSuffix(text, ":") ||
		slices.ContainsFunc(said, isEnglish) ||
		slices.Contains([]string{"test", "find", "head"}, said[0]) && !strings.Contains(text, " -")
}
