// Package engine is the adapter to the Docker API. It holds every call to
// github.com/docker/docker, and none of that module's types leave it.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"

	"ralph/loop"
)

// connectTimeout limits the first call to the engine. It leaves time for an SSH login, or for a paused VM to wake.
const connectTimeout = 30 * time.Second

// Engine is a connection to a Docker or Podman engine.
type Engine struct {
	// Host is the engine's address, as DOCKER_HOST would give it.
	Host   string
	api    *client.Client
	getenv func(string) string
}

// Connect finds the engine and agrees on an API version with it.
func Connect(ctx context.Context, getenv func(string) string) (*Engine, error) {
	at, err := find(getenv)
	if err != nil {
		return nil, err
	}
	api, err := newClient(at)
	if err != nil {
		return nil, fmt.Errorf("%s names the engine %q: %w", at.origin, at.host, err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	ping, err := api.Ping(ctx)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, loop.Problemf("no permission to use the Docker engine at %s", at.host).
			Fix("join the group that owns the socket (`sudo usermod -aG docker $USER`) and log in again, " +
				"or use a rootless engine")
	case client.IsErrConnectionFailed(err) && at.tls == nil && !strings.HasPrefix(at.host, "ssh:"):
		return nil, loop.Problemf("no Docker engine answers at %s (%s)", at.host, at.origin).
			Fix("start Docker, Colima or Podman, or set DOCKER_HOST")
	case err != nil:
		return nil, loop.Problemf("reach the Docker engine at %s (%s): %v", at.host, at.origin, err).
			Fix("check it with `docker version`")
	}
	api.NegotiateAPIVersionPing(ping)
	return &Engine{Host: at.host, api: api, getenv: getenv}, nil
}

func newClient(at endpoint) (*client.Client, error) {
	ssh, err := connhelper.GetConnectionHelper(at.host)
	if err != nil {
		return nil, err
	}
	if ssh != nil {
		transport := &http.Transport{DialContext: ssh.Dialer}
		return client.NewClientWithOpts(client.WithHTTPClient(&http.Client{Transport: transport}),
			client.WithHost(ssh.Host), client.WithDialContext(ssh.Dialer))
	}
	if at.tls == nil {
		return client.NewClientWithOpts(client.WithHost(at.host))
	}
	config, err := tlsconfig.Client(*at.tls)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: config}
	return client.NewClientWithOpts(client.WithHTTPClient(&http.Client{Transport: transport}), client.WithHost(at.host))
}

// Close drops idle connections.
func (e *Engine) Close() { _ = e.api.Close() }

// Remote reports whether the engine is on another machine, and so cannot see this machine's files.
func (e *Engine) Remote() bool {
	at, err := url.Parse(e.Host)
	if err != nil || at.Scheme == "unix" || at.Scheme == "npipe" {
		return false
	}
	return at.Scheme == "ssh" || at.Hostname() != "localhost" && !net.ParseIP(at.Hostname()).IsLoopback()
}

// Dial opens a raw connection to the engine's API.
func (e *Engine) Dial(ctx context.Context) (net.Conn, error) { return e.api.Dialer()(ctx) }

// Info describes an engine.
type Info struct {
	Version string
	// Rootless says that the engine runs without root, and maps a container's root to the user who runs the engine.
	Rootless bool
	Podman   bool
	CPUs     int
	Memory   int64
	// Limits says that the engine can limit memory and processes. NoCPULimit says that it cannot limit CPUs, which is
	// common for a rootless engine.
	Limits, NoCPULimit bool
}

// Info returns the engine's version, resources and capabilities.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	info, err := e.api.Info(ctx)
	if err != nil {
		return Info{}, fmt.Errorf("ask the engine about itself: %w", err)
	}
	return Info{
		Version:  info.ServerVersion,
		Rootless: slices.Contains(info.SecurityOptions, "name=rootless"),
		Podman:   strings.Contains(info.DockerRootDir, "containers/storage"),
		CPUs:     info.NCPU, Memory: info.MemTotal,
		Limits: info.MemoryLimit && info.PidsLimit, NoCPULimit: !info.CPUCfsQuota,
	}, nil
}

// Volumes lists the volumes whose names start with any of the prefixes. It goes by name, because Podman drops the
// labels of a volume that a mount creates.
func (e *Engine) Volumes(ctx context.Context, prefixes ...string) ([]string, error) {
	list, err := e.api.VolumeList(ctx, volume.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list volumes: %w", err)
	}
	var names []string
	for _, v := range list.Volumes {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(v.Name, prefix) }) {
			names = append(names, v.Name)
		}
	}
	return names, nil
}

// RemoveVolume removes a volume that no container uses.
func (e *Engine) RemoveVolume(ctx context.Context, name string) error {
	return failure("remove volume "+name, ignoreMissing(e.api.VolumeRemove(ctx, name, false)))
}

func ignoreMissing(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

func failure(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}
