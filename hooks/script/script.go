// Package script runs the user's lifecycle scripts. A script is a command in the [hooks] section of the settings, or a
// file .github/hooks/NAME.sh. Text from the loop reaches a script only in variables, never as shell source.
package script

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/tail"
	"ralph/loop/workspace"
)

// hook is a moment in a loop at which one of the user's scripts can run, such as before an iteration.
type hook string

const (
	preIteration  hook = "pre-iteration"
	postIteration hook = "post-iteration"
	preTool       hook = "pre-tool"
	onCompletion  hook = "on-completion"
	onNetworkWait hook = "on-network-wait"
	onBlocked     hook = "on-blocked"
	onExit        hook = "on-exit"
)

func (h hook) file() string { return ".github/hooks/" + string(h) + ".sh" }

// Options say where the scripts run, and where their output and failures go.
type Options struct {
	// Dir is the project's root, in which every script runs.
	Dir   string
	Hooks config.Hooks
	// ExitCode returns ralph's own exit code for a loop's ending. Only [Scripts.Observer] needs it.
	ExitCode func(loop.Status) int
	// Enter, if set, returns the [workspace.Runner] in which a worker's script runs, such as the worker's container.
	// The function `release` is called when the script has ended. If Enter is nil, the scripts run on this machine.
	Enter func(ctx context.Context, worker int) (runner workspace.Runner, release func(), err error)
	// Log gets the scripts' output, and Warn is told of each failure. Either may be nil.
	Log  io.Writer
	Warn func(text string)
}

// Scripts are a project's lifecycle scripts.
type Scripts struct {
	options Options
	argv    map[hook][]string

	// mu makes the observer run its scripts one at a time, and guards agentExits.
	mu sync.Mutex
	// agentExits holds the exit code of each worker's latest agent.
	agentExits map[int]int
}

func commands(h config.Hooks) map[hook]string {
	return map[hook]string{
		preIteration: h.PreIteration, postIteration: h.PostIteration, preTool: h.PreTool,
		onCompletion: h.OnCompletion, onNetworkWait: h.OnNetworkWait, onBlocked: h.OnBlocked, onExit: h.OnExit,
	}
}

// New finds the project's scripts. It looks for them only once, so the returned Scripts never runs a file that an agent
// adds later. A command in the settings takes the place of the script file for the same hook.
func New(options Options) *Scripts {
	s := &Scripts{options: options, argv: map[hook][]string{}, agentExits: map[int]int{}}
	for h, command := range commands(options.Hooks) {
		if command != "" {
			s.argv[h] = proc.Shell(command)
		} else if argv, ok := interpreterOf(filepath.Join(options.Dir, h.file())); ok {
			s.argv[h] = append(argv, h.file())
		}
	}
	return s
}

// interpreterOf returns the interpreter of the script at path, and reports whether the script exists. The interpreter
// is read from the #! line, so that the script runs even if a checkout has lost its executable bit.
func interpreterOf(path string) ([]string, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		first, _, _ := bufio.NewReader(file).ReadLine()
		if line, ok := strings.CutPrefix(string(first), "#!"); ok && strings.TrimSpace(line) != "" {
			return strings.Fields(line), true
		}
	}
	return []string{"/bin/sh"}, true
}

// run runs the user's script for the hook h, if the project has one, and returns the end of the script's output.
func (s *Scripts) run(ctx context.Context, h hook, worker int, c proc.Command) (*tail.Buffer, error) {
	output := new(tail.Buffer)
	if s.argv[h] == nil {
		return output, nil
	}
	var runner workspace.Runner = workspace.Local{Folder: folder.Folder(s.options.Dir)}
	if s.options.Enter != nil {
		entered, release, err := s.options.Enter(ctx, worker)
		if err != nil {
			return output, fmt.Errorf("the %s script could not run: %w", h, err)
		}
		defer release()
		runner = entered
	}

	c.Argv = s.argv[h]
	c.Grace = time.Second
	c.Stdout = output
	if s.options.Log != nil {
		c.Stdout = io.MultiWriter(output, s.options.Log)
	}
	c.Stderr = c.Stdout
	for i, entry := range c.Env {
		c.Env[i] = strings.ReplaceAll(entry, "\x00", "") // A variable cannot hold a zero byte.
	}

	ctx, cancel := context.WithTimeout(ctx, s.options.Hooks.Timeout)
	defer cancel()
	exit, err := runner.Run(ctx, c)
	switch {
	case err != nil:
		err = fmt.Errorf("the %s script could not run: %w", h, err)
	case exit.Stopped:
		err = loop.Problemf("the %s script was stopped", h).
			Fix("hooks.timeout allows it %s", loop.Duration(s.options.Hooks.Timeout))
	case exit.Code != 0:
		err = fmt.Errorf("the %s script exited with code %d", h, exit.Code)
	}
	return output, err
}

// maxToolArgs limits the size, in bytes, of a tool call's arguments that the pre-tool script can check. The script gets
// them in one environment variable, and Linux allows 128 KiB for that.
const maxToolArgs = 120 << 10

// HasPreTool reports whether the project has a pre-tool script.
func (s *Scripts) HasPreTool() bool { return s.argv[preTool] != nil }

// PreTool asks the pre-tool script about a tool call, whose arguments are JSON. If there is no script, the call is
// allowed. The call is denied if the script fails or hangs, or if the arguments are too long to give to the script. The
// result `why` tells the agent the reason. The script also gets the variables in `env`. A caller passes the loop's
// variables there if they are not in this process's environment.
func (s *Scripts) PreTool(ctx context.Context, tool, args string, env ...string) (allowed bool, why string) {
	if s.HasPreTool() && len(args) > maxToolArgs {
		return false, fmt.Sprintf("The pre-tool script can check calls of up to %d KiB. "+
			"Split this one into smaller calls.", maxToolArgs>>10)
	}
	output, err := s.run(ctx, preTool, 0, proc.Command{
		Env:   append(slices.Clone(env), "RALPH_TOOL_NAME="+tool, "RALPH_TOOL_ARGS="+args),
		Stdin: strings.NewReader(args),
	})
	if err != nil {
		return false, "Denied: " + withOutput(err, output.String())
	}
	return true, ""
}

// withOutput returns the text of a script's error, followed by what the script printed.
func withOutput(err error, output string) string {
	if output == "" {
		return err.Error()
	}
	return err.Error() + ": " + output
}
