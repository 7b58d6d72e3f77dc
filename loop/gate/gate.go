// Package gate runs the commands that must pass, finds those that a project
// already has, and works out which of its files they rest on.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

const (
	defaultTimeout     = 30 * time.Minute
	defaultOutputChars = 5000
	// cannotRun is a shell's exit code for a command that could not start.
	cannotRun = 126
)

// Options say where a gate runs and where its output goes.
type Options struct {
	Dir string
	// Env and Owner are as in [proc.Command].
	Env   []string
	Owner string
	// Run starts the gate's shell. Nil is [proc.Run].
	Run func(context.Context, proc.Command) (proc.Exit, error)
	// Log gets the whole output. It may be nil, and its failure is not the gate's.
	Log io.Writer
	// OutputChars bounds the result's Output. Zero is 5000.
	OutputChars int
}

// Run runs a gate, for 30 minutes at most unless it has a time-out of its own.
// A gate that could not start or was cut short is red, whatever it exits with.
func Run(ctx context.Context, gate loop.Gate, opts Options) loop.GateResult {
	timeout := cmp.Or(gate.Timeout, defaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	out := &output{log: opts.Log, limit: cmp.Or(max(opts.OutputChars, 0), defaultOutputChars)}
	started := time.Now()
	if opts.Run == nil {
		opts.Run = proc.Run
	}
	exit, err := opts.Run(limited, proc.Command{
		Argv: proc.Shell(gate.Command), Dir: opts.Dir, Env: opts.Env, Owner: opts.Owner, Stdout: out, Stderr: out,
	})
	result := loop.GateResult{
		Command:  gate.Command,
		Passed:   err == nil && !exit.Stopped && exit.Code == 0,
		ExitCode: exit.Code,
		TimedOut: (err != nil || exit.Stopped) && limited.Err() != nil && ctx.Err() == nil,
		Wall:     time.Since(started),
	}
	switch {
	case result.TimedOut:
		_, _ = fmt.Fprintf(out, "\nralph: the gate was stopped after %s\n", loop.Duration(timeout))
	case err != nil:
		result.ExitCode = cannotRun
		_, _ = fmt.Fprintf(out, "ralph: the gate could not start: %v\n", err)
	}
	out.flush()
	result.Tests = out.tests.total()
	if !result.Passed {
		result.Output = out.excerpt()
	}
	return result
}
