package github

import (
	"context"
	"regexp"
	"strconv"
	"strings"
)

// openPull is an open pull request, with the facts that show whether ralph can trust its description.
type openPull struct {
	Authorship
	URL, Body string
	IsUsers   bool `json:"viewerDidAuthor"`
	IsOfFork  bool `json:"isCrossRepository"`
}

const openPullsQuery = `query OpenPulls($owner: String!, $name: String!, $after: String) {
	repository(owner: $owner, name: $name) { found: pullRequests(first: 100, after: $after, states: OPEN) {
		nodes { url body viewerDidAuthor isCrossRepository ` + authorshipFields + ` } ` + pageInfo + `
	} }
}`

// Proposed returns the issues that one of ralph's open pull requests will close. It maps each issue's number to the URL
// of that pull request. Anyone can copy ralph's hidden marker into a description, so an outsider's pull request does
// not count.
func (t *Team) Proposed(ctx context.Context) (map[int]string, error) {
	open, err := collect(func(after string) (*page[openPull], error) {
		return ask[page[openPull]](ctx, t.repo, openPullsQuery, variables{After: after})
	})
	if err != nil {
		return nil, err
	}
	closes, found := regexp.MustCompile(`(?m)^Closes #(\d+)\s*$`), map[int]string{}
	for _, p := range open {
		_, section, hasMarker := strings.Cut(p.Body, noteStart)
		if !hasMarker {
			continue
		}
		isTrusted, err := t.opened(ctx, p)
		if err != nil {
			return nil, err
		}
		if !isTrusted {
			continue
		}
		for _, match := range closes.FindAllStringSubmatch(section, -1) {
			number, _ := strconv.Atoi(match[1])
			found[number] = p.URL
		}
	}
	return found, nil
}

// opened reports whether a pull request comes from the user, a collaborator or the project's own workflow. A workflow
// acts as a bot, and its branch is in the repository itself.
func (t *Team) opened(ctx context.Context, p openPull) (bool, error) {
	if p.IsUsers || p.Author.Kind == "Bot" && !p.IsOfFork {
		return true, nil
	}
	return t.Wrote(ctx, p.Authorship)
}
