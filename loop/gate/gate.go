// Package gate runs the commands that must pass, finds those that a project
// already has, and works out which of its files they rest on.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	// Inherited returns the environment that Env is added to. Nil is [os.Environ].
	Inherited func() []string
	// Run starts the gate's shell. Nil is [proc.Run].
	Run func(context.Context, proc.Command) (proc.Exit, error)
	// Log gets the whole output. It may be nil, and its failure is not the gate's.
	Log io.Writer
	// OutputChars bounds the result's Output. Zero is 5000.
	OutputChars int
	// KeepsOutput gives the result its Output even if the gate passes.
	KeepsOutput bool
	// Files is the folder Dir, in which the gate may write JUnit XML. If it is nil, only the output is read.
	Files fs.FS
	// Text is the gate's whole text, as [Text] gives it. If it is empty, no runner is asked to name its tests.
	Text string
}

// Run runs a gate, for 30 minutes at most unless it has a time-out of its own.
// A gate that could not start or was cut short is red, whatever it exits with.
func Run(ctx context.Context, gate loop.Gate, opts Options) (loop.GateResult, testrun.Report) {
	if opts.Run == nil {
		opts.Run = proc.Run
	}
	if opts.Inherited == nil {
		opts.Inherited = os.Environ
	}
	asked := testrun.Env(opts.Text, slices.Concat(opts.Inherited(), opts.Env))
	result, report, refused := run(ctx, gate, opts, asked)
	if refused && !result.Passed && len(asked) > 0 {
		result, report, _ = run(ctx, gate, opts, nil)
	}
	return result, report
}

// run runs a gate once, with the variables that ask its runners to name their tests.
func run(
	ctx context.Context, gate loop.Gate, opts Options, asked []string,
) (result loop.GateResult, report testrun.Report, refused bool) {
	timeout := cmp.Or(gate.Timeout, defaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	started := time.Now()
	out := &output{
		log: opts.Log, limit: cmp.Or(max(opts.OutputChars, 0), defaultOutputChars),
		tests: testrun.NewReader(testrun.Gate{
			Dirs: spellings(opts.Dir), Files: opts.Files, Text: opts.Text, Started: started, Asked: asked,
		}),
	}
	exit, err := opts.Run(limited, proc.Command{
		Argv: proc.Shell(gate.Command), Dir: opts.Dir, Env: slices.Concat(opts.Env, asked), Owner: opts.Owner,
		Stdout: out, Stderr: out,
	})
	result = loop.GateResult{
		Command:  gate.Command,
		Passed:   err == nil && !exit.Stopped && exit.Code == 0,
		ExitCode: exit.Code,
		TimedOut: (err != nil || exit.Stopped) && limited.Err() != nil && ctx.Err() == nil,
		Wall:     time.Since(started),
	}
	report = out.end()
	switch {
	case result.TimedOut:
		out.remark(fmt.Sprintf("\nralph: the gate was stopped after %s\n", loop.Duration(timeout)))
	case err != nil:
		result.ExitCode = cannotRun
		out.remark(fmt.Sprintf("ralph: the gate could not start: %v\n", err))
	}
	if err != nil || exit.Stopped {
		// The runners that were still to come have said nothing.
		report.NamesPasses, report.NamesFailures = false, false
	}
	result.Tests = report.Ran
	if !result.Passed || opts.KeepsOutput {
		result.Output = out.excerpt()
	}
	return result, report, out.refused
}

// spellings returns the absolute paths of a folder, with and without its links. The longer comes
// first, since on macOS it ends with the other.
func spellings(dir string) []string {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil
	}
	resolved, err := filepath.EvalSymlinks(abs)
	if err != nil || resolved == abs {
		return []string{abs}
	}
	if len(resolved) > len(abs) {
		return []string{resolved, abs}
	}
	return []string{abs, resolved}
}
