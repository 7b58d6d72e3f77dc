package tasks

import (
	"path"
	"slices"
	"strings"

	"ralph/loop"
)

// refuseForeign returns an error that names the kind of a file that ralph does not read, or nil.
func refuseForeign(src *source) error {
	const rewrite = `write each task as "- [ ] Title" in a Markdown file`
	base := strings.ToLower(path.Base(src.name))
	switch {
	case src.isDir:
		return nil
	case src.hasExtension(".csv", ".tsv", ".toml", ".xml", ".html"),
		src.hasExtension(".org") && strings.Contains(src.text, "* TODO "):
		return foreignError(src.name, "in the "+strings.ToUpper(path.Ext(base)[1:])+" format", rewrite)
	case src.hasExtension(".yaml", ".yml") && strings.Contains("\n"+src.text, "\ndevelopment_status:"):
		return foreignError(src.name, "a BMAD sprint file", "name one of its story files instead")
	case isJSON(src) || isYAML(src) || isJSONLines(src):
		return nil
	case (base == "todo.txt" || base == "done.txt") && !hasTaskHeadings(src) && !src.page().hasCheckbox():
		return foreignError(src.name, "in the todo.txt format", rewrite)
	}
	return refuseGSDPhase(src.page())
}

// refuseGSDPhase refuses a plan whose tasks are <task> elements, and whose boxes are only checks.
func refuseGSDPhase(p *page) error {
	if !p.hasTag("<tasks>") || !p.hasTag("<task ") && !p.hasTag("<task>") {
		return nil
	}
	return foreignError(p.file, "a GSD phase plan", "name the project's ROADMAP.md instead")
}

// refuseSpecFolder refuses a folder whose files are the parts of one specification, and not one task each.
func refuseSpecFolder(dir string, files []string) error {
	has := func(name string) bool { return slices.Contains(files, path.Join(dir, name)) }
	parts := []string{"requirements.md", "design.md", "spec.md", "proposal.md"}
	for _, list := range []string{"tasks.md", "plan.md"} {
		if has(list) && (len(files) == 1 || slices.ContainsFunc(parts, has)) {
			return foreignError(dir, "the folder of a specification", "name "+path.Join(dir, list)+" instead")
		}
	}
	return nil
}

func foreignError(name, kind, fix string) error {
	return loop.Problemf("%s is %s, which ralph does not read", name, kind).Fix("%s", fix)
}

func (p *page) hasCheckbox() bool {
	return slices.ContainsFunc(p.lines, func(l line) bool { return l.mark != "" })
}

func (p *page) hasTag(tag string) bool {
	return slices.ContainsFunc(p.lines, func(l line) bool { return !l.literal && strings.HasPrefix(l.text, tag) })
}
