package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/secret"
	"ralph/loop/spelling"
	"ralph/loop/store"
	"ralph/sandbox"
)

// app is what commands share. Nothing in it is opened before a command asks.
type app struct {
	version        string
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string

	// line is the command line, with what was done to it to make it ralph's own.
	line spelling.Line
	dir  string
	// loop is the start or the end of the id of the loop that the command is about, if the user named one.
	loop          string
	verbose, json bool
	// driver makes the containers of loops. If it is nil, the engine does.
	driver sandbox.Driver
	// secrets is read when the first JSON is printed.
	secrets *secret.Set
}

// out is the screen for results, and progress that for everything else.
func (a *app) out() *ui.Screen      { return ui.NewScreen(a.stdout, a.getenv) }
func (a *app) progress() *ui.Screen { return ui.NewScreen(a.stderr, a.getenv) }

func (a *app) logger() zerolog.Logger {
	level := zerolog.WarnLevel
	if a.verbose {
		level = zerolog.DebugLevel
	}
	console := zerolog.ConsoleWriter{Out: screenWriter{a.progress()}, NoColor: true, TimeFormat: time.TimeOnly}
	return zerolog.New(console).Level(level).With().Timestamp().Logger()
}

// screenWriter prints through a screen, so that no control character gets out.
type screenWriter struct{ screen *ui.Screen }

func (w screenWriter) Write(text []byte) (int, error) {
	w.screen.Text(string(text))
	return len(text), nil
}

// project is an open project, and those who hear of its loop's events.
type project struct {
	*control.Project
	observers *observers
}

// open returns the project that holds dir. Close it when done.
func (a *app) open(dir string) (project, error) {
	watching := &observers{app: a}
	p, err := control.Open(cmp.Or(dir, "."), control.Options{
		Options: store.Options{Getenv: a.getenv, Log: a.logger(), OnEvent: watching.event},
		OnAgent: watching.agent,
		OpenSandbox: func(ctx context.Context, l *control.Loop) (context.Context, func(), error) {
			return attachForErrand(ctx, a, project{watching.project, watching}, l)
		},
	})
	watching.project = p
	return project{p, watching}, err
}

// inProject makes the RunE of a command that works on the project. Its context ends with a signal.
func (a *app) inProject(run func(ctx context.Context, p project, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		p, err := a.open(a.dir)
		if err != nil {
			return err
		}
		defer p.Close()
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		return run(ctx, p, args)
	}
}

// changingLoop is inProject for a command that changes one loop.
func (a *app) changingLoop(run func(ctx context.Context, l *control.Loop, args []string) error) func(*cobra.Command, []string) error {
	return a.inProject(func(ctx context.Context, p project, args []string) error {
		l, err := p.LoopToChange(a.loop)
		if err != nil {
			return err
		}
		return run(ctx, l, args)
	})
}

// interruptible returns a context that a signal ends. Further signals are caught
// too, because leaving at once would leave the agent running.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	// Under nohup a hang-up is ignored, and stays so.
	wanted := slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP}, func(s os.Signal) bool {
		return s == syscall.SIGHUP && signal.Ignored(s)
	})
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, wanted...)
	go func() {
		select {
		case <-signals:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// settings loads the project's settings under the given flags, which may be nil.
func (a *app) settings(p project, flags *pflag.FlagSet) (config.Settings, error) {
	return config.Load(sources(a, p, flags))
}

func sources(a *app, p project, flags *pflag.FlagSet) config.Sources {
	return config.Sources{Dir: p.Root, Base: a.dir, Flags: flags, Getenv: a.getenv}
}

// path makes a path that the user typed absolute, going by -C.
func (a *app) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	absolute, _ := filepath.Abs(filepath.Join(a.dir, name))
	return absolute
}

// withJSON gives a command that reports its --json flag.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

// aboutLoop gives a command that reports on one loop, or changes it, its --loop and --json flags.
func (a *app) aboutLoop(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&a.loop, "loop", "", "the loop with that `ID`, or a unique start or end of it")
	_ = cmd.RegisterFlagCompletionFunc("loop", a.completeLoop)
	return a.withJSON(cmd)
}

// printJSON writes a value as one line, with its secrets masked.
func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	if a.secrets == nil {
		a.secrets = secret.New(os.Environ())
	}
	return encoder.Encode(secret.Masked(a.secrets, value))
}
