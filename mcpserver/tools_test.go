package mcpserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func golden(t *testing.T, name string, want []byte) {
	t.Helper()
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile(name, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(name); !bytes.Equal(got, want) {
		t.Errorf("%s is out of date: run `UPDATE=1 go test ./mcpserver`", name)
	}
}

func TestToolsList(t *testing.T) {
	listed := send(t.Context(), newServer(t, nil), "tools/list", "{}")
	t.Logf("tools/list has %d bytes", len(listed))
	if len(listed) > 14_000 || len(instructions) > 2000 {
		t.Errorf("tools/list has %d bytes and the instructions %d", len(listed), len(instructions))
	}
	if unportable := regexp.MustCompile(`"type":\[|"(anyOf|oneOf|allOf|\$ref)"`).FindString(listed); unportable != "" {
		t.Errorf("a schema has %s", unportable)
	}
	inEveryTool := []string{
		"readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint",
		`"project":`, `"additionalProperties":false`,
	}
	for _, each := range inEveryTool {
		if got := strings.Count(listed, each); got != 15 {
			t.Errorf("%d of the 15 tools have %s", got, each)
		}
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(listed+"\n"), "", "  "); err != nil {
		t.Fatal(err)
	}
	golden(t, "testdata/tools-list.json", indented.Bytes())
}

func TestReference(t *testing.T) {
	var page bytes.Buffer
	page.WriteString("# MCP tools\n\n<!-- Generated from the tool table by `UPDATE=1 go test ./mcpserver`. -->\n\n" +
		"Every tool takes `project`, the project's absolute path, and returns the loop's summary. " +
		"[The MCP server](mcp.md) describes both.\n")
	for _, tool := range tools() {
		writeTool(&page, tool)
	}
	page.WriteString("\n## Resources\n\n| URI | Type | Content |\n|---|---|---|\n")
	for _, r := range resources() {
		fmt.Fprintf(&page, "| `%s` | `%s` | %s |\n", r.uri(), r.mimeType, r.description)
	}
	page.WriteString("\n## Prompts\n\n| Name | Purpose | Argument |\n|---|---|---|\n")
	for _, p := range prompts() {
		fmt.Fprintf(&page, "| `%s` | %s | `%s`: %s |\n", p.name, p.description, p.argument, p.meaning)
	}
	golden(t, "../docs/mcp-tools.md", page.Bytes())
}

func writeTool(page *bytes.Buffer, t tool) {
	fmt.Fprintf(page, "\n## %s\n\n%s\n\n", t.name, t.description)
	schema := t.schema()
	if len(schema.Properties) > 1 {
		page.WriteString("| Argument | Type | Meaning |\n|---|---|---|\n")
		for _, name := range schema.PropertyOrder {
			if name == "project" {
				continue
			}
			property := schema.Properties[name]
			kinds := []string{property.Type}
			if property.Enum != nil {
				kinds = nil
			}
			for _, value := range property.Enum {
				kinds = append(kinds, fmt.Sprintf("`%s`", value))
			}
			if slices.Contains(schema.Required, name) {
				kinds = append(kinds, "required")
			}
			fmt.Fprintf(page, "| `%s` | %s | %s |\n", name, strings.Join(kinds, ", "), property.Description)
		}
		page.WriteString("\n")
	}
	if t.adds != "" {
		fmt.Fprintf(page, "The result adds %s.\n", t.adds)
	}
	var hints []string
	annotations := map[string]bool{
		"read-only":   t.readOnly,
		"destructive": t.destructive,
		"idempotent":  t.idempotent,
		"open-world":  t.openWorld,
	}
	for hint, set := range annotations {
		if set {
			hints = append(hints, hint)
		}
	}
	slices.Sort(hints)
	if hints == nil {
		hints = []string{"none"}
	}
	fmt.Fprintf(page, "Annotations: %s.\n", strings.Join(hints, ", "))
	if t.forSpawned {
		page.WriteString("An agent that ralph spawned has this tool too.\n")
	}
}
