//go:build real && unix

package agent

import (
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/jsontext"
	"ralph/loop/proc"
)

// Amp checks its flags, settings and MCP servers before it connects to its service. So a failure to connect shows that
// Amp has accepted them.
func TestRealAmpGetsAsFarAsItsService(t *testing.T) {
	eachOf(t, "amp", func(b realCLI) {
		b.model.Down()
		b.Agent.Effort = "high"
		b.MCPServers = []MCPServer{
			{Name: "local", Command: "true", Env: map[string]string{"KEY": "value"}},
			{Name: "remote", URL: b.model.URL("mcp"), Headers: map[string]string{"X-Word": "hello"}},
		}
		for _, b.Permissions = range []loop.Permissions{
			{Access: loop.AccessRead}, {Access: loop.AccessFull},
			{Access: loop.AccessFull, DenyTools: []string{"web_search"}},
		} {
			if ending := b.run(loop.Outage).Ending; !strings.Contains(ending.Detail, "Amp server") {
				b.Errorf("with %+v: %v", b.Permissions, ending)
			}
		}
	})
}

func TestRealAmpDoesNotWaitForALogin(t *testing.T) {
	eachOf(t, "amp", func(b realCLI) {
		b.home.Set("AMP_API_KEY=")
		if ending := b.run(loop.Denied).Ending; !strings.Contains(ending.Fix, "amp login") {
			b.Error(ending)
		}
	})
}

func TestRealAmpReaderCanOnlyRead(t *testing.T) {
	eachOf(t, "amp", func(b realCLI) {
		b.model.Down()
		b.write("settings.json", jsontext.Of(ampReadSettings()))
		for _, tool := range ampReadSettings().Enable {
			b.sh("amp tools show " + tool)
		}
		for command, want := range map[string]string{
			"grep -rn 'a word' .": "allow", "ls": "allow",
			"cat a >b": "reject", "cat a; rm a": "reject", "cat a\nrm a": "reject", "cat $(rm a)": "reject",
			"rm a": "reject", "rm a\nls": "reject",
		} {
			const ask = "amp permissions test --json --settings-file settings.json shell_command --command "
			if got := jsonValue(b.sh(ask + proc.Quote(command) + " || true")).get("action").text(); got != want {
				b.Errorf("%q: %s, want %s", command, got, want)
			}
		}
	})
}
