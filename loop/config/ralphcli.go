package config

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"ralph/loop/agent"
)

// readCLISettings applies the settings in data, which is the content of a settings.json of another loop runner,
// ralph-cli.
func (d *draft) readCLISettings(data []byte) error {
	root, err := parseJSON(data)
	if err != nil {
		return err
	}
	renamed := func(theirs, key Key) row {
		return row{key: theirs, field: field{decode: func(n *node) error { return d.set(d.row(key), n) }}}
	}
	counted := !d.Contract.Style.HideIteration
	rows := []row{
		renamed("maximumIterations", KeyIterations),
		renamed("completionResponse", KeyPromise),
		renamed("outputTruncateChars", "loop.outputChars"),
		renamed("streamAgentOutput", "output.stream"),
		renamed("guardrails", KeyGates),
		{key: "includeIterationCountInPrompt", field: one(&counted, boolean)},
		{key: "agent.command", field: one(&d.cli.command, command)},
		{key: "agent.flags", field: list(&d.cli.flags, text)},
	}
	for _, key := range []Key{"scm.command", "scm.tasks", "reviews.reviewAfter", "reviews.guardrailRetryLimit",
		"reviews.prompts"} {
		rows = append(rows, renamed(key, key))
	}
	namesAgent := false
	err = d.readTable(root, rows, func(r row, value *node) error {
		namesAgent = namesAgent || r.isIn("agent")
		return r.decode(value)
	})
	d.Contract.Promise.Bare, d.Contract.Style.HideIteration = true, !counted
	if err == nil && namesAgent && d.cli.command != "" {
		d.adoptCLIAgent()
	}
	return err
}

// cliAgent is the agent as ralph-cli describes it: a command and flags that are joined into one shell line.
type cliAgent struct {
	command string
	flags   []string
}

// adoptCLIAgent sets ralph's agent from the command and flags in ralph-cli's settings. If they simply call an agent CLI
// that ralph knows, that CLI's backend is used. Any other command line is run as it is.
func (d *draft) adoptCLIAgent() {
	line := strings.Join(append([]string{d.cli.command}, d.cli.flags...), " ")
	words, err := shell.Fields(line, func(string) string { return "" })
	backends, known := agent.Backends(), -1
	if err == nil && len(words) > 0 && !strings.ContainsAny(line, "|&;<>$`") && !strings.HasPrefix(words[0], "~") {
		known = slices.IndexFunc(backends, func(b agent.Backend) bool { return b.Program == path.Base(words[0]) })
	}
	if known < 0 {
		d.agent.Command, d.Origins[KeyCommand] = line, d.source
		return
	}
	d.agent.Backend, d.agent.Command, d.agent.Args = backends[known].Name, "", words[1:]
	d.Origins[KeyBackend], d.Origins[keyArgs] = d.source, d.source
	delete(d.Origins, KeyCommand)
	if strings.Contains(words[0], "/") {
		d.agent.Command = words[0]
	}
}
