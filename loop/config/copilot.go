package config

import (
	"strings"

	"ralph/loop/lazy"
)

// copilotFile is the file in which another loop runner, copilot-ralph-mode, lists its MCP servers.
const copilotFile = ".ralph-mode-config/mcp-config.json"

// readCopilotServers reads the MCP servers from data, which is the content of copilotFile. That file holds the same
// settings as the [mcpServers] section of ralph.toml, but in Copilot's format.
func (d *draft) readCopilotServers(data []byte) error {
	root, err := parseJSON(data)
	if err != nil {
		return err
	}
	return walk(root, "", []row{d.row(keyMCPServers)}, func(r row, servers *node) error {
		for _, server := range servers.entries() {
			respellServer(server)
		}
		return d.set(r, servers)
	})
}

var bareVariable = lazy.Regexp(`^COPILOT_MCP_\w+$`)

// respellServer converts the entry of one MCP server from Copilot's format to ralph's, in place. It leaves malformed
// parts unchanged, so that the decoder reports them later.
func respellServer(server *node) {
	if transport := server.fields["type"]; transport != nil && transport.text == "local" {
		transport.text = "stdio"
	}
	values := func(name string) map[string]*node {
		if table := server.fields[name]; table != nil {
			return table.fields
		}
		return nil
	}
	env := values("env")
	for _, table := range []map[string]*node{env, values("headers")} {
		for _, value := range table {
			if bareVariable().MatchString(value.text) {
				value.text = "${" + value.text + "}"
			}
		}
	}
	args := server.fields["args"]
	if args == nil {
		return
	}
	// If an argument refers to a variable in the server's own "env" table, the reference is replaced with the value
	// from that table.
	for _, arg := range args.items {
		arg.text = variableReference().ReplaceAllStringFunc(arg.text, func(reference string) string {
			if own := env[strings.Trim(reference, "${}")]; own != nil {
				return own.text
			}
			return reference
		})
	}
}
