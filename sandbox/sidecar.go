package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/sandbox/internal/link"
)

const (
	// A sidecar is asked again whether it is ready after firstPause. The pause then grows up to longestPause.
	firstPause, longestPause = 25 * time.Millisecond, time.Second
	// checkTimeout is the time limit of a health check, unless the check names a longer one.
	checkTimeout = 30 * time.Second
)

// sidecarKeeper starts the sidecars of one container in their order, and knows when they are ready.
type sidecarKeeper struct {
	sidecars Sidecars
	services []devcontainer.Service
	// link is the link to the workspace's container. The sidecars share that container's network, so their ports are
	// tested through it.
	link           *link.Link
	note, progress func(string)

	// ready holds the names of the sidecars that were seen to be ready.
	ready sync.Map
	// abandoned maps the name of each optional sidecar that has failed to the [Copies.Key] that it had at the time. The
	// sidecar is tried again only when its copied files change.
	abandoned sync.Map
}

func (s *session) newSidecarKeeper() *sidecarKeeper {
	return &sidecarKeeper{
		sidecars: s.instance.Sidecars, services: s.instance.Config.Services, link: s.link,
		note: func(text string) { s.sandbox.user.note("%s", text) }, progress: s.sandbox.user.progress,
	}
}

// assumeReady marks all sidecars as ready. It is for a container that has kept running since it was last used.
func (k *sidecarKeeper) assumeReady() {
	for _, service := range k.services {
		k.ready.Store(service.Name, true)
	}
}

// projectFiles is the folder from which files are copied into sidecars. A file for which withhold returns true is left
// out.
type projectFiles struct {
	dir      string
	withhold func(name string) bool
}

func (f projectFiles) copiesFor(service devcontainer.Service) (Copies, error) {
	if len(service.Copies) == 0 {
		return Copies{}, nil
	}
	write := func(w io.Writer) error { return service.WriteCopies(w, f.dir, f.withhold) }
	sum := sha256.New()
	err := write(sum)
	return Copies{Key: fmt.Sprintf("%.8x", sum.Sum(nil)), Write: write}, err
}

// ensure waits until every sidecar is ready and has the current files. It fails if a required sidecar is down.
func (k *sidecarKeeper) ensure(ctx context.Context, files projectFiles) error {
	outcomes := map[string]func() error{}
	for _, service := range k.services {
		outcomes[service.Name] = sync.OnceValue(func() error {
			for _, other := range service.After {
				if err := outcomes[other](); err != nil {
					return err
				}
			}
			return k.ensureOne(ctx, service, files)
		})
	}
	for _, outcome := range outcomes {
		go func() { _ = outcome() }()
	}
	var down error
	for _, service := range k.services {
		down = cmp.Or(down, outcomes[service.Name]())
	}
	return cmp.Or(ctx.Err(), down)
}

// ensureOne starts one sidecar and waits for it. An optional sidecar that fails gives a note and no error.
func (k *sidecarKeeper) ensureOne(ctx context.Context, service devcontainer.Service, files projectFiles) error {
	copies, err := files.copiesFor(service)
	if key, isAbandoned := k.abandoned.Load(service.Name); isAbandoned && key == copies.Key {
		return nil
	}
	if err == nil {
		err = k.start(ctx, service, copies)
	}
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if service.Optional {
		k.abandoned.Store(service.Name, copies.Key)
		k.note(fmt.Sprintf("The service %s did not come up, and the sandbox goes on without it: %v", service.Name, err))
		return nil
	}
	return loop.Problemf("the service %s did not come up: %v", service.Name, err).Fix("%s", fixFor(err))
}

func fixFor(err error) string {
	if strings.Contains(strings.ToLower(err.Error()), "address already in use") {
		return "give it a port of its own, since a sandbox's services share one network"
	}
	return "correct that service's settings"
}

func (k *sidecarKeeper) start(ctx context.Context, service devcontainer.Service, copies Copies) error {
	began := time.Now()
	_, wasReady := k.ready.LoadAndDelete(service.Name)
	isNew, err := k.sidecars.Start(ctx, service.Name, copies)
	if err != nil {
		return err
	}
	if isNew || !wasReady {
		if err := k.await(ctx, service); err != nil {
			return err
		}
		took := time.Since(began).Round(100 * time.Millisecond)
		k.progress(fmt.Sprintf("The service %s is up after %s", service.Name, took))
	}
	k.ready.Store(service.Name, true)
	return nil
}

// errPortsClosed says that a sidecar is running and healthy, but not listening yet.
var errPortsClosed = errors.New("none of its ports is open")

// await polls a sidecar until it is ready. It polls at its own pace, and does not wait for the interval that the
// sidecar's health check names.
func (k *sidecarKeeper) await(ctx context.Context, service devcontainer.Service) error {
	deadline := time.Now().Add(service.Timeout)
	for pause := firstPause; ; pause = min(pause*5/4, longestPause) {
		state, err := k.sidecars.State(ctx, service.Name)
		if err != nil || !state.Running && state.ExitCode == 0 {
			return err
		} else if !state.Running {
			return fmt.Errorf("it exited with code %d, saying %q", state.ExitCode, strings.TrimSpace(state.LastWords))
		}
		why, isLate := k.whyNotReady(ctx, service), time.Now().After(deadline)
		switch {
		case why == nil:
			return nil
		case isLate && errors.Is(why, errPortsClosed):
			k.note(fmt.Sprintf("The service %s does not listen on %v after %s. "+
				"To spare that wait, name its real port in `expose`.",
				service.Name, service.Ports, loop.Duration(service.Timeout)))
			return nil
		case isLate:
			return fmt.Errorf("after %s, %w", loop.Duration(service.Timeout), why)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// whyNotReady says why a sidecar is not ready, or returns nil. If the sidecar has ports, one of them must be open even
// if the health check passes. That is because Postgres's check passes while the server is still making its first
// database.
func (k *sidecarKeeper) whyNotReady(ctx context.Context, service devcontainer.Service) error {
	if service.RunsOnce {
		return errors.New("it is still running")
	}
	if check := service.Check; check != nil && len(check.Argv) > 0 {
		ctx, cancel := context.WithTimeout(ctx, max(check.Timeout, checkTimeout))
		defer cancel()
		if code, output, err := k.sidecars.Call(ctx, service.Name, check.Argv); err != nil {
			return fmt.Errorf("its health check cannot run: %w", err)
		} else if code != 0 {
			return fmt.Errorf("its health check exits with code %d, saying %q", code, loop.Headline(output))
		}
	}
	if len(service.Ports) > 0 && !onlyWaits(service.Cmd) && !slices.ContainsFunc(service.Ports, k.isOpen) {
		return errPortsClosed
	}
	return nil
}

func (k *sidecarKeeper) isOpen(port int) bool {
	stream, err := k.link.Dial("127.0.0.1:" + strconv.Itoa(port))
	if err == nil {
		_ = stream.Close()
	}
	return err == nil
}

// onlyWaits reports whether a command does nothing but keep a container running, like `sleep infinity`.
func onlyWaits(argv []string) bool {
	return slices.Contains([]string{"sleep infinity", "tail -f /dev/null"}, strings.Join(argv, " "))
}
