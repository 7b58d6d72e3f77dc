package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"

	"ralph/loop/config"
	"ralph/sandbox/engine"
)

// ownerLabel is the label whose value names the loop for which ralph made a container.
const ownerLabel = "ralph.service.loop"

// Port returns the port on which ralph checks a service. That is the service's port setting if it has one, and
// otherwise the port in its health URL. It returns 0 if neither names a port.
func Port(s config.Service) int {
	if health, err := url.Parse(s.Health); err == nil && s.Port == 0 {
		port, _ := strconv.Atoi(health.Port())
		return port
	}
	return s.Port
}

func (s *service) hasContainer() bool {
	return s.ContainerName != "" || s.ImageName != "" && s.Start == ""
}

func (s *service) container() string {
	return cmp.Or(s.ContainerName, "ralph-"+s.options.Owner+"-"+s.ID)
}

func (s *service) connect(ctx context.Context) (err error) {
	if s.engine == nil {
		s.engine, err = engine.Connect(ctx, os.Getenv)
	}
	return err
}

func (s *service) disconnect() {
	if s.engine != nil {
		s.engine.Close()
		s.engine = nil
	}
}

// onContainer connects to the container engine, and calls `act` with the engine and the name of the service's
// container. The call may take at most commandTimeout.
func (s *service) onContainer(ctx context.Context, act func(*engine.Engine, context.Context, string) error) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	if err := s.connect(ctx); err != nil {
		return err
	}
	return act(s.engine, ctx, s.container())
}

// inspect asks the container engine for the service's container. The result's ID is empty if there is no such
// container.
func (s *service) inspect(ctx context.Context) (found engine.Container, err error) {
	err = s.onContainer(ctx, func(e *engine.Engine, ctx context.Context, name string) error {
		found, err = e.Container(ctx, name)
		return err
	})
	return found, err
}

// adoptContainer checks whether the service's container was made by this loop before ralph was killed. If so, it
// records that ralph has made and started the container, so that ralph later stops and removes it.
func (s *service) adoptContainer(ctx context.Context) {
	// The error is dropped. If the container engine is failing, the check of the service that follows reports it.
	found, _ := s.inspect(ctx)
	if owner := found.Labels[ownerLabel]; owner != "" && owner == s.options.Owner {
		s.started, s.created = true, true
	}
}

func (s *service) probeContainer(ctx context.Context) error {
	found, err := s.inspect(ctx)
	switch {
	case err != nil:
		return err
	case !found.Running:
		return errors.New("its container is not running")
	case found.Health != "" && found.Health != "healthy":
		return fmt.Errorf("its container is %s", found.Health)
	}
	return nil
}

func (s *service) startContainer(ctx context.Context) error {
	found, err := s.inspect(ctx)
	switch {
	case err != nil:
		return err
	case found.Running:
		return nil // Somebody else started it, so all there is to do is wait.
	case found.ID == "" && s.ImageName == "":
		return fmt.Errorf("there is no container %s, and no imageName to make it from", s.container())
	case found.ID == "":
		if err := s.createContainer(ctx); err != nil {
			return err
		}
	}
	err = s.onContainer(ctx, (*engine.Engine).Start)
	s.started = s.started || err == nil || ctx.Err() != nil
	return err
}

func (s *service) createContainer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	image, err := s.engine.Image(ctx, s.ImageName)
	if err == nil && image.ID == "" {
		err = s.engine.Pull(ctx, s.ImageName, "", func(line string) { _, _ = fmt.Fprintln(s.options.Log, line) })
	}
	if err != nil {
		return err
	}
	spec := engine.Spec{Name: s.container(), Image: s.ImageName, Env: s.env(), Publish: Port(s.Service)}
	spec.Labels = map[string]string{ownerLabel: s.options.Owner}
	// The container is created with a context that cannot be cancelled, because an interrupted request could make a
	// container that nobody removes.
	_, err = s.engine.Create(context.WithoutCancel(ctx), spec)
	s.started, s.created = err == nil, err == nil
	return err
}
