package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/report"
	"ralph/loop/store"
	"ralph/mcpserver"
	"ralph/sandbox"
)

const tokenVariable = "RALPH_MCP_TOKEN" //nolint:gosec // a variable's name

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve ralph's tools to an agent or an editor",
		Long: `Serve ralph's tools over the Model Context Protocol, on standard input and output.
` + "`ralph install CLIENT`" + ` sets a client up to run this command.

Over HTTP a client must send a bearer token: the one in ` + tokenVariable + `, or else in
the file that is named at the start.`,
		Example: "  ralph mcp\n  ralph mcp -C ~/src/app --http 127.0.0.1:7777", Args: arguments(0, 0),
	}
	address := cmd.Flags().String("http", "", "serve Streamable HTTP at the loopback `ADDR`")
	noToken := cmd.Flags().Bool("no-token", false, "over HTTP, admit every user of this machine")
	wait := cmd.Flags().Duration("max-wait", mcpserver.MaxWait, "answer every call within this time, for a client that gives up sooner")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *wait < 10*time.Millisecond || *wait > mcpserver.MaxWait {
			return loop.Problemf("--max-wait cannot be %s", *wait).Fix("give a time from 10ms to %s", mcpserver.MaxWait)
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		// A client that goes away must not kill the server before it has stopped its gates.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		workDir, _ := os.Getwd() // without one, a call can still name its project
		server := mcpserver.New(mcpserver.Options{
			Version: a.version, Dir: a.dir, WorkDir: workDir, Getenv: a.getenv, Log: a.logger(), Wait: *wait,
			Open: a.openForClient, Sandbox: a.sandboxAction,
			Detach: func(ctx context.Context, p *control.Project, d draft.Draft, fresh bool, restart string) (loop.State, error) {
				run := runRequest{Draft: d, Fresh: fresh, Restart: restart, Words: mcpserver.Words()}
				return a.detach(ctx, project{Project: p}, run)
			},
		})
		defer server.Close()
		if *address == "" {
			return server.ServeStdio(ctx, a.stdin, a.stdout)
		}
		return a.serveHTTP(ctx, server, *address, *noToken)
	}
	return cmd
}

func (a *app) serveHTTP(ctx context.Context, server *mcpserver.Server, address string, noToken bool) error {
	listener, err := mcpserver.Listen(ctx, address)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	token, where := "", ""
	if noToken {
		a.progress().Warn("There is no token, so any user of this machine can run commands as you.")
	} else if token, where, err = a.httpToken(); err != nil {
		return err
	}
	a.progress().Text(fmt.Sprintf("Serving MCP at http://%s%s", listener.Addr(), mcpserver.Endpoint))
	if token != "" {
		a.progress().Text("The bearer token is in " + where)
	}
	return server.Serve(ctx, listener, token)
}

// httpToken returns the token and where it is. One that ralph makes is kept, so that a client is set up once.
func (a *app) httpToken() (token, where string, err error) {
	if token = a.getenv(tokenVariable); token != "" {
		// Gates and agents inherit the environment.
		return token, tokenVariable, os.Unsetenv(tokenVariable)
	}
	states, err := store.StateDir(a.getenv)
	if err != nil {
		return "", "", err
	}
	where = filepath.Join(states, "mcp-token")
	kept, err := os.ReadFile(where)
	if token = strings.TrimSpace(string(kept)); token == "" && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		token = rand.Text()
		err = errors.Join(os.MkdirAll(states, 0o700), os.WriteFile(where, []byte(token+"\n"), 0o600))
	}
	return token, where, err
}

// sandboxAction is ralph_sandbox. It forces nothing.
func (a *app) sandboxAction(
	ctx context.Context, p *control.Project, action mcpserver.SandboxAction, approve func(requests []string) bool,
) (mcpserver.SandboxState, error) {
	state := mcpserver.SandboxState{Containers: []mcpserver.Container{}}
	settings, err := a.settings(project{Project: p}, nil)
	if err != nil {
		return state, err
	}
	var mu sync.Mutex
	var notes []string
	box, err := sandbox.Open(ctx, sandbox.Options{
		Project: p.Root, StateDir: p.Dir(), Settings: settings, LookupEnv: os.LookupEnv, Driver: a.driver, Approve: approve,
		Note: func(text string) {
			mu.Lock()
			defer mu.Unlock()
			notes = append(notes, report.Clean(text))
		},
	})
	if err != nil {
		return state, err
	}
	defer box.Close()
	switch action {
	case mcpserver.SandboxUp:
		err = box.Up(ctx)
	case mcpserver.SandboxClean:
		state.Removed, err = box.Clean(ctx, false)
	case mcpserver.SandboxApprove:
		return state, box.AskApproval(ctx)
	case mcpserver.SandboxStatus:
	}
	if err != nil {
		return state, err
	}
	containers, err := box.List(ctx, false)
	for _, c := range containers {
		state.Containers = append(state.Containers, mcpserver.Container{Name: c.Name, Role: c.Role, Running: c.Running})
	}
	mu.Lock()
	defer mu.Unlock()
	state.Notes = notes
	return state, err
}
