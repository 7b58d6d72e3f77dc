// Package sandbox runs shells and loops in a project's devcontainer.
//
// A container has no network and holds no secret. Whatever it needs travels
// over one exec, whose other end is ralph's own binary (see internal/link): its
// commands, their credentials, and connections that a proxy on the host checks.
// The host takes everything that comes back as data.
package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/sandbox/engine"
	"ralph/sandbox/internal/proxy"
)

// Labels on what ralph makes. They are not the devcontainer tools' own, so that
// ralph adopts no container that it did not harden, and no editor adopts ralph's.
const (
	labelProject = "ralph.project"
	labelOwner   = "ralph.owner"
	labelRole    = "ralph.role"
	labelImage   = "ralph.image"
	labelKey     = "ralph.key"
	// labelJoins has the id of the container whose network a sidecar shares.
	labelJoins = "ralph.joins"
)

// Options say whose sandbox this is, and how to talk to the user.
type Options struct {
	// Project is the absolute root, and StateDir its folder in the state directory.
	Project, StateDir string
	// Settings give the container's shape and, in Contract.Agents, the agents in use.
	Settings  config.Settings
	LookupEnv func(string) (string, bool)
	// Driver, if set, makes the containers of loops in place of the engine.
	Driver Driver
	// Cluster returns the driver for settings whose engine is Kubernetes.
	Cluster func(Project) (Cluster, error)
	// Loop, if set, is the id of the loop that is to be driven. Its containers stay on the engine that it began on.
	Loop string
	// IsToManage says that containers are only to be listed or removed, wherever the project has them.
	IsToManage bool
	// Rebuild makes the image and the container anew, with no cache.
	Rebuild bool
	// Approve is asked whether a project may have what it asks of the host. Nil refuses.
	Approve func(requests []string) bool
	// Note gets what the user should know, and Progress each step of a build and
	// each line of a lifecycle command. Both may be nil. Their text is not to be
	// trusted with a terminal, and they may be called from any goroutine.
	Note, Progress func(string)
	// Stage, if set, gets in place of Progress the line that begins a pull or a build, which may take minutes.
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
	// name starts the name of everything that is made for the project.
	name     string
	agents   []loop.Agent
	backends []agent.Backend
	allowed  []proxy.Rule
	ledger   proxy.Ledger
	noted    sync.Map
}

func newSandbox(o Options) (*Sandbox, error) {
	s := &Sandbox{options: o, settings: o.Settings.Sandbox}
	project, err := filepath.EvalSymlinks(o.Project)
	if err != nil {
		return nil, err
	}
	s.options.Project = project
	// Two machines may use one engine, with projects at the same path.
	s.name = "ralph-" + slug(filepath.Base(project)) + "-" + digest(project, o.StateDir)[:8]
	return s, errors.Join(s.allow(), s.use(o.Settings.Contract.Agents))
}

// Open connects to the engine. It makes nothing yet.
func Open(ctx context.Context, o Options) (*Sandbox, error) {
	s, err := newSandbox(o)
	if err != nil {
		return nil, err
	}
	if last, found := s.lease(o.Loop); found && o.Loop != "" {
		s.keepTo(last)
	}
	if err := s.chooseDriver(ctx); err != nil {
		return nil, err
	}
	return s, os.MkdirAll(s.statePath(""), 0o700)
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
		s.engine, err = engine.Connect(ctx, s.getenv)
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

// allow reads the hosts that the settings allow.
func (s *Sandbox) allow() error {
	s.allowed = nil
	for _, host := range s.settings.AllowHosts {
		rule, err := proxy.ParseRule(host)
		if err != nil {
			return loop.Errorf("--allow-host: %v", err)
		}
		s.allowed = append(s.allowed, rule)
	}
	return nil
}

// use sets the backends whose programs and credentials the container gets.
func (s *Sandbox) use(agents []loop.Agent) error {
	s.agents, s.backends = agents, nil
	for _, a := range agents {
		backend, ok := agent.Backend{}, false
		if a.Backend == "" {
			backend, ok = agent.FirstInstalled()
		} else if a.Backend != loop.BackendCommand {
			var err error
			if backend, err = agent.Lookup(a.Backend); err != nil {
				return err
			}
			ok = true
		}
		if ok && !slices.ContainsFunc(s.backends, func(b agent.Backend) bool { return b.Name == backend.Name }) {
			s.backends = append(s.backends, backend)
		}
	}
	return nil
}

func (s *Sandbox) getenv(name string) string {
	value, _ := s.options.LookupEnv(name)
	return value
}

// note tells the user something, once.
func (s *Sandbox) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	_, repeated := s.noted.LoadOrStore(text, true)
	if !repeated && s.options.Note != nil {
		s.options.Note(text)
	}
}

func (s *Sandbox) progress(line string) {
	if s.options.Progress != nil {
		s.options.Progress(line)
	}
}

func (s *Sandbox) stage(text string) {
	if s.options.Stage == nil {
		s.progress(text)
	} else {
		s.options.Stage(text)
	}
}

func (s *Sandbox) statePath(name string) string {
	return filepath.Join(s.options.StateDir, "sandbox", name)
}

// load reads a file of the sandbox's state. One that is missing or torn leaves value as it is.
func (s *Sandbox) load(name string, value any) error {
	data, err := os.ReadFile(s.statePath(name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !json.Valid(data) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// save replaces a file of the sandbox's state. It does not sync, which would
// show in every start: what a power cut loses is made again.
func (s *Sandbox) save(name string, value any) error {
	data, err := json.Marshal(value)
	temp := s.statePath(fmt.Sprint(name, ".", os.Getpid()))
	if err = cmp.Or(err, os.WriteFile(temp, data, 0o600)); err != nil {
		_ = os.Remove(temp)
		return err
	}
	return os.Rename(temp, s.statePath(name))
}

// presence shows other ralph processes that this one is using something.
type presence struct{ *flock.Flock }

// alone reports whether no other process is present, and withdraws this one.
// The caller holds a lock that keeps others from arriving.
func (p presence) alone() bool {
	_ = p.Unlock()
	alone, _ := p.TryLock()
	_ = p.Unlock()
	return alone
}

func digest(parts ...any) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(parts)
	return hex.EncodeToString(sum.Sum(nil))[:16]
}

// slug makes text fit to be part of an image's or a container's name.
func slug(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	name := strings.Join(words, "-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), 32)], "-"), "project")
}
