// Package gate runs the commands that must pass, finds those that a project
// already has, and works out which of its files they rest on.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/testrun"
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
	// Files is the folder Dir, in which the gate may write JUnit XML. If it is nil, only the output is read.
	Files fs.FS
	// Text is the gate's whole text, as [Text] gives it. If it is empty, no runner is asked to name its tests.
	Text string
}

// Run is [RunWithReport] without the report.
func Run(ctx context.Context, gate loop.Gate, opts Options) loop.GateResult {
	result, _ := RunWithReport(ctx, gate, opts)
	return result
}

// RunWithReport runs a gate, for 30 minutes at most unless it has a time-out of its own.
// A gate that could not start or was cut short is red, whatever it exits with.
func RunWithReport(ctx context.Context, gate loop.Gate, opts Options) (loop.GateResult, testrun.Report) {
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
	report := out.tests.Report()
	result.Tests = report.Ran
	if !result.Passed {
		result.Output = out.excerpt()
	}
	return result, report
}
