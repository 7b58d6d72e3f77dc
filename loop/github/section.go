package github

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// maxText is GitHub's limit on a description or a comment. GitHub counts characters and ralph counts bytes, so ralph
// stays below the limit.
const maxText = 65_536

// Section is the part of a pull request's description that ralph keeps up to date. It lies between two HTML comments,
// which readers do not see. The first comment holds checksums of the section's text and of the title, so that ralph can
// tell whether a person has edited them.
type Section struct {
	// Name distinguishes this section from those of other loops on the same branch.
	Name string
	// Text is Markdown, with what matters most at its start.
	Text string
}

// into puts the section s into a pull request's description, if there is room, and returns the new title and
// description. The title becomes newTitle only if ralph wrote the current title. Anything that a person has written in
// the description is kept, even an edit of the section itself.
func (s Section) into(title, description, newTitle string) (string, string) {
	name := regexp.QuoteMeta(s.Name)
	// The leading .* makes the pattern match the last start marker in the description, because a person may have
	// deleted the end marker of an earlier section.
	old := regexp.MustCompile(
		`(?s).*(<!-- ralph ` + name + ` text=(\w+) title=(\w+) -->(.*?)<!-- /ralph ` + name + ` -->)`)
	before, after := description, ""
	if at := old.FindStringSubmatchIndex(description); at != nil {
		textSum, titleSum, text := description[at[4]:at[5]], description[at[6]:at[7]], description[at[8]:at[9]]
		before, after = description[:at[2]], description[at[3]:]
		if sum(text) != textSum {
			before, after = before+strings.TrimSpace(text)+after, ""
		}
		if sum(title) == titleSum {
			title = newTitle
		}
	}
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += "\n\n"
	}
	const markers = 200
	room := maxText - len(before) - len(after) - markers - 2*len(s.Name)
	if room < len(cutShort) {
		return title, description
	}
	text := shortened(s.Text, room)
	return title, fmt.Sprintf("%s<!-- ralph %s text=%s title=%s -->\n%s\n<!-- /ralph %s -->%s",
		before, s.Name, sum(text), sum(newTitle), text, s.Name, after)
}

const cutShort = "\n\nThe rest is left out, because GitHub takes no more text."

// shortened returns text if it has at most `limit` bytes. Otherwise it returns as many whole lines as fit, followed by
// a sentence that says that the rest is left out.
func shortened(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = text[:limit-len(cutShort)]
	return text[:max(strings.LastIndexByte(text, '\n'), 0)] + cutShort
}

// sum returns a checksum that ignores white space, because GitHub's editor changes line endings.
func sum(text string) string {
	hash := sha256.Sum256([]byte(strings.Join(strings.Fields(text), " ")))
	return fmt.Sprintf("%x", hash[:6])
}
