package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/service"
	"ralph/sandbox/internal/link"
)

// A ralph process in each container keeps the project's services running there. The host first sends that process the
// list of services. After that, the host sends an empty JSON object each time the services must be up.

// isSidecar reports whether a service from the settings can run as a sidecar. It can if it names an image, and has no
// start command and no build command.
func isSidecar(s config.Service) bool {
	return s.ImageName != "" && s.Start == "" && s.BuildCommand == ""
}

// sidecarsAmong returns the services that run as sidecars beside each container of a loop. It fails if a required
// service needs the host's Docker engine, unless reachesHost is set. That parameter says that the user has given the
// sandbox access to the engine, or to one of the host's own ports.
func sidecarsAmong(all []config.Service, reachesHost bool) (sidecars []devcontainer.Service, err error) {
	for _, wanted := range all {
		if !isSidecar(wanted) {
			if wanted.Type == config.ServiceDocker && wanted.Start == "" && !wanted.Optional && !reachesHost {
				return nil, loop.Problemf("[%s] needs the host's engine, which a sandbox does not reach", wanted.Key()).
					Fix("give it an imageName and no buildCommand, so that each workspace gets its own container")
			}
			continue
		}
		sidecar := devcontainer.Service{
			Name: slug(wanted.ID), Image: wanted.ImageName, Env: wanted.Env,
			Timeout: wanted.MaxStartWait, Restarts: true, Optional: wanted.Optional,
		}
		if wanted.ContainerName != "" {
			sidecar.Aliases = []string{wanted.ContainerName}
		}
		if port := service.Port(wanted); port != 0 {
			sidecar.Ports = []int{port}
		}
		sidecars = append(sidecars, sidecar)
	}
	return sidecars, nil
}

// isOptionalService reports whether the settings mark a sidecar's service as optional.
func isOptionalService(all []config.Service, name string) bool {
	return slices.ContainsFunc(all, func(wanted config.Service) bool {
		return wanted.Optional && slug(wanted.ID) == name
	})
}

// forGuest returns the list of services to send to the ralph in a container. The host starts the sidecars. So each
// sidecar is replaced by a service that starts nothing, and only waits until the sidecar's port or health address
// answers. A sidecar that has neither is left out.
func forGuest(all []config.Service) []config.Service {
	seen := []config.Service{}
	for _, s := range all {
		if isSidecar(s) {
			s.Type, s.ImageName, s.ContainerName, s.Start, s.Stop = config.ServiceProcess, "", "", ":", ""
		}
		if s.Start != ":" || s.Port != 0 || s.Health != "" {
			seen = append(seen, s)
		}
	}
	return seen
}

// servicesAnswer is what the ralph in a container replies each time the host asks it to make sure that the project's
// services are up.
type servicesAnswer struct {
	Notes []loop.Note
	// Down says why a required service has failed to start. It is "" if none has failed.
	Down string
}

// serveServices runs the services inside the container. It stops them when the host disconnects.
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

// services is the host's connection to the ralph that runs the services in a container.
type services struct {
	sandbox  *Sandbox
	link     *link.Link
	requests *io.PipeWriter
	answers  *bufio.Scanner
	ended    chan struct{}
}

// startServices starts the ralph process that runs the project's services in a container. That process gets its own
// connection to the container, because the session's connection kills any process that a command leaves running.
func startServices(ctx context.Context, b *box) (*services, error) {
	instance, needs := b.session.instance, b.run.needs
	own, err := instance.Dial(ctx, instance.User)
	if err != nil {
		return nil, err
	}
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	s := &services{sandbox: b.run.sandbox, link: own, requests: requests, ended: make(chan struct{})}
	s.answers = bufio.NewScanner(answers)
	s.answers.Buffer(nil, maxAnswer)
	command := link.Command{
		Argv: b.inside(servicesCommand), Dir: b.workspace(),
		Env:     append(b.session.env(), "RALPH_LOOP_ID="+b.run.loop.ID),
		Contain: true, Stdin: stdin, Stdout: stdout, Stderr: neverFails{cmp.Or(needs.ServiceLog, io.Discard)},
	}
	go func() {
		defer close(s.ended)
		_, _ = own.Run(context.WithoutCancel(ctx), command)
		_, _ = stdin.Close(), stdout.Close()
	}()
	// The error is ignored. If the link is already lost, the call of ensure that follows reports that.
	_ = json.NewEncoder(requests).Encode(forGuest(needs.Services))
	return s, nil
}

// ensure waits until the services are up. The result `down` says which service has failed to come up. The result err
// says that the link was lost or that ctx has ended.
func (s *services) ensure(ctx context.Context) (down, err error) {
	defer context.AfterFunc(ctx, s.link.Close)()
	var answer servicesAnswer
	_, err = io.WriteString(s.requests, "{}\n")
	if err != nil || !s.answers.Scan() || json.Unmarshal(s.answers.Bytes(), &answer) != nil {
		return nil, cmp.Or(context.Cause(ctx), link.ErrBroken)
	}
	for _, note := range answer.Notes {
		if note.Warning {
			s.sandbox.user.note("%s", note.Text)
		} else {
			s.sandbox.user.progress(note.Text)
		}
	}
	if answer.Down != "" {
		return errors.New(answer.Down), nil
	}
	return nil, nil
}

// stop ends the services. It gives their own stop commands time to run.
func (s *services) stop() {
	_ = s.requests.Close()
	select {
	case <-s.ended:
	case <-time.After(answerGrace):
	}
	s.link.Close()
}
