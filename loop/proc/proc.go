// Package proc runs commands so that nothing they start outlives them. The exception is [Detach], which starts a
// program that is meant to keep running.
//
// Agents start their shell commands in new sessions, so killing a process group is not enough. Each [Run] gives its
// command a mark that descendants inherit, and afterwards ends every process that has the mark or descends from a
// process that has it. On Linux this works even for a process that clears its environment. On macOS it is a best
// effort. On Windows only the command itself is ended.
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
	// Env holds NAME=value entries that are added to this process's environment. If a name repeats, the last wins.
	Env []string
	// Stdin is the command's input, which the command need not read to its end. Nil means the null device.
	Stdin io.Reader
	// Stdout and Stderr get the command's output, and are not written to after Run returns. They may be the same
	// writer. After a write to either has failed, the rest of that stream is discarded.
	Stdout, Stderr io.Writer
	// Owner is a name by which [Sweep] can find the command's processes if this process is killed.
	Owner string
	// Grace is how long a process may take to exit before it gets the next, stronger signal. Zero means three seconds.
	Grace time.Duration
}

const defaultGrace = 3 * time.Second

// Exit says how a command ended.
type Exit struct {
	// Code is the exit status, or 128 plus the signal's number, as in a shell.
	Code int
	// Stopped is set if the context ended before the command did.
	Stopped bool
}

// Shell returns the command line that runs a script in /bin/sh.
func Shell(script string) []string { return []string{"/bin/sh", "-c", script} }

// Quote joins words into a line from which a POSIX shell reads exactly those words.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// Detach starts a program in a session of its own, so that the program outlives this process, and returns its pid. The
// program's output is appended to the file at the path `log`. The program gets this process's environment plus `env`.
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
	go func() { _ = cmd.Wait() }() // Waiting keeps a program that ends before this process from staying a zombie.
	return cmd.Process.Pid, nil
}

func (c Command) prepare() (*exec.Cmd, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("start a command: it is empty")
	}
	if c.Dir != "" {
		// The folder is checked here, because os/exec would report a missing folder as a missing program.
		if _, err := os.Stat(c.Dir); err != nil {
			return nil, fmt.Errorf("start %s: %w", c.Argv[0], err)
		}
	}
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = append(cmd.Environ(), c.Env...) // Unlike os.Environ, cmd.Environ sets PWD to the command's folder.
	return cmd, nil
}

// Program describes a running process, as far as the system shows it.
type Program struct {
	// Args holds the command line, and is never empty. On macOS it holds only the program's name.
	Args []string
	// Dir is the working folder of the process, or "" if the system does not show it.
	Dir string
}
