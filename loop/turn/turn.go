// Package turn makes one call of an agent: it writes the prompt, runs the agent in a workspace, keeps its logs, and
// records what it spent and how it ended.
package turn

import (
	"cmp"
	"context"
	"io"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/secret"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Caller calls the agents of one loop.
type Caller struct {
	Loop *store.Loop
	// OnAgent, which may be nil, is called with each event that an agent reports. The agent waits until OnAgent
	// returns.
	OnAgent func(worker int, event agent.Event)
	// PreTool, which may be nil, returns the command line of the hook that a backend runs before each tool call.
	PreTool func(backend string) []string
}

// Request returns a request for a worker's agent, with the parameter `text` as its prompt. It fills in only the fields
// that depend on the loop and the task.
func Request(s loop.State, t loop.Turn, task loop.Task, text string) agent.Request {
	c := s.Contract
	request := agent.Request{Agent: c.Agents[t.Agent], Prompt: text, Permissions: c.Permissions, Budget: t.Budget}
	for _, gate := range c.Gates {
		request.Gates = append(request.Gates, gate.Command)
	}
	request.Gates = append(request.Gates, task.Verify...)
	for _, result := range s.Gates {
		request.GateTime = max(request.GateTime, result.Wall)
	}
	// The model that a task names is used only for the preferred agent, because a fallback agent would not know that
	// model.
	if t.Agent == 0 {
		request.Agent.Model = cmp.Or(task.Model, request.Agent.Model)
	}
	return request
}

// Call runs an agent in a workspace, and returns the record of the run and the agent's final message. It does not write
// the run to the journal. Call itself fills in the fields of the request that are the same for every role, such as the
// folder and the timeouts.
func (c Caller) Call(
	ctx context.Context, s loop.State, ws workspace.Workspace, t loop.Turn, role loop.Role, request agent.Request,
) (loop.Run, string) {
	l := c.Loop
	request.Dir, request.Env, request.Owner = s.Contract.Goal.Dir, s.Env(t, role), l.ID
	request.Stall, request.Timeout = s.Contract.Limits.Stall, s.Contract.Limits.IterationTimeout
	if c.OnAgent != nil {
		var keys secret.KeyMasker
		request.OnEvent = func(event agent.Event) {
			if event.Kind == agent.EventText {
				event.Text = keys.Mask(event.Text)
			}
			c.OnAgent(t.Worker, store.Masked(l.Project, withShortPaths(event, string(ws.Files()))))
		}
	}
	if c.PreTool != nil {
		request.PreTool = c.PreTool(request.Agent.Backend)
	}
	c.SavePrompt(t, role, request.Prompt)
	raw := c.outputLog(t, role)
	defer raw.Close()
	request.Raw = raw

	l.Project.Options.Log.Debug().
		Stringer("agent", request.Agent).Str("role", string(role)).Str("dir", string(ws.Files())).
		Int("prompt_bytes", len(request.Prompt)).Float64("budget_usd", request.Budget.CostUSD).Msg("call")
	start := time.Now()
	result := ws.RunAgent(ctx, request)
	// An agent whose container has vanished never reported its spending, so the spending is read from the agent's log.
	// The sandbox's own count is no substitute, because it misses the tokens of an agent that uses a subscription.
	if result.Ending.Kind == loop.Lost && result.Usage.Tokens() == 0 {
		raw.Close()
		result.Usage = c.spentIn(raw, request.Agent)
	}
	result.Ending.Detail = loop.Excerpt(result.Ending.Detail, loop.MaxMessage)
	return loop.Run{
		Worker: t.Worker, Role: role, Agent: t.Agent, Ending: result.Ending,
		Usage: result.Usage, Costliest: result.Costliest, Wall: time.Since(start), Tools: result.Tools,
		Worked: result.Worked, Denied: describe(result.Denials),
	}, result.Message
}

// withShortPaths makes the paths in a tool call's text relative to the workspace, whose folder is `root`. That folder's
// long path would otherwise fill the line on the screen.
func withShortPaths(event agent.Event, root string) agent.Event {
	if event.Kind == agent.EventToolCall {
		event.Text = strings.ReplaceAll(event.Text, root+"/", "")
	}
	return event
}

// describe returns the last few tool calls that the agent was not allowed to make, as text. The last ones matter most,
// because an agent ends its turn soon after the refusal that stops it.
func describe(denials []agent.Denial) []string {
	const few = 3
	var calls []string
	for _, denial := range denials[max(len(denials)-few, 0):] {
		calls = append(calls, denial.String())
	}
	return calls
}

// SavePrompt saves a prompt in the loop's folder in .ralph/runs, and returns the file's path.
func (c Caller) SavePrompt(t loop.Turn, role loop.Role, text string) string {
	return c.Loop.Runs.SaveText(t.Seq, string(role)+"-prompt.md", text)
}

func (c Caller) outputLog(t loop.Turn, role loop.Role) *store.TurnLog {
	return c.Loop.Runs.TurnLog(t.Seq, string(role)+"-output.log")
}

// Record writes an agent's run to the journal. If the way in which the run ended makes ralph wait, as after a rate
// limit, the event also says when the agent may be called again.
func (c Caller) Record(run loop.Run) error {
	_, err := c.Loop.Update(func(s loop.State) ([]loop.Event, error) {
		at := store.Now()
		run.HoldUntil = s.Roster().HoldUntil(run, at)
		return []loop.Event{{At: at, Ran: &run}}, nil
	})
	return err
}

// CutShort returns an event for each agent's run that was in progress when ralph's runner died. Each event records the
// spending that the run's log shows. A run that spent nothing gets no event.
func (c Caller) CutShort(s loop.State) []loop.Event {
	var events []loop.Event
	for worker, w := range s.Workers {
		role, index, calling := w.Calling()
		if !calling || index < 0 || index >= len(s.Contract.Agents) {
			continue
		}
		usage := c.spentIn(c.outputLog(*w.Turn, role), s.Contract.Agents[index])
		if usage.Tokens() > 0 || usage.Cost() > 0 {
			events = append(events, loop.Event{Ran: &loop.Run{
				Worker: worker, Role: role, Agent: index, Ending: loop.Ending{Kind: loop.Aborted}, Usage: usage,
			}})
		}
	}
	return events
}

// spentIn returns the spending that the log of an agent's output shows.
func (c Caller) spentIn(log *store.TurnLog, a loop.Agent) loop.Usage {
	output, err := c.Loop.Runs.Open(log.Name())
	if err != nil {
		return loop.Usage{}
	}
	defer func() { _ = output.Close() }()
	return agent.Spent(a, io.LimitReader(output, store.MaxRunFile))
}

// EnforcesAccess reports whether the agent's backend can really stop an agent with read-only access from writing. If it
// can, any change that appears while such an agent runs must be a person's.
func EnforcesAccess(a loop.Agent) bool { return a.Backend != loop.BackendCommand }
