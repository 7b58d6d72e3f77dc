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

// withheld lists the protected files that no container of the loop gets. Those are the files that git ignores and the
// local settings, since either may hold a secret. The prompts and scripts in .ralph and .github/hooks are not withheld.
// With --bind the project's folder is mounted, so the list is empty.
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
