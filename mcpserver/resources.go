package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/guardrail"
	"ralph/loop/secret"
	"ralph/loop/store"
)

const (
	asJSON     = "application/json"
	asMarkdown = "text/markdown"
	// maxResource bounds the Markdown resources.
	maxResource = 256 << 10
)

// resource is something of the workspace's project that a client can read.
type resource struct {
	name, mimeType, description string
	read                        func(call) (string, error)
}

func resources() []resource {
	return []resource{
		{"status", asJSON, "The latest loop's state, iteration, cost, tasks and gates.", call.readStatus},
		{"plan", asMarkdown, "The task list as ralph reads it, with each task's id and status.", call.readPlan},
		{"guardrails", asMarkdown, "The lessons that prompts carry.", call.readGuardrails},
		{"report", asMarkdown, "The account of the latest loop: what was done, and what needs a person.", call.readReport},
	}
}

func (r resource) uri() string { return "ralph://" + r.name }

func (s *Server) addResources() {
	for _, r := range resources() {
		described := mcp.NewResource(r.uri(), r.name, mcp.WithResourceDescription(r.description), mcp.WithMIMEType(r.mimeType))
		s.mcp.AddResource(described, func(ctx context.Context, _ mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
			p, err := s.project(ctx, "")
			if err != nil {
				return nil, err
			}
			text, err := r.read(call{server: s, project: p})
			if err != nil {
				return nil, control.Explain(err)
			}
			if r.mimeType == asMarkdown {
				text = loop.Excerpt(text, maxResource)
			}
			return []mcp.ResourceContents{mcp.TextResourceContents{URI: r.uri(), MIMEType: r.mimeType, Text: text}}, nil
		})
	}
}

func (c call) readStatus() (string, error) {
	s, err := c.project.Status("")
	return string(marshal(secret.Masked(c.project.Secrets(), s.Summary(time.Now())))), err
}

// readPlan gives the live loop's tasks, or else those that a new loop would find.
func (c call) readPlan() (string, error) {
	s, err := c.project.Status("")
	if err != nil {
		return "", err
	}
	goal := s.Contract.Goal
	if goal.List == "" && !s.Status.Live() {
		settings, err := c.settings(nil)
		if err != nil {
			return "", err
		}
		if goal.List, _ = draft.FindList(c.project.Files(), settings, "", ""); goal.List == "" {
			return "The project has no task list.\n", nil
		}
	}
	list, err := c.project.Tasks("", goal.List, goal.Group)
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

func (c call) readGuardrails() (string, error) {
	all, err := c.project.Lessons("")
	var texts []string
	for _, g := range all {
		texts = append(texts, guardrail.Format(g))
	}
	return cmp.Or(strings.Join(texts, "\n"), "The project has no guardrails.\n"), err
}

func (c call) readReport() (string, error) {
	l, err := c.project.Loop("")
	if errors.Is(err, store.ErrNoLoop) {
		return "The project has no loop.\n", nil
	} else if err != nil {
		return "", err
	}
	account, err := l.FullReport(c.server.life, control.ReportDepth{})
	return account.Markdown(), err
}
