package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/guardrail"
	"ralph/loop/jsontext"
	"ralph/loop/secret"
	"ralph/loop/store"
)

const (
	asJSON     = "application/json"
	asMarkdown = "text/markdown"
	// maxResource is the most bytes that a Markdown resource may have.
	maxResource = 256 << 10
)

// resource is an MCP resource: a document that the client can read about the project that it has open.
type resource struct {
	name, mimeType, description string
	read                        func(context.Context, *project) (string, error)
}

func resources() []resource {
	return []resource{
		{"status", asJSON, "The latest loop's state, iteration, cost, tasks and gates.", readStatus},
		{"plan", asMarkdown, "The task list as ralph reads it, with each task's id and status.", readPlan},
		{"guardrails", asMarkdown, "The lessons that prompts carry.", readGuardrails},
		{"report", asMarkdown, "The account of the latest loop: what was done, and what needs a person.", readReport},
	}
}

func (r resource) uri() string { return "ralph://" + r.name }

func (s *Server) addResources() {
	for _, r := range resources() {
		described := mcp.NewResource(r.uri(), r.name,
			mcp.WithResourceDescription(r.description), mcp.WithMIMEType(r.mimeType))
		s.mcp.AddResource(described, s.resourceHandler(r))
	}
}

func (s *Server) resourceHandler(r resource) server.ResourceHandlerFunc {
	return func(ctx context.Context, _ mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
		p, err := s.project(ctx, "")
		if err != nil {
			return nil, err
		}
		text, err := r.read(s.lifetime, p)
		if err != nil {
			return nil, control.Explain(err)
		}
		if r.mimeType == asMarkdown {
			text = loop.Excerpt(text, maxResource)
		}
		return []mcp.ResourceContents{mcp.TextResourceContents{URI: r.uri(), MIMEType: r.mimeType, Text: text}}, nil
	}
}

func readStatus(_ context.Context, p *project) (string, error) {
	s, err := p.Status("")
	return jsontext.Of(secret.Masked(p.Secrets(), s.Summary(time.Now()))), err
}

// readPlan lists the tasks of the latest loop. If that loop has ended and had no task list, or if there is no loop,
// it lists the tasks that a new loop would find.
func readPlan(_ context.Context, p *project) (string, error) {
	s, err := p.Status("")
	if err != nil {
		return "", err
	}
	goal := s.Contract.Goal
	if goal.List == "" && !s.Status.Live() {
		settings, err := p.settings(nil)
		if err != nil {
			return "", err
		}
		goal.List, _ = draft.FindList(p.Files(), settings, "", "")
		if goal.List == "" {
			return "The project has no task list.\n", nil
		}
	}

	list, err := p.Tasks("", goal.List, goal.Group)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	text.WriteString("# " + cmp.Or(list.Path, "The prompt") + "\n\n")
	for _, task := range list.Tasks {
		fmt.Fprintf(&text, "- %s (%s): %s\n", task.ID, task.Mark, loop.Headline(task.Title))
	}
	return text.String(), nil
}

func readGuardrails(_ context.Context, p *project) (string, error) {
	all, err := p.Lessons("")
	var texts []string
	for _, g := range all {
		texts = append(texts, guardrail.Format(g))
	}
	return cmp.Or(strings.Join(texts, "\n"), "The project has no guardrails.\n"), err
}

func readReport(ctx context.Context, p *project) (string, error) {
	l, err := p.Loop("")
	if errors.Is(err, store.ErrNoLoop) {
		return "The project has no loop.\n", nil
	}
	if err != nil {
		return "", err
	}
	account, err := l.FullReport(ctx, control.ReportDepth{})
	return account.Markdown(), err
}
