package sandbox

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/store"
)

// Container is one of ralph's containers.
type Container struct {
	Name    string `json:"name"`
	Project string `json:"project"`
	// Role is "shell", "loop" or "service".
	Role    string    `json:"role"`
	Running bool      `json:"running"`
	Created time.Time `json:"created"`
}

// List returns the project's containers and pods or, with all, those of every project.
func (s *Sandbox) List(ctx context.Context, all bool) (list []Container, err error) {
	list = []Container{}
	if s.engine != nil {
		list, err = s.engineContainers(ctx, all)
	}
	if s.cluster == nil || err != nil {
		return list, err
	}
	pods, err := s.cluster.Containers(ctx, all)
	return append(list, pods...), s.unlessFormer(err)
}

func (s *Sandbox) engineContainers(ctx context.Context, all bool) ([]Container, error) {
	label := s.ownerLabel()
	if all {
		label = labelOwner
	}
	found, err := s.engine.Containers(ctx, label)
	list := []Container{}
	for _, c := range found {
		list = append(list, Container{c.Name, c.Labels[labelProject], c.Labels[labelRole], c.Running, c.Created})
	}
	slices.SortFunc(list, func(a, b Container) int { return cmp.Compare(a.Name, b.Name) })
	return list, err
}

func (s *Sandbox) ownerLabel() string { return labelOwner + "=" + s.name }

// Clean removes the containers, pods, volumes and images that ralph made for the
// project, and names them. Without force it removes nothing while a sandbox is
// in use, or while a loop's container holds work that has not come back.
func (s *Sandbox) Clean(ctx context.Context, force bool) (removed []string, err error) {
	if !force {
		s.awaitEndedLoops(ctx)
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
		err = s.dispensable(volumes)
	}
	if err != nil {
		return nil, err
	}
	if removed, err = s.cleanCluster(ctx); err != nil || s.engine == nil {
		return removed, err
	}
	fromEngine, err := s.remove(ctx, volumes)
	if removed = append(removed, fromEngine...); err != nil {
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
	for _, name := range slices.Concat(s.stateFiles(markPatterns()...), s.stateFiles(sidecarsPrefix+"*"), records) {
		_ = os.RemoveAll(s.statePath(name))
	}
	return removed, err
}

// awaitEndedLoops gives the loops that have just ended time to remove their own containers.
func (s *Sandbox) awaitEndedLoops(ctx context.Context) {
	project, err := store.Open(s.options.Project, store.Options{Getenv: s.getenv})
	if err != nil || slices.ContainsFunc(project.Live(), func(live loop.State) bool { return live.Contract.Sandboxed }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, control.CleanupGrace)
	defer cancel()
	if release, err := store.Lock(s.presenceIn(roleLoop).Path()).Take(ctx); err == nil {
		release()
	}
}

// dispensable says why the project's sandboxes cannot go yet, if they cannot.
func (s *Sandbox) dispensable(volumes []string) error {
	if !s.presenceIn(roleShell).alone() || !s.presenceIn(roleLoop).alone() {
		return loop.Problemf("the sandbox is in use").
			Fix("close its shells and end its loop with `ralph cancel`, or add --force")
	}
	if marks := s.stateFiles(markPatterns()...); len(marks) > 0 {
		return loop.Problemf("the container %s may hold work that has not come back", strings.TrimSuffix(marks[0], path.Ext(marks[0]))).
			Fix("get it with `ralph resume` or `docker cp`, or drop it with --force")
	}
	for _, volume := range volumes {
		if container, isClone := strings.CutSuffix(volume, cloneSuffix); isClone && !s.endedInOrder(strings.TrimPrefix(container, s.name+"-")) {
			return loop.Problemf("the volume %s may hold work that has not come back", volume).
				Fix("get it with `ralph resume` or `docker cp`, or drop it with --force")
		}
	}
	return nil
}

// remove removes the project's containers, and then the volumes. One that devcontainer.json names is the user's data,
// and is not among them.
func (s *Sandbox) remove(ctx context.Context, volumes []string) (removed []string, err error) {
	containers, err := s.engineContainers(ctx, false)
	if err != nil {
		return nil, err
	}
	// A sidecar's name follows that of its container, and Podman wants it gone first.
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
