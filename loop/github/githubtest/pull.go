package githubtest

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"unicode/utf8"
)

// pull holds the fields that a pull request has in addition to those of an issue.
type pull struct {
	route
	draft   bool
	threads []*thread
}

// route names the branches of a pull request. The field `from` is the OWNER/NAME of the repository that holds the
// branch `head`.
type route struct{ from, head, base string }

func (s *Server) tip(name, branch string) string {
	return s.git(name, "rev-parse", "--verify", "--quiet", "refs/heads/"+branch)
}

func (i *issue) graphState() string { return strings.ToUpper(i.state) }

// pullInput is GraphQL's CreatePullRequestInput.
type pullInput struct {
	BaseRefName, HeadRefName, Title, Body string
	Draft                                 bool
}

//nolint:staticcheck,revive // the messages are GitHub's
func (s *Server) createPull(author string, input pullInput) (*issue, error) {
	p := &pull{route: route{Project, input.HeadRefName, input.BaseRefName}, draft: input.Draft}
	if owner, branch, inFork := strings.Cut(p.head, ":"); inFork {
		p.from, p.head = owner+"/"+path.Base(Project), branch
	}
	switch head, base := s.tip(p.from, p.head), s.tip(Project, p.base); {
	case base == "":
		return nil, errors.New("Base sha can't be blank, Base ref must be a branch")
	case head == "":
		return nil, errors.New("Head sha can't be blank, Head ref must be a branch")
	case head == base:
		return nil, fmt.Errorf("No commits between %s and %s", p.base, p.head)
	case utf8.RuneCountInString(input.Body) > maxText:
		return nil, errors.New("Body is too long (maximum is 65536 characters)")
	}
	for _, other := range s.issues {
		if o := other.pull; o != nil && other.state == "open" && o.route == p.route {
			return nil, fmt.Errorf("A pull request already exists for %s.", input.HeadRefName)
		}
	}
	created := &issue{author: author, title: input.Title, body: input.Body, pull: p}
	s.add(created)
	return created, nil
}

func (s *Server) getPull(_ *http.Request, i *issue) reply {
	p := i.pull
	return ok(object{
		"number": i.number, "html_url": i.url(), "title": i.title, "body": i.body, "state": i.state, "draft": p.draft,
		"head": object{"label": path.Dir(p.from) + ":" + p.head, "ref": p.head, "sha": s.tip(p.from, p.head)},
		"base": object{"ref": p.base, "sha": s.tip(Project, p.base)},
	})
}

func (s *Server) editPull(r *http.Request, i *issue) reply {
	edit := struct{ Title, Body, State, Base string }{i.title, i.body, i.state, i.pull.base}
	read(r, &edit)
	if utf8.RuneCountInString(edit.Body) > maxText {
		return refuse(http.StatusUnprocessableEntity, "Validation Failed")
	}
	i.title, i.body, i.state, i.pull.base = edit.Title, edit.Body, edit.State, edit.Base
	return s.getPull(r, i)
}

// pullNode returns the pull request as a GraphQL PullRequest, as the user `viewer` sees it.
func (s *Server) pullNode(i *issue, viewer string) object {
	p := i.pull
	return object{
		"id": fmt.Sprint("PR_", i.number), "number": i.number, "url": i.url(), "title": i.title, "body": i.body,
		"state": i.graphState(), "isDraft": p.draft, "baseRefName": p.base,
		"headRefName": p.head, "headRefOid": s.tip(p.from, p.head),
		"isCrossRepository": p.from != Project, "headRepositoryOwner": object{"login": path.Dir(p.from)},
		"author": actor(i.author), "authorAssociation": association(i.author), "viewerDidAuthor": i.author == viewer,
	}
}
