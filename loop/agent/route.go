package agent

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"ralph/loop"
	"ralph/loop/textfile"
)

// Route is how a CLI reaches the provider that its user chose, from a sandbox that has none of the user's files.
// Only Keys holds an API key. Everything else has a placeholder for it.
type Route struct {
	// Env holds NAME=value, and Choices what the CLI takes only from a file.
	Env     []string
	Choices []Choice
	Keys    []Key
	// Base is the address of a model service that the user has named, and BaseVariable is where Env has it.
	Base         *url.URL
	BaseVariable string
	// Hosts are those of a subscription, and Catalogs those from which the CLI downloads its list of models.
	Hosts, Catalogs []string
	// Quiet holds NAME=value, and QuietFiles the settings to write where there are none, by their path from the home
	// folder. Both keep the CLI from the calls that it can do without, such as telemetry and checks for updates.
	Quiet      []string
	QuietFiles map[string]string
	// Entries are the top-level keys of the stored login that the CLI needs, if it has a subscription there.
	Entries []string
	// Login is the content of the login file, if the CLI has an API key there.
	Login []byte
}

// HasCredential reports whether the CLI has what it needs to call a model.
func (r Route) HasCredential() bool { return len(r.Keys) > 0 || len(r.Hosts) > 0 || r.Base != nil }

// Choice is a value in a JSON file of settings.
type Choice struct {
	// File is relative to the home folder, Key is a path with dots, and Value is JSON.
	File, Key, Value string
}

// Key is an API key, and the service that it is for.
type Key struct {
	Secret, Placeholder string
	URL                 *url.URL
	// Opaque says that ralph does not know the service's calls.
	Opaque bool
}

// User is how somebody has set a CLI up.
type User struct {
	Getenv func(string) string
	// Project is the root of the project, and Agents are the loop's.
	Project string
	Agents  []loop.Agent
	// Login returns the stored login, if any. It is called only if the environment has no credential.
	Login func() []byte
	// Hide returns the placeholder for an API key.
	Hide func(secret string) string
}

// Route finds out how the CLI reaches its model. It is an error if the user has chosen a provider
// that a sandbox cannot use, since the CLI would otherwise fall back to another.
func (b Backend) Route(u User) (Route, error) {
	u.Agents = slices.DeleteFunc(slices.Clone(u.Agents), func(a loop.Agent) bool {
		return a.Backend != b.Name && a.Backend != ""
	})
	r := &router{Backend: b, user: u, getenv: u.Getenv}
	if find := routers()[b.Name]; find != nil {
		find(r)
	}
	if r.err != nil {
		return Route{}, r.err
	}
	return r.route, nil
}

// router works a [Route] out.
type router struct {
	Backend
	user User
	// getenv also knows the variables that the CLI's own files set.
	getenv func(string) string
	route  Route
	err    error
}

// refuse ends the search, for a provider or a setting that a sandbox cannot follow.
func (r *router) refuse(what, where string) {
	r.err = cmp.Or(r.err, loop.Problemf("%s is set up for %s (%s), which a sandbox cannot use", r.Title, what, where).
		Fix("run without %s, or choose another provider or %s", loop.TermSandbox, loop.TermBackend))
}

func (r *router) setenv(name, value string) { r.route.Env = append(r.route.Env, name+"="+value) }

// pass hands on those of the variables that are set, and reports whether any is.
func (r *router) pass(names ...string) (found bool) {
	for _, name := range names {
		if value := r.getenv(name); value != "" {
			r.setenv(name, value)
			found = true
		}
	}
	return found
}

// isOn reports whether a variable's value switches something on.
func isOn(value string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}

// service returns the address that a variable names, if there is one, or else the standard one.
func (r *router) service(variable, standard string) *url.URL {
	named := ""
	if variable != "" {
		named = r.getenv(variable)
	}
	at, err := url.Parse(cmp.Or(named, standard))
	switch {
	case named == "":
	case err != nil || at.Hostname() == "" || at.Scheme != "http" && at.Scheme != "https":
		r.refuse("an address that is not http or https", variable)
	case at.User != nil:
		r.refuse("an address with a login in it", variable)
	case r.route.Base != nil && r.route.BaseVariable != variable:
		r.refuse("two addresses of its own", r.route.BaseVariable+" and "+variable)
	default:
		r.route.Base, r.route.BaseVariable = at, variable
		r.setenv(variable, named)
	}
	return at
}

// hide keeps a key on the host, and returns its placeholder.
func (r *router) hide(secret string, at *url.URL) string {
	key := Key{Secret: strings.TrimSpace(secret), URL: at}
	key.Placeholder = r.user.Hide(key.Secret)
	r.route.Keys = append(r.route.Keys, key)
	return key.Placeholder
}

// hideVariables gives a placeholder to those of the variables that hold an API key, and reports whether any does.
func (r *router) hideVariables(at *url.URL, names ...string) (found bool) {
	for _, name := range names {
		if secret := r.getenv(name); secret != "" && !isSubscription(secret) {
			r.setenv(name, r.hide(secret, at))
			found = true
		}
	}
	return found
}

// isSubscription reports whether a variable for an API key has been given the token of a Claude subscription.
func isSubscription(secret string) bool { return strings.HasPrefix(secret, "sk-ant-oat") }

// subscribe lends those entries of the stored login that it has, and reports whether it has any.
func (r *router) subscribe(hosts []string, entries ...string) (found bool) {
	login := r.login()
	for _, entry := range entries {
		if login.Get(gjson.Escape(entry)).Exists() {
			r.route.Entries = append(r.route.Entries, entry)
			found = true
		}
	}
	if found {
		r.route.Hosts = append(r.route.Hosts, hosts...)
	}
	return found
}

func (r *router) choose(file, key string, value any) {
	r.route.Choices = append(r.route.Choices, Choice{File: file, Key: key, Value: toJSON(value)})
}

func (r *router) login() gjson.Result { return parseSettings(r.user.Login()) }

// path is that of a file in the CLI's folder on the host.
func (r *router) path(name string) string {
	return filepath.Join(r.Login.Folder(r.user.Getenv("HOME"), r.user.Getenv), name)
}

// arguments returns the values that the user passes to the CLI for any of the flags.
func (r *router) arguments(flags ...string) (values []string) {
	for _, a := range r.user.Agents {
		values = append(values, flagValues(a.Args, flags...)...)
	}
	return values
}

func flagValues(args []string, flags ...string) (values []string) {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		if slices.Contains(flags, name) {
			values = append(values, value)
		}
	}
	return values
}

func readSettings(path string) gjson.Result { return parseSettings(readSmall(path)) }

// parseSettings reads JSON that may have comments.
func parseSettings(data []byte) gjson.Result {
	standard, _ := hujson.Standardize([]byte(textfile.Decode(data)))
	return gjson.ParseBytes(standard)
}

// Trim returns a stored login with only the entries that the CLI needs.
func (r Route) Trim(login []byte) []byte {
	kept := map[string]json.RawMessage{}
	for name, entry := range parseSettings(login).Map() {
		if slices.Contains(r.Entries, name) {
			kept[name] = json.RawMessage(entry.Raw)
		}
	}
	return []byte(toJSON(kept))
}
