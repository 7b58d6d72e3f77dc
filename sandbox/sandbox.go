// Package sandbox runs shells and loops in a project's devcontainer.
//
// A container holds no API key, and has no network unless the user chooses --network open. The host starts a ralph
// process in the container, and sends everything over that process's standard streams (see internal/link). That
// includes commands, their credentials, and network connections, which a proxy on the host checks. The host trusts
// nothing that comes back.
package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/sandbox/engine"
	"ralph/sandbox/internal/proxy"
)

// These labels mark what ralph makes. They differ from those of the devcontainer tools, so that ralph never adopts an
// editor's container, and no editor adopts ralph's.
const (
	labelProject = "ralph.project"
	labelOwner   = "ralph.owner"
	labelRole    = "ralph.role"
	labelImage   = "ralph.image"
	labelKey     = "ralph.key"
	// labelJoins is a label on a sidecar. Its value is the id of the container whose network the sidecar shares.
	labelJoins = "ralph.joins"
)

// Options say which project a sandbox is for, how it is configured, and how it talks to the user.
type Options struct {
	// Project is the absolute path of the project's root. StateDir is the project's folder in ralph's state folder.
	Project, StateDir string
	// Settings configure the containers. Settings.Contract.Agents lists the agents that will run in them.
	Settings  config.Settings
	LookupEnv func(string) (string, bool)
	// Driver, if it is not nil, makes the loops' containers. It then replaces the driver that the settings would
	// choose.
	Driver Driver
	// Cluster returns the driver to use if the settings choose Kubernetes as the engine.
	Cluster func(Project) (Cluster, error)
	// Loop is the id of an existing loop that is about to run, or "". That loop's saved sandbox settings are then used,
	// so its containers stay on the engine that it began on.
	Loop string
	// IsToManage says that the caller will only list or remove containers. Open then connects to the Docker engine, and
	// to any cluster that may have the project's pods.
	IsToManage bool
	// Rebuild makes the image and the container again, with no cache.
	Rebuild bool
	// Approve asks the user whether a project may have what it requests from the host. If it is nil, the answer is no.
	Approve func(requests []string) bool
	// Note receives what the user should know. Progress receives each step of a build and each line of a lifecycle
	// command. Both may be nil, and may be called from any goroutine. Their text may hold control characters.
	Note, Progress func(string)
	// Stage receives the line that announces a pull or a build, which may take minutes. If Stage is nil, that line goes
	// to Progress.
	Stage func(string)
}

// Sandbox is one project's containers, images and volumes on one engine.
type Sandbox struct {
	options  Options
	settings config.Sandbox
	// engine and cluster are nil unless they are in use.
	engine  *engine.Engine
	cluster Cluster
	driver  Driver
	// name is the prefix of the name of everything that is made for the project.
	name    string
	agents  agentSet
	network network
	ledger  proxy.Ledger
	state   stateDir
	user    messenger
}

func newSandbox(o Options) (*Sandbox, error) {
	s := &Sandbox{
		options: o, settings: o.Settings.Sandbox, state: stateDir(filepath.Join(o.StateDir, "sandbox")),
		user: messenger{onNote: o.Note, onProgress: o.Progress, onStage: o.Stage},
	}
	project, err := filepath.EvalSymlinks(o.Project)
	if err != nil {
		return nil, err
	}
	s.options.Project = project
	// The state folder is part of the name, because two machines with projects at the same path may use one engine.
	s.name = "ralph-" + slug(filepath.Base(project)) + "-" + digest(project, o.StateDir)[:8]
	return s, s.configure(o.Settings.Contract.Agents)
}

// configure reads the network mode and the allowed hosts from the settings. It also records the given agents as those
// whose programs and credentials the containers get.
func (s *Sandbox) configure(agents []loop.Agent) (err error) {
	s.network, err = newNetwork(s.settings)
	if err != nil {
		return err
	}
	s.agents, err = newAgentSet(agents, s.host())
	return err
}

// Open returns a project's sandbox, and connects to the Docker engine or the cluster that the options choose. It makes
// no image and no container yet.
func Open(ctx context.Context, o Options) (*Sandbox, error) {
	s, err := newSandbox(o)
	if err != nil {
		return nil, err
	}
	if last, found := s.leases().get(o.Loop); found && o.Loop != "" {
		s.keepTo(last)
		if err := s.configure(o.Settings.Contract.Agents); err != nil {
			return nil, err
		}
	}
	if err := s.chooseDriver(ctx); err != nil {
		return nil, err
	}
	return s, os.MkdirAll(s.state.path(""), 0o700)
}

func (s *Sandbox) chooseDriver(ctx context.Context) (err error) {
	switch {
	case s.options.Driver != nil:
		s.driver = s.options.Driver
	case s.options.IsToManage:
		err = s.reachAll(ctx)
	case s.settings.OnCluster():
		err = s.reachCluster()
		s.driver = s.cluster
	default:
		err = s.reachEngine(ctx)
		s.driver = &docker{sandbox: s}
	}
	return err
}

func (s *Sandbox) reachEngine(ctx context.Context) (err error) {
	if s.engine == nil {
		s.engine, err = engine.Connect(ctx, s.host().getenv)
	}
	return err
}

// Close drops the connection to the engine, and removes whatever this process still has on a cluster.
func (s *Sandbox) Close() {
	if s.cluster != nil {
		s.cluster.Close()
	}
	if s.engine != nil {
		s.engine.Close()
	}
}

// Engine describes the engine that ralph would use, or says why there is none and what to do.
func Engine(ctx context.Context, getenv func(string) string) (string, error) {
	e, err := engine.Connect(ctx, getenv)
	if err != nil {
		return "", err
	}
	defer e.Close()
	info, err := e.Info(ctx)
	return fmt.Sprintf("engine %s at %s", info.Version, e.Host), err
}

func digest(parts ...any) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(parts)
	return hex.EncodeToString(sum.Sum(nil))[:16]
}

// slug turns text into a short lower-case string that is valid in the name of an image or a container.
func slug(text string) string {
	isSeparator := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	words := strings.FieldsFunc(strings.ToLower(text), isSeparator)
	name := strings.Join(words, "-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), 32)], "-"), "project")
}
