package control

import (
	"context"
	"os"

	"ralph/loop"
	"ralph/loop/agent"
)

// Preview is the first turn of a loop that has not started. It is empty if no task is open.
type Preview struct {
	// Argv is empty for a loop that spawns no agent.
	Argv   []string `json:"argv,omitempty"`
	Prompt string   `json:"prompt"`
}

// Preview plays d's loop up to its first turn, as if the baseline were green. It changes nothing.
func (p *Project) Preview(ctx context.Context, d Draft) (Preview, error) {
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return Preview{}, err
	}
	defer func() { _ = root.Close() }()
	books, err := readBooks(root, d.Contract.Goal)
	if err != nil {
		return Preview{}, err
	}
	s := loop.State{}.Apply(loop.Event{Started: &loop.Start{ID: "preview", Contract: d.Contract}}).Apply(loop.Event{Checked: &loop.Check{}})
	step := s.Next(loop.Situation{List: books.list.Tasks})
	if step.Do != loop.Begin {
		return Preview{}, nil
	}
	it, err := p.iteration(ctx, s.Apply(loop.Event{Began: &step.Turn}), step.Turn, books)
	preview := Preview{Prompt: it.Text()}
	if err == nil && d.Contract.Driver == loop.DriverRunner {
		request := workerRequest(d.Contract, step.Turn, it.Task, "")
		request.Dir = p.Root
		preview.Argv, err = agent.Argv(request)
	}
	return preview, err
}
