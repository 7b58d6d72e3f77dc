package mcpserver

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"ralph/loop"
	"ralph/loop/report"
)

// person is the user of the client, whom a call can ask a question through MCP's elicitation. The client shows the
// confirmation and repeats the call with the answer, so the model cannot answer in the person's place.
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
	case hasSession && session.SessionID() == stdioSession:
		// The older protocol revisions can ask only within a session, and the server keeps no sessions over HTTP.
		offered = new(session.GetClientCapabilities())
	}
	return person{canBeAsked: offered != nil && offered.Elicitation != nil, answers: request.Params.InputResponses}
}

// confirmation is the error that a tool returns when it needs the person to say yes. The tool must not have changed
// anything yet, because the client repeats the whole call with the answer.
type confirmation struct{ text string }

func (q *confirmation) Error() string { return q.text }

// id is derived from the question's text, so that a yes does not count for a question that has changed since.
func (q *confirmation) id() string {
	return fmt.Sprintf("confirm-%.8x", sha256.Sum256([]byte(q.text)))
}

// confirmForm is the form that goes with a question. It has one field, because some clients accept an empty form
// without showing it.
const confirmForm = `{"type":"object","properties":` +
	`{"confirm":{"type":"boolean","title":"Yes, go ahead","default":true}}}`

func (q *confirmation) ask() *mcp.CallToolResult {
	form := mcp.ElicitationParams{Message: q.text, RequestedSchema: json.RawMessage(confirmForm)}
	return server.NewInputRequestBuilder("").Elicit(q.id(), form).ToolResult()
}

var errDeclined = loop.Problemf("the user has declined, so nothing was changed").Fix("ask them what they want instead")

// confirm returns nil if the person has said yes to text, and errDeclined if they have not agreed. It returns a
// [*confirmation] if they have not been asked yet.
func (p person) confirm(text string) error {
	q := &confirmation{report.Clean(text)}
	answer := server.ElicitationResponse(p.answers, q.id())
	if answer == nil {
		return q
	}
	var form struct{ Confirm *bool }
	_ = json.Unmarshal(marshal(answer.Content), &form) // A client may send a yes without any content.
	if answer.Action != mcp.ElicitationResponseActionAccept || form.Confirm != nil && !*form.Confirm {
		return errDeclined
	}
	return nil
}

// confirmIfPossible asks the person if the client supports elicitation. With any other client it returns nil, and the
// only safeguard is that client's own approval of tool calls.
func (p person) confirmIfPossible(text string) error {
	if !p.canBeAsked {
		return nil
	}
	return p.confirm(text)
}
