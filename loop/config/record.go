package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/lazy"
)

const defaultStartWait = time.Minute

var (
	// gate parses a gate. The user may write it as a table, or as a string that holds only the command.
	gate = valueType[loop.Gate]{"CMD", func(n *node) (g loop.Gate, err error) {
		if n.kind != kindTable {
			g.Command, err = command.parse(n)
		} else if err = record(n, gateRows(&g)); err == nil && g.Command == "" {
			err = n.errorf("needs a command")
		}
		return g, err
	}}
	reviewPrompt = valueType[loop.ReviewPrompt]{"TABLE", func(n *node) (p loop.ReviewPrompt, err error) {
		err = record(n, []row{{key: "name", field: one(&p.Name, name)}, {key: "prompt", field: one(&p.Prompt, text)}})
		if err == nil && (p.Name == "" || strings.TrimSpace(p.Prompt) == "") {
			err = n.errorf("each needs a name and a prompt")
		}
		return p, err
	}}
	fallback = valueType[loop.Agent]{"BACKEND[:MODEL]", func(n *node) (loop.Agent, error) {
		return scalar(n, "BACKEND or BACKEND:MODEL", func(text string) (loop.Agent, bool) {
			backend, model, _ := strings.Cut(strings.TrimSpace(text), ":")
			agent := loop.Agent{Backend: strings.ToLower(backend), Model: model}
			return agent, backend != "" && agent.Backend != loop.BackendCommand && !strings.HasPrefix(model, "-")
		}, kindString)
	}}
	// variables parses a table of strings, such as a set of environment variables.
	variables = valueType[map[string]string]{"TABLE", func(n *node) (map[string]string, error) {
		return tableOf(n, `{ NAME = "value" }`, text.parse)
	}}
)

// tableOf parses a table whose keys the user chooses freely, and calls `parse` for each value. The parameter `example`
// shows a valid table in the error message.
func tableOf(n *node, example string, parse func(*node) (string, error)) (map[string]string, error) {
	if n.kind != kindTable {
		return nil, n.errorf("must be a table such as %s, not %s", example, n.kind)
	}
	values := map[string]string{}
	for _, entry := range n.entries() {
		value, err := parse(entry)
		if err != nil {
			return nil, about(quote(entry.name), err)
		}
		values[entry.name] = value
	}
	return values, nil
}

func gateRows(g *loop.Gate) []row {
	return []row{
		{"command", "", one(&g.Command, command), "shell command that must exit 0"},
		{"hint", "", one(&g.Hint, text), "advice that the agent gets when the gate is red"},
		{"failAction", "", one(&g.FailAction, choice(loop.Append, loop.Prepend, loop.Replace)),
			"where the failure goes in the next prompt (default: APPEND)"},
		{"timeout", "", one(&g.Timeout, duration), "a gate that runs longer is red (default: 30m)"},
		{"when", "", one(&g.When, choice(loop.WhenAlways, loop.WhenClaim, loop.WhenEnd)),
			"run it after every turn, only for a claim, or only when the list is done (default: always)"},
	}
}

func newService(id string) Service {
	return Service{ID: id, Name: id, Type: ServiceProcess, MaxStartWait: defaultStartWait}
}

func serviceRows(s *Service) []row {
	return []row{
		{"type", "", one(&s.Type, choice(ServiceProcess, ServiceDocker)), "how it is started"},
		{"name", "", one(&s.Name, name), "what messages call it"},
		{"health", "", one(&s.Health, webURL), "it is up if this answers with a status below 400"},
		{"port", "", one(&s.Port, upTo(65535)),
			"without `health`, it is up if this port on localhost accepts a connection"},
		{"start", "", one(&s.Start, command), "starts it"},
		{"stop", "", one(&s.Stop, command), "stops it, if ralph started it"},
		{"optional", "", one(&s.Optional, boolean), "only warn if it will not come up"},
		{"maxStartWait", "", one(&s.MaxStartWait, period), "how long it may take to come up"},
		{"workingDirectory", "", one(&s.Dir, text).called("PATH"), "folder that its commands run in"},
		{"buildCommand", "", one(&s.BuildCommand, command), "runs once, before the first start"},
		{"containerName", "", one(&s.ContainerName, name), "container to start (docker)"},
		{"imageName", "", one(&s.ImageName, name), "image to make the container from, if there is none (docker)"},
		{"env", "", one(&s.Env, variables), "variables for its commands, and for the container that ralph makes"},
	}
}

func service(n *node) (Service, error) {
	s := newService(n.name)
	err := record(n, serviceRows(&s))
	container := s.ContainerName != "" || s.ImageName != ""
	switch {
	case err != nil:
	case s.Type == ServiceProcess && container:
		err = n.errorf(`containerName and imageName need type = "docker"`)
	case s.Type == ServiceDocker && !container && s.Start == "":
		err = n.errorf("needs containerName, imageName or start")
	case !container && s.Start == "" && s.Health == "" && s.Port == 0:
		err = n.errorf("needs start, health or port")
	}
	return s, err
}

func mcpServerRows(m *MCPServer) []row {
	return []row{
		{"type", "", one(&m.Type, choice("stdio", "http", "sse")),
			"transport (default: stdio with a `command`, http with a `url`)"},
		{"command", "", one(&m.Command, command), "program to run"},
		{"args", "", list(&m.Args, text), "its arguments"},
		{"env", "", one(&m.Env, variables), "its environment"},
		{"url", "", one(&m.URL, rule).called("URL"), "address of a remote server"},
		{"headers", "", one(&m.Headers, variables), "headers to send to it"},
		{"tools", "", list(&m.Tools, name), "the only tools of it that the agent gets (default: all, as with `*`)"},
	}
}

func mcpServer(n *node) (MCPServer, error) {
	m := MCPServer{Name: n.name}
	err := record(n, mcpServerRows(&m))
	if m.Type == "" && m.URL != "" {
		m.Type = "http"
	}
	m.Type = cmp.Or(m.Type, "stdio")
	if slices.Contains(m.Tools, "*") {
		m.Tools = nil
	}
	switch local := m.Type == "stdio"; {
	case err != nil:
	case m.Name == "ralph":
		err = n.at(loop.Problemf("that name is taken by ralph's own server").Fix("choose another"))
	case m.Tools != nil && len(m.Tools) == 0:
		err = n.at(loop.Problemf("its list of tools is empty").Fix("name a tool, or remove the server"))
	case local != (m.Command != "") || local == (m.URL != ""):
		err = n.errorf("needs either a command (stdio) or a url (http, sse)")
	}
	return m, err
}

var variableReference = lazy.Regexp(`\$(\$|[A-Za-z_]\w*|\{[A-Za-z_]\w*(:-[^}]*)?\})`)

// expand replaces $NAME, ${NAME} and ${NAME:-default} in text with the variables' values. $$ stands for a dollar sign.
// A shell's own parameters, such as $0 and $@, are left alone.
func expand(text string, getenv func(string) string) string {
	return variableReference().ReplaceAllStringFunc(text, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		variable, otherwise, _ := strings.Cut(strings.Trim(reference[1:], "{}"), ":-")
		return cmp.Or(getenv(variable), otherwise)
	})
}

func mapValues(values map[string]string, change func(string) string) map[string]string {
	if values == nil {
		return nil
	}
	changed := make(map[string]string, len(values))
	for key, value := range values {
		changed[key] = change(value)
	}
	return changed
}

func defaultReviewPrompts() []loop.ReviewPrompt {
	return []loop.ReviewPrompt{
		{
			Name: "correctness",
			Prompt: "Read the recent changes for bugs: wrong logic, unhandled errors, edge cases, races, " +
				"and tests that prove nothing. Fix what you find, with a test for each fix.",
		},
		{
			Name: "architecture",
			Prompt: "Check that the recent changes fit the design: each piece in the right place, dependencies " +
				"pointing one way, and no abstraction that nothing needs. " +
				"Fix what does not, without changing behaviour.",
		},
		{
			Name: "security",
			Prompt: "Follow untrusted input through the recent changes. Look for injection, path traversal, " +
				"missing checks of authority, and secrets in code or logs. Fix what you find.",
		},
		{
			Name: "code health",
			Prompt: "Tidy the recent changes: remove dead and duplicated code, and correct unclear names " +
				"and stale comments. Change no behaviour.",
		},
	}
}
