package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/proc"
	"ralph/sandbox/engine"
)

const (
	probeTimeout = 10 * time.Second
	pollEvery    = 100 * time.Millisecond
	// probation is how long a service's start command must run without failing before the service is taken to be up. It
	// applies only to a service with no health URL, port or container to check.
	probation = 500 * time.Millisecond
	// rechecks is how many more times ralph checks a service that was up and has failed one check. The service is down
	// only if all those checks fail too.
	rechecks = 2
	// commandTimeout limits how long a service's stop command, or one request to Docker, may take.
	commandTimeout = 30 * time.Second
	// buildTimeout limits how long a service's build command, or the pull of its image, may take.
	buildTimeout = 30 * time.Minute
)

type service struct {
	config.Service
	options Options

	// engine is the connection to the container engine. It is nil until ralph first needs the service's container.
	engine *engine.Engine
	// process is the service's start command, with everything that the command has left running. It is nil if ralph has
	// not run the command, or has stopped it.
	process *process
	// started is true if ralph started the service. created is true if ralph also made the service's container.
	started, created      bool
	built, seenUp, warned bool
}

func (s *service) note(format string, args ...any) {
	s.options.Note(loop.Note{Text: "service " + s.Name + " " + fmt.Sprintf(format, args...)})
}

func (s *service) warn(format string, args ...any) {
	s.options.Note(loop.Note{Text: "service " + s.Name + " " + fmt.Sprintf(format, args...), Warning: true})
}

// recheck returns an error that says why the service is down, or nil if it is up. A service that was up before gets a
// few tries, so that one failed check does not restart it.
func (s *service) recheck(ctx context.Context) error {
	if s.hasContainer() && !s.seenUp && !s.started {
		s.adoptContainer(ctx)
	}
	err := s.probe(ctx)
	for try := 0; err != nil && s.seenUp && try < rechecks && rest(ctx, pollEvery); try++ {
		err = s.probe(ctx)
	}
	return err
}

// rest sleeps for the time `wait`. It returns false if ctx ends first.
func rest(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}

// probe checks once whether the service is up. It returns nil if so, and otherwise an error that says why not.
func (s *service) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch {
	case s.Health != "":
		return fetch(ctx, s.Health)
	case s.Port != 0:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("localhost", strconv.Itoa(s.Port)))
		if err != nil {
			return fmt.Errorf("port %d is closed", s.Port)
		}
		return conn.Close()
	case s.hasContainer():
		return s.probeContainer(ctx)
	case s.process == nil:
		return errors.New("it is not running")
	}
	return s.process.failure()
}

func fetch(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Close = true
	// The client does not follow a redirect, because it could lead anywhere. A redirect already shows that the service
	// is up.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("its health check got no answer: %w", failed.Err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("its health check got status %d", response.StatusCode)
	}
	return nil
}

// revive starts a service that is down, and waits until it is up. The parameter `why` is the error of the failed check.
// An error from revive is worded to follow "service NAME", as in "did not come up".
func (s *service) revive(ctx context.Context, why error) error {
	if s.Start == "" && !s.hasContainer() {
		return fmt.Errorf("is down (%w) and has no start command", why)
	}
	if s.seenUp {
		s.warn("fell over (%v); restarting it", why)
	}
	s.stop()
	began := time.Now()
	err := s.start(ctx)
	if err == nil {
		err = s.await(ctx)
	}
	if err != nil {
		s.stop()
		return fmt.Errorf("did not come up: %w", err)
	}
	s.note("is up after %s", loop.Duration(time.Since(began).Round(pollEvery)))
	return nil
}

func (s *service) start(ctx context.Context) error {
	if s.BuildCommand != "" && !s.built {
		if err := s.run(ctx, buildTimeout, "its build command", proc.Shell(s.BuildCommand)); err != nil {
			return err
		}
		s.built = true
	}
	if s.Start == "" {
		return s.startContainer(ctx)
	}
	var err error
	s.process, err = s.spawn()
	s.started = err == nil
	return err
}

// await waits for a service that was just started to be up.
func (s *service) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.MaxStartWait)
	defer cancel()
	why, wait := errors.New("it was never checked"), pollEvery
	if s.Health == "" && s.Port == 0 && !s.hasContainer() {
		wait = min(probation, s.MaxStartWait/2)
	}
	for rest(ctx, wait) {
		err := s.probe(ctx)
		if err == nil {
			return nil
		}
		if s.process != nil && s.process.failure() != nil {
			// The service's start command has failed, so ralph must not run the stop command later. That could stop
			// something that ralph did not start, such as another program that is using the port.
			s.started = false
			return s.process.failure()
		}
		if ctx.Err() == nil {
			why = err
		}
	}
	err := fmt.Errorf("after maxStartWait (%s) %w", loop.Duration(s.MaxStartWait), why)
	if s.process != nil {
		return saying(err, &s.process.output)
	}
	return err
}

// stop stops the service if ralph started it, and removes its container if ralph made it. It also ends the start
// command and everything that the command has left running.
func (s *service) stop() {
	var err error
	switch {
	case !s.started:
	case s.Stop != "":
		err = s.run(context.Background(), commandTimeout, "its stop command", proc.Shell(s.Stop))
	case s.hasContainer():
		err = s.onContainer(context.Background(), (*engine.Engine).StopGently)
	}
	if s.created {
		err = cmp.Or(err, s.onContainer(context.Background(), (*engine.Engine).Remove))
	}
	if err != nil {
		s.warn("may still be running: %v", err)
	}
	if s.process != nil {
		s.process.end()
	}
	s.process, s.started, s.created = nil, false, false
}
