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

// CustomAgents is where and how a project defines specialised agents. Dir is empty if the CLI has none.
type CustomAgents struct {
	// Dir is relative to the project. An agent's file is its name plus Suffix.
	Dir, Suffix string
	// Format describes such a file, in words for a prompt.
	Format string
	// guarded is set if the CLI lets its agent write to Dir only at full access.
	guarded bool
}

const (
	frontMatter = "Markdown: YAML front matter with `name` and `description`, then the agent's instructions"
	spareAgents = ".ralph/agents"
)

// Folder is where an agent with that access can write new agents: Dir, if the CLI allows it.
func (c CustomAgents) Folder(access loop.Access) string {
	if c.guarded && access != loop.AccessFull {
		return spareAgents
	}
	return c.Dir
}

// customAgent is the part of an agent's file that cannot widen access: no hooks, servers or permissions.
type customAgent struct {
	Description string   `json:"description"`
	Prompt      string   `json:"prompt"`
	Model       string   `json:"model,omitempty"`
	Tools       []string `json:"tools,omitempty"`
}

// projectAgents reads the project's agents, for a CLI that loads them only
// along with the project's settings. Like the CLIs, it skips a malformed file.
func (l *launch) projectAgents(dirs ...string) map[string]customAgent {
	agents := make(map[string]customAgent)
	for _, dir := range dirs {
		dir = filepath.Join(l.root(), dir)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if stem, ok := strings.CutSuffix(entry.Name(), ".md"); ok {
				if name, agent, ok := parseAgent(textfile.Plain(readSmall(filepath.Join(dir, entry.Name())))); ok {
					agents[cmp.Or(name, stem)] = agent
				}
			}
		}
	}
	return agents
}

func parseAgent(text string) (name string, agent customAgent, ok bool) {
	text, opened := strings.CutPrefix(text, "---\n")
	head, body, closed := strings.Cut(text, "\n---")
	var front struct{ Name, Description, Model string }
	if !opened || !closed || yaml.Unmarshal([]byte(head), &front) != nil {
		return "", agent, false
	}
	agent = customAgent{Description: front.Description, Prompt: strings.TrimSpace(body), Model: front.Model}
	// Its tools are a list, or one string with commas.
	var list struct{ Tools []string }
	var line struct{ Tools string }
	if yaml.Unmarshal([]byte(head), &line) == nil {
		agent.Tools = strings.Fields(strings.ReplaceAll(line.Tools, ",", " "))
	} else if yaml.Unmarshal([]byte(head), &list) == nil {
		agent.Tools = list.Tools
	}
	return front.Name, agent, agent.Description != "" && agent.Prompt != ""
}
