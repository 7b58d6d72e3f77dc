package kube

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"ralph/devcontainer"
	"ralph/loop/folder"
	"ralph/loop/tail"
	"ralph/sandbox"
	"ralph/sandbox/internal/link"
	"ralph/sandbox/internal/twin"
)

// sidecars implements [sandbox.Sidecars] for a pod. Each service's container starts idle, and ralph then runs the
// service's command in it. That lets ralph start the services in order, copy their files in first, and keep their
// environment variables out of the pod's spec.
type sidecars struct {
	driver *Driver
	pod    *pod
	// from names the snapshot whose saved files the services start with. It is empty if there is none.
	from   string
	byName map[string]*sidecar
}

// sidecar holds the state of one service, such as a database, that runs in a pod. It is not safe for concurrent use.
type sidecar struct {
	devcontainer.Service
	container string
	// folders lists the paths of the folders that are mounted in the service's container and in no other container.
	// Each is a volume, or a copy of one of the project's folders.
	folders []string

	// link is nil until the service has been started. key is the [sandbox.Copies.Key] of the project's files that were
	// last copied into the service.
	link *link.Link
	key  string
	// process is the latest run of the service's command, or nil.
	process *process
}

// process is one run of a service's command. Its code and err are set when it has ended.
type process struct {
	stop   context.CancelFunc
	ended  chan struct{}
	output tail.Buffer
	code   int
	err    error
}

func newSidecars(d *Driver, p *pod, from string) sidecars {
	all := sidecars{driver: d, pod: p, from: from, byName: map[string]*sidecar{}}
	data := layOut(d.project.Root, d.template.image.Config)
	for i, service := range d.template.image.Config.Services {
		container := sidecarContainer(i)
		all.byName[service.Name] = &sidecar{Service: service, container: container, folders: data.ownFolders(container)}
	}
	return all
}

// archive returns the path of the archive that holds a service's files in a snapshot.
func (all sidecars) archive(snapshot string, s *sidecar) string {
	return all.driver.snapshotFile(snapshot, s.container+"-"+s.key+".tar.zst")
}

func (all sidecars) Start(ctx context.Context, name string, copies sandbox.Copies) (isNew bool, err error) {
	s := all.byName[name]
	if s.process == nil || s.key != copies.Key {
		if err := all.fill(ctx, s, copies); err != nil {
			return false, err
		}
	} else if state, err := s.state(); err != nil || state.Running || state.ExitCode == 0 && !s.Restarts {
		return false, err
	}
	running, stop := context.WithCancel(all.pod.alive)
	p := &process{stop: stop, ended: make(chan struct{})}
	s.process = p
	go func() {
		defer close(p.ended)
		p.code, p.err = s.link.Run(running, s.command(s.Entrypoint, &p.output))
	}()
	return true, nil
}

// emptyScript empties the folders that its arguments name. It ignores errors, because a mount point inside a folder
// cannot be removed.
const emptyScript = `for dir; do rm -rf "$dir"/* "$dir"/.[!.]* "$dir"/..?* 2>/dev/null; done; true`

// fill stops a service and resets its files. It empties the folders that only this service mounts, restores the
// service's files from the snapshot, and then copies in the project's files that the service needs.
func (all sidecars) fill(ctx context.Context, s *sidecar, copies sandbox.Copies) (err error) {
	s.stop()
	s.process, s.key = nil, copies.Key
	if s.link == nil {
		s.link, err = all.pod.dial(ctx, s.container)
	} else {
		err = run(ctx, s.link, nil, nil, append([]string{"/bin/sh", "-c", emptyScript, "ralph"}, s.folders...)...)
	}
	if archive := all.archive(all.from, s); err == nil && archive != "" && folder.Exists(archive) {
		err = restore(ctx, s.link, archive)
	}
	if err != nil || copies.Write == nil {
		return err
	}
	return twin.Pipe(copies.Write, func(r io.Reader) error {
		return run(ctx, s.link, r, nil, guest(sandbox.UnpackCommand)...)
	})
}

// command returns the command that runs a program with the service's variables. It sets them with the program `env`,
// because a shell would drop a variable with a name such as discovery.type.
func (s *sidecar) command(argv []string, output io.Writer) link.Command {
	words := []string{"env"}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		words = append(words, name+"="+s.Env[name])
	}
	return link.Command{Argv: append(words, argv...), Dir: s.Dir, Stdout: output, Stderr: output}
}

// stop interrupts the service's command, and waits for its end.
func (s *sidecar) stop() {
	if s.process != nil {
		s.process.stop()
		<-s.process.ended
	}
}

func (s *sidecar) state() (sandbox.SidecarState, error) {
	if s.process == nil {
		return sandbox.SidecarState{}, errors.New("it has not been started")
	}
	select {
	case <-s.process.ended:
		return sandbox.SidecarState{ExitCode: s.process.code, LastWords: s.process.output.LastLine()}, s.process.err
	default:
		return sandbox.SidecarState{Running: true}, nil
	}
}

func (all sidecars) State(_ context.Context, name string) (sandbox.SidecarState, error) {
	return all.byName[name].state()
}

func (all sidecars) Call(ctx context.Context, name string, argv []string) (int, string, error) {
	s := all.byName[name]
	var output tail.Buffer
	code, err := s.link.Run(ctx, s.command(argv, &output))
	if err != nil {
		return 0, "", err
	}
	return code, output.String(), nil
}

func (all sidecars) Save(ctx context.Context, snapshot string) error {
	var group errgroup.Group
	for _, s := range all.byName {
		if s.process != nil {
			group.Go(func() error {
				s.stop()
				return save(ctx, s.link, all.archive(snapshot, s))
			})
		}
	}
	return group.Wait()
}
