package sandbox

import (
	"context"
	"slices"
	"strings"

	"ralph/devcontainer"
	"ralph/loop"
)

// approvedFile is the file in the sandbox's state that holds the approvals.
const approvedFile = "approved.json"

// approvals are the hashes of the requests that the user has agreed to. A request that changes has another hash.
type approvals []string

func (s *Sandbox) approvals() (all approvals, err error) {
	err = s.load(approvedFile, &all)
	return all, err
}

func (a approvals) has(request devcontainer.Request) bool { return slices.Contains(a, request.Hash()) }

// missing returns those of requests that the user has not agreed to.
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

// approve has the user agree to each request that is new.
func (s *Sandbox) approve(requests devcontainer.Requests) error {
	approved, err := s.approvals()
	asked := approved.missing(requests)
	if err != nil || len(asked) == 0 {
		return err
	}
	if s.options.Approve == nil || !s.options.Approve(describe(asked)) {
		return notApproved(asked)
	}
	for _, request := range asked {
		approved = append(approved, request.Hash())
	}
	return s.save(approvedFile, approved)
}

// approveNeeds has the user agree to what the container needs. A loop asks for nothing that it can do without.
func (b *container) approveNeeds(requests devcontainer.Requests) error {
	if b.role != roleShell {
		requests = requests.Required()
	}
	return b.approve(requests)
}

// admit has a definition approved, and runs its initializeCommand. That may write files which the definition names,
// and so admit returns the definition as it is afterwards.
func (b *container) admit(ctx context.Context, definition *devcontainer.Definition) (*devcontainer.Definition, error) {
	if err := b.approveNeeds(definition.Requests); err != nil || len(definition.Initialize) == 0 {
		return definition, err
	}
	if err := b.initialize(ctx, definition.Initialize); err != nil {
		return nil, err
	}
	definition, err := b.define(ctx, true)
	if err != nil {
		return nil, err
	}
	return definition, b.approveNeeds(definition.Requests)
}

// refusalNote says what a loop does without.
func refusalNote(refused devcontainer.Requests) string {
	return "A loop runs without what the devcontainer asks and you have not approved: " +
		strings.Join(describe(refused), "; ")
}

// tellDifferences says where the container differs from what the project's files describe.
func (b *container) tellDifferences(definition *devcontainer.Definition, img image) {
	for _, note := range definition.Notes {
		b.note("%s", note)
	}
	if len(img.Refused) > 0 {
		b.note("%s. If the loop needs that, %s.", refusalNote(img.Refused), howToApprove)
	}
	for _, service := range definition.Services {
		if b.role != roleShell && service.Build != nil && service.Build.HasProjectFiles {
			b.note("The service %s is built once, from your files as they are now. The gates will not see an agent's "+
				"changes to the files in its image.", service.Name)
		}
	}
}
