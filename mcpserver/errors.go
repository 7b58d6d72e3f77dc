package mcpserver

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

// Words maps ralph's commands and flags to the MCP tools and arguments that do the same. Error messages for an MCP
// client use these names in place of the command line's.
func Words() map[loop.Term]string {
	return map[loop.Term]string{
		loop.TermStart: "ralph_start", loop.TermStatus: "ralph_status", loop.TermWatch: "ralph_status",
		loop.TermCancel: "ralph_cancel", loop.TermResume: "ralph_resume", loop.TermPrompt: "ralph_resume",
		loop.TermTasks: "`tasks`", loop.TermProject: "`project`", loop.TermLoop: "`loop`",
		loop.TermParallel: "`parallel`", loop.TermSandbox: "`sandbox`",
		loop.TermBackend: "`backend`", loop.TermModel: "`model`", loop.TermIterations: "`max_iterations`",
		loop.TermMaxCost: "`max_cost_usd`", loop.TermPromise: "`completion_promise`",
	}
}

// errorResult returns err as a tool result, worded for a caller that has tools and no command line.
func errorResult(err error) *mcp.CallToolResult {
	wording := loop.Word(control.Explain(err), Words())
	text := wording.Error()
	if wording.NamesFlag {
		text += " (only the user can give a flag, at a terminal)"
	}
	return mcp.NewToolResultError(text)
}

// shortenError cuts the text of an error result to about maxError bytes. mcp-go calls it after every tool call, so that
// it also covers mcp-go's own validation errors, which quote the caller's input at any length.
func shortenError(_ context.Context, _ any, _ *mcp.CallToolRequest, answer any) {
	if r, ok := answer.(*mcp.CallToolResult); ok && r.IsError && len(r.Content) > 0 {
		text := report.Clean(mcp.GetTextFromContent(r.Content[0]))
		r.Content = []mcp.Content{mcp.NewTextContent(loop.Excerpt(text, maxError))}
	}
}
