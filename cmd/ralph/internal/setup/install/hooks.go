package install

import (
	"time"

	"ralph/hooks"
)

// hookGroup is an event's entry in the format that Claude, Codex and Gemini share.
type hookGroup struct {
	Hooks []hook `json:"hooks"`
}

type hook struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int64  `json:"timeout"`
}

// hookGroups makes the entries of that format; unit is that of the agent's time-outs.
func (s site) hookGroups(agent string, unit time.Duration) func(hooks.Event) hookGroup {
	return func(event hooks.Event) hookGroup {
		return hookGroup{[]hook{{"command", s.hookCommand(agent, event, "1"), int64(event.Timeout() / unit)}}}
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
