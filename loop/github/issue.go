package github

import (
	"context"
	"slices"
	"time"

	"ralph/loop"
)

// Issue is an issue with all its comments.
type Issue struct {
	Authorship
	Number           int
	URL, Title, Body string
	// State is OPEN or CLOSED.
	State string
	// Edited is when the body was last changed, and Editor is who changed it.
	Edited time.Time `json:"lastEditedAt"`
	Editor Person
	// BlockedBy holds the issues that block this one. They may be in other repositories.
	BlockedBy page[Link]
	// Timeline holds the latest changes to the issue's labels and title, the oldest first.
	Timeline page[Change] `json:"timelineItems"`
	Comments []Comment    `json:"-"`
}

// Link identifies an issue that another issue refers to, and says whether it is open.
type Link struct{ URL, State string }

// Change is an event in an issue's timeline: a label was added or removed, or the title was changed.
type Change struct {
	// Kind is LabeledEvent, UnlabeledEvent or RenamedTitleEvent.
	Kind  string `json:"__typename"`
	Actor Person
	At    time.Time `json:"createdAt"`
	Label struct{ Name string }
}

// issueNode is an issue with one page of its comments.
type issueNode struct {
	Issue
	Page page[Comment] `json:"comments"`
}

// issueFields lists the fields of an [Issue] for a GraphQL query. One page of blockedBy is enough, because an issue can
// be blocked by at most 50 others.
const issueFields = `number url title body state lastEditedAt editor ` + personFields + ` ` + authorshipFields + `
	blockedBy(first: 100) { nodes { url state } }
	timelineItems(last: 100, itemTypes: [LABELED_EVENT, UNLABELED_EVENT, RENAMED_TITLE_EVENT]) { nodes {
		__typename
		... on LabeledEvent { createdAt actor ` + personFields + ` label { name } }
		... on UnlabeledEvent { createdAt label { name } }
		... on RenamedTitleEvent { createdAt actor ` + personFields + ` }
	} }`

const issueQuery = `query Issue($owner: String!, $name: String!, $number: Int!, $after: String) {
	repository(owner: $owner, name: $name) { found: issue(number: $number) {
		` + issueFields + `
		comments(first: 100, after: $after) { nodes { ` + commentFields + ` } ` + pageInfo + ` }
	} }
}`

const labelledQuery = `query Labelled($owner: String!, $name: String!, $label: String!, $after: String) {
	repository(owner: $owner, name: $name) {
		found: issues(
			first: 100, after: $after, states: OPEN, labels: [$label], orderBy: {field: CREATED_AT, direction: ASC}
		) {
			nodes { ` + issueFields + ` comments(first: 100) { nodes { ` + commentFields + ` } ` + pageInfo + ` } }
			` + pageInfo + `
		}
	}
}`

// Issue returns the issue with that number.
func (r Repo) Issue(ctx context.Context, number int) (Issue, error) {
	var issue Issue
	comments, err := collect(func(after string) (*page[Comment], error) {
		node, err := ask[issueNode](ctx, r, issueQuery, variables{Number: number, After: after})
		if err != nil {
			return nil, err
		}
		issue = node.Issue
		return &node.Page, nil
	})
	if isRefusal(err, "Could not resolve to an Issue") {
		return issue, loop.Problemf("%s has no issue %d", r.name, number).
			Fix("check the number, or choose another repository with `gh repo set-default`")
	}
	issue.Comments = comments
	return issue, err
}

// Issues returns the open issues that have the label wanted.Label, or the issues whose numbers `wanted` lists. The
// oldest issue comes first.
func (r Repo) Issues(ctx context.Context, wanted loop.Issues) ([]Issue, error) {
	var nodes []issueNode
	var err error
	if wanted.Label != "" {
		nodes, err = collect(func(after string) (*page[issueNode], error) {
			return ask[page[issueNode]](ctx, r, labelledQuery, variables{Label: wanted.Label, After: after})
		})
	}
	var issues []Issue
	numbers := wanted.Each()
	for _, node := range nodes {
		node.Comments = node.Page.Nodes
		if node.Page.PageInfo.HasNextPage {
			numbers = append(numbers, node.Number)
		} else {
			issues = append(issues, node.Issue)
		}
	}
	for _, number := range numbers {
		issue, err := r.Issue(ctx, number)
		if err != nil {
			return nil, err
		}
		issues = append(issues, issue)
	}
	slices.SortFunc(issues, func(a, b Issue) int { return a.Number - b.Number })
	return issues, err
}
