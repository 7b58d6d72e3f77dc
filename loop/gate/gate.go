// Package gate runs gates, which are the commands that must exit 0 before a task counts as done. It also detects the
// gates that a project already has, and finds the scripts and Makefile or package.json entries that a gate depends on.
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
	// cannotRun is the exit code that a shell gives for a command that could not start.
	cannotRun = 126
)

// Options say where a gate runs and where its output goes.
type Options struct {
	// Dir is the folder in which the gate runs.
	Dir string
	// Env holds the variables that are added to the gate's environment.
	Env []string
	// Owner is the name with which the gate's processes are marked, so that they can be found and ended if ralph is
	// killed. See [proc.Command.Owner].
	Owner string
	// Inherited returns the environment that Env is added to. The default is [os.Environ].
	Inherited func() []string
	// Run starts the gate's shell. The default is [proc.Run].
	Run func(context.Context, proc.Command) (proc.Exit, error)
	// Log receives the gate's whole output, and may be nil. An error in writing the log does not fail the gate.
	Log io.Writer
	// OutputChars limits the size of the result's Output. The default is 5000.
	OutputChars int
	// KeepsOutput makes [Run] fill in the result's Output even if the gate passes.
	KeepsOutput bool
	// Files gives access to the folder Dir, where the gate may write JUnit reports. If Files is nil, none are read.
	Files fs.FS
	// Text is the gate's command together with the scripts that it runs, as the function [Text] returns it. It shows
	// which test runners the gate uses. If it is empty, ralph does not ask the test runners to print their tests'
	// names.
	Text string
}

// Run runs a gate, and returns its result and what its test runners have reported. A gate with no time-out of its own
// is stopped after 30 minutes. A gate that could not start or was stopped has failed, whatever its exit code.
func Run(ctx context.Context, gate loop.Gate, opts Options) (loop.GateResult, testrun.Report) {
	if opts.Run == nil {
		opts.Run = proc.Run
	}
	if opts.Inherited == nil {
		opts.Inherited = os.Environ
	}

	addedEnv := testrun.Env(opts.Text, slices.Concat(opts.Inherited(), opts.Env))
	result, report, refused := runOnce(ctx, gate, opts, addedEnv)
	if refused && !result.Passed && len(addedEnv) > 0 {
		// A program has rejected a flag in the environment variables that ralph added. The gate may have failed for
		// that reason alone, so it runs again without those variables.
		result, report, _ = runOnce(ctx, gate, opts, nil)
	}
	return result, report
}

// runOnce runs a gate with the extra variables in addedEnv, which make its test runners print their tests' names. The
// result `refused` is true if a program has rejected a flag in those variables.
func runOnce(
	ctx context.Context, gate loop.Gate, opts Options, addedEnv []string,
) (result loop.GateResult, report testrun.Report, refused bool) {
	timeout := cmp.Or(gate.Timeout, defaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	started := time.Now()
	tests := testrun.NewReader(testrun.Gate{
		Dirs:     absolutePaths(opts.Dir),
		Files:    opts.Files,
		Text:     opts.Text,
		Started:  started,
		AddedEnv: addedEnv,
	})
	out := &output{log: opts.Log, limit: cmp.Or(max(opts.OutputChars, 0), defaultOutputChars), tests: tests}
	exit, err := opts.Run(limited, proc.Command{
		Argv:   proc.Shell(gate.Command),
		Dir:    opts.Dir,
		Env:    slices.Concat(opts.Env, addedEnv),
		Owner:  opts.Owner,
		Stdout: out,
		Stderr: out,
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
		out.addRemark(fmt.Sprintf("\nralph: the gate was stopped after %s\n", loop.Duration(timeout)))
	case err != nil:
		result.ExitCode = cannotRun
		out.addRemark(fmt.Sprintf("ralph: the gate could not start: %v\n", err))
	}

	if err != nil || exit.Stopped {
		// The gate was stopped or could not start, so some of its tests may never have run. The report's list of tests
		// is therefore marked as incomplete.
		report.NamesPasses, report.NamesFailures = false, false
	}
	result.Tests = report.Ran
	if !result.Passed || opts.KeepsOutput {
		result.Output = out.excerpt()
	}
	return result, report, out.refused
}

// absolutePaths returns a folder's absolute path, both with and without its symbolic links resolved. The longer path
// comes first, because one may contain the other: on macOS, /tmp/x resolves to /private/tmp/x.
func absolutePaths(dir string) []string {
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
