package verify

import (
	"context"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/loop/tamper"
)

const maxConcerns = 50

// Concerns lists those of a task's changes, from the tree base to the tree work, that may weaken a gate.
func Concerns(ctx context.Context, git *repo.Repo, base, work string, touched repo.Changes, gates []loop.Gate) ([]string, error) {
	paths := touched.Only(tamper.Watches).Paths()
	if len(paths) == 0 {
		return nil, nil
	}
	before, err := git.Read(ctx, base, paths)
	if err != nil {
		return nil, err
	}
	after, err := git.Read(ctx, work, paths)
	if err != nil {
		return nil, err
	}
	changes := make([]tamper.Change, len(paths))
	for i, name := range paths {
		changes[i] = tamper.Change{Path: name, Before: before[i], After: after[i]}
	}
	concerns := tamper.Concerns(changes, gates)
	return concerns[:min(len(concerns), maxConcerns)], nil
}
