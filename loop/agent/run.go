package agent

import (
	"context"
	"io"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

// Request is one run of an agent.
type Request struct {
	Agent       loop.Agent
	Permissions loop.Permissions
	Prompt, Dir string
	// Env is added to this process's environment.
	Env []string
	// Owner is the loop's id; see [proc.Sweep].
	Owner string
	// Gates are the shell commands that workspace access lets the agent run.
	Gates []string
	// GateTime is how long the slowest gate takes, if that is known. The agent gets time to run it: see [ShellFor].
	GateTime time.Duration
	Budget   loop.Budget
	// Stall is the longest time without progress; zero is the backend's own.
	// Timeout bounds the whole run; zero is unlimited. Neither counts time asleep.
	Stall, Timeout time.Duration
	// Pause is the first wait before a CLI that could not start is started again. Zero is one second.
	Pause time.Duration
	// MCPServers are attached for this run only, and not at read access.
	MCPServers []MCPServer
	// PreTool is the argv of a hook that is asked before each tool call, in the
	// CLI's own hook format; for pi and OpenCode, in Claude Code's. If it exits
	// with an error, the call is denied.
	PreTool []string
	// Raw gets the CLI's output as it is. An error from it does not harm the run.
	Raw io.Writer
	// OnEvent is called for one event at a time, and not after Run returns.
	OnEvent func(Event)
}

// MCPServer is a server that a command starts, or one at a URL.
type MCPServer struct {
	Name    string
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
	// SSE is set for a URL that speaks the older transport, not streamable HTTP.
	SSE bool
	// Tools, if set, are the only ones that the agent may use. See [Backend.LimitsTools].
	Tools []string
}

// Result is what a run came to.
type Result struct {
	Ending loop.Ending
	// Message is the main agent's final message. It is empty unless the run finished.
	Message string
	Usage   loop.Usage
	// Dearest is as in [loop.Run].
	Dearest loop.Budget
	// Tools is in the order of first use.
	Tools []loop.ToolCount
	// Denials are the calls that the CLI's permissions refused, each once. Codex does not report them.
	Denials []Denial
	// Worked is set if the model answered at all. If it did not, the ending says nothing about the task.
	Worked bool
}

// Run runs the agent once. A CLI that is missing, cannot start or cannot log in is tried a few times before that
// counts as [loop.Denied]. When Run returns, no process of the agent's is left.
func Run(ctx context.Context, req Request) Result {
	if err := Supports(req.Agent, req.Permissions, loop.Limits{}); err != nil {
		return Result{Ending: loop.Ending{Kind: loop.Denied, Detail: err.Error()}}
	}
	b, _ := Lookup(req.Agent.Backend)
	return b.runPatiently(ctx, req)
}

func (b Backend) runOnce(ctx context.Context, req Request) Result {
	l := prepare(b, req)
	defer l.close()
	if l.err != nil {
		return Result{Ending: loop.Ending{Kind: loop.Denied, Detail: "prepare " + b.Title + ": " + l.err.Error()}}
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	t := newTranscript(b, req, stop)
	go t.watch(running, l.Stall, req.Timeout)
	exit, err := proc.Run(running, proc.Command{
		Argv: l.argv, Dir: req.Dir, Env: l.env, Owner: req.Owner,
		Stdin: strings.NewReader(l.Prompt), Stdout: t.stdout(), Stderr: t.stderr(),
	})
	if err != nil {
		return Result{Ending: loop.Ending{Kind: loop.Denied, Detail: err.Error(), Fix: b.missingFix()}}
	}
	if l.finish != nil {
		l.finish(t)
	}
	result := t.result(exit)
	for i, denial := range result.Denials {
		result.Denials[i].Flags = l.flagsFor(b, denial)
	}
	if exit.Stopped && ctx.Err() != nil {
		result.Ending, result.Message = loop.Ending{Kind: loop.Aborted, ExitCode: exit.Code}, ""
	}
	return result
}

// Spent is the usage that a run's output shows, however early that breaks off.
func Spent(a loop.Agent, output io.Reader) loop.Usage {
	b, err := Lookup(a.Backend)
	if err != nil {
		return loop.Usage{}
	}
	t := newTranscript(b, Request{Agent: a}, func() {})
	_, _ = io.Copy(t.stdout(), output)
	return t.result(proc.Exit{Stopped: true}).Usage
}

// Argv returns the command line that Run would use, for display. The temporary files that it names are gone.
func Argv(req Request) ([]string, error) {
	b, err := Lookup(req.Agent.Backend)
	if err != nil {
		return nil, err
	}
	l := prepare(b, req)
	defer l.close()
	return l.argv, l.err
}
