package report

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/lazy"
)

// Public describes a loop's work for readers on GitHub. They cannot use local paths or ralph's commands, and some text
// has effects there, such as a mention.
type Public struct {
	// inProject matches the folder of the project or of one of its copies. elsewhere matches a whole path in any other
	// local folder.
	inProject, elsewhere *regexp.Regexp
}

// NewPublic returns a Public that hides the given folders. Pass every spelling of the project's folder, of its state
// folder, and of any other private folder.
func NewPublic(project, state, others []string) Public {
	const start, end = `(^|[^\w./]|file://)`, `(/|$|[^\w.-]|\.\B)`
	copies := anyFolder(state) + `/loops/[^/]+/workspaces/[^/]+/tree/[^/\s]+`
	return Public{
		regexp.MustCompile(start + `(?:` + copies + `|` + anyFolder(project) + `)` + end),
		regexp.MustCompile(start + `(` + anyFolder(slices.Concat(state, others)) + `/\S*)`),
	}
}

// anyFolder is a pattern for any of the folders, the longest first.
func anyFolder(dirs []string) string {
	patterns := []string{`\z.`} // This pattern matches nothing.
	for _, dir := range dirs {
		if len(dir) > 1 {
			patterns = append(patterns, regexp.QuoteMeta(OneLine(dir)))
		}
	}
	slices.SortFunc(patterns, func(a, b string) int { return len(b) - len(a) })
	return "(?:" + strings.Join(patterns, "|") + ")"
}

// mention matches the sign that would notify a person or a team, or call a bot. An e-mail address has none.
var mention = lazy.Regexp(`(^|[^A-Za-z0-9])@([A-Za-z0-9])`)

// Quiet returns words as one line that has no local path, mentions nobody and closes no issue. It breaks a mention with
// a zero-width space after the @.
func (p Public) Quiet(words string) string {
	words = replaceParts(p.inProject, OneLine(words), func(before, after string) string {
		if after == "/" {
			return before
		}
		return before + "." + after
	})
	words = replaceParts(p.elsewhere, words, func(before, file string) string {
		return before + "…/" + path.Base(file)
	})
	return mention().ReplaceAllString(loop.ClosingNothing(words), "$1@\u200b$2")
}

// replaceParts replaces each match of a pattern that has two groups.
func replaceParts(pattern *regexp.Regexp, words string, with func(first, second string) string) string {
	return pattern.ReplaceAllStringFunc(words, func(match string) string {
		groups := pattern.FindStringSubmatch(match)
		return with(strings.TrimSuffix(groups[1], "file://"), groups[2])
	})
}

// Remark is like Quiet, and also escapes any Markdown in words.
func (p Public) Remark(words string) string { return text(p.Quiet(words)) }

// SetAside tells people on GitHub why a task waits for them. The question may be empty.
func (p Public) SetAside(reason, question string) string {
	text := "ralph has set this aside: " + p.Remark(reason)
	if question != "" {
		text = "The agent asks: " + p.Remark(question)
	}
	return text + "\n\nIf a collaborator replies here, the work goes on with that reply."
}
