package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"ralph/loop"
	"ralph/loop/textfile"
)

// CustomAgents says where and how a project defines specialised agents for a CLI.
type CustomAgents struct {
	// Dir is the folder of the agents' files, relative to the project. It is empty if the CLI has no custom agents.
	Dir string
	// Suffix is added to an agent's name to make the name of its file, such as ".md".
	Suffix string
	// Format describes the format of an agent's file, in words that can go into a prompt.
	Format string
	// needsFullAccess says that the CLI lets its agent write to Dir only at full access.
	needsFullAccess bool
}

const (
	frontMatterFormat = "Markdown: YAML front matter with `name` and `description`, then the agent's instructions"
	// fallbackAgentsDir holds new custom agents when the CLI does not let its agent write to the usual folder.
	fallbackAgentsDir = ".ralph/agents"
)

// Folder returns the folder in which an agent with the given access can write new custom agents.
func (c CustomAgents) Folder(access loop.Access) string {
	if c.needsFullAccess && access != loop.AccessFull {
		return fallbackAgentsDir
	}
	return c.Dir
}

// customAgent holds the parts of a custom agent's file that cannot widen access. Hooks, servers and permissions are
// left out.
type customAgent struct {
	Description string   `json:"description"`
	Prompt      string   `json:"prompt"`
	Model       string   `json:"model,omitempty"`
	Tools       []string `json:"tools,omitempty"`
}

// readCustomAgents reads the custom agents in the given folders, and returns them by name. The folders are relative to
// the root of the work tree that holds workDir. ralph needs this when it makes a CLI ignore the project's settings,
// because the CLI then ignores these agents too. A malformed file is skipped, as the CLIs skip it.
func readCustomAgents(workDir string, folders ...string) map[string]customAgent {
	agents := make(map[string]customAgent)
	for _, folder := range folders {
		dir := filepath.Join(workTreeRoot(workDir), folder)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			stem, isMarkdown := strings.CutSuffix(entry.Name(), ".md")
			if !isMarkdown {
				continue
			}
			text := textfile.Plain(readSmall(filepath.Join(dir, entry.Name())))
			if name, agent, ok := parseCustomAgent(text); ok {
				agents[cmp.Or(name, stem)] = agent
			}
		}
	}
	return agents
}

// parseCustomAgent parses the file of a custom agent, which is Markdown with YAML front matter. The result ok is false
// if the file is malformed, or lacks a description or instructions.
func parseCustomAgent(text string) (name string, agent customAgent, ok bool) {
	text, opened := strings.CutPrefix(text, "---\n")
	head, body, closed := strings.Cut(text, "\n---")
	var front struct{ Name, Description, Model string }
	if !opened || !closed || yaml.Unmarshal([]byte(head), &front) != nil {
		return "", agent, false
	}
	agent = customAgent{Description: front.Description, Prompt: strings.TrimSpace(body), Model: front.Model}

	// The front matter may give the tools as a list, or as one string with commas.
	var list struct{ Tools []string }
	var line struct{ Tools string }
	if yaml.Unmarshal([]byte(head), &line) == nil {
		agent.Tools = strings.Fields(strings.ReplaceAll(line.Tools, ",", " "))
	} else if yaml.Unmarshal([]byte(head), &list) == nil {
		agent.Tools = list.Tools
	}
	return front.Name, agent, agent.Description != "" && agent.Prompt != ""
}
