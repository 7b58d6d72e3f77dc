package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/service"
	"ralph/sandbox/internal/link"
)

// A ralph in each container keeps the project's services up there. The host sends it the services, and then an empty
// object each time that they must be up.

// servicesAnswer is what the container says to each request.
type servicesAnswer struct {
	Notes []loop.Note
	// Down says why a service that is needed has not come up.
	Down string
}

// serveServices is the container's end. It stops the services when the host has gone.
func serveServices(ctx context.Context, stdin io.Reader, stdout, log io.Writer) error {
	var wanted []config.Service
	requests, answers := json.NewDecoder(closable(stdin)), json.NewEncoder(stdout)
	if err := requests.Decode(&wanted); err != nil {
		return err
	}
	var answer servicesAnswer
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	set := service.New(wanted, service.Options{
		Dir: dir, Owner: "services", Log: log, Note: func(note loop.Note) { answer.Notes = append(answer.Notes, note) },
	})
	defer set.Stop()
	for requests.Decode(&struct{}{}) == nil {
		answer = servicesAnswer{}
		if err := set.Ensure(ctx); err != nil {
			answer.Down = err.Error()
		}
		if err := answers.Encode(answer); err != nil {
			return err
		}
	}
	return nil
}

// services is the host's end.
type services struct {
	sandbox  *Sandbox
	link     *link.Link
	requests *io.PipeWriter
	answers  *bufio.Scanner
	ended    chan struct{}
}

// startServices gives them a link of their own, since what a program leaves running on the other is stopped.
func startServices(ctx context.Context, b *box) (*services, error) {
	instance, needs := b.session.instance, b.run.needs
	own, err := instance.Dial(ctx, instance.User)
	if err != nil {
		return nil, err
	}
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	s := &services{sandbox: b.run.sandbox, link: own, requests: requests, answers: bufio.NewScanner(answers), ended: make(chan struct{})}
	s.answers.Buffer(nil, maxAnswer)
	command := link.Command{
		Argv: b.inside(servicesCommand), Dir: b.workspace(), Env: append(b.session.env(), "RALPH_LOOP_ID="+b.run.loop.ID),
		Contain: true, Stdin: stdin, Stdout: stdout, Stderr: neverFails{cmp.Or(needs.ServiceLog, io.Discard)},
	}
	go func() {
		defer close(s.ended)
		_, _ = own.Run(context.WithoutCancel(ctx), command)
		_, _ = stdin.Close(), stdout.Close()
	}()
	_ = json.NewEncoder(requests).Encode(needs.Services) // ensure reports a lost link
	return s, nil
}

// ensure returns when the services are up, or says which is down.
func (s *services) ensure(ctx context.Context) (down, err error) {
	defer context.AfterFunc(ctx, s.link.Close)()
	var answer servicesAnswer
	if _, err := io.WriteString(s.requests, "{}\n"); err != nil || !s.answers.Scan() || json.Unmarshal(s.answers.Bytes(), &answer) != nil {
		return nil, cmp.Or(context.Cause(ctx), link.ErrBroken)
	}
	for _, note := range answer.Notes {
		if note.Warning {
			s.sandbox.note("%s", note.Text)
		} else {
			s.sandbox.progress(note.Text)
		}
	}
	if answer.Down != "" {
		return errors.New(answer.Down), nil
	}
	return nil, nil
}

// stop gives the services time to end by their own commands.
func (s *services) stop() {
	_ = s.requests.Close()
	select {
	case <-s.ended:
	case <-time.After(answerGrace):
	}
	s.link.Close()
}
