package agent

import (
	"cmp"
	"context"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/tail"
)

// probeTimeout is longer than a CLI takes to unpack itself at its first start.
const probeTimeout = 20 * time.Second

// Probe reports a CLI that is installed and yet cannot start, by asking it for its version. It calls no model, and
// never runs a command of the user's. A CLI that is merely slow passes.
func Probe(ctx context.Context, a loop.Agent) error {
	b, err := Lookup(a.Backend)
	if err != nil || a.Backend == loop.BackendCommand {
		return err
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
	words := cmp.Or(loop.Headline(stderr.String()), "it gives no reason")
	return loop.Problemf("%s does not start: %s", b.Title, words).
		Fix("run `%s` to see why, or %s", strings.Join(argv, " "), b.InstallHint())
}
