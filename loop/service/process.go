package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/tail"
)

// keeper is the shell script that wraps a service's start command. It runs the command, prints the exit code, and then
// waits until its own stdin is closed. A command such as `pg_ctl start` returns while its daemon goes on. Package proc
// would end that daemon as soon as the script exited, so the script has to keep running.
const keeper = `/bin/sh -c "$1" </dev/null >&2; echo $?; read -r _`

// process is a service's start command, running inside the shell script `keeper`.
type process struct {
	output, status tail.Buffer
	cancel         context.CancelFunc
	done           chan struct{}
	// err says why the shell around the start command could not start. Read it only after `done` is closed.
	err error
}

func (s *service) command(argv []string) proc.Command {
	dir := s.Dir
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.options.Dir, dir)
	}
	return proc.Command{Argv: argv, Dir: dir, Env: append(s.env(), s.options.Env...), Owner: s.options.Owner}
}

func (s *service) env() (list []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		list = append(list, name+"="+s.Env[name])
	}
	return list
}

func (s *service) spawn() (*process, error) {
	stdin, hold, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{cancel: cancel, done: make(chan struct{})}
	// When ctx ends, the wrapper script's stdin is closed. That ends the script even where SIGINT is ignored, as it is
	// under nohup.
	context.AfterFunc(ctx, func() { _ = hold.Close() })
	c := s.command(append(proc.Shell(keeper), "sh", s.Start))
	c.Stdin, c.Stdout, c.Stderr = stdin, &p.status, io.MultiWriter(&p.output, s.options.Log)
	go func() {
		defer close(p.done)
		defer stdin.Close()
		_, p.err = proc.Run(ctx, c)
	}()
	return p, nil
}

// failure returns an error if the service's start command has failed or was killed. It returns nil while the command is
// running, and after the command has exited with 0.
func (p *process) failure() error {
	if code := p.status.String(); code != "" && code != "0" {
		return saying(fmt.Errorf("its start command exited with code %s", code), &p.output)
	}
	select {
	case <-p.done:
		return cmp.Or(p.err, errors.New("it was killed"))
	default:
		return nil
	}
}

func (p *process) end() {
	p.cancel()
	<-p.done
}

// run runs a command to its end, and returns an error if it fails or times out. The parameter `what` names the command
// in that error, as in "its build command".
func (s *service) run(ctx context.Context, timeout time.Duration, what string, argv []string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var output tail.Buffer
	c := s.command(argv)
	c.Stdout = io.MultiWriter(&output, s.options.Log)
	c.Stderr = c.Stdout
	exit, err := proc.Run(ctx, c)
	switch {
	case err != nil:
		return err
	case exit.Stopped:
		return fmt.Errorf("%s did not end within %s", what, loop.Duration(timeout))
	case exit.Code != 0:
		return saying(fmt.Errorf("%s exited with code %d", what, exit.Code), &output)
	}
	return nil
}

// saying adds the last line of a command's output to the message of err.
func saying(err error, output *tail.Buffer) error {
	if words := loop.Headline(output.LastLine()); words != "" {
		return fmt.Errorf("%w, saying %q", err, words)
	}
	return err
}
