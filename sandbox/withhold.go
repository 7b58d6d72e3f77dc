package sandbox

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"ralph/loop/folder"
	"ralph/loop/store"
)

// withheld lists the protected files that are kept out of the loop's containers because they may hold secrets. These
// are ralph's local settings, and the git-ignored files that are not in .ralph or .github/hooks. With --bind the whole
// project is mounted, so the list is empty.
func (r *Run) withheld(ctx context.Context) ([]string, error) {
	s, err := r.loop.State()
	if err != nil || r.shared != nil {
		return nil, err
	}
	if known, ok := r.withheldBySum.Load(s.Pins.Protected); ok {
		return known.([]string), nil
	}
	protected, err := r.loop.Journal.Pinned(s.Pins.Protected)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(protected)), func(name string) bool {
		return folder.Within(name, ".github/hooks") || folder.Within(name, store.RalphDir) && !isLocalSettings(name)
	})
	private := r.git.WorkTree().Ignored(ctx, names)
	for _, name := range names {
		if isLocalSettings(name) {
			private = append(private, name)
		}
	}
	r.withheldBySum.Store(s.Pins.Protected, private)
	return private, ctx.Err()
}

func isLocalSettings(name string) bool { return strings.Contains(path.Base(name), ".local.") }
