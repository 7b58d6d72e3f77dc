// Package proc runs commands so that nothing they start outlives them.
//
// Agents start their shell commands in new sessions, so killing a process group
// is not enough. Each [Run] stamps its command with a mark that descendants
// inherit, and ends whatever bears the mark or descends from something that does.
// On Linux that holds even for a process that clears its environment; on macOS
// it is a best effort; on Windows only the command itself is ended.
package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Command is a program to run.
type Command struct {
	Argv []string
	Dir  string
	// Env is added to this process's own environment; a later entry wins.
	Env []string
	// Stdin need not be read to its end. Nil is the null device.
	Stdin io.Reader
	// Stdout and Stderr are not written to after Run returns. They may be the
	// same writer. Once one fails, the rest of its output is discarded.
	Stdout, Stderr io.Writer
	// Owner lets [Sweep] find the command's processes if this process is killed.
	Owner string
	// Grace is how long each signal is given to work. Zero is 3 s.
	Grace time.Duration
}

const defaultGrace = 3 * time.Second

// Exit is how a command ended.
type Exit struct {
	// Code is the exit status, or 128 plus the signal's number, as in a shell.
	Code int
	// Stopped is set if the context ended before the command did.
	Stopped bool
}

// Shell returns the argv that runs script.
func Shell(script string) []string { return []string{"/bin/sh", "-c", script} }

// Quote writes words so that a POSIX shell reads them as they are.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// Detach starts argv in a session of its own, to outlive this process, and
// returns its pid. Its output is appended to the file log. As in [Command],
// env is added to this process's environment.
func Detach(argv []string, dir string, env []string, log string) (int, error) {
	cmd, err := Command{Argv: argv, Dir: dir, Env: env}.prepare()
	if err != nil {
		return 0, err
	}
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, fmt.Errorf("start %s: %w", argv[0], err)
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	if err := startDetached(cmd); err != nil {
		return 0, fmt.Errorf("start %s: %w", argv[0], err)
	}
	go func() { _ = cmd.Wait() }() // Leaves no zombie if it ends before we do.
	return cmd.Process.Pid, nil
}

func (c Command) prepare() (*exec.Cmd, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("start a command: it is empty")
	}
	if c.Dir != "" {
		// Otherwise a missing folder is reported as a missing program.
		if _, err := os.Stat(c.Dir); err != nil {
			return nil, fmt.Errorf("start %s: %w", c.Argv[0], err)
		}
	}
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = append(cmd.Environ(), c.Env...) // Environ keeps PWD in step with Dir.
	return cmd, nil
}

// Program is a running process, as far as the system shows it.
type Program struct {
	// Args is never empty.
	Args []string
	// Dir is its working folder, or "" where the system does not tell.
	Dir string
}
