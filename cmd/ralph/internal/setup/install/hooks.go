package install

import (
	"time"

	"ralph/hooks"
	"ralph/loop/agent"
	"ralph/loop/jsontext"
)

// hookGroups returns a function that builds the JSON entry which makes the named client run ralph's hook on a given
// event. The client expects the hook's time-out as a multiple of `unit`.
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

// hookItems returns the entries that add ralph's hooks to an agent's settings file, one entry for each hook. If that
// file does not exist, the install first creates it with the text `seed`.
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
