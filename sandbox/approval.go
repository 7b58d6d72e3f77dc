package sandbox

import (
	"context"
	"io"
	"slices"
	"strings"

	"ralph/devcontainer"
	"ralph/loop"
)

// approvedFile is the file in the sandbox's state that holds the approvals.
const approvedFile = "approved.json"

// approvals holds the hashes of the requests that the user has approved. A changed request has another hash.
type approvals []string

// approver asks the user for approvals, and remembers them.
type approver struct {
	state stateDir
	// ask asks the user whether the requests are approved. It comes from [Options.Approve], and may be nil.
	ask func(requests []string) bool
}

func (s *Sandbox) approver() approver { return approver{s.state, s.options.Approve} }

func (a approver) approvals() (all approvals, err error) {
	err = a.state.load(approvedFile, &all)
	return all, err
}

func (a approvals) has(request devcontainer.Request) bool { return slices.Contains(a, request.Hash()) }

// missing returns the requests that the user has not approved.
func (a approvals) missing(requests devcontainer.Requests) devcontainer.Requests {
	return slices.DeleteFunc(slices.Clone(requests), a.has)
}

func describe(requests devcontainer.Requests) (lines []string) {
	for _, request := range requests {
		lines = append(lines, request.String())
	}
	return lines
}

const howToApprove = "run `ralph sandbox` at a terminal to approve it, or `ralph sandbox --approve -- true`"

func notApproved(requests devcontainer.Requests) error {
	return loop.Problemf("the project's devcontainer asks for more than a sandbox gives (%s)",
		strings.Join(describe(requests), "; ")).Fix(howToApprove)
}

// approve asks the user to approve the requests that are not approved yet, and stores the approvals. It returns an
// error if the user refuses or cannot be asked.
func (a approver) approve(requests devcontainer.Requests) error {
	approved, err := a.approvals()
	asked := approved.missing(requests)
	if err != nil || len(asked) == 0 {
		return err
	}
	if a.ask == nil || !a.ask(describe(asked)) {
		return notApproved(asked)
	}
	for _, request := range asked {
		approved = append(approved, request.Hash())
	}
	return a.state.save(approvedFile, approved)
}

// approveNeeds asks the user to approve what the container requests from the host. For a shell's container it asks
// about every request. For any other container it leaves out the optional requests.
func (c *container) approveNeeds(requests devcontainer.Requests) error {
	if c.role != roleShell {
		requests = requests.Required()
	}
	return c.sandbox.approver().approve(requests)
}

// admit asks the user to approve a devcontainer's requests, and runs its initializeCommand on the host. That command
// may write files which the devcontainer refers to, so admit then reads the definition again and returns the new one.
func (c *container) admit(ctx context.Context, definition *devcontainer.Definition) (*devcontainer.Definition, error) {
	if err := c.approveNeeds(definition.Requests); err != nil || len(definition.Initialize) == 0 {
		return definition, err
	}
	onHost := func(argv []string, output io.Writer) (int, error) { return c.sandbox.host().run(ctx, argv, output) }
	if err := c.sandbox.runStep("initializeCommand", definition.Initialize, onHost); err != nil {
		return nil, err
	}
	definition, err := c.define(ctx, true)
	if err != nil {
		return nil, err
	}
	return definition, c.approveNeeds(definition.Requests)
}

// refusalNote returns a message that lists the devcontainer's unapproved requests, and says that a loop runs without
// them.
func refusalNote(refused devcontainer.Requests) string {
	return "A loop runs without what the devcontainer asks and you have not approved: " +
		strings.Join(describe(refused), "; ")
}

// tellDifferences tells the user how the container differs from what the project's devcontainer files describe.
func (c *container) tellDifferences(definition *devcontainer.Definition, img image) {
	for _, note := range definition.Notes {
		c.sandbox.user.note("%s", note)
	}
	if len(img.Refused) > 0 {
		c.sandbox.user.note("%s. If the loop needs that, %s.", refusalNote(img.Refused), howToApprove)
	}
	for _, service := range definition.Services {
		if c.role != roleShell && len(service.BuiltFrom) > 0 {
			c.sandbox.user.note("The service %s is built once, from your files as they are now. "+
				"The gates cannot test a change to the files in its image, so such a change raises a doubt.",
				service.Name)
		}
	}
}

// AskApproval asks the user to approve what a loop's containers would need from the host. It starts no container.
func (s *Sandbox) AskApproval(ctx context.Context) error { return s.driver.Check(ctx) }
