package githubtest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"unicode/utf8"
)

type comment struct {
	id           int
	author, body string
}

// thread is a review comment with its replies.
type thread struct {
	path     string
	line     int
	resolved bool
	comments []comment
}

// commentInput is the body of a request that adds a comment. The fields Resolved and Copies exist only in the mock.
// Copies is the number of extra comments to add.
type commentInput struct {
	Body, Path   string
	Line, Copies int
	Resolved     bool
}

// post appends the comment in `input` to the list, together with any extra copies that the input asks for. It refuses a
// comment that is too long, as GitHub does.
func (s *Server) post(r *http.Request, input commentInput, list *[]comment) reply {
	if utf8.RuneCountInString(input.Body) > maxText {
		return refuse(http.StatusUnprocessableEntity, "Validation Failed")
	}
	for range input.Copies + 1 {
		s.clock++
		*list = append(*list, comment{s.clock, loginOf(r), input.Body})
	}
	return reply{status: http.StatusCreated, body: object{"id": s.clock, "body": input.Body}}
}

func (s *Server) comment(r *http.Request, i *issue) reply {
	var input commentInput
	read(r, &input)
	return s.post(r, input, &i.comments)
}

func (s *Server) review(r *http.Request, i *issue) reply {
	var input commentInput
	read(r, &input)
	begun := &thread{path: input.Path, line: input.Line, resolved: input.Resolved}
	i.pull.threads = append(i.pull.threads, begun)
	return s.post(r, input, &begun.comments)
}

func (s *Server) replyToReview(r *http.Request, i *issue) reply {
	var input commentInput
	read(r, &input)
	isMeant := func(t *thread) bool { return strconv.Itoa(t.comments[0].id) == r.PathValue("id") }
	at := slices.IndexFunc(i.pull.threads, isMeant)
	if at < 0 {
		return refuse(http.StatusNotFound, "Not Found")
	}
	return s.post(r, input, &i.pull.threads[at].comments)
}

// listComments answers with the comments of an issue or a pull request. For a pull request, it includes the review
// comments.
func listComments(r *http.Request, i *issue) reply {
	all := slices.Clone(i.comments)
	if i.pull != nil {
		for _, t := range i.pull.threads {
			all = append(all, t.comments...)
		}
	}
	var list []object
	for _, c := range all {
		list = append(list, object{"id": c.id, "body": c.body, "user": object{"login": c.author}})
	}
	list, link := paged(r, list)
	return reply{http.StatusOK, list, link}
}

// commentNodes returns the comments as GraphQL objects: IssueComment for an issue, and PullRequestReviewComment for a
// pull request. The parameter `viewer` is the login of the user who asks.
func commentNodes(i *issue, comments []comment, viewer string) []object {
	var nodes []object
	for _, c := range comments {
		node := object{
			"url": fmt.Sprint(i.url(), "#comment-", c.id), "body": c.body, "fullDatabaseId": strconv.Itoa(c.id),
			"isMinimized": false, "viewerDidAuthor": c.author == viewer,
			"author": actor(c.author), "authorAssociation": association(c.author),
		}
		if i.pull != nil {
			node["state"], node["diffHunk"] = "SUBMITTED", "@@ -0,0 +1 @@"
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func threadNodes(i *issue, viewer string) []object {
	var nodes []object
	for _, t := range i.pull.threads {
		comments := commentNodes(i, t.comments, viewer)
		nodes = append(nodes, object{
			"id": fmt.Sprint("PRRT_", t.comments[0].id), "isResolved": t.resolved,
			"path": t.path, "originalLine": t.line,
			"first": connection(comments[:1], ""), "latest": connection(comments[max(len(comments)-pageSize, 0):], ""),
		})
	}
	return nodes
}
