package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// ownerLabel marks a container that ralph made with the loop that it made it for.
const ownerLabel = "ralph.service.loop"

func (s *service) hasContainer() bool {
	return s.ContainerName != "" || s.ImageName != "" && s.Start == ""
}

func (s *service) container() string {
	return cmp.Or(s.ContainerName, "ralph-"+s.options.Owner+"-"+s.ID)
}

// docker runs the docker program, as the service's own build and start commands do.
func (s *service) docker(ctx context.Context, timeout time.Duration, args ...string) (string, error) {
	return s.run(ctx, timeout, "docker "+args[0], append([]string{"docker"}, args...))
}

// containerState is what the engine says of a container.
type containerState struct {
	running bool
	// health is the result of the image's own check, if it has one.
	health string
	owner  string
}

func (s *service) inspect(ctx context.Context) (containerState, error) {
	const format = `{{.State.Running}}|{{with index .State "Health"}}{{.Status}}{{end}}|{{with .Config.Labels}}{{index . "` + ownerLabel + `"}}{{end}}`
	answer, err := s.docker(ctx, commandTimeout, "inspect", "--type", "container", "--format", format, s.container())
	running, answer, _ := strings.Cut(answer, "|")
	health, owner, _ := strings.Cut(answer, "|")
	return containerState{running: running == "true", health: health, owner: owner}, err
}

// adoptContainer takes over a container that this loop made before ralph was killed.
func (s *service) adoptContainer(ctx context.Context) {
	if state, err := s.inspect(ctx); err == nil && state.owner != "" && state.owner == s.options.Owner {
		s.started, s.created = true, true
	}
}

func (s *service) probeContainer(ctx context.Context) error {
	state, err := s.inspect(ctx)
	switch {
	case err != nil:
		return err
	case !state.running:
		return errors.New("its container is not running")
	case state.health != "" && state.health != "healthy":
		return fmt.Errorf("its container is %s", state.health)
	}
	return nil
}

func (s *service) startContainer(ctx context.Context) error {
	state, err := s.inspect(ctx)
	switch {
	case err == nil && state.running:
		return nil // Somebody else started it, so all there is to do is wait.
	case err == nil:
		_, err = s.docker(ctx, commandTimeout, "start", s.container())
		s.started = err == nil || ctx.Err() != nil
		return err
	case s.ImageName == "":
		return err
	}
	args := []string{"run", "--detach", "--name", s.container(), "--label", ownerLabel + "=" + s.options.Owner}
	if port := s.publishedPort(); port != "" {
		args = append(args, "--publish", "127.0.0.1:"+port+":"+port)
	}
	_, err = s.docker(ctx, buildTimeout, append(args, s.ImageName)...)
	// The label tells whether there is now a container of ours, also after a failure.
	s.adoptContainer(context.WithoutCancel(ctx))
	return err
}

// publishedPort is the port that the service is checked on.
func (s *service) publishedPort() string {
	if health, err := url.Parse(s.Health); err == nil && s.Port == 0 {
		return health.Port()
	}
	return strconv.Itoa(s.Port)
}
