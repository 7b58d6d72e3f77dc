package github

import (
	"context"
	"slices"
	"sync"
)

// Person is whoever wrote or did something. It is zero for an account that was deleted.
type Person struct {
	Login string
	// Kind is "User" for a human.
	Kind string `json:"__typename"`
}

const personFields = `{ login __typename }`

// Authorship says who wrote an issue or a comment.
type Authorship struct {
	Author      Person
	Association string `json:"authorAssociation"`
}

const authorshipFields = `author ` + personFields + ` authorAssociation`

// Team knows which people are collaborators of a repository. It asks GitHub only once about each person.
type Team struct {
	repo  Repo
	known sync.Map
}

// Team returns a Team, which can tell who is a collaborator of the repository.
func (r Repo) Team() *Team { return &Team{repo: r} }

// Wrote reports whether the author of an issue or a comment is a collaborator.
func (t *Team) Wrote(ctx context.Context, a Authorship) (bool, error) {
	if slices.Contains([]string{"OWNER", "MEMBER", "COLLABORATOR"}, a.Association) {
		return true, nil
	}
	// GitHub is asked about the author's permission, because Association does not show a membership that the author
	// keeps private.
	return t.Has(ctx, a.Author)
}

// Has reports whether a person is a collaborator. It returns false for every bot, because outsiders can make a bot act.
func (t *Team) Has(ctx context.Context, p Person) (bool, error) {
	if p.Kind != "User" {
		return false, nil
	}
	if has, ok := t.known.Load(p.Login); ok {
		return has.(bool), nil
	}
	var access struct {
		Permission string
		Role       string `json:"role_name"`
	}
	_, err := t.repo.get(ctx, t.repo.path("collaborators/"+p.Login+"/permission"), &access)
	// GitHub refuses this request unless the user who runs ralph may push to the repository. A refusal is not returned
	// as an error. Instead, the person in question is treated as not being a collaborator.
	if err != nil && !isRefusal(err, "HTTP 403") && !isRefusal(err, "HTTP 404") {
		return false, err
	}
	has := access.Permission == "admin" || access.Permission == "write" || access.Role == "triage"
	t.known.Store(p.Login, has)
	return has, nil
}
