// Package console is how a command reaches its user: the standard streams, the environment, and a person who may be
// at the terminal. Results go to standard output, and everything else goes to standard error.
package console

import (
	"encoding/json"
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop/secret"
)

// Console holds a process's streams and environment, and the flags that choose the form of its output.
type Console struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	// JSON and Verbose are set by the flags --json and --verbose.
	JSON, Verbose bool

	// secrets holds the values to mask in JSON output. It is nil until the first JSON is printed, because looking for
	// secrets in the environment would slow every command's start.
	secrets *secret.Set
}

// Standard returns the console of this process.
func Standard() *Console {
	return &Console{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv}
}

// Out returns the screen for a command's results.
func (c *Console) Out() *ui.Screen { return ui.NewScreen(c.Stdout, c.Getenv) }

// Progress returns the screen for progress, warnings and errors.
func (c *Console) Progress() *ui.Screen { return ui.NewScreen(c.Stderr, c.Getenv) }

// PrintJSON prints a result as one line of JSON, with the values of secret variables masked.
func (c *Console) PrintJSON(value any) error {
	if c.secrets == nil {
		c.secrets = secret.New(os.Environ())
	}
	encoder := json.NewEncoder(c.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(secret.Masked(c.secrets, value))
}

// Logger returns a logger that prints warnings and errors on standard error. With --verbose, it prints debug messages
// too.
func (c *Console) Logger() zerolog.Logger {
	level := zerolog.WarnLevel
	if c.Verbose {
		level = zerolog.DebugLevel
	}
	writer := zerolog.ConsoleWriter{Out: screenWriter{c.Progress()}, NoColor: true, TimeFormat: time.TimeOnly}
	return zerolog.New(writer).Level(level).With().Timestamp().Logger()
}

// screenWriter prints through a screen, which removes control characters.
type screenWriter struct{ screen *ui.Screen }

func (w screenWriter) Write(text []byte) (int, error) {
	w.screen.Text(string(text))
	return len(text), nil
}

// IsInteractive reports whether standard input is a terminal, and `screen` is a terminal that can show more than plain
// text.
func (c *Console) IsInteractive(screen *ui.Screen) bool {
	return TerminalOf(c.Stdin) != nil && screen.Look().Symbols
}

// TerminalOf returns the file behind a standard stream, or nil if the stream is not a terminal.
func TerminalOf(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}
