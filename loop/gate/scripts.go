package gate

import (
	"io/fs"
	"maps"
	"slices"
	"strings"

	"ralph/loop"
)

// Text returns a gate's command, followed by the scripts and the make or package.json entries that it runs.
func Text(fsys fs.FS, gate loop.Gate) string {
	t := trace(fsys, []loop.Gate{gate})
	parts := append([]string{gate.Command}, slices.Sorted(maps.Values(t.definitions))...)
	for _, script := range slices.Sorted(maps.Keys(t.scripts)) {
		parts = append(parts, read(fsys, script))
	}
	return strings.Join(parts, "\n")
}

// RunsNoCode reports whether a gate, with its scripts, uses nothing but the shell's simplest commands.
// Such a gate can reach only the paths that its own text names.
func RunsNoCode(fsys fs.FS, gate loop.Gate) bool {
	t := trace(fsys, []loop.Gate{gate})
	for _, script := range slices.Sorted(maps.Keys(t.scripts)) {
		t.shell(read(fsys, script), ".")
	}
	simple := []string{
		"true", "false", ":", "test", "[", "echo", "printf", "exit", "set", "sleep", "touch", "mkdir", "date", "pwd", "seq",
	}
	return !slices.ContainsFunc(t.programs, func(program string) bool { return !slices.Contains(simple, program) })
}

func (t *tracer) noteProgram(args []string, at place) {
	script := args[0]
	if len(args) > 1 && (script == "sh" || script == "bash") {
		script = args[1]
	}
	if !strings.HasSuffix(script, ".sh") || at.examined || !exists(t.fsys, join(at.dir, script)) {
		t.programs = append(t.programs, args[0])
	}
}
