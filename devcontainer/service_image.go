package devcontainer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Spelled returns a copy of the service with its complete command line in Entrypoint, for a caller that starts the
// command without a container engine's help. If the service has no entrypoint of its own, Spelled fetches the image's
// settings from the registry. It uses them as defaults for the command, health check, ports, volumes and working
// folder.
func (s Service) Spelled(ctx context.Context) (Service, error) {
	var image v1.Config
	if len(s.Entrypoint) == 0 {
		var err error
		if image, err = readImageConfig(ctx, s.Image); err != nil {
			return s, err
		}
	}
	if s.Check == nil && image.Healthcheck != nil {
		s.Check = NewCheck(image.Healthcheck.Test, image.Healthcheck.Timeout)
	}
	if len(s.Ports) == 0 && s.Entrypoint == nil {
		s.Ports = tcpPorts(slices.Sorted(maps.Keys(image.ExposedPorts)))
	}
	s.Mounts = slices.Clone(s.Mounts)
	for _, target := range slices.Sorted(maps.Keys(image.Volumes)) {
		if !slices.ContainsFunc(s.Mounts, func(m Mount) bool { return m.Target == target }) {
			s.Mounts = append(s.Mounts, Mount{Type: MountVolume, Target: target})
		}
	}
	s.Dir = cmp.Or(s.Dir, image.WorkingDir)
	s.Entrypoint, s.Cmd = s.argv(Image{Entrypoint: image.Entrypoint, Cmd: image.Cmd}), nil
	return s, nil
}

func readImageConfig(ctx context.Context, image string) (v1.Config, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return v1.Config{}, err
	}
	found, err := remote.Image(ref, remote.WithContext(ctx), remote.WithAuthFromKeychain(lenientKeychain{}))
	if err != nil {
		return v1.Config{}, err
	}
	file, err := found.ConfigFile()
	if err != nil {
		return v1.Config{}, err
	}
	return file.Config, nil
}

// tcpPorts returns the TCP ports among exposed ports such as "80", "80/tcp" and "53/udp".
func tcpPorts(exposed []string) (ports []int) {
	for _, text := range exposed {
		if port, err := strconv.Atoi(strings.TrimSuffix(text, "/tcp")); err == nil {
			ports = append(ports, port)
		}
	}
	return ports
}
