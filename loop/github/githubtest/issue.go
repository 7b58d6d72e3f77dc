package githubtest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// issue is an issue, or a pull request.
type issue struct {
	number              int
	author, title, body string
	state               string
	labels              []string
	blockedBy           []*issue
	comments            []comment
	// timeline holds the issue's events, as GraphQL gives them.
	timeline []object
	// edited and editor say when and by whom the issue's body was last changed. Both are nil until the body is changed.
	edited, editor any
	pull           *pull
}

// maxText is how many characters a description or a comment may have.
const maxText = 65_536

func (s *Server) add(i *issue) {
	s.issues = append(s.issues, i)
	i.number, i.state = len(s.issues), "open"
}

func (i *issue) url() string {
	kind := "issues"
	if i.pull != nil {
		kind = "pull"
	}
	return fmt.Sprintf("http://%s/%s/%s/%d", Host, Project, kind, i.number)
}

// about returns a handler for a path that holds the number of an issue or a pull request. The handler looks up that
// issue and passes it to `handle`, or answers 404 if there is no such issue.
func (s *Server) about(handle func(*http.Request, *issue) reply) func(*http.Request) reply {
	return func(r *http.Request) reply {
		number, _ := strconv.Atoi(r.PathValue("number"))
		if number < 1 || number > len(s.issues) {
			return refuse(http.StatusNotFound, "Not Found")
		}
		return handle(r, s.issues[number-1])
	}
}

// issueInput is the body of a request that creates or edits an issue. The mock accepts labels even from a user who is
// not a collaborator. Tests use that to imitate the labels that an issue template adds.
type issueInput struct {
	Title, Body, State string
	Labels             []string
	// Copies exists only in the mock. It is the number of extra issues to create.
	Copies int
}

func (s *Server) createIssue(r *http.Request) reply {
	var input issueInput
	read(r, &input)
	for range input.Copies + 1 {
		created := &issue{author: loginOf(r), title: input.Title, body: input.Body}
		s.add(created)
		s.label(r, created, input.Labels)
	}
	return ok(object{"number": len(s.issues)})
}

func (s *Server) editIssue(r *http.Request, i *issue) reply {
	input := issueInput{Title: i.title, Body: i.body, State: i.state, Labels: slices.Clone(i.labels)}
	read(r, &input)
	if input.Body != i.body {
		i.edited, i.editor = s.now(), actor(loginOf(r))
	}
	if input.Title != i.title {
		i.timeline = append(i.timeline, s.event("RenamedTitleEvent", r))
	}
	i.title, i.body, i.state = input.Title, input.Body, input.State
	s.label(r, i, input.Labels)
	return ok(object{"number": i.number})
}

func (s *Server) event(kind string, r *http.Request) object {
	return object{"__typename": kind, "createdAt": s.now(), "actor": actor(loginOf(r))}
}

// label replaces the labels of an issue, and records the changes in its timeline.
func (s *Server) label(r *http.Request, i *issue, labels []string) {
	record := func(kind string, names, except []string) {
		for _, name := range names {
			if !slices.Contains(except, name) {
				event := s.event(kind, r)
				event["label"] = object{"name": name}
				i.timeline = append(i.timeline, event)
			}
		}
	}
	record("UnlabeledEvent", i.labels, labels)
	record("LabeledEvent", labels, i.labels)
	i.labels = labels
}

// block records that another issue blocks this one. In the mock, an issue's id is its number.
func (s *Server) block(r *http.Request, i *issue) reply {
	var input struct {
		ID int `json:"issue_id"`
	}
	read(r, &input)
	i.blockedBy = append(i.blockedBy, s.issues[input.ID-1])
	return ok(object{"number": i.number})
}

// issueNode returns the issue as a GraphQL Issue. It holds the page of comments that follows the cursor `after`.
func (s *Server) issueNode(i *issue, viewer, after string) object {
	blockers := []object{}
	for _, other := range i.blockedBy {
		blockers = append(blockers, object{"url": other.url(), "state": other.graphState()})
	}
	return object{
		"number": i.number, "url": i.url(), "title": i.title, "body": i.body, "state": i.graphState(),
		"author": actor(i.author), "authorAssociation": association(i.author),
		"lastEditedAt": i.edited, "editor": i.editor, "blockedBy": connection(blockers, ""),
		"timelineItems": connection(i.timeline, ""), "comments": connection(commentNodes(i, i.comments, viewer), after),
	}
}

// issueNodes lists the open issues with a label, the oldest first.
func (s *Server) issueNodes(label, viewer string) []object {
	var nodes []object
	for _, i := range s.issues {
		if i.pull == nil && i.state == "open" && slices.Contains(i.labels, label) {
			nodes = append(nodes, s.issueNode(i, viewer, ""))
		}
	}
	return nodes
}
