package sandbox

import (
	"context"
	"errors"
	"strings"

	"ralph/loop"
)

// Examination is what can be told of a project's sandbox without an engine, and without running anything of
// the project's.
type Examination struct {
	// Summary names the devcontainer and its services.
	Summary string
	// Refused, if set, says what a loop would do without.
	Refused error
}

// Examine reads the project's devcontainer as a loop would. It fails if a loop could not start with it.
// An image or a Feature may ask for more, which shows only once it is fetched.
func Examine(ctx context.Context, o Options) (Examination, error) {
	s, err := newSandbox(o)
	if err != nil {
		return Examination{}, err
	}
	c := &container{Sandbox: s, role: roleLoop, bind: s.settings.Bind}
	definition, err := c.define(ctx, false)
	if err != nil {
		return Examination{}, err
	}
	approved, err := s.approvals()
	missing := approved.missing(definition.Requests)
	if required := missing.Required(); len(required) > 0 {
		err = errors.Join(err, notApproved(required))
	}
	found := Examination{Summary: definition.Name()}
	var names []string
	for _, service := range definition.Services {
		names = append(names, service.Name)
	}
	if len(names) > 0 {
		found.Summary += ", with the services " + strings.Join(names, ", ")
	}
	if len(missing) > 0 {
		found.Refused = loop.Problemf("%s", refusalNote(missing)).Fix("if the loop needs that, " + howToApprove)
	}
	return found, err
}
