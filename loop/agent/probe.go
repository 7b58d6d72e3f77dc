package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/tail"
)

// probeTimeout is how long Probe waits. It is longer than a CLI takes to unpack itself at its first start.
const probeTimeout = 20 * time.Second

// Probe asks an installed CLI for its version, and returns an error if the CLI cannot start. It is no error if the CLI
// is only slow. Probe calls no model, and never runs a user's --agent-command. If such a command begins with the path
// of a program, Probe checks only that the file exists. A relative path starts at the folder `dir`.
func Probe(ctx context.Context, a loop.Agent, dir string) error {
	b, err := Lookup(a.Backend)
	if err != nil {
		return err
	}
	if a.Backend == loop.BackendCommand {
		return checkProgramExists(a.Command, dir)
	}

	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var stdout, stderr tail.Buffer
	argv := []string{cmp.Or(a.Command, b.Program), "--version"}
	exit, err := proc.Run(ctx, proc.Command{Argv: argv, Stdout: &stdout, Stderr: &stderr, Grace: time.Second})
	switch {
	case err != nil:
		return loop.Problemf("%s does not start: %v", b.Title, err).Fix("%s", b.InstallHint())
	case exit.Code == 0, exit.Stopped, stdout.String() != "":
		return nil
	}
	reason := cmp.Or(loop.Headline(stderr.String()), "it gives no reason")
	return loop.Problemf("%s does not start: %s", b.Title, reason).
		Fix("run `%s` to see why, or %s", strings.Join(argv, " "), b.InstallHint())
}

// checkProgramExists returns an error if a shell command begins with the literal path of a file that does not exist.
func checkProgramExists(command, dir string) error {
	program, _, _ := strings.Cut(strings.TrimSpace(command), " ")
	if !strings.Contains(program, "/") || strings.ContainsAny(program, "\"'\\$`~=;&|<>(){}*?[\n\t") {
		return nil
	}
	file := program
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return loop.Problemf("the agent command starts with %s, which does not exist", program).
			Fix("correct the command")
	}
	return nil
}
