package cli

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/report"
	"ralph/loop/spelling"
)

// app holds what every command needs: the process's console, and the flags that the commands share. It opens nothing
// until a command asks, because ralph starts anew for each call of an agent's hook, and so must start quickly.
type app struct {
	launch.Host
	version string

	// line is the command line, after any names of commands and flags from other loop runners have been translated to
	// ralph's names.
	line spelling.Line
	// dir is the value of -C.
	dir string
	// loopID is the value of --loop: a loop's id, or the start or the end of one.
	loopID string
}

// runFunc is the type of a cobra command's RunE.
type runFunc = func(cmd *cobra.Command, args []string) error

// inProject returns the RunE of a command that works on the project. The RunE opens the project and calls `run`, with a
// context that is cancelled when the process gets a signal such as SIGINT.
func (a *app) inProject(run func(ctx context.Context, p *launch.Project, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		p, err := a.Open(a.dir)
		if err != nil {
			return err
		}
		defer p.Close()
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		return run(ctx, p, args)
	}
}

// changingLoop returns the RunE of a command that changes one loop of the project.
func (a *app) changingLoop(run func(ctx context.Context, l *control.Loop, args []string) error) runFunc {
	return a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
		l, err := p.LoopToChange(a.loopID)
		if err != nil {
			return err
		}
		return run(ctx, l, args)
	})
}

// openForClient opens a project for an agent's hook or for the MCP server.
func (a *app) openForClient(dir string) (*control.Project, error) {
	p, err := a.Open(dir)
	if err != nil {
		return nil, err
	}
	return p.Project, nil
}

// sources returns the places from which the settings of project p are loaded. The parameter `flags` may be nil.
func (a *app) sources(p *control.Project, flags *pflag.FlagSet) config.Sources {
	return config.Sources{Dir: p.Root, Base: a.dir, Flags: flags, Getenv: a.Getenv}
}

// path makes a path that the user typed absolute. A relative path starts from the folder that -C names.
func (a *app) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	absolute, _ := filepath.Abs(filepath.Join(a.dir, name))
	return absolute
}

// withJSON gives a command the --json flag.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.JSON, "json", false, "print JSON")
	return cmd
}

// aboutLoop gives the flags --loop and --json to a command that shows or changes one loop.
func (a *app) aboutLoop(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&a.loopID, "loop", "", "the loop with that `ID`, or a unique start or end of it")
	_ = cmd.RegisterFlagCompletionFunc("loop", a.completeLoop)
	return a.withJSON(cmd)
}

// completeLoop offers the ids of the project's loops to the shell.
func (a *app) completeLoop(*cobra.Command, []string, string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if p, err := a.Open(a.dir); err == nil {
		for _, s := range p.Loops() {
			ids = append(ids, cobra.CompletionWithDesc(s.ID, report.OneLine(report.Goal(s.Contract.Goal))))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// interruptible returns a context that is cancelled at the first signal that asks ralph to stop. Later signals are
// caught too and have no effect, because if ralph exited at once it would leave its agent running.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	wanted := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	// ralph listens for SIGHUP only if the signal is not ignored. nohup makes a process ignore it, and listening would
	// undo that.
	if !signal.Ignored(syscall.SIGHUP) {
		wanted = append(wanted, syscall.SIGHUP)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, wanted...)

	ctx, cancel := context.WithCancel(parent)
	go func() {
		select {
		case <-signals:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
