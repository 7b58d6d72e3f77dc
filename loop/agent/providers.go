package agent

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"ralph/loop"
	"ralph/loop/jsontext"
)

// providerKeys names the usual API keys of a CLI that works with the models of many providers.
func providerKeys() []string {
	return []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"}
}

// providerHosts returns the hosts of the common model services and their login services. It is for CLIs that work with
// the models of many providers.
func providerHosts() []string {
	return []string{
		"api.anthropic.com", "platform.claude.com", "api.openai.com", "chatgpt.com", "auth.openai.com",
		"generativelanguage.googleapis.com", "openrouter.ai",
	}
}

// provider is a provider of models that pi and OpenCode can use in a sandbox.
type provider struct {
	// name is the provider's name, which is the same in pi and in OpenCode.
	name string
	// api is the standard address of the provider's service. It is empty if the provider takes no API key.
	api string
	// baseVariable names the environment variable with which an OpenCode user can give the service another address than
	// the standard one.
	baseVariable string
	// keyVariables names the variables that can hold an API key for the provider.
	keyVariables []string
	// hosts are the hosts that a subscription to the provider needs.
	hosts []string
}

func providers() []provider {
	return []provider{
		{
			name: "anthropic", api: anthropicAPI, baseVariable: "ANTHROPIC_BASE_URL",
			keyVariables: []string{"ANTHROPIC_API_KEY"},
			hosts:        []string{"api.anthropic.com", "platform.claude.com"},
		},
		{
			name: "openai", api: openaiAPI, baseVariable: "OPENAI_BASE_URL",
			keyVariables: []string{"OPENAI_API_KEY"},
			hosts:        append(chatGPTHosts(), "api.openai.com"),
		},
		{name: "openai-codex", hosts: chatGPTHosts()},
		{name: "google", api: geminiAPI, keyVariables: []string{"GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"}},
		{name: "openrouter", api: "https://openrouter.ai/api", keyVariables: []string{"OPENROUTER_API_KEY"}},
		{name: "opencode", api: "https://opencode.ai/zen", keyVariables: []string{"OPENCODE_API_KEY"}},
		{name: "github-copilot", hosts: copilot().Hosts},
	}
}

// providerRouter builds the [Route] of a CLI that works with the models of many providers.
type providerRouter struct {
	*router
	// defaultProvider is the provider that the user's settings choose, or "" if they choose none.
	defaultProvider string
	// customizedIn returns the settings file that gives a provider an address or a key of its own, or "" if none does.
	customizedIn func(name string) string
	// readsBaseVariable says that the CLI takes a provider's address from the provider's baseVariable.
	readsBaseVariable bool

	// storedKeys collects the entries of the login file for the sandbox, by the names of their providers.
	storedKeys map[string]storedKey
}

// storedKey is an API key as pi and OpenCode keep it in their login files.
type storedKey struct {
	Key  string `json:"key"`
	Type string `json:"type"`
}

// routeProviders gives the sandbox a credential for each model provider that the loop's agents use. It returns the
// names of the providers that have one. [Backend.Route] fails if ralph does not know a provider, or if the CLI's
// settings give a provider a custom address or key.
func (r *providerRouter) routeProviders() (used []string) {
	r.forwardSettings()
	r.storedKeys = map[string]storedKey{}
	names := slices.Compact(slices.Sorted(slices.Values(r.chosenProviders())))
	for _, name := range names {
		if file := r.customizedIn(name); file != "" {
			r.refuse("the custom provider "+name, file)
			continue
		}
		i := slices.IndexFunc(providers(), func(p provider) bool { return p.name == name })
		if i < 0 {
			r.refuse("the provider "+name, "its model or its login")
			continue
		}
		if hasCredential := r.useProvider(providers()[i]); hasCredential {
			used = append(used, name)
		}
	}

	if len(r.storedKeys) > 0 && len(r.route.Entries) > 0 {
		r.refuse("both a stored key and a subscription", r.backend.Login.File+"; a key in the environment would work")
	} else if len(r.storedKeys) > 0 {
		r.route.Login = []byte(jsontext.Of(r.storedKeys))
	}
	return used
}

// chosenProviders returns the names of the model providers that the loop's agents use. An agent chooses one with
// --provider, or with a model of the form PROVIDER/MODEL. Otherwise it gets the default provider, or all the available
// providers if there is no default.
func (r *providerRouter) chosenProviders() (names []string) {
	agents := r.user.Agents
	if len(agents) == 0 {
		agents = []loop.Agent{{}}
	}
	for _, a := range agents {
		name := r.defaultProvider
		for _, model := range append([]string{a.Model}, flagValues(a.Args, "--model", "-m")...) {
			if prefix, _, ok := strings.Cut(model, "/"); ok {
				name = prefix
			}
		}
		for _, given := range flagValues(a.Args, "--provider") {
			name = given
		}
		if name == "" {
			names = append(names, r.availableProviders()...)
		} else {
			names = append(names, name)
		}
	}
	return names
}

// availableProviders returns the model providers that have a credential in the environment. If there are none, it
// returns the providers in the CLI's login file. If that file then names more than one, [Backend.Route] fails and asks
// the user to choose.
func (r *providerRouter) availableProviders() (names []string) {
	for _, p := range providers() {
		if r.anySet(p.keyVariables...) || p.name == "anthropic" && r.anySet(r.backend.Tokens...) {
			names = append(names, p.name)
		}
	}
	if len(names) > 0 {
		return names
	}

	names = slices.Sorted(maps.Keys(r.storedLogin().Map()))
	if len(names) > 1 {
		problem := loop.Problemf("%s has logins for %s, and a sandbox gets only the one that it uses",
			r.backend.Title, strings.Join(names, " and ")).Fix("name it with %s PROVIDER/MODEL", loop.TermModel)
		r.err = cmp.Or(r.err, problem)
	}
	return names
}

// useProvider gives the sandbox the user's credential for a provider, and reports whether the user has one.
func (r *providerRouter) useProvider(p provider) bool {
	if !r.readsBaseVariable {
		p.baseVariable = ""
	}
	service := r.serviceURL(p.baseVariable, p.api)
	if hasKey := r.hideKeyVariables(service, p.keyVariables...); hasKey {
		return true
	}
	// The token of a Claude subscription may be in its own variable, or in the variable for an API key.
	tokenVariables := slices.Concat(p.keyVariables, r.backend.Tokens)
	if p.name == "anthropic" && r.anySet(tokenVariables...) {
		r.forward(tokenVariables...)
		r.route.Hosts = append(r.route.Hosts, p.hosts...)
		return true
	}

	entry := r.storedLogin().Get(gjson.Escape(p.name))
	kind := entry.Get("type").Str
	key := entry.Get("key").Str
	switch {
	case kind == "oauth" && len(p.hosts) > 0:
		return r.useSubscription(p.hosts, p.name)
	case strings.HasPrefix(key, "!") || strings.HasPrefix(key, "$"):
		r.refuse("a key from a command or a variable", p.name+" in "+r.backend.Login.File)
	case key != "" && p.api != "":
		placeholder := r.hideKey(key, service)
		r.storedKeys[p.name] = storedKey{Key: placeholder, Type: kind}
		return true
	}
	return false
}
