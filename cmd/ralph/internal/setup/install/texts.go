package install

import (
	"embed"
	"path"
	"path/filepath"
	"strings"

	"ralph/loop/agent"
	"ralph/loop/jsontext"
)

// textFiles holds the skills, commands and custom agents. Each file has a description on its first line, then a blank
// line, and then its body.
//
//go:embed texts
var textFiles embed.FS

// text is a skill, a slash command or a custom agent's definition that ralph installs. It is not yet in the file format
// of any particular client.
type text struct{ name, description, body string }

func texts(kind string) []text {
	dir := path.Join("texts", kind)
	entries, _ := textFiles.ReadDir(dir) // The files are embedded in the program, so reading them cannot fail.
	all := make([]text, len(entries))
	for i, entry := range entries {
		data, _ := textFiles.ReadFile(path.Join(dir, entry.Name()))
		description, body, _ := strings.Cut(string(data), "\n\n")
		all[i] = text{strings.TrimSuffix(entry.Name(), ".md"), description, body}
	}
	return all
}

// markdown formats t, which is a skill, a command or a custom agent, as Markdown with YAML front matter. The front
// matter holds t's description, followed by `lines`.
func (t text) markdown(lines ...string) string {
	front := append([]string{"description: " + jsontext.Of(t.description)}, lines...)
	return "---\n" + strings.Join(front, "\n") + "\n---\n\n" + t.body
}

// markdownWithName is like markdown, but the front matter also holds the text's name.
func (t text) markdownWithName(lines ...string) string {
	return t.markdown(append([]string{"name: " + jsontext.Of(t.name)}, lines...)...)
}

// isReadOnly reports whether t defines one of ralph's custom agents that must not change files.
func (t text) isReadOnly() bool { return t.name == "explore" || t.name == "code-review" }

// ifReadOnly returns `lines` if t defines a custom agent that must not change files, and nil otherwise. Callers pass
// the lines of front matter that make an agent read-only in their client.
func (t text) ifReadOnly(lines ...string) []string {
	if t.isReadOnly() {
		return lines
	}
	return nil
}

// skills returns the files to install in dir, one for each of ralph's skills. Each skill's name begins with prefix, so
// that it does not clash with a skill of the user's.
func skills(dir, prefix string) []part { return skillFolders("skills", dir, prefix) }

// commands returns the files to install in dir, one for each of ralph's slash commands. Each is a SKILL.md file, marked
// so that the user can invoke it but the model cannot.
func commands(dir, prefix string) []part {
	return skillFolders("commands", dir, prefix, "disable-model-invocation: true")
}

func skillFolders(kind, dir, prefix string, lines ...string) []part {
	var parts []part
	for _, t := range texts(kind) {
		t.name = prefix + t.name
		path := filepath.Join(dir, strings.ReplaceAll(t.name, ":", "-"), "SKILL.md")
		parts = append(parts, filePart(path, t.markdownWithName(lines...)))
	}
	return parts
}

// agents returns the files to install in dir that define ralph's custom agents for the backend called `name`. The
// function `render` returns one agent's definition in that backend's format, or "" to leave the agent out.
func agents(dir, name string, render func(text) string) []part {
	backend, _ := agent.Lookup(name)
	custom := backend.CustomAgents
	var parts []part
	for _, t := range texts("agents") {
		t.body = strings.ReplaceAll(t.body, "{{agents}}", custom.Dir)
		if content := render(t); content != "" {
			parts = append(parts, filePart(filepath.Join(dir, "agents", t.name+custom.Suffix), content))
		}
	}
	return parts
}
