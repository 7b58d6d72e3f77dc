package install

import (
	"time"

	"ralph/hooks"
	"ralph/loop/agent"
	"ralph/loop/jsontext"
)

// hookGroups returns a function that makes the entry of ralph's hook for an event, for the named client. The parameter
// `unit` is the unit of time in which that client expects a hook's time-out.
func (s site) hookGroups(client string, unit time.Duration) func(hooks.Event) agent.HookGroup {
	return func(event hooks.Event) agent.HookGroup {
		return agent.CommandHook(s.hookCommand(client, event, "1"), event.Timeout(), unit)
	}
}

type hookDocument[T any] struct {
	Version int            `json:"version,omitempty"`
	Hooks   map[string][]T `json:"hooks"`
}

// hookFile returns a file to install that holds all of ralph's hooks for an agent, and nothing else. The function
// `entry` makes the JSON entry of each hook.
func hookFile[T any](file, agent string, version int, entry func(hooks.Event) T) part {
	document := hookDocument[T]{version, map[string][]T{}}
	for _, b := range hooks.Bindings(agent) {
		document.Hooks[b.Name] = []T{entry(b.Event)}
	}
	return jsonFilePart(file, document)
}

// hookItems returns the entries to add to the user's settings file, one for each of ralph's hooks for an agent. If the
// file does not exist, it is created with the text `seed`.
func hookItems[T any](file, agent, seed string, entry func(hooks.Event) T) []part {
	var parts []part
	for _, b := range hooks.Bindings(agent) {
		parts = append(parts, part{
			File: file, Form: jsonItem, At: []string{"hooks", b.Name},
			Key: hookVerb(agent, b.Event), Text: jsontext.Of(entry(b.Event)), Seed: seed,
		})
	}
	return parts
}
