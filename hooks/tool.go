package hooks

import (
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/match"
)

// toolCall holds the name of a tool, and the arguments of one call as JSON.
type toolCall struct{ name, args string }

// isShell reports whether tool is the name of the shell tool in any CLI. This lets a rule that was written for one CLI
// hold in every CLI.
func isShell(tool string) bool {
	return slices.Contains([]string{"bash", "shell", "run_shell_command", "exec_command"}, strings.ToLower(tool))
}

// isEdit reports whether tool is the name of a tool that edits files, in any CLI.
func isEdit(tool string) bool {
	return slices.Contains([]string{
		"write", "edit", "multiedit", "notebookedit", "apply_patch", "applypatch",
		"write_file", "replace", "create", "strreplace", "delete",
	}, strings.ToLower(tool))
}

// field returns the value of the first of the named arguments that is a string, or "". Some CLIs pass all the arguments
// as a single string. If that string holds JSON, the names are looked up in that JSON. Otherwise the string is taken to
// be a patch, and field returns all of it.
func (t toolCall) field(names ...string) string {
	args := gjson.Parse(t.args)
	if args.Type == gjson.String {
		if !gjson.Valid(args.Str) {
			return args.Str
		}
		args = gjson.Parse(args.Str)
	}
	for _, name := range names {
		if value := args.Get(name); value.Type == gjson.String {
			return value.Str
		}
	}
	return ""
}

func (t toolCall) file() string { return t.field("file_path", "path", "notebook_path", "filePath") }

// commands returns the simple commands and redirections that the tool call would run. It returns nil if the tool is not
// a shell.
func (t toolCall) commands() []shellCommand {
	if !isShell(t.name) {
		return nil
	}
	return shellCommands(t.field("command", "cmd"))
}

// writes returns the paths of the files that the call would change, as far as its arguments show them.
func (t toolCall) writes() []string {
	var paths []string
	switch {
	case isEdit(t.name) && strings.HasSuffix(strings.ToLower(t.name), "patch"):
		for line := range strings.Lines(t.field("command", "input", "patch", "patchText")) {
			for _, header := range []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"} {
				if file, ok := strings.CutPrefix(line, header); ok {
					paths = append(paths, strings.TrimSpace(file))
				}
			}
		}
	case isEdit(t.name):
		paths = append(paths, t.file())
	}
	for _, command := range t.commands() {
		paths = append(paths, command.writes...)
	}
	return paths
}

// deniedBy reports whether a --deny-tool rule, TOOL or TOOL(PATTERN), covers the call.
func (t toolCall) deniedBy(rule string) bool {
	tool, pattern, hasPattern := strings.Cut(strings.TrimSuffix(strings.TrimSpace(rule), ")"), "(")
	isNamed := match.Match(strings.ToLower(t.name), strings.ToLower(tool)) || strings.HasPrefix(t.name, tool+"__")
	isSameKind := isShell(tool) && isShell(t.name) || isEdit(tool) && isEdit(t.name)
	if !isNamed && !isSameKind {
		return false
	}
	if !hasPattern {
		return true
	}
	if isShell(t.name) {
		// "git push", "git push *" and "git push:*" all mean any command that begins with "git push".
		prefix := strings.Join(strings.Fields(strings.TrimSuffix(strings.TrimSuffix(pattern, ":*"), " *")), " ")
		return slices.ContainsFunc(t.commands(), func(c shellCommand) bool {
			return match.Match(strings.Join(c.words, " ")+" ", prefix+" *")
		})
	}
	return slices.ContainsFunc(append(t.writes(), t.file(), t.field("url")), func(subject string) bool {
		return subject != "" && (match.Match(subject, pattern) || match.Match("/"+subject, "*/"+path.Clean(pattern)))
	})
}
