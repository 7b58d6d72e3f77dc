package sandbox

import (
	"context"
	"errors"
	"strings"
	"time"

	"ralph/devcontainer"
	"ralph/loop"
)

// Examination is what ralph can tell about a project's sandbox without an engine, and without running any of the
// project's code.
type Examination struct {
	// Summary names the devcontainer and its services.
	Summary string
	// Refused lists the devcontainer's unapproved requests, which a loop would run without. It is nil if there are
	// none.
	Refused error
	// Unread says why the devcontainer's Features could not be read. It is nil if they could.
	Unread error
}

// featurePatience is how long Examine waits for the devcontainer's Features to be fetched.
const featurePatience = 5 * time.Second

// Examine reads the project's devcontainer and its Features, and fails if a loop could not start with them. It pulls no
// image, so it misses any access to the host that the image's own metadata requests.
func Examine(ctx context.Context, o Options) (Examination, error) {
	s, err := newSandbox(o)
	if err != nil {
		return Examination{}, err
	}
	c := &container{sandbox: s, role: roleLoop, bind: s.settings.Bind}
	definition, err := c.define(ctx, false)
	if err != nil {
		return Examination{}, err
	}
	approved, err := s.approver().approvals()
	found, missing := Examination{Summary: summarize(definition)}, approved.missing(definition.Requests)
	// The Features are fetched only if no required request is waiting for approval, because fetching a Feature may
	// itself be such a request.
	if len(missing.Required()) == 0 && o.Settings.NetworkCheck {
		ctx, cancel := context.WithTimeout(ctx, featurePatience)
		defer cancel()
		var merged *devcontainer.Container
		if merged, found.Unread = definition.Resolve(ctx, devcontainer.Image{}); found.Unread == nil {
			missing = approved.missing(merged.Requests)
		}
	}
	if required := missing.Required(); len(required) > 0 {
		refusal := notApproved(required)
		err = errors.Join(err, refusal)
	}
	if len(missing) > 0 {
		found.Refused = loop.Problemf("%s", refusalNote(missing)).Fix("if the loop needs that, " + howToApprove)
	}
	return found, err
}

func summarize(definition *devcontainer.Definition) string {
	var names []string
	for _, service := range definition.Services {
		names = append(names, service.Name)
	}
	if len(names) == 0 {
		return definition.Name()
	}
	return definition.Name() + ", with the services " + strings.Join(names, ", ")
}
