package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/sandbox/internal/link"
)

// An agent's ralph commands and its MCP server run on the host, which has the loop's state. The host decides which
// commands are allowed, and which turn they belong to.

// LinkVariable is the environment variable that holds the path of a socket in the container. An agent's ralph commands
// reach the host through that socket.
const LinkVariable = "RALPH_LINK"

// toolOutput is one line of the host's answer to a ralph command from a container. It holds some of the command's
// output or, in the last line, the exit code.
type toolOutput struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	Exit   *int   `json:"exit,omitempty"`
}

// IsTool reports whether ralph's arguments name a command that must run on the host, through [CallTool].
func IsTool(args []string) bool {
	return len(args) > 0 && slices.Contains([]string{"mcp", "complete", "guardrail", "status", "tasks"}, args[0]) &&
		!slices.Contains(args, "--help") && !slices.Contains(args, "-h")
}

// CallTool has the host run a ralph command, and returns its exit code.
func CallTool(
	ctx context.Context, socket string, args []string, stdin io.Reader, stdout, stderr io.Writer,
) (int, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return 0, fmt.Errorf("reach ralph outside the sandbox: %w", err)
	}
	defer func() { _ = conn.Close() }()
	if err := json.NewEncoder(conn).Encode(args); err != nil {
		return 0, err
	}
	go func() {
		if args[0] == "mcp" {
			_, _ = io.Copy(conn, stdin)
		}
		_ = conn.(*net.UnixConn).CloseWrite()
	}()
	for answers := json.NewDecoder(conn); ; {
		var output toolOutput
		if err := answers.Decode(&output); err != nil {
			return 0, fmt.Errorf("ralph outside the sandbox did not answer: %w", err)
		}
		_, _ = stdout.Write(output.Stdout)
		_, _ = stderr.Write(output.Stderr)
		if output.Exit != nil {
			return *output.Exit, nil
		}
	}
}

// maxToolCalls bounds the commands that the host runs for one container at a time.
const maxToolCalls = 8

// toolServer runs ralph's commands on the host for the agent in one container.
type toolServer struct {
	run    *Run
	socket string
	slots  chan struct{}

	mu sync.Mutex
	// turn is nil while no agent runs.
	turn *toolTurn
}

// toolTurn is one run of an agent. The host runs that agent's ralph commands with this context and these variables.
type toolTurn struct {
	ctx   context.Context //nolint:containedctx // the calls arrive on goroutines of the link
	env   []string
	calls sync.WaitGroup
}

func serveTools(b *box) (t *toolServer, err error) {
	t = &toolServer{run: b.run, slots: make(chan struct{}, maxToolCalls)}
	t.socket, err = b.session.link.Listen("tools", 0, t.answer)
	return t, err
}

// admit lets the agent that is about to run call ralph's commands on the host. The commands get the variables in env.
// The function `dismiss` refuses further commands, cancels the running ones, and waits for them to end.
func (t *toolServer) admit(ctx context.Context, env []string) (dismiss func()) {
	ctx, end := context.WithCancel(ctx)
	turn := &toolTurn{ctx: ctx, env: env}
	t.setTurn(turn)
	return func() {
		t.setTurn(nil)
		end()
		turn.calls.Wait()
	}
}

func (t *toolServer) setTurn(turn *toolTurn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.turn = turn
}

// join returns the current run of an agent, or nil if no agent is running. If the result is not nil, the caller must
// call its calls.Done when the agent's ralph command has ended.
func (t *toolServer) join() *toolTurn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.turn != nil {
		t.turn.calls.Add(1)
	}
	return t.turn
}

// maxToolArgs bounds a command line, in bytes.
const maxToolArgs = 64 << 10

func (t *toolServer) answer(stream link.Stream) {
	turn := t.join()
	if turn == nil {
		return
	}
	defer turn.calls.Done()
	defer context.AfterFunc(turn.ctx, func() { _ = stream.Close() })()
	out := &toolWriter{to: json.NewEncoder(stream)}
	code, err := t.call(turn, bufio.NewReaderSize(stream, maxToolArgs), out)
	if err != nil {
		code = 2
		out.send(toolOutput{Stderr: []byte("ralph: " + err.Error() + "\n")})
	}
	out.send(toolOutput{Exit: &code})
	// The host waits until the program in the container closes the stream. If the host closed the stream first, the
	// container might drop the part of the answer that the program has not yet read.
	_, _ = io.Copy(io.Discard, stream)
}

func (t *toolServer) call(turn *toolTurn, in *bufio.Reader, out *toolWriter) (int, error) {
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	default:
		return 0, errors.New("too many of ralph's commands are running at once")
	}
	var asked []string
	line, err := in.ReadSlice('\n')
	if err != nil || json.Unmarshal(line, &asked) != nil {
		return 0, fmt.Errorf("a command line may have up to %d KiB", maxToolArgs>>10)
	}
	args, err := allowedArgs(asked)
	if err != nil {
		return 0, err
	}
	l := t.run.loop
	exit, err := proc.Run(turn.ctx, proc.Command{
		Argv: slices.Concat([]string{t.run.needs.Executable, "-C", l.Project.Root}, args),
		Env:  turn.env, Owner: l.ID, Stdin: in,
		Stdout: writerFunc(func(data []byte) { out.send(toolOutput{Stdout: data}) }),
		Stderr: writerFunc(func(data []byte) { out.send(toolOutput{Stderr: data}) }),
	})
	return exit.Code, err
}

// allowedArgs checks the command line that an agent has sent, and builds the one that the host will run. It copies only
// the allowed commands and flags, none of which names a file.
func allowedArgs(asked []string) ([]string, error) {
	flags := pflag.NewFlagSet("ralph", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Bool("json", false, "")
	flags.String("title", "", "")
	flags.String("trigger", "", "")
	flags.StringP("directory", "C", "", "")
	refusal := loop.Problemf("a sandbox does not have that command or flag").
		Fix("it has `ralph complete SUMMARY`, `ralph guardrail add TEXT`, `ralph guardrail list`, " +
			"`ralph status` and `ralph tasks`")
	if flags.Parse(asked) != nil {
		return nil, refusal
	}
	words := flags.Args()
	var command, text []string
	switch line := strings.Join(words, "\x00") + "\x00"; {
	case strings.HasPrefix(line, "complete\x00"):
		command, text = words[:1], words[1:]
	case strings.HasPrefix(line, "guardrail\x00add\x00"):
		command, text = words[:2], words[2:]
	case slices.Contains([]string{"mcp\x00", "status\x00", "tasks\x00"}, line),
		line == "guardrail\x00", line == "guardrail\x00list\x00":
		command = words
	default:
		return nil, refusal
	}
	args := slices.Clone(command)
	flags.Visit(func(flag *pflag.Flag) {
		if flag.Name != "directory" {
			args = append(args, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	return slices.Concat(args, []string{"--"}, text), nil
}

// toolWriter writes a command's stdout and stderr into one stream of JSON lines. It is safe for concurrent use.
type toolWriter struct {
	mu sync.Mutex
	to *json.Encoder
}

func (w *toolWriter) send(output toolOutput) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The error is ignored, because the write fails only if the agent has gone.
	_ = w.to.Encode(output)
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}
