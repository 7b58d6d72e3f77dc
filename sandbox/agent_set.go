package sandbox

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"ralph/loop"
	"ralph/loop/agent"
)

// agentSet holds the agents whose programs and credentials a project's containers get.
type agentSet struct {
	host   hostSide
	agents []loop.Agent
	// backends has each of the agents' CLIs once.
	backends []agent.Backend
}

func newAgentSet(agents []loop.Agent, host hostSide) (agentSet, error) {
	set := agentSet{host: host, agents: agents}
	for _, a := range agents {
		backend, found, err := backendOf(a)
		if err != nil {
			return set, err
		}
		isSame := func(b agent.Backend) bool { return b.Name == backend.Name }
		if found && !slices.ContainsFunc(set.backends, isSame) {
			set.backends = append(set.backends, backend)
		}
	}
	return set, nil
}

// backendOf returns an agent's CLI. It finds none for the user's own command, or if no CLI is named or installed.
func backendOf(a loop.Agent) (backend agent.Backend, found bool, err error) {
	switch a.Backend {
	case loop.BackendCommand:
		return backend, false, nil
	case "":
		backend, found = agent.FirstInstalled()
		return backend, found, nil
	}
	backend, err = agent.Lookup(a.Backend)
	return backend, err == nil, err
}

// access is how one backend reaches its model.
type access struct {
	agent.Route
	backend agent.Backend
	login   *login
}

// hideAll replaces every key by the same text. It is for a route that no container will use.
func hideAll(string) string { return "hidden" }

// accessOf works out how a backend reaches its model. The sandbox's own login is read through the session, unless that
// is nil.
func (set agentSet) accessOf(
	ctx context.Context, inside *session, backend agent.Backend, hide func(string) string,
) (access, error) {
	l := &login{session: inside, Login: backend.Login}
	var unread error
	route, err := backend.Route(agent.User{
		Getenv: set.host.getenv, Project: set.host.project, Agents: set.agents, Hide: hide,
		Login: sync.OnceValue(func() []byte {
			unread = l.find(ctx, set.host, backend)
			return l.shared
		}),
	})
	return access{route, backend, l}, cmp.Or(unread, err)
}

// checkProviders reports an agent whose provider a sandbox cannot use.
func (set agentSet) checkProviders() error {
	var all []access
	for _, backend := range set.backends {
		a, err := set.accessOf(context.Background(), nil, backend, hideAll)
		if err := cmp.Or(err, a.clashes(all)); err != nil {
			return err
		}
		all = append(all, a)
	}
	return nil
}

// clashes returns an error if one agent has an API key for a host and another a subscription there. The proxy must
// decrypt the first agent's traffic, and must not decrypt the second's.
func (a access) clashes(others []access) error {
	for _, other := range others {
		for _, pair := range [][2]access{{a, other}, {other, a}} {
			for _, key := range pair[0].Keys {
				if host := key.URL.Hostname(); slices.Contains(pair[1].Hosts, host) {
					return loop.Problemf("%s has an API key for %s, and %s a subscription there, but a sandbox "+
						"cannot have both", pair[0].backend.Title, host, pair[1].backend.Title).
						Fix("give both the key, or both a subscription")
				}
			}
		}
	}
	return nil
}
