package control

import (
	"context"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/draft"
	"ralph/loop/protect"
	"ralph/loop/turn"
)

// Preview is the first turn of a loop that has not started. It is empty if no task is open.
type Preview struct {
	// Argv is the command line that would start the agent. It is empty if ralph does not start the loop's agent itself.
	Argv   []string `json:"argv,omitempty"`
	Prompt string   `json:"prompt"`
}

// Preview works out the first turn of a draft's loop, as if the baseline were green. It changes nothing.
func (p *Project) Preview(ctx context.Context, d draft.Draft) (Preview, error) {
	files, err := protect.ReadTaskFiles(p.Files(), d.Contract.Goal)
	if err != nil {
		return Preview{}, err
	}
	s := loop.State{}.Apply(loop.Event{Started: &loop.Start{ID: "preview", Contract: d.Contract}})
	s = s.Apply(loop.Event{Checked: &loop.Check{}})
	step := s.Next(loop.Situation{List: files.List.Tasks})
	if step.Do != loop.Begin {
		return Preview{}, nil
	}
	task, text, err := turn.Prompt(ctx, p.Project, s.Apply(loop.Event{Began: &step.Turn}), step.Turn, files)
	preview := Preview{Prompt: text}
	if err == nil && d.Contract.Driver == loop.DriverRunner {
		request := turn.Request(s, step.Turn, task, "")
		request.Dir = p.Root
		preview.Argv, err = agent.Argv(request)
	}
	return preview, err
}
