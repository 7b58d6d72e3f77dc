package sandbox

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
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

// LeftBy names the containers of a loop that no process drives. The spare ones hold nothing that the host lacks, and
// the others may.
func (s *Sandbox) LeftBy(ctx context.Context, loopID string) (spare, others []string, err error) {
	names, err := s.driver.List(ctx)
	for _, name := range names {
		switch {
		case !strings.HasPrefix(name, s.loopName(loopID)+"-"):
		case s.state.holdsWork(name):
			others = append(others, name)
		default:
			spare = append(spare, name)
		}
	}
	return spare, others, err
}

// Remove removes one of a loop's containers, with its sidecars.
func (s *Sandbox) Remove(ctx context.Context, name string) error { return s.driver.Down(ctx, name) }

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
