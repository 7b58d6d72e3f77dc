package proc

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// Run runs the command c to its end, or kills it when ctx ends. It returns an error only if the command could not
// start.
func Run(ctx context.Context, c Command) (Exit, error) {
	cmd, err := c.prepare()
	if err != nil {
		return Exit{}, err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	cmd.WaitDelay = cmp.Or(c.Grace, defaultGrace)
	if err := cmd.Start(); err != nil {
		return Exit{}, fmt.Errorf("start %s: %w", c.Argv[0], err)
	}
	cancelKill := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait() // The exit status is read from cmd.ProcessState.
	exitedByItself := cancelKill()
	return Exit{Code: cmd.ProcessState.ExitCode(), Stopped: !exitedByItself}, nil
}

// Sweep finds nothing on Windows, where processes are not marked.
func Sweep(string) (int, error) { return 0, nil }

func startDetached(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
	return cmd.Start()
}

// Running returns nothing on Windows. On other systems it lists the processes of the named program.
func Running(string) []Program { return nil }
