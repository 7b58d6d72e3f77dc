package kube

import (
	"strings"
	"testing"
)

func TestListAndCleanLeaveOtherProjectsAlone(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *scene) {
		own := s.runningPod(s.leased())
		lease, manager := s.newest().OwnerReferences[0].Name, s.open()
		s.project.Name = "ralph-other"
		s.runningPod(s.leased())

		list, err := manager.Containers(t.Context(), false)
		must(t, err)
		if len(list) != 1 || list[0].Name != own.name || list[0].Project != s.project.Root || !list[0].Running {
			t.Errorf("got %+v, want only the running pod %s", list, own.name)
		}
		list, err = manager.Containers(t.Context(), true)
		must(t, err)
		wantEqual(t, "pods of all projects", len(list), 2)

		removed, err := manager.Clean(t.Context())
		must(t, err)
		wantEqual(t, "removed", strings.Join(removed, ", "), "pod "+own.name+", job "+lease)
		wantEqual(t, "objects", s.count(), census{pods: 1, jobs: 1, made: 2})
	})
}

func TestCleanSaysWhatItCouldNotDo(t *testing.T) {
	for call, want := range map[string]string{
		"list pods": "list the pods", "delete pods": "remove a pod",
		"list jobs": "list the Jobs", "delete jobs": "remove a Job",
	} {
		inFakeTime(t, func(t *testing.T, s *scene) {
			s.runningPod(s.leased())
			s.refuse(errNoRight, call)
			removed, err := s.open().Clean(t.Context())
			wantError(t, err, want, seeRole)
			wantEqual(t, call+": objects named as removed", len(removed), 1-s.count().pods)
		})
	}
}

func TestDownRemovesThePodOfAnEarlierProcess(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *scene) {
		s.runningPod(s.leased())
		later := s.open()
		must(t, later.Down(t.Context(), "ralph-p-two"))
		wantEqual(t, "pods after another container was removed", s.count().pods, 1)
		must(t, later.Down(t.Context(), "ralph-p-one"))
		wantEqual(t, "pods", s.count().pods, 0)
	})
}
