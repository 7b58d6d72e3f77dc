package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ralph/cmd/ralph/internal/console"
	"ralph/cmd/ralph/internal/exit"
	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/sandbox"
)

// awakeAfter is how long a command in the sandbox runs before ralph keeps the machine from sleeping. The delay spares a
// short command the cost of setting that up.
const awakeAfter = 2 * time.Second

// sandboxFunc is the action of a command that needs the project's sandbox.
type sandboxFunc func(ctx context.Context, s *sandbox.Sandbox, args []string) error

// inSandbox sets the action of cmd: it opens the project's sandbox and calls `run`. If `adjust` is not nil, it can
// change the sandbox's options before the sandbox is opened.
func inSandbox(a *app, cmd *cobra.Command, adjust func(*sandbox.Options), run sandboxFunc) *cobra.Command {
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
		settings, err := config.Load(a.sources(p.Project, cmd.Flags()))
		if err != nil {
			return err
		}
		options := a.SandboxOptions(p.Project, settings)
		if adjust != nil {
			adjust(&options)
		}
		s, err := sandbox.Open(ctx, options)
		if err != nil {
			return err
		}
		defer s.Close()
		return run(ctx, s, args)
	})
	return cmd
}

func sandboxCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sandbox [-- COMMAND]",
		Short: "Open a shell, or run a command, in the project's container",
		Long: `Open a shell in the project's devcontainer, or in ralph's own if it has none.
The work tree is shared; git's hooks and config, and ralph's and the agents' settings, are read-only.`,
		Example: "  ralph sandbox\n  ralph sandbox --share ssh-agent -- make test",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return loop.Problemf("unknown command %q", args[0]).Fix("to run it in the sandbox, put -- before it")
			}
			return nil
		},
	}
	config.AddSandboxFlags(cmd.Flags())
	rebuild := cmd.Flags().Bool("rebuild", false, "make the image and the container anew")
	approve := cmd.Flags().Bool("approve", false, "give the devcontainer what it asks of the host, without asking")
	cmd.AddCommand(sandboxListCommand(a), sandboxCleanCommand(a), sandboxLoginCommand(a))
	cmd.AddCommand(guestCommands(a)...)
	var options *sandbox.Options
	adjust := func(o *sandbox.Options) {
		options = o
		o.Rebuild = *rebuild
		if *approve {
			o.Approve = func(requests []string) bool {
				a.ShowRequests(requests)
				return true
			}
		}
		noteInRawMode(a, o)
	}
	return inSandbox(a, cmd, adjust, func(ctx context.Context, s *sandbox.Sandbox, args []string) error {
		if options.Settings.InhibitSleep {
			release := stayAwake(ctx, a, options.Note)
			defer release()
		}
		// ralph must survive if its output is piped to a program that quits early, because it still has to check the
		// work tree after the sandboxed command ends.
		launch.SurviveClosedPipe()
		code, err := s.Shell().Run(ctx, commandOnTerminal(a, args))
		if err == nil && code != 0 {
			return exit.Code(code)
		}
		return err
	})
}

// noteInRawMode makes the sandbox print a carriage return after each of its notes, if standard error is a terminal. The
// terminal may be in raw mode, in which a newline does not move the cursor back to the first column.
func noteInRawMode(a *app, o *sandbox.Options) {
	if console.TerminalOf(a.Stderr) == nil {
		return
	}
	note := o.Note
	o.Note = func(text string) {
		note(text)
		_, _ = fmt.Fprint(a.Stderr, "\r")
	}
}

// stayAwake keeps the machine from sleeping. It begins after the delay awakeAfter, and ends when `stop` is called.
func stayAwake(ctx context.Context, a *app, warn func(string)) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	timer := time.AfterFunc(awakeAfter, func() {
		context.AfterFunc(ctx, a.InhibitSleep("ralph sandbox", warn))
	})
	context.AfterFunc(ctx, func() { timer.Stop() })
	return stop
}

// commandOnTerminal returns a command that uses this process's streams.
// If those are a terminal, the command gets a terminal of the same size.
func commandOnTerminal(a *app, argv []string) sandbox.Command {
	c := sandbox.Command{Argv: argv, Dir: a.path("."), Stdin: a.Stdin, Stdout: a.Stdout, Stderr: a.Stderr}
	in, out := console.TerminalOf(a.Stdin), console.TerminalOf(a.Stdout)
	if in == nil || out == nil {
		return c
	}
	size := func() sandbox.Size {
		cols, rows, _ := term.GetSize(int(out.Fd()))
		return sandbox.Size{Rows: uint16(rows), Cols: uint16(cols)} //nolint:gosec // A terminal has 16 bits.
	}
	c.Terminal = func() (sandbox.Terminal, error) {
		cooked, err := term.MakeRaw(int(in.Fd()))
		if err != nil {
			return sandbox.Terminal{}, err
		}
		signals, sizes := make(chan os.Signal, 1), make(chan sandbox.Size)
		notifyResize(signals)
		go func() {
			for range signals {
				sizes <- size()
			}
		}()
		restore := func() { _ = term.Restore(int(in.Fd()), cooked) }
		return sandbox.Terminal{Size: size(), Resize: sizes, Restore: restore}, nil
	}
	return c
}

func sandboxLoginCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "login",
		Short:   "Log an agent in, for this project's sandboxes alone",
		Example: "  ralph sandbox login --backend claude",
		Args:    arguments(0, 0),
	}
	config.AddSandboxFlags(cmd.Flags())
	adjust := func(o *sandbox.Options) { noteInRawMode(a, o) }
	return inSandbox(a, cmd, adjust, func(ctx context.Context, s *sandbox.Sandbox, _ []string) error {
		if err := s.Shell().Login(ctx, commandOnTerminal(a, nil)); err != nil {
			return err
		}
		a.Out().Text("Logged in. The login stays until `ralph sandbox clean`.\n")
		return nil
	})
}

func toManage(o *sandbox.Options) { o.IsToManage = true }

func sandboxListCommand(a *app) *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:     "list",
		Short:   "List ralph's containers and pods, of every project",
		Example: "  ralph sandbox list",
		Args:    arguments(0, 0),
	})
	config.AddEngineFlag(cmd.Flags())
	return inSandbox(a, cmd, toManage, func(ctx context.Context, s *sandbox.Sandbox, _ []string) error {
		list, err := s.Inventory().List(ctx, true)
		if err != nil {
			return err
		} else if a.JSON {
			return a.PrintJSON(list)
		}
		var text strings.Builder
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		for _, c := range list {
			state := "stopped"
			if c.Running {
				state = "running"
			}
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", c.Name, c.Role, state, c.Project)
		}
		_ = table.Flush()
		a.Out().Text(cmp.Or(text.String(), "There is no sandbox. `ralph sandbox` makes one.\n"))
		return nil
	})
}

func sandboxCleanCommand(a *app) *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:     "clean",
		Short:   "Remove this project's containers, pods, volumes and images",
		Example: "  ralph sandbox clean",
		Args:    arguments(0, 0),
	})
	force := cmd.Flags().Bool("force", false, "also if they are in use, or hold work that has not come back")
	config.AddEngineFlag(cmd.Flags())
	return inSandbox(a, cmd, toManage, func(ctx context.Context, s *sandbox.Sandbox, _ []string) error {
		removed, err := s.Inventory().Clean(ctx, *force)
		if a.JSON && err == nil {
			return a.PrintJSON(struct {
				Removed []string `json:"removed"`
			}{append([]string{}, removed...)})
		}
		for _, name := range removed {
			a.Out().Text("Removed " + name + "\n")
		}
		if len(removed) == 0 && err == nil {
			a.Out().Text("There is nothing to remove.\n")
		}
		return err
	})
}
