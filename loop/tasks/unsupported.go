package tasks

import (
	"path"
	"slices"
	"strings"

	"ralph/loop"
)

func isUnsupported(src *source) bool { return refuseUnsupported(src) != nil }

func readUnsupported(src *source) (*document, error) { return nil, refuseUnsupported(src) }

// refuseUnsupported returns an error for a kind of file that ralph recognises but cannot read, and nil for any other.
func refuseUnsupported(src *source) error {
	const rewrite = `write each task as "- [ ] Title" in a Markdown file`
	base := strings.ToLower(path.Base(src.name))
	switch {
	case src.hasExtension(".csv", ".tsv", ".toml", ".xml", ".html"),
		src.hasExtension(".org") && strings.Contains(src.text, "* TODO "):
		return unsupportedError(src.name, "in the "+strings.ToUpper(path.Ext(base)[1:])+" format", rewrite)
	case src.hasExtension(".yaml", ".yml") && strings.Contains("\n"+src.text, "\ndevelopment_status:"):
		return unsupportedError(src.name, "a BMAD sprint file", "name one of its story files instead")
	case isJSON(src) || isYAML(src) || isJSONLines(src):
		return nil
	case (base == "todo.txt" || base == "done.txt") && !hasTaskHeadings(src) && !hasCheckbox(src.page().lines):
		return unsupportedError(src.name, "in the todo.txt format", rewrite)
	}
	return refuseGSDPhase(src.page())
}

// refuseGSDPhase returns an error if the page is a phase plan of the planning tool GSD. The tasks of such a plan are
// <task> elements, and its checkboxes are only checks.
func refuseGSDPhase(p *page) error {
	if !p.hasTag("<tasks>") || !p.hasTag("<task ") && !p.hasTag("<task>") {
		return nil
	}
	return unsupportedError(p.file, "a GSD phase plan", "name the project's ROADMAP.md instead")
}

// refuseSpecFolder returns an error if the files in a folder are the parts of one specification, such as design.md and
// tasks.md, and not one task each.
func refuseSpecFolder(dir string, files []string) error {
	has := func(name string) bool { return slices.Contains(files, path.Join(dir, name)) }
	parts := []string{"requirements.md", "design.md", "spec.md", "proposal.md"}
	for _, list := range []string{"tasks.md", "plan.md"} {
		if has(list) && (len(files) == 1 || slices.ContainsFunc(parts, has)) {
			return unsupportedError(dir, "the folder of a specification", "name "+path.Join(dir, list)+" instead")
		}
	}
	return nil
}

func unsupportedError(name, kind, fix string) error {
	return loop.Problemf("%s is %s, which ralph does not read", name, kind).Fix("%s", fix)
}

func (p *page) hasTag(tag string) bool {
	return slices.ContainsFunc(p.lines, func(l line) bool { return !l.literal && strings.HasPrefix(l.text, tag) })
}
