package verify

import (
	"context"
	"slices"

	"ralph/loop"
)

// End runs all the gates on the loop's tree, including those that run only at the end. After a red result they run a
// second time, since a gate may be flaky.
func (v Verifier) End(ctx context.Context, s loop.State) ([]loop.GateResult, error) {
	return v.twice(ctx, s, s.Tree, "")
}

// twice runs the gates on the checkpoint `at`, and runs them all again if the gate with the given command is red. If
// `command` is empty, any red gate causes the second run. twice returns the results of the last run.
func (v Verifier) twice(
	ctx context.Context, s loop.State, at loop.Checkpoint, command string,
) ([]loop.GateResult, error) {
	first, err := v.measure(ctx, s, at, loop.WhenEnd)
	isRed := func(g loop.GateResult) bool { return !g.Passed && (command == "" || g.Command == command) }
	if err != nil || !slices.ContainsFunc(first, isRed) {
		return first, err
	}
	second, err := v.measure(ctx, s, at, loop.WhenEnd)
	for i := range second {
		second[i].Flaky = second[i].Passed && !first[min(i, len(first)-1)].Passed
	}
	return second, err
}

// Bisect returns the index of the first of `trees` on which the gate with the given command is red. The trees must be
// in the order in which the loop made them, and the gate must be red on the last. Bisect returns 0 if the gate is red
// on the first tree too.
func (v Verifier) Bisect(ctx context.Context, s loop.State, command string, trees []loop.Checkpoint) (int, error) {
	// The list of gates is cut after the gate in question. The earlier gates stay, because they may build something
	// that it needs. The pending tasks' checks are left out.
	last := slices.IndexFunc(s.Contract.Gates, func(g loop.Gate) bool { return g.Command == command })
	s.Contract.Gates, s.Pending = s.Contract.Gates[:last+1], nil
	green, red := -1, len(trees)-1
	for red-green > 1 {
		middle := (green + red + 1) / 2
		results, err := v.twice(ctx, s, trees[middle], command)
		if err != nil {
			return 0, err
		}
		if results[len(results)-1].Passed {
			green = middle
		} else {
			red = middle
		}
	}
	return red, nil
}
