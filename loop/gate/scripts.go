package gate

import (
	"io/fs"
	"maps"
	"slices"
	"strings"

	"ralph/loop"
)

// Text returns a gate's command, followed by the Makefile or package.json entries and the scripts that it runs.
func Text(fsys fs.FS, gate loop.Gate) string {
	t := trace(fsys, []loop.Gate{gate})
	parts := append([]string{gate.Command}, slices.Sorted(maps.Values(t.definitions))...)
	for _, script := range slices.Sorted(maps.Keys(t.scripts)) {
		parts = append(parts, readText(fsys, script))
	}
	return strings.Join(parts, "\n")
}

// RunsNoCode reports whether a gate and its scripts use only the shell's simplest commands, such as test and echo. The
// result of such a gate can depend only on the files that those commands name.
func RunsNoCode(fsys fs.FS, gate loop.Gate) bool {
	t := trace(fsys, []loop.Gate{gate})
	for _, script := range slices.Sorted(maps.Keys(t.scripts)) {
		t.traceShell(readText(fsys, script), ".")
	}
	simple := []string{
		"true", "false", ":", "test", "[", "echo", "printf", "exit", "set", "sleep", "touch", "mkdir", "date", "pwd",
		"seq",
	}
	return !slices.ContainsFunc(t.programs, func(program string) bool { return !slices.Contains(simple, program) })
}

// noteProgram adds the program that a command runs to the list t.programs. A shell script of the project is not added,
// unless its output is piped or captured.
func (t *tracer) noteProgram(args []string, at location) {
	script := args[0]
	if len(args) > 1 && (script == "sh" || script == "bash") {
		script = args[1]
	}
	if !strings.HasSuffix(script, ".sh") || at.outputExamined || !exists(t.fsys, join(at.dir, script)) {
		t.programs = append(t.programs, args[0])
	}
}

// Scripts returns the project's scripts that the gates run, directly or through make or package.json. It leaves out the
// files that a test runner is given, and programs that look like the code under test, because the agent must be free to
// change those files.
func Scripts(fsys fs.FS, gates []loop.Gate) []string {
	return slices.Sorted(maps.Keys(trace(fsys, gates).scripts))
}

// AllScripts is like [Scripts], but also returns the scripts that those scripts run, at any depth.
//
// It leaves out a nested script that may be the code under test: one that is sourced, or whose output is saved, piped
// or captured. A script with a word such as "test" or "lint" in its path is not taken for the code under test.
func AllScripts(fsys fs.FS, gates []loop.Gate) []string {
	t := trace(fsys, gates)
	t.insideScripts = true
	for followed := map[string]bool{}; len(followed) < len(t.scripts); {
		for _, script := range slices.Sorted(maps.Keys(t.scripts)) {
			if !followed[script] {
				followed[script] = true
				t.traceScript(script)
			}
		}
	}
	return slices.Sorted(maps.Keys(t.scripts))
}
