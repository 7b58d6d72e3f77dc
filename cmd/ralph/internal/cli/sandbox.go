package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ralph/loop"
	"ralph/loop/awake"
	"ralph/loop/config"
	"ralph/sandbox"
)

// awakeAfter spares a short command the cost of inhibiting sleep.
const awakeAfter = 2 * time.Second

// sandboxOptions ties a project's sandbox to this terminal.
func (a *app) sandboxOptions(p project, settings config.Settings) sandbox.Options {
	screen := a.progress()
	return sandbox.Options{
		Project: p.Root, StateDir: p.Dir(), Settings: settings, LookupEnv: os.LookupEnv, Driver: a.driver,
		Approve: a.askApproval, Note: screen.Warn, Progress: screen.Text,
	}
}

func (a *app) askApproval(requests []string) bool {
	asked := personAt(a)
	return asked != nil && a.listRequests(requests) && asked.agrees("Allow that?")
}

func (a *app) listRequests(requests []string) bool {
	a.progress().Text("This project's devcontainer asks to:\n  " + strings.Join(requests, "\n  ") + "\n")
	return true
}

// terminalOf returns the file behind a standard stream, if that is a terminal.
func terminalOf(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

// inSandbox makes the RunE of a command that needs the engine. Adjust may be nil.
func (a *app) inSandbox(cmd *cobra.Command, adjust func(*sandbox.Options), run func(context.Context, *sandbox.Sandbox, []string) error) *cobra.Command {
	cmd.RunE = a.inProject(func(ctx context.Context, p project, args []string) error {
		settings, err := a.settings(p, cmd.Flags())
		if err != nil {
			return err
		}
		options := a.sandboxOptions(p, settings)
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

func (a *app) sandboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "sandbox [-- COMMAND]", Short: "Open a shell, or run a command, in the project's container",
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
	cmd.AddCommand(a.sandboxListCommand(), a.sandboxCleanCommand(), a.sandboxLoginCommand())
	cmd.AddCommand(a.insideCommands()...)
	var options *sandbox.Options
	return a.inSandbox(cmd, func(o *sandbox.Options) {
		if options, o.Rebuild = o, *rebuild; *approve {
			o.Approve = a.listRequests
		}
		a.noteInRawMode(o)
	}, func(ctx context.Context, s *sandbox.Sandbox, args []string) error {
		if options.Settings.InhibitSleep {
			defer a.stayAwake(ctx, options.Note)()
		}
		// A reader that quits must not end ralph before it has checked the work tree.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		code, err := s.Run(ctx, a.sandboxed(args))
		if err == nil && code != 0 {
			return exitCode(code)
		}
		return err
	})
}

// noteInRawMode ends each note with the carriage return that a terminal in raw mode does not add.
func (a *app) noteInRawMode(o *sandbox.Options) {
	if note := o.Note; terminalOf(a.stderr) != nil {
		o.Note = func(text string) {
			note(text)
			_, _ = fmt.Fprint(a.stderr, "\r")
		}
	}
}

// stayAwake inhibits sleep from shortly after now until stop is called.
func (a *app) stayAwake(ctx context.Context, warn func(string)) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	timer := time.AfterFunc(awakeAfter, func() {
		release, err := awake.Inhibit("ralph sandbox")
		if err != nil && !a.inContainer() {
			warn(err.Error())
		}
		context.AfterFunc(ctx, release)
	})
	context.AfterFunc(ctx, func() { timer.Stop() })
	return stop
}

// sandboxed is argv on this process's streams, with a terminal if they are one.
func (a *app) sandboxed(argv []string) sandbox.Command {
	c := sandbox.Command{Argv: argv, Dir: a.path("."), Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr}
	in, out := terminalOf(a.stdin), terminalOf(a.stdout)
	if in == nil || out == nil {
		return c
	}
	size := func() sandbox.Size {
		cols, rows, _ := term.GetSize(int(out.Fd()))
		return sandbox.Size{Rows: uint16(rows), Cols: uint16(cols)} //nolint:gosec // the kernel keeps them as such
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
		return sandbox.Terminal{Size: size(), Resize: sizes, Restore: func() { _ = term.Restore(int(in.Fd()), cooked) }}, nil
	}
	return c
}

func (a *app) sandboxLoginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "login", Short: "Log an agent in, for this project's sandboxes alone",
		Example: "  ralph sandbox login --backend claude", Args: arguments(0, 0),
	}
	config.AddSandboxFlags(cmd.Flags())
	return a.inSandbox(cmd, a.noteInRawMode, func(ctx context.Context, s *sandbox.Sandbox, _ []string) error {
		if err := s.Login(ctx, a.sandboxed(nil)); err != nil {
			return err
		}
		a.out().Text("Logged in. The login stays until `ralph sandbox clean`.\n")
		return nil
	})
}

func (a *app) sandboxListCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "list", Short: "List ralph's containers, of every project", Example: "  ralph sandbox list", Args: arguments(0, 0)})
	return a.inSandbox(cmd, nil, func(ctx context.Context, s *sandbox.Sandbox, _ []string) error {
		list, err := s.List(ctx, true)
		if err != nil {
			return err
		} else if a.json {
			return a.printJSON(list)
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
		a.out().Text(cmp.Or(text.String(), "There is no sandbox. `ralph sandbox` makes one.\n"))
		return nil
	})
}

func (a *app) sandboxCleanCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use: "clean", Short: "Remove this project's containers, volumes and images", Example: "  ralph sandbox clean", Args: arguments(0, 0),
	})
	force := cmd.Flags().Bool("force", false, "also if they are in use, or hold work that has not come back")
	return a.inSandbox(cmd, nil, func(ctx context.Context, s *sandbox.Sandbox, _ []string) error {
		removed, err := s.Clean(ctx, *force)
		if a.json && err == nil {
			return a.printJSON(struct {
				Removed []string `json:"removed"`
			}{append([]string{}, removed...)})
		}
		for _, name := range removed {
			a.out().Text("Removed " + name + "\n")
		}
		if len(removed) == 0 && err == nil {
			a.out().Text("There is nothing to remove.\n")
		}
		return err
	})
}
