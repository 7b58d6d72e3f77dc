// Package service keeps the project's services up while a loop runs: it starts
// what is down, restarts what falls over, and stops only what it started.
package service

import (
	"context"
	"io"
	"slices"
	"sync"

	"ralph/loop"
	"ralph/loop/config"
)

// Options hold the settings for running a loop's services, such as their folder and their environment.
type Options struct {
	// Dir is the project's root.
	Dir string
	// Owner is the loop's id. The services' processes and containers are marked with it, so that they can be found
	// again if ralph is killed.
	Owner string
	// Env is added to the environment of every command.
	Env []string
	// Log gets the services' output. It may be nil.
	Log io.Writer
	// Note is called for each start or restart of a service, and for each warning. It may be nil.
	Note func(loop.Note)
}

// Set is a loop's services. Its methods may be called from several goroutines.
type Set struct {
	mu       sync.Mutex
	services []*service
}

// New returns a Set of the given services. It starts none of them.
func New(services []config.Service, options Options) *Set {
	if options.Note == nil {
		options.Note = func(loop.Note) {}
	}
	if options.Log == nil {
		options.Log = io.Discard
	}
	options.Log = &sharedLog{to: options.Log}
	set := &Set{}
	for _, s := range services {
		set.services = append(set.services, &service{Service: s, options: options})
	}
	return set
}

// Ensure starts the services that are down, and waits until they are up. It checks all services at once, and then
// starts them in the order of the configuration, since one may need another. It returns an error if a service will not
// come up, but only warns if that service is optional.
func (set *Set) Ensure(ctx context.Context) error {
	set.mu.Lock()
	defer set.mu.Unlock()
	down := make([]error, len(set.services))
	var checks sync.WaitGroup
	for i, s := range set.services {
		checks.Go(func() { down[i] = s.recheck(ctx) })
	}
	checks.Wait()
	for i, s := range set.services {
		err := down[i]
		if err != nil && ctx.Err() == nil {
			err = s.revive(ctx, err)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && !s.Optional:
			return loop.Problemf("service %s %v", s.Name, err).Fix("fix [%s], or set optional = true", s.Key())
		case err != nil && !s.warned:
			s.warn("%v; going on without it", err)
		}
		s.warned, s.seenUp = err != nil, err == nil
	}
	return nil
}

// Stop stops the services that Ensure started, in reverse order. Each stop command and each request to Docker has a
// time limit.
func (set *Set) Stop() {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, s := range slices.Backward(set.services) {
		s.stop()
		s.disconnect()
	}
}

// sharedLog lets several processes write to one log. It ignores errors in writing, so that a failing log does not harm
// those processes.
type sharedLog struct {
	mu sync.Mutex
	to io.Writer
}

func (l *sharedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.to.Write(p)
	return len(p), nil
}
