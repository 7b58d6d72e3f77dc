package agent

import (
	"context"
	"io"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

// Request describes one run of an agent.
type Request struct {
	Agent       loop.Agent
	Permissions loop.Permissions
	Prompt, Dir string
	// Env holds NAME=value entries that the agent gets in addition to this process's environment.
	Env []string
	// Owner is the id of the loop. If ralph is killed, [proc.Sweep] finds the agent's processes by this id.
	Owner string
	// Gates are the loop's gate commands, which workspace access lets the agent run.
	Gates []string
	// GateTime is how long the slowest gate takes, or zero if that is unknown. The default for Stall is at least three
	// times GateTime, so that the agent has time to run the gates.
	GateTime time.Duration
	Budget   loop.Budget
	// Stall is how long the agent may go without progress. Zero selects a default for the backend.
	Stall time.Duration
	// Timeout limits the whole run, and zero means no limit. Time that the machine spends asleep counts towards
	// neither Timeout nor Stall.
	Timeout time.Duration
	// Pause is how long ralph first waits before it restarts a CLI that could not start. Zero means one second.
	Pause time.Duration
	// MCPServers are attached to the agent for this run only. They are left out at read access, and if
	// [Backend.AttachesMCP] is false.
	MCPServers []MCPServer
	// PreTool is the command line of a hook that the CLI runs before each tool call, if [Backend.RunsPreTool] is true.
	// The hook's input and output are in the CLI's own hook format, or in Claude Code's if the CLI has none. If the
	// hook exits with an error, the call is denied.
	PreTool []string
	// Raw gets the CLI's standard output, except that a text which the CLI prints in pieces appears only whole. For a
	// CLI that prints plain text, it gets standard error too. An error in writing to Raw does not affect the run.
	Raw io.Writer
	// OnEvent is called for one event at a time, and never after Run has returned.
	OnEvent func(Event)
}

// Result is the outcome of one run of an agent.
type Result struct {
	Ending loop.Ending
	// Message is the main agent's final message. It is empty unless the run finished.
	Message string
	Usage   loop.Usage
	// Costliest holds the highest cost and the most tokens of any single reply of the model. It is zero if the CLI
	// reports its usage only for the whole run.
	Costliest loop.Budget
	// Tools counts the calls of each tool, in the order in which the tools were first used.
	Tools []loop.ToolCount
	// Denials lists each distinct call that the CLI's permissions refused. Codex does not report refusals.
	Denials []Denial
	// Worked reports that the model answered at least once. If the model never answered, the way in which the run ended
	// says nothing about the task.
	Worked bool
}

// Run runs the agent on one prompt. A CLI that is missing, cannot start or cannot log in is tried a few times before
// the run ends as [loop.Denied]. When Run returns, none of the agent's processes is left, except on Windows, where
// ralph cannot find them.
func Run(ctx context.Context, req Request) Result {
	if err := Supports(req.Agent, req.Permissions, loop.Limits{}); err != nil {
		return Result{Ending: loop.Ending{Kind: loop.Denied, Detail: err.Error()}}
	}
	if req.OnEvent != nil {
		events := newEventQueue(req.OnEvent)
		defer events.close()
		req.OnEvent = events.add
	}
	b, _ := Lookup(req.Agent.Backend)
	return b.runWithRestarts(ctx, req)
}

func (b Backend) runOnce(ctx context.Context, req Request) Result {
	l := newLaunch(b, req)
	defer l.close()
	if l.err != nil {
		return Result{Ending: loop.Ending{Kind: loop.Denied, Detail: "prepare " + b.Title + ": " + l.err.Error()}}
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	t := newTranscript(b, req, stop)
	out := newOutput(t)
	go t.watchdog.watch(running, l.Stall, req.Timeout)
	exit, err := proc.Run(running, proc.Command{
		Argv: l.argv, Dir: req.Dir, Env: l.env, Owner: req.Owner,
		Stdin: strings.NewReader(l.Prompt), Stdout: out.stdout(), Stderr: out.stderr(),
	})
	if err != nil {
		return Result{Ending: loop.Ending{Kind: loop.Denied, Detail: err.Error(), Fix: b.missingFix()}}
	}

	if l.afterExit != nil {
		l.afterExit(t)
	}
	result := out.finish(exit)
	for i, denial := range result.Denials {
		result.Denials[i].Flags = l.flagsToAllow(b, denial)
	}
	if exit.Stopped && ctx.Err() != nil {
		result.Ending = loop.Ending{Kind: loop.Aborted, ExitCode: exit.Code}
		result.Message = ""
	}
	return result
}

// Spent reads the saved output of an agent's run, and returns the usage that the output reports. The output may break
// off at any point.
func Spent(a loop.Agent, saved io.Reader) loop.Usage {
	b, err := Lookup(a.Backend)
	if err != nil {
		return loop.Usage{}
	}
	out := newOutput(newTranscript(b, Request{Agent: a}, func() {}))
	_, _ = io.Copy(out.stdout(), saved)
	return out.finish(proc.Exit{Stopped: true}).Usage
}

// Argv returns the command line that Run would use. It is for display only, because the temporary files that it names
// have been deleted.
func Argv(req Request) ([]string, error) {
	b, err := Lookup(req.Agent.Backend)
	if err != nil {
		return nil, err
	}
	l := newLaunch(b, req)
	defer l.close()
	return l.argv, l.err
}
