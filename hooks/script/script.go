// Package script runs the user's lifecycle scripts, from [hooks] or
// .github/hooks/NAME.sh. Text reaches them in variables, never as shell source.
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

// hook is a moment at which a script runs.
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

// Options say where scripts run and who hears of them.
type Options struct {
	// Dir is the project's root, in which every script runs.
	Dir   string
	Hooks config.Hooks
	// ExitCode gives ralph's own exit code for a loop's ending. Only [Scripts.Observer] needs it.
	ExitCode func(loop.Status) int
	// Enter, if set, returns what runs a worker's scripts in place of this machine, and what to call afterwards.
	Enter func(ctx context.Context, worker int) (runner workspace.Runner, release func(), err error)
	// Log gets the scripts' output, and Warn each failure. Either may be nil.
	Log  io.Writer
	Warn func(text string)
}

// Scripts are a project's lifecycle scripts.
type Scripts struct {
	options Options
	argv    map[hook][]string

	// mu runs the observer's scripts one at a time.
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

// New finds the scripts, once: a file that an agent adds later is never run.
// A command in [hooks] takes the place of the file of its name.
func New(options Options) *Scripts {
	s := &Scripts{options: options, argv: map[hook][]string{}, agentExits: map[int]int{}}
	for h, command := range commands(options.Hooks) {
		if command != "" {
			s.argv[h] = proc.Shell(command)
		} else if argv, ok := interpret(filepath.Join(options.Dir, h.file())); ok {
			s.argv[h] = append(argv, h.file())
		}
	}
	return s
}

// interpret returns the interpreter of the script at path, if there is such a
// file. Going by its #! line spares it the executable bit, which a checkout may lack.
func interpret(path string) ([]string, bool) {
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

// run runs the script of h, if there is one, and returns the end of its output.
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
	ctx, cancel := context.WithTimeout(ctx, s.options.Hooks.Timeout)
	defer cancel()
	c.Argv, c.Stdout, c.Grace = s.argv[h], output, time.Second
	if s.options.Log != nil {
		c.Stdout = io.MultiWriter(output, s.options.Log)
	}
	c.Stderr = c.Stdout
	for i, entry := range c.Env {
		c.Env[i] = strings.ReplaceAll(entry, "\x00", "") // No variable can hold one.
	}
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

// maxToolArgs is what fits in one variable on Linux, with room to spare.
const maxToolArgs = 120 << 10

// HasPreTool reports whether tool calls have a script to pass.
func (s *Scripts) HasPreTool() bool { return s.argv[preTool] != nil }

// PreTool asks the pre-tool script about a call, whose args are JSON. A script
// that fails, hangs or cannot see the whole call denies it; why is for the agent.
// The script gets env too, which is needed where this process lacks the loop's variables.
func (s *Scripts) PreTool(ctx context.Context, tool, args string, env ...string) (allowed bool, why string) {
	if s.HasPreTool() && len(args) > maxToolArgs {
		return false, fmt.Sprintf("The pre-tool script can check calls of up to %d KiB. Split this one into smaller calls.", maxToolArgs>>10)
	}
	output, err := s.run(ctx, preTool, 0, proc.Command{
		Env: append(slices.Clone(env), "RALPH_TOOL_NAME="+tool, "RALPH_TOOL_ARGS="+args), Stdin: strings.NewReader(args),
	})
	if err != nil {
		return false, "Denied: " + saying(err, output.String())
	}
	return true, ""
}

func saying(err error, words string) string {
	if words == "" {
		return err.Error()
	}
	return err.Error() + ": " + words
}
