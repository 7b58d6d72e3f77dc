package tasks

import (
	"slices"
	"strings"

	"ralph/loop"
)

func isCheckLabel(name string) bool {
	return slices.Contains([]string{
		"verify", "verifycommand", "verifycommands", "verification", "verificationcommand", "verificationcommands",
		"verificationsteps", "automatedverification", "howtoverify", "validation", "validationcommands",
	}, name)
}

// inspect adds the checks that the task has neither as gates nor as inspections.
func (it *item) inspect(checks []loop.Inspection) {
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

// cannotRun matches a command that has a placeholder in it, that never ends, or that publishes something.
var cannotRun = pattern(`(^|[\s=/:])(<[\w-][\w -]*>|\{\{?[A-Za-z_-]+\}\}?|\[[A-Za-z_-]+\])(\s|$|[/.])` +
	`|\s\.\.\.(\s|$)|\\$|…|path/to/|YOUR_|--watch(\s|$)|runserver|http\.server` +
	`|(?m)^(npm|pnpm|yarn|bun|make|just)( run)? (dev|start|serve|watch|preview|deploy|publish|release)(\s|$)`)

// inspectionsOf returns the {command, expect} objects in the value of a key such as "verify".
func inspectionsOf(n *node) []loop.Inspection {
	var found []loop.Inspection
	for _, check := range n.each() {
		expect := check.get("expect", "expected", "expects", "expectedoutput").prose()
		for _, command := range commands(check.get("command", "commands", "cmd", "run")) {
			// A key names it as a command, so any program will do, but a sentence will not.
			if program, _, _ := strings.Cut(command, " "); !isSentence(command) || strings.ContainsAny(program, "/=") {
				found = append(found, loop.Inspection{Command: command, Expect: expect})
			}
		}
	}
	return found
}

// inspectionsIn returns the commands in a label's value and in the lines below it.
func inspectionsIn(value string, lines []line) []loop.Inspection {
	found := inspectionsInProse(value)
	for i := 0; i < len(lines); i++ {
		switch l := &lines[i]; {
		case l.role == roleRail:
			start := i + 1
			for i = start; i < len(lines) && lines[i].role == roleFenced; {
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

// inspectionsInProse returns the code in a line that is a command, or the line itself if it can be nothing else.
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

// inspectionsInScript returns each command of a code fence, with the comments or the output that go with it.
// A script whose lines depend on each other is one command.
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
			steps[last].Expect = squeeze(steps[last].Expect + " " + strings.TrimLeft(l.text, "# "))
		default:
			remark = squeeze(remark + " " + strings.TrimLeft(l.text, "# "))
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

// isCheck reports whether text starts with a program that builds, tests or looks at something.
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

// isSentence tells "test login works" and "npm test passes" from "test -f a" and "npm test".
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
