package install

import (
	"embed"
	"path"
	"path/filepath"
	"strings"

	"ralph/loop/agent"
)

// A text's file has its description on the first line, a blank line, and its body.
//
//go:embed texts
var textFiles embed.FS

// text is a skill, a command or a custom agent, before it is put in a client's format.
type text struct{ name, description, body string }

func texts(kind string) []text {
	dir := path.Join("texts", kind)
	entries, _ := textFiles.ReadDir(dir) // embedded, so neither read can fail
	all := make([]text, len(entries))
	for i, entry := range entries {
		data, _ := textFiles.ReadFile(path.Join(dir, entry.Name()))
		description, body, _ := strings.Cut(string(data), "\n\n")
		all[i] = text{strings.TrimSuffix(entry.Name(), ".md"), description, body}
	}
	return all
}

// markdown is the text under YAML front matter, which has the given lines beside its description.
func (t text) markdown(lines ...string) string {
	front := append([]string{"description: " + encode(t.description)}, lines...)
	return "---\n" + strings.Join(front, "\n") + "\n---\n\n" + t.body
}

// named is markdown with the text's name.
func (t text) named(lines ...string) string {
	return t.markdown(append([]string{"name: " + encode(t.name)}, lines...)...)
}

// reads reports whether the text is an agent that must not write.
func (t text) reads() bool { return t.name == "explore" || t.name == "code-review" }

// ifReads returns lines for an agent that must not write, and none for another.
func (t text) ifReads(lines ...string) []string {
	if t.reads() {
		return lines
	}
	return nil
}

// skills puts each skill under dir. A prefix keeps them apart from the user's own.
func skills(dir, prefix string) []part { return skillFolders("skills", dir, prefix) }

// commands puts each slash command under dir, as a skill that only a person can invoke.
func commands(dir, prefix string) []part {
	return skillFolders("commands", dir, prefix, "disable-model-invocation: true")
}

func skillFolders(kind, dir, prefix string, lines ...string) []part {
	var parts []part
	for _, t := range texts(kind) {
		t.name = prefix + t.name
		parts = append(parts, whole(filepath.Join(dir, strings.ReplaceAll(t.name, ":", "-"), "SKILL.md"), t.named(lines...)))
	}
	return parts
}

// agents puts each custom agent under dir, for the named backend. One that render gives no text for is left out.
func agents(dir, name string, render func(text) string) []part {
	backend, _ := agent.Lookup(name)
	custom := backend.CustomAgents
	var parts []part
	for _, t := range texts("agents") {
		t.body = strings.ReplaceAll(t.body, "{{agents}}", custom.Dir)
		if content := render(t); content != "" {
			parts = append(parts, whole(filepath.Join(dir, "agents", t.name+custom.Suffix), content))
		}
	}
	return parts
}
