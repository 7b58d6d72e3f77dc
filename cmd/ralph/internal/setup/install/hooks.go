package install

import (
	"time"

	"ralph/hooks"
	"ralph/loop/agent"
)

// hookGroups makes each event's entry; unit is that of the client's time-outs.
func (s site) hookGroups(client string, unit time.Duration) func(hooks.Event) agent.HookGroup {
	return func(event hooks.Event) agent.HookGroup {
		return agent.CommandHook(s.hookCommand(client, event, "1"), event.Timeout(), unit)
	}
}

type hookDocument[T any] struct {
	Version int            `json:"version,omitempty"`
	Hooks   map[string][]T `json:"hooks"`
}

// hookFile is a file of ralph's own with all of an agent's hooks.
func hookFile[T any](file, agent string, version int, entry func(hooks.Event) T) part {
	document := hookDocument[T]{version, map[string][]T{}}
	for _, b := range hooks.Bindings(agent) {
		document.Hooks[b.Name] = []T{entry(b.Event)}
	}
	return wholeJSON(file, document)
}

// hookItems are an agent's hooks as additions to a file of the user's.
func hookItems[T any](file, agent, seed string, entry func(hooks.Event) T) []part {
	var parts []part
	for _, b := range hooks.Bindings(agent) {
		parts = append(parts, part{
			File: file, Form: jsonItem, At: []string{"hooks", b.Name},
			Key: hookVerb(agent, b.Event), Text: encode(entry(b.Event)), Seed: seed,
		})
	}
	return parts
}
