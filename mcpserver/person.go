package mcpserver

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"ralph/loop"
	"ralph/loop/report"
)

// person is the user of the client, as far as a call can reach them through elicitation. The model has no say in that:
// the client shows the question, and repeats the call with the answer.
type person struct {
	canBeAsked bool
	answers    mcp.InputResponses
}

func personOf(ctx context.Context, request mcp.CallToolRequest) person {
	var offered *mcp.ClientCapabilities
	session, hasSession := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo)
	switch {
	case server.IsModernRequest(ctx):
		offered = server.RequestProtocolInfoFromContext(ctx).ClientCapabilities
	case hasSession && session.SessionID() == stdioSession: // over HTTP, the old protocol has no session to ask in
		offered = new(session.GetClientCapabilities())
	}
	return person{canBeAsked: offered != nil && offered.Elicitation != nil, answers: request.Params.InputResponses}
}

// question is the error of a call that needs a person's yes. The call must have changed nothing yet.
type question struct{ text string }

func (q *question) Error() string { return q.text }

// id ties an answer to these very words, so that a yes does not hold for a question that has changed meanwhile.
func (q *question) id() string { return fmt.Sprintf("confirm-%.8x", sha256.Sum256([]byte(q.text))) }

// confirmForm has a field, because some clients accept an empty form without showing it.
const confirmForm = `{"type":"object","properties":{"confirm":{"type":"boolean","title":"Yes, go ahead","default":true}}}`

func (q *question) ask() *mcp.CallToolResult {
	form := mcp.ElicitationParams{Message: q.text, RequestedSchema: json.RawMessage(confirmForm)}
	return server.NewInputRequestBuilder("").Elicit(q.id(), form).ToolResult()
}

var errDeclined = loop.Problemf("the user has declined, so nothing was changed").Fix("ask them what they want instead")

// confirm returns nil if the person has said yes to text, and a [*question] if they have yet to be asked.
func (p person) confirm(text string) error {
	q := &question{report.Clean(text)}
	answer := server.ElicitationResponse(p.answers, q.id())
	if answer == nil {
		return q
	}
	var form struct{ Confirm *bool }
	_ = json.Unmarshal(marshal(answer.Content), &form) // a client may send no content with its yes
	if answer.Action != mcp.ElicitationResponseActionAccept || form.Confirm != nil && !*form.Confirm {
		return errDeclined
	}
	return nil
}

// confirmIfPossible leaves the question to the client's own approval of tool calls where it has no elicitation.
func (p person) confirmIfPossible(text string) error {
	if !p.canBeAsked {
		return nil
	}
	return p.confirm(text)
}

// useSandbox carries out an action on the sandbox, and asks the person about what its devcontainer wants.
func (c call) useSandbox(ctx context.Context, action SandboxAction) (SandboxState, error) {
	var unanswered error
	state, err := c.server.options.Sandbox(ctx, c.project.Project, action, func(requests []string) bool {
		if !c.person.canBeAsked {
			return false
		}
		unanswered = c.person.confirm("The devcontainer of " + c.project.Root + " asks to:\n- " +
			strings.Join(requests, "\n- ") + "\n\nAllow that?")
		return unanswered == nil
	})
	if unanswered != nil {
		return state, unanswered
	}
	return state, err
}

// approveSandbox asks the person now about what a background loop could not ask them later.
func (c call) approveSandbox(ctx context.Context, contract loop.Contract) error {
	if !contract.Sandboxed || !c.person.canBeAsked {
		return nil
	}
	_, err := c.useSandbox(ctx, SandboxApprove)
	return err
}
