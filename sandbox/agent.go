package sandbox

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/proc"
	"ralph/sandbox/internal/link"
	"ralph/sandbox/internal/twin"
)

// A ralph process inside the container starts the agent and reads the agent's output. The host trusts that process no
// more than it trusts the agent. So a claim that comes from the container is only a request that the host judge the
// work.

// agentMessage is one line of the container's report about an agent. Exactly one field is set.
type agentMessage struct {
	Event  *agent.Event  `json:"event,omitempty"`
	Result *agent.Result `json:"result,omitempty"`
}

// maxAgentMessage is the greatest length, in bytes, of the line that holds one agentMessage.
const maxAgentMessage = 16 << 20

// serveAgent runs an agent inside the container, and reports to the host on stdout. The agent's own output is written
// to the writer `raw`.
func serveAgent(ctx context.Context, stdin io.Reader, stdout, raw io.Writer) error {
	var request agent.Request
	if err := gob.NewDecoder(stdin).Decode(&request); err != nil {
		return err
	}
	out := json.NewEncoder(stdout)
	request.Raw = raw
	request.OnEvent = func(event agent.Event) { _ = out.Encode(agentMessage{Event: &event}) }
	return out.Encode(agentMessage{Result: new(agent.Run(ctx, request))})
}

// agentCaller holds what is needed to run agents in one container: the variables that log them in, and the server that
// runs their ralph commands on the host.
type agentCaller struct {
	credentials []string
	tools       *toolServer
}

func newAgentCaller(ctx context.Context, b *box) (*agentCaller, error) {
	credentials, missing, err := b.session.credentials(ctx)
	if err != nil {
		return nil, err
	}
	for _, backend := range missing {
		b.run.sandbox.user.note(
			"%s has no credentials in the sandbox: set %s, or run `ralph sandbox login --backend %s`",
			backend.Title, backend.Credentials()[0], backend.Name)
	}
	tools, err := serveTools(b)
	return &agentCaller{credentials, tools}, err
}

// overtime is how long the host waits after an agent's time limit before it stops the agent itself. The ralph in the
// container should have stopped the agent by then.
const overtime = time.Minute

// callAgent runs an agent in the container. An error is the container's fault, and not the agent's.
func (b *box) callAgent(ctx context.Context, request agent.Request) (result agent.Result, err error) {
	if b.agents == nil {
		if b.agents, err = newAgentCaller(ctx, b); err != nil {
			return result, err
		}
	}
	inside, err := b.translate(ctx, request)
	if err != nil {
		return result, err
	}
	var input bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(inside); err != nil {
		return result, err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	if request.Timeout > 0 {
		defer time.AfterFunc(request.Timeout+overtime, stop).Stop()
	}
	defer b.agents.tools.admit(running, request.Env)()

	var isCapped atomic.Bool
	stopMeter := b.session.meter(request.Budget, func() {
		isCapped.Store(true)
		stop()
	})
	result, err = b.exchange(running, &input, request)
	result.Usage = atLeast(result.Usage, stopMeter(context.WithoutCancel(ctx)))
	b.run.noteTraffic()
	switch {
	case result.Ending.Kind == loop.Finished, ctx.Err() != nil:
	case isCapped.Load():
		result.Ending = loop.Ending{Kind: loop.Capped, Detail: "the limit of tokens is reached"}
	case running.Err() != nil:
		result.Ending = loop.Ending{Kind: loop.Stalled, Detail: "it ran past the time limit of an iteration"}
	}
	return result, err
}

// atLeast returns `reported`, which is the usage that the container has reported. If the proxy has counted more tokens
// in total, the token counts from `counted` replace the reported ones.
func atLeast(reported, counted loop.Usage) loop.Usage {
	if counted.Tokens() > reported.Tokens() {
		reported.Input, reported.Output = counted.Input, counted.Output
		reported.CacheRead, reported.CacheWrite = counted.CacheRead, counted.CacheWrite
	}
	return reported
}

// exchange sends a request to the ralph in the container, passes on its events, and returns its result.
func (b *box) exchange(ctx context.Context, input io.Reader, request agent.Request) (result agent.Result, err error) {
	var exit proc.Exit
	var runErr error
	var answer *agent.Result
	readErr := twin.Pipe(func(messages io.Writer) error {
		exit, runErr = b.exec(ctx, proc.Command{
			Argv: b.inside(agentCommand), Env: b.agents.credentials,
			Stdin: input, Stdout: messages, Stderr: neverFails{cmp.Or(request.Raw, io.Discard)},
		})
		return nil
	}, func(messages io.Reader) (err error) {
		answer, err = readAgent(messages, request.OnEvent)
		return err
	})
	switch {
	case errors.Is(runErr, link.ErrBroken):
		return result, runErr
	case answer != nil:
		result = *answer
	case ctx.Err() != nil:
		result.Ending.Kind = loop.Aborted
	default:
		why := cmp.Or(readErr, runErr, fmt.Errorf("exit code %d", exit.Code))
		result.Ending = loop.Ending{Kind: loop.Crashed, ExitCode: exit.Code}
		result.Ending.Detail = "ralph in the sandbox gave no result: " + why.Error()
	}
	return result, nil
}

type neverFails struct{ io.Writer }

func (w neverFails) Write(data []byte) (int, error) {
	_, _ = w.Writer.Write(data)
	return len(data), nil
}

// readAgent reads the container's messages about an agent. It calls onEvent, if that is not nil, with each event, and
// returns the agent's result. The result is nil if the container sent none.
func readAgent(messages io.Reader, onEvent func(agent.Event)) (result *agent.Result, err error) {
	lines := bufio.NewScanner(messages)
	lines.Buffer(nil, maxAgentMessage)
	for lines.Scan() {
		var message agentMessage
		if err := json.Unmarshal(lines.Bytes(), &message); err != nil {
			return nil, err
		}
		if message.Event != nil && onEvent != nil {
			onEvent(*message.Event)
		}
		if message.Result != nil && !isPlausible(*message.Result) {
			return nil, errors.New("no agent ends in such a way")
		}
		result = cmp.Or(message.Result, result)
	}
	return result, lines.Err()
}

// maxTools limits two lists in an agent's result: the tools that the agent used, and the tool calls that were denied.
const maxTools = 1000

// isPlausible reports whether a result could be real. It rejects negative or huge spending, and oversized lists.
func isPlausible(result agent.Result) bool {
	u := result.Usage
	counts := []int64{u.Input, u.CacheRead, u.CacheWrite, u.Output, int64(u.Turns), result.Costliest.Tokens}
	kinds := []loop.EndingKind{
		loop.Finished, loop.Capped, loop.Limited, loop.Outage, loop.Denied,
		loop.Overflow, loop.Stalled, loop.Crashed, loop.Aborted,
	}
	hasLongName := func(tool loop.ToolCount) bool { return len(tool.Name) > loop.MaxMessage }
	return min(u.Cost(), result.Costliest.CostUSD) >= 0 && max(u.Cost(), result.Costliest.CostUSD) < math.MaxInt32 &&
		slices.Min(counts) >= 0 && slices.Max(counts) < 1<<40 &&
		slices.Contains(kinds, result.Ending.Kind) && len(result.Ending.Fix) <= loop.MaxMessage &&
		len(result.Tools) <= maxTools && len(result.Denials) <= maxTools &&
		!slices.ContainsFunc(result.Tools, hasLongName)
}

// translate returns a copy of the request in which the host's paths and programs are replaced by those in the
// container.
func (b *box) translate(ctx context.Context, request agent.Request) (agent.Request, error) {
	s, err := b.run.loop.State()
	if err != nil {
		return request, err
	}
	needs, socket := b.run.needs, b.agents.tools.socket
	request.Dir, request.Raw, request.OnEvent = path.Join(b.workspace(), request.Dir), nil, nil
	request.Env = append(slices.Clone(request.Env), LinkVariable+"="+socket)
	if needs.AgentEnv != nil {
		request.Env = append(request.Env, needs.AgentEnv(s)...)
	}
	paths := map[string]string{
		needs.Executable: b.session.instance.Binary, s.Project: b.workspace(), b.run.loop.Project.Root: b.workspace(),
	}
	translated := func(words []string) []string {
		words = slices.Clone(words)
		for i, word := range words {
			words[i] = cmp.Or(paths[word], word)
		}
		return words
	}
	request.PreTool, request.MCPServers = translated(request.PreTool), slices.Clone(request.MCPServers)
	for i, server := range request.MCPServers {
		if server.Command == needs.Executable {
			server.Command, server.Args = paths[server.Command], translated(server.Args)
			server.Env = maps.Clone(server.Env)
			server.Env[LinkVariable] = socket
			delete(server.Env, "RALPH_STATE_DIR")
			request.MCPServers[i] = server
		}
	}
	request.Prompt, err = b.withLogs(ctx, request.Prompt)
	return request, err
}

// withLogs copies the log files that a prompt names into the container, and returns the prompt with their new paths.
func (b *box) withLogs(ctx context.Context, prompt string) (string, error) {
	runs, err := b.run.loop.Runs.Dir()
	if err != nil {
		// This error is ignored. Without the loop's log folder, there are no log files to copy into the container.
		return prompt, nil
	}
	defer func() { _ = runs.Close() }()
	hostDir, dir := filepath.Clean(runs.Name()), path.Join(b.session.instance.StateDir, "logs")
	mentions := regexp.MustCompile(regexp.QuoteMeta(hostDir) + `/([\w.-]+\.(?:log|md|diff|patch))`)
	for _, mention := range mentions.FindAllStringSubmatch(prompt, maxLogs) {
		file, err := runs.Open(mention[1])
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return prompt, err
		}
		err = b.chore(ctx, file, nil, "/bin/sh", "-ec", `mkdir -p "$1"; cat >"$1/$2"`, "ralph", dir, mention[1])
		_ = file.Close()
		if errors.Is(err, link.ErrBroken) {
			return prompt, err
		}
	}
	return strings.ReplaceAll(prompt, hostDir+"/", dir+"/"), nil
}

// maxLogs is the most log files that are copied for one prompt.
const maxLogs = 20
