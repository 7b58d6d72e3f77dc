package agent

import (
	"encoding/json"
	"net/url"
	"slices"

	"ralph/loop"
	"ralph/loop/jsontext"
)

// Route holds what an agent CLI in a sandbox needs in order to reach the user's model provider. Real API keys are only
// in the field Keys, and the other fields hold placeholders for them. The token of a subscription gets no placeholder,
// so Env may hold a real token.
type Route struct {
	// Env holds the CLI's variables, as NAME=value.
	Env []string
	// Choices are the settings that must be written into the CLI's files in the sandbox, because the CLI reads them
	// only from a file.
	Choices []Choice
	Keys    []Key
	// Base is the address of the model service, if the user has named one.
	Base *url.URL
	// BaseVariable names the variable in Env that holds Base.
	BaseVariable string
	// Hosts are the hosts that the CLI needs in order to use the user's subscription.
	Hosts []string
	// Catalogs are the hosts from which the CLI downloads its list of models.
	Catalogs []string
	// Quiet holds variables, as NAME=value, that keep the CLI from making calls which it can do without, such as
	// telemetry and checks for updates.
	Quiet []string
	// QuietFiles holds settings files that turn off the CLI's needless calls, such as telemetry. It maps each file's
	// path, relative to the home folder, to the file's content. A file is to be written only if it does not exist yet.
	QuietFiles map[string]string
	// Entries names the top-level JSON keys of the CLI's login file that the sandbox needs in order to use a
	// subscription.
	Entries []string
	// Login is the content for the CLI's login file, if the user keeps an API key in that file.
	Login []byte
}

// HasCredential reports whether the route gives the CLI a way to call a model: an API key, a subscription, or a service
// address that the user has named.
func (r Route) HasCredential() bool { return len(r.Keys) > 0 || len(r.Hosts) > 0 || r.Base != nil }

// Trim takes the content of the CLI's login file, and returns it with only the top-level JSON keys that r.Entries
// names.
func (r Route) Trim(login []byte) []byte {
	kept := map[string]json.RawMessage{}
	for name, entry := range parseSettings(login).Map() {
		if slices.Contains(r.Entries, name) {
			kept[name] = json.RawMessage(entry.Raw)
		}
	}
	return []byte(jsontext.Of(kept))
}

// Choice is one value to set in a CLI's JSON file of settings.
type Choice struct {
	// File is relative to the home folder.
	File string
	// Key is the path to the value, with dots between its parts.
	Key string
	// Value is the value to set, as JSON text.
	Value string
}

// Key is an API key, with the placeholder that stands for it in a sandbox and the service that it is for.
type Key struct {
	Secret, Placeholder string
	URL                 *url.URL
	// Opaque is true if ralph does not know the API of the service that this key is for. ralph then cannot tell which
	// requests need the key.
	Opaque bool
}

// User describes how a user has set up a CLI on the host.
type User struct {
	Getenv func(string) string
	// Project is the root folder of the project.
	Project string
	// Agents are the agents of the loop.
	Agents []loop.Agent
	// Login returns the content of the CLI's login file, if there is one. It is called only if the environment has no
	// credential for a provider that the CLI uses.
	Login func() []byte
	// Hide returns the placeholder for an API key.
	Hide func(secret string) string
}

// Route works out how the CLI can reach its model from a sandbox. It returns an error if the user has chosen a provider
// that a sandbox cannot use, because the CLI would otherwise fall back to another provider.
func (b Backend) Route(u User) (Route, error) {
	u.Agents = slices.DeleteFunc(slices.Clone(u.Agents), func(a loop.Agent) bool {
		return a.Backend != b.Name && a.Backend != ""
	})
	r := &router{backend: b, user: u, getenv: u.Getenv}
	if b.route != nil {
		b.route(r)
	}
	if r.err != nil {
		return Route{}, r.err
	}
	return r.route, nil
}
