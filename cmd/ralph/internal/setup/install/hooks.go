package install

import (
	"time"

	"ralph/hooks"
	"ralph/loop/agent"
)

// hookGroups returns a function that makes the hook entry for an event. The client counts time-outs in the given unit.
func (s site) hookGroups(client string, unit time.Duration) func(hooks.Event) agent.HookGroup {
	return func(event hooks.Event) agent.HookGroup {
		return agent.CommandHook(s.hookCommand(client, event, "1"), event.Timeout(), unit)
	}
}

type hookDocument[T any] struct {
	Version int            `json:"version,omitempty"`
	Hooks   map[string][]T `json:"hooks"`
}

// hookFile returns a part that is a whole file, which holds all of ralph's hooks for an agent.
func hookFile[T any](file, agent string, version int, entry func(hooks.Event) T) part {
	document := hookDocument[T]{version, map[string][]T{}}
	for _, b := range hooks.Bindings(agent) {
		document.Hooks[b.Name] = []T{entry(b.Event)}
	}
	return jsonFilePart(file, document)
}

// hookItems returns one part for each of ralph's hooks for an agent. Each part is an item in the user's settings file.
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
