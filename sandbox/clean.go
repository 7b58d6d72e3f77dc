package sandbox

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/store"
)

// Clean removes the containers, pods, volumes and images that ralph made for the project, and returns their names.
// Unless `force` is set, it removes nothing while a sandbox is in use, or while a loop's container holds work that has
// not been copied to the host.
func (inv Inventory) Clean(ctx context.Context, force bool) (removed []string, err error) {
	s := inv.sandbox
	if !force {
		awaitEndedLoops(ctx, s)
	}
	lock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Unlock() }()
	var volumes []string
	if s.engine != nil {
		volumes, err = s.engine.Volumes(ctx, s.name+"-", partOf(s.name, ""))
	}
	if err == nil && !force {
		err = checkUnused(s, volumes)
	}
	if err != nil {
		return nil, err
	}
	if removed, err = cleanCluster(ctx, s); err != nil || s.engine == nil {
		return removed, err
	}
	fromEngine, err := removeAll(ctx, s, volumes)
	removed = append(removed, fromEngine...)
	if err != nil {
		return removed, err
	}
	tags, err := s.engine.Tags(ctx, s.name)
	for _, tag := range tags {
		if err := s.engine.RemoveImage(ctx, tag); err != nil {
			return removed, err
		}
		removed = append(removed, "image "+tag)
	}
	records := []string{roleShell + ".json", roleShared + ".json", imageRecord, buildLog}
	for _, name := range slices.Concat(s.state.files(markPatterns()...), s.state.files(sidecarsPrefix+"*"), records) {
		_ = os.RemoveAll(s.state.path(name))
	}
	return removed, err
}

// awaitEndedLoops gives the loops that have just ended time to remove their own containers.
func awaitEndedLoops(ctx context.Context, s *Sandbox) {
	project, err := store.Open(s.options.Project, store.Options{Getenv: s.host().getenv})
	isSandboxed := func(live loop.State) bool { return live.Contract.Sandboxed }
	if err != nil || slices.ContainsFunc(project.Live(), isSandboxed) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, control.CleanupGrace)
	defer cancel()
	if release, err := store.Lock(s.state.presenceIn(roleLoop).Path()).Take(ctx); err == nil {
		release()
	}
}

// checkUnused returns an error if one of the project's sandboxes is in use, or if a container or volume may hold work
// that the host lacks.
func checkUnused(s *Sandbox, volumes []string) error {
	if !s.state.presenceIn(roleShell).alone() || !s.state.presenceIn(roleLoop).alone() {
		return loop.Problemf("the sandbox is in use").
			Fix("close its shells and end its loop with `ralph cancel`, or add --force")
	}
	if marks := s.state.files(markPatterns()...); len(marks) > 0 {
		container := strings.TrimSuffix(marks[0], path.Ext(marks[0]))
		return loop.Problemf("the container %s may hold work that has not come back", container).
			Fix("get it with `ralph resume` or `docker cp`, or drop it with --force")
	}
	for _, volume := range volumes {
		container, isClone := strings.CutSuffix(volume, cloneSuffix)
		if isClone && !s.leases().endedInOrder(strings.TrimPrefix(container, s.name+"-")) {
			return loop.Problemf("the volume %s may hold work that has not come back", volume).
				Fix("get it with `ralph resume` or `docker cp`, or drop it with --force")
		}
	}
	return nil
}

// removeAll removes the project's containers, and then the given volumes. The caller must not pass a volume that
// devcontainer.json names, because that holds the user's data.
func removeAll(ctx context.Context, s *Sandbox, volumes []string) (removed []string, err error) {
	containers, err := s.Inventory().engineContainers(ctx, false)
	if err != nil {
		return nil, err
	}
	// The list is sorted by name, and a sidecar's name begins with its container's name. So the reverse order removes
	// sidecars before their container, as Podman requires.
	for _, c := range slices.Backward(containers) {
		if err := s.engine.Remove(ctx, c.Name); err != nil {
			return removed, err
		}
		removed = append(removed, "container "+c.Name)
	}
	for _, name := range volumes {
		if err := s.engine.RemoveVolume(ctx, name); err != nil {
			return removed, err
		}
		removed = append(removed, "volume "+name)
	}
	return removed, nil
}

func cleanCluster(ctx context.Context, s *Sandbox) (removed []string, err error) {
	if s.cluster != nil {
		removed, err = s.cluster.Clean(ctx)
	}
	snapshots, _ := os.ReadDir(s.state.path(podSnapshots))
	for _, snapshot := range snapshots {
		removed = append(removed, "snapshot "+snapshot.Name())
	}
	return removed, cmp.Or(s.unlessFormer(err), os.RemoveAll(s.state.path(podSnapshots)))
}
