package sandbox

import (
	"cmp"
	"context"
	"slices"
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
