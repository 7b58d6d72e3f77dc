package github

import (
	"context"
	"fmt"
	"slices"
)

// Thread is a review comment on a pull request, with its replies.
type Thread struct {
	ID         string
	IsResolved bool
	Path       string
	// Line is the line that the comment was written on. It is zero for a comment on the whole file.
	Line int `json:"originalLine"`
	// First holds the comment that began the thread. Latest holds the last hundred comments, the oldest first.
	First page[struct {
		Comment
		DiffHunk string
	}]
	Latest page[Comment]
}

const threadsQuery = `query Threads($owner: String!, $name: String!, $number: Int!, $after: String) {
	repository(owner: $owner, name: $name) { found: pullRequest(number: $number) {
		reviewThreads(first: 100, after: $after) {
			nodes {
				id isResolved path originalLine
				first: comments(first: 1) { nodes { diffHunk ` + commentFields + ` } }
				latest: comments(last: 100) { nodes { state ` + commentFields + ` } }
			}
			` + pageInfo + `
		}
	} }
}`

// Threads returns the review threads of a pull request, without the comments of a review that is not yet submitted.
func (r Repo) Threads(ctx context.Context, number int) ([]Thread, error) {
	threads, err := collect(func(after string) (*page[Thread], error) {
		v := variables{Number: number, After: after}
		found, err := ask[struct{ ReviewThreads page[Thread] }](ctx, r, threadsQuery, v)
		if err != nil {
			return nil, err
		}
		return &found.ReviewThreads, nil
	})
	isDraft := func(c Comment) bool { return c.State == "PENDING" }
	for i, t := range threads {
		threads[i].Latest.Nodes = slices.DeleteFunc(t.Latest.Nodes, isDraft)
	}
	return slices.DeleteFunc(threads, func(t Thread) bool { return len(t.First.Nodes) == 0 }), err
}

// Reply posts ralph's comment `note` in a review thread of a pull request, unless the thread has that comment already.
func (r Repo) Reply(ctx context.Context, number int, thread Thread, note Note) error {
	resource := fmt.Sprintf("pulls/%d/comments/%s/replies", number, thread.First.Nodes[0].ID)
	return r.postOnce(ctx, resource, note, func() ([]Comment, error) {
		threads, err := r.Threads(ctx, number)
		if i := slices.IndexFunc(threads, func(t Thread) bool { return t.ID == thread.ID }); i >= 0 {
			return threads[i].Latest.Nodes, nil
		}
		return nil, err
	})
}
