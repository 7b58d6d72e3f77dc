package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Proposal is what ralph wants a pull request to be.
type Proposal struct {
	// Head is a pushed branch, after "OWNER:" if it is in a fork. Base is "" for the default branch.
	Head, Base string
	Title      string
	Draft      bool
	// Section is ralph's part of the description.
	Section Section
}

// PullRequest is one that GitHub has.
type PullRequest struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	// State is OPEN, CLOSED or MERGED.
	State string `json:"state"`
	Base  string `json:"baseRefName"`
	// Commit is the tip of its head.
	Commit    string `json:"headRefOid"`
	IsOfFork  bool   `json:"isCrossRepository"`
	HeadOwner struct {
		Login string `json:"login"`
	} `json:"headRepositoryOwner"`
}

const pullFields = "number,url,title,body,state,baseRefName,headRefOid,isCrossRepository,headRepositoryOwner"

// IsOpen reports whether the pull request is neither merged nor closed.
func (p PullRequest) IsOpen() bool { return p.State == "OPEN" }

// Propose opens a pull request, or updates the open one that has the same head. It returns the address.
func (c Client) Propose(ctx context.Context, p Proposal) (address string, updated bool, err error) {
	isCreating := false
	err = c.patiently(ctx, func() error {
		existing, err := c.pullRequests(ctx, p.Head)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(existing, PullRequest.IsOpen); i >= 0 {
			// If an earlier try has created it, only its reply was lost.
			address, updated = existing[i].URL, !isCreating
			return c.update(ctx, existing[i], p)
		}
		isCreating = true
		address, err = c.create(ctx, p)
		return err
	})
	return address, updated, err
}

// pullRequests lists the pull requests of a head, the newest first.
func (c Client) pullRequests(ctx context.Context, head string) ([]PullRequest, error) {
	owner, branch, inFork := strings.Cut(head, ":")
	if !inFork {
		branch = head
	}
	out, err := c.run(ctx, "", "pr", "list", "--head="+branch, "--state=all", "--limit=1000", "--json="+pullFields)
	if err != nil || strings.TrimSpace(out) == "" {
		return nil, err
	}
	found, err := decode[[]PullRequest]([]byte(out))
	// Other people's forks may have a branch of the same name.
	return slices.DeleteFunc(found, func(p PullRequest) bool {
		return inFork && !strings.EqualFold(p.HeadOwner.Login, owner) || !inFork && p.IsOfFork
	}), err
}

func (c Client) create(ctx context.Context, p Proposal) (string, error) {
	args := []string{"pr", "create", "--head=" + p.Head, "--title=" + p.Title, "--body-file=-"}
	if p.Base != "" {
		args = append(args, "--base="+p.Base)
	}
	if p.Draft {
		args = append(args, "--draft")
	}
	_, body := p.Section.into("", "", p.Title)
	out, err := c.run(ctx, body, args...)
	if p.Base != "" && isRefusal(err, "Base ref must be a branch") { // only the fork has it
		p.Base = ""
		return c.create(ctx, p)
	}
	return strings.TrimSpace(out), err
}

// update leaves the base, and whether the pull request is a draft, to people.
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
