package agent

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"ralph/loop"
)

// These are the standard addresses of the model services that several CLIs use.
const (
	anthropicAPI = "https://api.anthropic.com"
	openaiAPI    = "https://api.openai.com"
	geminiAPI    = "https://generativelanguage.googleapis.com"
)

func chatGPTHosts() []string { return []string{"chatgpt.com", "auth.openai.com"} }

// router builds a [Route]. Each backend's route function reads the user's set-up and calls the router's methods.
type router struct {
	backend Backend
	user    User
	// getenv returns a variable as the CLI would see it. A backend replaces getenv if its CLI also takes variables from
	// its own files.
	getenv func(string) string
	route  Route
	// err is the first reason for which the user's set-up cannot work in a sandbox.
	err error
}

// refuse records an error that makes [Backend.Route] fail, because a sandbox cannot use a provider or a setting. In the
// error message, `what` names that provider or setting, and `where` tells the user where it was found.
func (r *router) refuse(what, where string) {
	problem := loop.Problemf("%s is set up for %s (%s), which a sandbox cannot use", r.backend.Title, what, where).
		Fix("run without %s, or choose another provider or %s", loop.TermSandbox, loop.TermBackend)
	r.err = cmp.Or(r.err, problem)
}

func (r *router) setenv(name, value string) { r.route.Env = append(r.route.Env, name+"="+value) }

// anySet reports whether any of the named variables has a value.
func (r *router) anySet(names ...string) bool { return firstSet(names, r.getenv) != "" }

// forward gives the CLI in the sandbox the real value of each named variable that is set.
func (r *router) forward(names ...string) {
	for _, name := range names {
		if value := r.getenv(name); value != "" {
			r.setenv(name, value)
		}
	}
}

// forwardSettings passes the environment variables in [Backend.Settings] on to the CLI in the sandbox. It skips those
// whose names end in _URL, because [router.serviceURL] must check each URL first.
func (r *router) forwardSettings() {
	isAddress := func(name string) bool { return strings.HasSuffix(name, "_URL") }
	r.forward(slices.DeleteFunc(slices.Clone(r.backend.Settings), isAddress)...)
}

// isOn reports whether a variable's value switches something on.
func isOn(value string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}

// serviceURL returns the address of a model service. If the user has set the named environment variable, its value is
// the address, and is stored as [Route.Base]. A value that a sandbox cannot use makes [Backend.Route] fail. If the
// variable is not set, the address is `standard`.
func (r *router) serviceURL(variable, standard string) *url.URL {
	named := ""
	if variable != "" {
		named = r.getenv(variable)
	}
	address, err := url.Parse(cmp.Or(named, standard))
	switch {
	case named == "":
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		r.refuse("an address that is not http or https", variable)
	case address.User != nil:
		r.refuse("an address with a login in it", variable)
	case r.route.Base != nil && r.route.BaseVariable != variable:
		r.refuse("two addresses of its own", r.route.BaseVariable+" and "+variable)
	default:
		r.route.Base = address
		r.route.BaseVariable = variable
		r.setenv(variable, named)
	}
	return address
}

// hideKey records the API key `secret` of a service in [Route.Keys]. It returns a placeholder, which the sandbox gets
// in place of the real key.
func (r *router) hideKey(secret string, service *url.URL) string {
	key := Key{Secret: strings.TrimSpace(secret), URL: service}
	key.Placeholder = r.user.Hide(key.Secret)
	r.route.Keys = append(r.route.Keys, key)
	return key.Placeholder
}

// hideKeyVariables gives the sandbox a placeholder in each named variable that holds an API key. It reports whether any
// of the variables holds a key.
func (r *router) hideKeyVariables(service *url.URL, names ...string) (found bool) {
	for _, name := range names {
		if secret := r.getenv(name); secret != "" && !isSubscriptionToken(secret) {
			placeholder := r.hideKey(secret, service)
			r.setenv(name, placeholder)
			found = true
		}
	}
	return found
}

// isSubscriptionToken reports whether a secret is the token of a Claude subscription, and not an API key.
func isSubscriptionToken(secret string) bool { return strings.HasPrefix(secret, "sk-ant-oat") }

// markKeysOpaque sets [Key.Opaque] on each of the route's keys. A backend calls it if ralph does not know the API of
// the backend's service.
func (r *router) markKeysOpaque() {
	for i := range r.route.Keys {
		r.route.Keys[i].Opaque = true
	}
}

// useSubscription lets the sandbox use the user's subscription. The sandbox gets the top-level JSON keys `entries` of
// the CLI's login file, and may reach `hosts`. If the file has none of those keys, useSubscription does nothing and
// returns false.
func (r *router) useSubscription(hosts []string, entries ...string) (found bool) {
	login := r.storedLogin()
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

// addChoice sets a key in one of the CLI's settings files in the sandbox. The value is written in JSON.
func (r *router) addChoice(file, key, value string) {
	r.route.Choices = append(r.route.Choices, Choice{File: file, Key: key, Value: value})
}

func (r *router) storedLogin() gjson.Result { return parseSettings(r.user.Login()) }

// hostFile returns the path of a file in the CLI's own folder on the host.
func (r *router) hostFile(name string) string {
	return filepath.Join(r.backend.Login.Folder(r.user.Getenv("HOME"), r.user.Getenv), name)
}

// configDir returns the folder on the host in which programs keep their settings.
func (r *router) configDir() string {
	return cmp.Or(r.user.Getenv("XDG_CONFIG_HOME"), filepath.Join(r.user.Getenv("HOME"), ".config"))
}

// argumentValues returns the values that the loop's agents pass to the CLI for any of the flags.
func (r *router) argumentValues(flags ...string) (values []string) {
	for _, a := range r.user.Agents {
		values = append(values, flagValues(a.Args, flags...)...)
	}
	return values
}

// flagValues returns the value of each use of the flags in args, whether it is written as "flag=value" or "flag value".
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
