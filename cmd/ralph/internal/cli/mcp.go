package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/report"
	"ralph/loop/store"
	"ralph/mcpserver"
	"ralph/sandbox"
)

const tokenVariable = "RALPH_MCP_TOKEN" //nolint:gosec // a variable's name

func mcpCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve ralph's tools to an agent or an editor",
		Long: `Serve ralph's tools over the Model Context Protocol, on standard input and output.
` + "`ralph install CLIENT`" + ` sets a client up to run this command.

Over HTTP a client must send a bearer token: the one in ` + tokenVariable + `, or else in
the file that is named at the start.`,
		Example: "  ralph mcp\n  ralph mcp -C ~/src/app --http 127.0.0.1:7777",
		Args:    arguments(0, 0),
	}
	address := cmd.Flags().String("http", "", "serve Streamable HTTP at the loopback `ADDR`")
	noToken := cmd.Flags().Bool("no-token", false, "over HTTP, admit every user of this machine")
	wait := cmd.Flags().Duration("max-wait", mcpserver.MaxWait,
		"answer every call within this time, for a client that gives up sooner")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *wait < 10*time.Millisecond || *wait > mcpserver.MaxWait {
			return loop.Problemf("--max-wait cannot be %s", *wait).
				Fix("give a time from 10ms to %s", mcpserver.MaxWait)
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		launch.SurviveClosedPipe()
		workDir, _ := os.Getwd() // If there is no working folder, a call can still name its project.
		server := mcpserver.New(mcpserver.Options{
			Version: a.version,
			Dir:     a.dir,
			WorkDir: workDir,
			Getenv:  a.Getenv,
			Log:     a.Logger(),
			Wait:    *wait,
			Open:    a.openForClient,
			Sandbox: chatActions{a}.sandbox,
			Detach:  chatActions{a}.detach,
		})
		defer server.Close()
		if *address == "" {
			return server.ServeStdio(ctx, a.Stdin, a.Stdout)
		}
		return serveHTTP(ctx, a, server, *address, *noToken)
	}
	return cmd
}

func serveHTTP(ctx context.Context, a *app, server *mcpserver.Server, address string, noToken bool) error {
	listener, err := mcpserver.Listen(ctx, address)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	var token, where string
	if noToken {
		a.Progress().Warn("There is no token, so any user of this machine can run commands as you.")
	} else {
		token, where, err = httpToken(a)
		if err != nil {
			return err
		}
	}
	a.Progress().Text(fmt.Sprintf("Serving MCP at http://%s%s", listener.Addr(), mcpserver.Endpoint))
	if token != "" {
		a.Progress().Text("The bearer token is in " + where)
	}
	return server.Serve(ctx, listener, token)
}

// httpToken returns the bearer token, and the name of the variable or file that holds it. If there is no token yet, it
// makes one and stores it in the state folder, so that a client needs to be set up only once.
func httpToken(a *app) (token, where string, _ error) {
	if token := a.Getenv(tokenVariable); token != "" {
		// The token's variable is removed from ralph's environment, because the gates and agents would otherwise
		// inherit the token.
		return token, tokenVariable, os.Unsetenv(tokenVariable)
	}
	stateDir, err := store.StateDir(a.Getenv)
	if err != nil {
		return "", "", err
	}
	file := filepath.Join(stateDir, "mcp-token")
	stored, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", "", err
	}
	if token := strings.TrimSpace(string(stored)); token != "" {
		return token, file, nil
	}
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return "", "", err
	}
	token = rand.Text()
	return token, file, os.WriteFile(file, []byte(token+"\n"), 0o600)
}

// chatActions implements the functions that the MCP server needs from the command line's packages: starting a
// background loop, and managing the sandbox.
type chatActions struct{ app *app }

// detach starts or continues a background loop.
func (c chatActions) detach(
	ctx context.Context, p *control.Project, d draft.Draft, fresh bool, restart string,
) (loop.State, error) {
	return c.app.Detach(ctx, p, launch.Request{Draft: d, Fresh: fresh, Restart: restart, Words: mcpserver.Words()})
}

// sandbox carries out the MCP tool ralph_sandbox. It never removes a container that is in use, or that holds work which
// has not been copied back to the host.
func (c chatActions) sandbox(
	ctx context.Context, p *control.Project, action mcpserver.SandboxAction, approve func(requests []string) bool,
) (mcpserver.SandboxState, error) {
	state := mcpserver.SandboxState{Containers: []mcpserver.Container{}}
	settings, err := config.Load(c.app.sources(p, nil))
	if err != nil {
		return state, err
	}
	var mu sync.Mutex
	var notes []string
	options := c.app.SandboxOptions(p, settings)
	options.Approve = approve
	options.IsToManage = action == mcpserver.SandboxStatus || action == mcpserver.SandboxClean
	options.Progress = nil
	options.Note = func(text string) {
		mu.Lock()
		defer mu.Unlock()
		notes = append(notes, report.Clean(text))
	}
	box, err := sandbox.Open(ctx, options)
	if err != nil {
		return state, err
	}
	defer box.Close()
	switch action {
	case mcpserver.SandboxUp:
		err = box.Shell().Up(ctx)
	case mcpserver.SandboxClean:
		state.Removed, err = box.Inventory().Clean(ctx, false)
	case mcpserver.SandboxApprove:
		return state, box.AskApproval(ctx)
	case mcpserver.SandboxStatus:
	}
	if err != nil {
		return state, err
	}
	containers, err := box.Inventory().List(ctx, false)
	for _, found := range containers {
		listed := mcpserver.Container{Name: found.Name, Role: found.Role, Running: found.Running}
		state.Containers = append(state.Containers, listed)
	}
	mu.Lock()
	defer mu.Unlock()
	state.Notes = notes
	return state, err
}
