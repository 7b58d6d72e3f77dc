package github

import (
	"context"
	"net/http"
	"strings"
)

// variables holds the variables of all the queries. A query ignores those that it does not declare.
type variables struct {
	Owner  string `json:"owner"`
	Name   string `json:"name"`
	Number int    `json:"number,omitempty"`
	Label  string `json:"label,omitempty"`
	// After is the cursor at the end of the previous page.
	After string `json:"after,omitempty"`
}

// page is one page of a list in GraphQL.
type page[T any] struct {
	Nodes    []T
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// pageInfo is the part of a GraphQL query that asks for the PageInfo field of a [page].
const pageInfo = `pageInfo { hasNextPage endCursor }`

// query sends a GraphQL query about the repository, and does not retry it. In the query's text, one field of the
// repository must have the alias "found". The value of that field is the result.
func query[T any](ctx context.Context, r Repo, text string, v variables) (*T, error) {
	v.Owner, v.Name, _ = strings.Cut(r.name, "/")
	answer, err := r.send(ctx, http.MethodPost, "graphql", struct {
		Query     string    `json:"query"`
		Variables variables `json:"variables"`
	}{text, v})
	if err != nil {
		return nil, err
	}
	var result struct {
		Data struct{ Repository struct{ Found *T } }
	}
	if decode(answer.body, &result) != nil || result.Data.Repository.Found == nil {
		return nil, errNoSense
	}
	return result.Data.Repository.Found, nil
}

// ask is like [query], but tries again after a temporary failure.
func ask[T any](ctx context.Context, r Repo, text string, v variables) (found *T, err error) {
	err = r.client.patiently(ctx, func() error {
		found, err = query[T](ctx, r, text, v)
		return err
	})
	return found, err
}

// collect returns the items of all the pages of a GraphQL list. The function `fetch` must return the page that follows
// a cursor, or the first page if the cursor is "".
func collect[T any](fetch func(after string) (*page[T], error)) ([]T, error) {
	var all []T
	for after := ""; ; {
		p, err := fetch(after)
		if err != nil {
			return nil, err
		}
		all = append(all, p.Nodes...)
		if !p.PageInfo.HasNextPage {
			return all, nil
		}
		after = p.PageInfo.EndCursor
	}
}
