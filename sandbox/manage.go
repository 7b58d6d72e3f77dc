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

// Inventory lists and removes what ralph has made for a project. It starts nothing.
type Inventory struct{ sandbox *Sandbox }

// Inventory returns an object with which to list and remove the project's containers, pods, volumes and images.
func (s *Sandbox) Inventory() Inventory { return Inventory{s} }

// Close closes the sandbox that the inventory belongs to.
func (inv Inventory) Close() { inv.sandbox.Close() }

// List returns the project's containers and pods. If `all` is set, it returns those of every project.
func (inv Inventory) List(ctx context.Context, all bool) (list []Container, err error) {
	s := inv.sandbox
	list = []Container{}
	if s.engine != nil {
		list, err = inv.engineContainers(ctx, all)
	}
	if s.cluster == nil || err != nil {
		return list, err
	}
	pods, err := s.cluster.Containers(ctx, all)
	return append(list, pods...), s.unlessFormer(err)
}

// LeftBy returns the names of the containers that a loop has left behind. No process may be driving that loop. The
// containers in `spare` hold nothing that the host lacks. Those in `others` may hold unfetched work.
func (inv Inventory) LeftBy(ctx context.Context, loopID string) (spare, others []string, err error) {
	s := inv.sandbox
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
func (inv Inventory) Remove(ctx context.Context, name string) error {
	return inv.sandbox.driver.Down(ctx, name)
}

func (inv Inventory) engineContainers(ctx context.Context, all bool) ([]Container, error) {
	label := inv.sandbox.ownerLabel()
	if all {
		label = labelOwner
	}
	found, err := inv.sandbox.engine.Containers(ctx, label)
	list := []Container{}
	for _, c := range found {
		list = append(list, Container{c.Name, c.Labels[labelProject], c.Labels[labelRole], c.Running, c.Created})
	}
	slices.SortFunc(list, func(a, b Container) int { return cmp.Compare(a.Name, b.Name) })
	return list, err
}

func (s *Sandbox) ownerLabel() string { return labelOwner + "=" + s.name }
