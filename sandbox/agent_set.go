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
	// backends lists the backends that the agents use, without duplicates.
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

// backendOf returns the backend that runs an agent. If the agent names none, that is the first installed backend. The
// result `found` is false if none is installed, or if the agent is a command of the user's own.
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

// hideAll returns the same placeholder for every API key. It is used when ralph only inspects how a backend reaches its
// model, and no container will get the placeholder.
func hideAll(string) string { return "hidden" }

// accessOf works out how a backend reaches its model: which hosts, API keys and login it uses. The function `hide`
// returns the placeholder for an API key. If the session `inside` is not nil, accessOf also looks for a stored login in
// that session's container.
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

// checkProviders returns an error if an agent's model provider cannot be used from a sandbox.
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

// clashes returns an error if one backend reaches a host with an API key, and another backend reaches the same host
// with a subscription. The proxy would have to decrypt the first backend's traffic, and must not decrypt the second's.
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
