package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Proposal describes the pull request that ralph wants to open or update.
type Proposal struct {
	// Head is the name of a pushed branch. If the branch is in a fork, the name starts with "OWNER:".
	Head string
	// Bases lists the branches that the pull request may target. It targets the first of them that exists on GitHub. If
	// none exists, it targets the default branch.
	Bases []string
	Title string
	Draft bool
	// Section is ralph's part of the description.
	Section Section
}

// PullRequest is a pull request that exists on GitHub.
type PullRequest struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	// State is OPEN, CLOSED or MERGED.
	State     string `json:"state"`
	Base      string `json:"baseRefName"`
	IsOfFork  bool   `json:"isCrossRepository"`
	HeadOwner struct {
		Login string `json:"login"`
	} `json:"headRepositoryOwner"`
}

const pullFields = "number,url,title,body,state,baseRefName,isCrossRepository,headRepositoryOwner"

// IsOpen reports whether the pull request is neither merged nor closed.
func (p PullRequest) IsOpen() bool { return p.State == "OPEN" }

// Propose opens a pull request for the branch p.Head, or updates that branch's pull request if one is open. It returns
// the pull request's URL, and whether it updated an existing one.
func (c Client) Propose(ctx context.Context, p Proposal) (address string, updated bool, err error) {
	isCreating := false
	err = c.patiently(ctx, func() error {
		existing, err := c.pullRequests(ctx, p.Head)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(existing, PullRequest.IsOpen); i >= 0 {
			// The branch has an open pull request. If isCreating is set, this call of Propose has already tried to
			// create one and GitHub's reply was lost, so the pull request is reported as new.
			address, updated = existing[i].URL, !isCreating
			return c.update(ctx, existing[i], p)
		}
		isCreating = true
		address, err = c.create(ctx, p)
		return err
	})
	return address, updated, err
}

// Find returns the pull request of the branch `head`, which is written as in [Proposal.Head]. It returns the open pull
// request if there is one, and otherwise the newest. It returns a zero PullRequest if the branch has never had one.
func (c Client) Find(ctx context.Context, head string) (PullRequest, error) {
	var all []PullRequest
	err := c.patiently(ctx, func() (err error) {
		all, err = c.pullRequests(ctx, head)
		return err
	})
	if err != nil || len(all) == 0 {
		return PullRequest{}, err
	}
	return all[max(slices.IndexFunc(all, PullRequest.IsOpen), 0)], nil
}

// pullRequests lists the pull requests of the branch `head`, the newest first. If the branch is in a fork, `head`
// starts with "OWNER:".
func (c Client) pullRequests(ctx context.Context, head string) ([]PullRequest, error) {
	owner, branch, inFork := strings.Cut(head, ":")
	if !inFork {
		branch = head
	}
	out, err := c.run(ctx, "", "pr", "list", "--head="+branch, "--state=all", "--limit=1000", "--json="+pullFields)
	if err != nil || strings.TrimSpace(out) == "" {
		return nil, err
	}
	var found []PullRequest
	err = decode([]byte(out), &found)
	// gh lists the pull requests of every branch with this name, even in other people's forks. Only those from the
	// wanted repository are kept.
	return slices.DeleteFunc(found, func(p PullRequest) bool {
		return inFork && !strings.EqualFold(p.HeadOwner.Login, owner) || !inFork && p.IsOfFork
	}), err
}

func (c Client) create(ctx context.Context, p Proposal) (string, error) {
	args := []string{"pr", "create", "--head=" + p.Head, "--title=" + p.Title, "--body-file=-"}
	p.Bases = slices.DeleteFunc(slices.Clone(p.Bases), func(base string) bool { return base == "" })
	if len(p.Bases) > 0 {
		args = append(args, "--base="+p.Bases[0])
	}
	if p.Draft {
		args = append(args, "--draft")
	}
	_, body := p.Section.into("", "", p.Title)
	out, err := c.run(ctx, body, args...)
	if len(p.Bases) > 0 && isRefusal(err, "Base ref must be a branch") {
		p.Bases = p.Bases[1:]
		return c.create(ctx, p)
	}
	return strings.TrimSpace(out), err
}

// update changes the title and the description of an existing pull request, but keeps any title or text that a person
// has written. It does not change the base branch or the draft state.
func (c Client) update(ctx context.Context, existing PullRequest, p Proposal) error {
	var edit struct {
		Title string `json:"title"`
		Body  string `json:"body"`
	}
	edit.Title, edit.Body = p.Section.into(existing.Title, existing.Body, p.Title)
	if edit.Title == existing.Title && edit.Body == existing.Body {
		return nil
	}
	repo, err := c.At(existing.URL)
	if err != nil {
		return err
	}
	_, err = repo.send(ctx, http.MethodPatch, repo.path(fmt.Sprint("pulls/", existing.Number)), edit)
	return err
}
