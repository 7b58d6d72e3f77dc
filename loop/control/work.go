package control

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/prompt"
)

// Equipment is what a spawned agent gets beside its prompt.
type Equipment struct {
	MCPServers []agent.MCPServer
	// PreTool is the argv of the hook that is asked before each tool call.
	PreTool []string
}

// Work has an agent take a turn that has begun, and records how it ended. The next Step judges it.
func (l *Loop) Work(ctx context.Context, turn loop.Turn, equipment Equipment) error {
	s, err := l.State()
	if err != nil {
		return err
	}
	return l.atBench(ctx, s, turn.Worker, func(b bench) error {
		task, text, err := l.prompt(ctx, s, turn)
		if err != nil {
			return err
		}
		request := workerRequest(s.Contract, turn, task, text)
		request.MCPServers, request.PreTool = equipment.MCPServers, equipment.PreTool
		run, message := l.call(ctx, s, b, turn, turn.Role(), request)
		if kind := run.Ending.Kind; (kind == loop.Stalled || kind == loop.Crashed) && !b.isolated {
			l.clearDebris(ctx, s, time.Now())
		}
		return l.heard(s, b, run, message, text, task)
	})
}

// workerRequest is the part of a turn's request that its contract and task decide.
func workerRequest(c loop.Contract, turn loop.Turn, task loop.Task, text string) agent.Request {
	request := agent.Request{Agent: c.Agents[turn.Agent], Prompt: text, Permissions: c.Permissions, Budget: turn.Budget}
	for _, gate := range c.Gates {
		request.Gates = append(request.Gates, gate.Command)
	}
	request.Gates = append(request.Gates, task.Verify...)
	if turn.Agent == 0 { // a task's model is not one that a fallback would know
		request.Agent.Model = cmp.Or(task.Model, request.Agent.Model)
	}
	return request
}

// heard records a worker's run with its final message.
func (l *Loop) heard(s loop.State, b bench, run loop.Run, message, text string, task loop.Task) error {
	run.Claimed = run.Claimed || s.Contract.PromiseFor(task).ClaimedIn(message, text)
	run.Message = loop.Account(message, text)
	var err error
	if s.Contract.Goal.Preset == loop.PresetReview {
		run.Claimed, err = saveReview(b, message, text)
	}
	// A turn that is given back is not judged, and so would go unguarded.
	if err == nil && run.Ending.Kind != loop.Finished {
		err = l.guard(b, true)
	}
	return errors.Join(err, l.ran(run))
}

// call runs an agent in b. Request needs only what differs between the roles.
func (l *Loop) call(ctx context.Context, s loop.State, b bench, turn loop.Turn, role loop.Role, request agent.Request) (loop.Run, string) {
	request.Dir, request.Env, request.Owner = b.workDir(s), s.Env(turn, role), l.ID
	request.Stall, request.Timeout = s.Contract.Limits.Stall, s.Contract.Limits.IterationTimeout
	if observe := l.project.options.OnAgent; observe != nil {
		request.OnEvent = func(event agent.Event) { observe(turn.Worker, event) }
	}
	l.saveText(turn.Seq, string(role)+"-prompt.md", request.Prompt)
	raw := l.outputLog(turn.Seq, role)
	defer raw.close()
	request.Raw = raw

	l.project.options.Log.Debug().Stringer("agent", request.Agent).Str("role", string(role)).Str("dir", request.Dir).
		Int("prompt_bytes", len(request.Prompt)).Float64("budget_usd", request.Budget.CostUSD).Msg("call")
	start := time.Now()
	result := agent.Run(ctx, request)
	result.Ending.Detail = loop.Excerpt(result.Ending.Detail, loop.MaxMessage)
	return loop.Run{
		Worker: turn.Worker, Role: role, Agent: turn.Agent, Ending: result.Ending,
		Usage: result.Usage, Wall: time.Since(start), Tools: result.Tools,
	}, result.Message
}

func (l *Loop) outputLog(seq int, role loop.Role) *turnLog {
	return l.turnLog(seq, string(role)+"-output.log")
}

// ran records a run, with the wait that its ending calls for.
func (l *Loop) ran(run loop.Run) error {
	_, err := l.update(func(s loop.State) ([]loop.Event, error) {
		at := now()
		run.HoldUntil = s.HoldUntil(run, at)
		return []loop.Event{{At: at, Ran: &run}}, nil
	})
	return err
}

// prompt returns the task of a turn that has begun, and what its agent is told.
func (l *Loop) prompt(ctx context.Context, s loop.State, turn loop.Turn) (loop.Task, string, error) {
	books, err := l.allBooks(s)
	if err != nil {
		return loop.Task{}, "", err
	}
	it, err := l.project.iteration(ctx, s, turn, books)
	return it.Task, it.Text(), err
}

// iteration collects what a turn's prompt is made from.
func (p *Project) iteration(ctx context.Context, s loop.State, turn loop.Turn, books bookkeeping) (prompt.Iteration, error) {
	it := prompt.Iteration{State: s, Turn: turn, Task: s.Task(books.list.Tasks, turn.Task), Progress: string(books.progress)}
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return it, err
	}
	defer func() { _ = root.Close() }()
	it.Rules = readRules(root)
	if it.Guardrails, err = p.guardrails(root, s.Contract.Goal); err != nil {
		p.options.Log.Warn().Err(err).Msg("the prompt has no guardrails")
	}
	if custom := customAgents(s); custom.Dir != "" {
		it.HelperFormat = path.Join(custom.Folder(s.Contract.Permissions.Access), "NAME"+custom.Suffix) + ", " + custom.Format
	}
	it.Material, err = p.presetMaterial(ctx, s)
	return it, err
}

const maxRule = 1 << 20

// readRules joins the files of .ralph-rules.
func readRules(root *os.Root) string {
	var rules []string
	_ = fs.WalkDir(root.FS(), rulesDir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			if text, _ := readText(root, name, maxRule); strings.TrimSpace(text) != "" {
				rules = append(rules, strings.TrimSpace(text))
			}
		}
		return nil
	})
	return strings.Join(rules, "\n\n")
}

// customAgents is where the agent may write specialised agents. It is zero without --auto-agents.
func customAgents(s loop.State) agent.CustomAgents {
	if !s.Contract.Style.AutoAgents || len(s.Contract.Agents) == 0 {
		return agent.CustomAgents{}
	}
	backend, _ := agent.Lookup(s.Contract.Agents[0].Backend)
	return backend.CustomAgents
}

// helpersAmong names the specialised agents that are defined by files.
func helpersAmong(s loop.State, files []string) []string {
	custom := customAgents(s)
	var names []string
	for _, file := range files {
		if name, ok := strings.CutSuffix(path.Base(file), custom.Suffix); ok && (within(file, custom.Dir) || within(file, custom.Folder(s.Contract.Permissions.Access))) {
			names = append(names, loop.Headline(name))
		}
	}
	return names
}
