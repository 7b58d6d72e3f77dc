package report

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/lazy"
)

// Public writes text about a loop's work for readers on GitHub. Such text needs care, because those readers cannot use
// local paths or ralph's commands, and because some text has effects on GitHub. For example, an @mention notifies a
// person.
type Public struct {
	// inProject and elsewhere match the local paths that must be hidden from readers on GitHub. inProject matches the
	// project's folder and the folders of its copies. elsewhere matches a path inside any other private folder.
	inProject, elsewhere *regexp.Regexp
}

// NewPublic returns a Public that hides the given folders in its texts. The parameters list the paths of the project's
// folder, of its state folder, and of any other private folders. Pass every path by which a folder is known.
func NewPublic(project, state, others []string) Public {
	const start, end = `(^|[^\w./]|file://)`, `(/|$|[^\w.-]|\.\B)`
	copies := anyFolder(state) + `/loops/[^/]+/workspaces/[^/]+/tree/[^/\s]+`
	return Public{
		regexp.MustCompile(start + `(?:` + copies + `|` + anyFolder(project) + `)` + end),
		regexp.MustCompile(start + `(` + anyFolder(slices.Concat(state, others)) + `/\S*)`),
	}
}

// anyFolder returns a regular expression that matches any of the folders. It tries the longest path first.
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

// mention matches an @ that would notify a person or a team on GitHub, or call a bot. It does not match the @ in an
// e-mail address.
var mention = lazy.Regexp(`(^|[^A-Za-z0-9])@([A-Za-z0-9])`)

// Quiet returns `words` as one line that is safe to post on GitHub. The line mentions nobody, closes no issue, and does
// not show the local folders that were passed to [NewPublic]. An @mention is disabled by putting a zero-width space
// after the @.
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

// replaceParts replaces each match of `pattern` in `words` with with(first, second), where first and second are the
// texts of the pattern's two groups. A trailing "file://" is removed from first.
func replaceParts(pattern *regexp.Regexp, words string, with func(first, second string) string) string {
	return pattern.ReplaceAllStringFunc(words, func(match string) string {
		groups := pattern.FindStringSubmatch(match)
		return with(strings.TrimSuffix(groups[1], "file://"), groups[2])
	})
}

// Remark is like [Public.Quiet], and also escapes any Markdown in `words`.
func (p Public) Remark(words string) string { return text(p.Quiet(words)) }

// SetAside returns the text of a GitHub comment that says why ralph has set a task aside, and that a reply lets the
// work go on. If `question` is not empty, the text gives the agent's question in place of the reason.
func (p Public) SetAside(reason, question string) string {
	text := "ralph has set this aside: " + p.Remark(reason)
	if question != "" {
		text = "The agent asks: " + p.Remark(question)
	}
	return text + "\n\nIf a collaborator replies here, the work goes on with that reply."
}
