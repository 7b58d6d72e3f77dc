package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Comment is a comment on an issue or in a review.
type Comment struct {
	Authorship
	URL, Body string
	// State is PENDING if the comment is in a review that has not been submitted.
	State string
	// ID is the comment's number in the REST API.
	ID       string `json:"fullDatabaseId"`
	IsHidden bool   `json:"isMinimized"`
	IsUsers  bool   `json:"viewerDidAuthor"`
}

const commentFields = `url body fullDatabaseId isMinimized viewerDidAuthor ` + authorshipFields

// Note is a comment that ralph posts on GitHub. Key is put into an HTML comment, which readers do not see, so that
// ralph can recognise the note again.
type Note struct{ Key, Text string }

const noteStart, noteKeyEnd = "<!-- ralph ", " -->"

func (n Note) payload() any {
	start := noteStart + n.Key + noteKeyEnd + "\n"
	return struct {
		Body string `json:"body"`
	}{start + shortened(n.Text, maxText-len(start))}
}

// Note returns the key and the text of a comment that has the form of ralph's notes. The second result reports whether
// the comment has that form. It does not check who wrote the comment.
func (c Comment) Note() (Note, bool) {
	rest, hasStart := strings.CutPrefix(c.Body, noteStart)
	key, text, hasEnd := strings.Cut(rest, noteKeyEnd)
	return Note{key, strings.TrimSpace(text)}, hasStart && hasEnd
}

func (n Note) isAmong(comments []Comment) bool {
	return slices.ContainsFunc(comments, func(c Comment) bool {
		note, ok := c.Note()
		return ok && c.IsUsers && note.Key == n.Key
	})
}

// Heard returns the comments that ralph pays attention to. These are ralph's own notes, and the comments by
// collaborators that have not been hidden on GitHub.
func (t *Team) Heard(ctx context.Context, comments []Comment) ([]Comment, error) {
	var heard []Comment
	for _, c := range comments {
		_, isNote := c.Note()
		trusted, err := t.Wrote(ctx, c.Authorship)
		if err != nil {
			return nil, err
		}
		if isNote && c.IsUsers || trusted && !c.IsHidden {
			heard = append(heard, c)
		}
	}
	return heard, nil
}

// Comment adds a note to an issue, unless the issue has that note already.
func (r Repo) Comment(ctx context.Context, number int, note Note) error {
	return r.postOnce(ctx, fmt.Sprintf("issues/%d/comments", number), note, func() ([]Comment, error) {
		issue, err := r.Issue(ctx, number)
		return issue.Comments, err
	})
}

func (r Repo) postOnce(ctx context.Context, resource string, note Note, existing func() ([]Comment, error)) error {
	return r.client.patiently(ctx, func() error {
		comments, err := existing()
		if err != nil || note.isAmong(comments) {
			return err
		}
		_, err = r.send(ctx, http.MethodPost, r.path(resource), note.payload())
		return err
	})
}

// EndsWithNote reports whether the last of the comments has the form of ralph's notes. It does not check who wrote that
// comment.
func EndsWithNote(comments []Comment) bool {
	if len(comments) == 0 {
		return false
	}
	_, isNote := comments[len(comments)-1].Note()
	return isNote
}

// Transcript formats comments for an agent's prompt.
func Transcript(comments []Comment) string {
	var parts []string
	for _, c := range comments {
		if note, ok := c.Note(); ok {
			parts = append(parts, "ralph wrote:\n\n"+note.Text)
		} else {
			parts = append(parts, c.Author.Login+" wrote:\n\n"+strings.TrimSpace(c.Body))
		}
	}
	return strings.Join(parts, "\n\n")
}
