package mcpserver

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"ralph/loop"
	"ralph/loop/jsontext"
	"ralph/loop/report"
)

// person is the user of the MCP client. A tool call can ask them a question through MCP's elicitation feature. The
// client shows the question and repeats the call with the answer, so the model cannot answer in the person's place.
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
		// With older revisions of MCP, the server needs a session to ask the client's user a question. Only a stdio
		// client has a session, so an older client over HTTP is treated as unable to ask.
		offered = new(session.GetClientCapabilities())
	}
	return person{canBeAsked: offered != nil && offered.Elicitation != nil, answers: request.Params.InputResponses}
}

// confirmation is the error that a tool returns when it needs the person to say yes. The tool must not have changed
// anything yet, because the client repeats the whole call with the answer.
type confirmation struct{ text string }

func (q *confirmation) Error() string { return q.text }

// id returns the key under which the client sends back the answer. The key is a hash of the question's text, so a yes
// does not apply to a question that has changed since it was asked.
func (q *confirmation) id() string {
	return fmt.Sprintf("confirm-%.8x", sha256.Sum256([]byte(q.text)))
}

// confirmForm is the JSON Schema of the form that an MCP client shows when ralph asks the user to confirm something. It
// has one checkbox, because some clients accept a form with no fields without showing it.
const confirmForm = `{"type":"object","properties":` +
	`{"confirm":{"type":"boolean","title":"Yes, go ahead","default":true}}}`

func (q *confirmation) ask() *mcp.CallToolResult {
	form := mcp.ElicitationParams{Message: q.text, RequestedSchema: json.RawMessage(confirmForm)}
	return server.NewInputRequestBuilder("").Elicit(q.id(), form).ToolResult()
}

var errDeclined = loop.Problemf("the user has declined, so nothing was changed").Fix("ask them what they want instead")

// confirm gets the person's answer to the question `text`. It returns nil if they have said yes, and errDeclined if
// they have not agreed. If they have not been asked yet, it returns a [*confirmation], which makes the client ask them.
func (p person) confirm(text string) error {
	q := &confirmation{report.Clean(text)}
	answer := server.ElicitationResponse(p.answers, q.id())
	if answer == nil {
		return q
	}
	var form struct{ Confirm *bool }
	// The error is ignored, because a client may send a yes without any content.
	_ = json.Unmarshal([]byte(jsontext.Of(answer.Content)), &form)
	if answer.Action != mcp.ElicitationResponseActionAccept || form.Confirm != nil && !*form.Confirm {
		return errDeclined
	}
	return nil
}

// confirmIfPossible asks the person to confirm `text`, like [person.confirm]. If the client cannot ask its user
// questions, it returns nil as if the person had agreed. The only safeguard is then the client's own approval of tool
// calls.
func (p person) confirmIfPossible(text string) error {
	if !p.canBeAsked {
		return nil
	}
	return p.confirm(text)
}
