package kube

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestPodsLastWhileRalphRunsAndGoSoonAfterItIsKilled(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *scene) {
		d := s.leased()
		s.runningPod(d)
		time.Sleep(10*time.Minute + time.Second)
		wantEqual(t, "while ralph runs", s.count(), census{pods: 1, jobs: 1, made: 1})
		d.lease.stop()
		time.Sleep(45 * time.Second)
		wantEqual(t, "after it was killed", s.count(), census{made: 1})
	})
}

func TestPodsOutlastAShortOutageAndANewLeaseFollowsALongOne(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *scene) {
		outage := func(length time.Duration) {
			s.refuse(errBusy, "patch jobs")
			time.Sleep(length)
			s.refuse(nil, "patch jobs")
		}
		d := s.leased()
		s.runningPod(d)
		outage(25 * time.Second)
		time.Sleep(time.Minute)
		wantEqual(t, "after a short outage", s.count(), census{pods: 1, jobs: 1, made: 1})
		outage(time.Minute)
		wantEqual(t, "after a long outage", s.count(), census{made: 1})
		s.runningPod(d)
		time.Sleep(5 * time.Minute)
		wantEqual(t, "with a new pod", s.count(), census{pods: 1, jobs: 1, made: 2})
	})
}

func TestANewPodDoesNotBelongToAJobThatHasFailed(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *scene) {
		d := s.leased()
		s.runningPod(d)
		old := s.newest().OwnerReferences[0].Name
		failed := []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}
		s.with(func() { s.jobs[old].Status.Conditions = failed })
		time.Sleep(renewEvery + time.Second)
		s.runningPod(d)
		wantEqual(t, "the owner is the same", s.newest().OwnerReferences[0].Name == old, false)
	})
}

func TestAPodThatCouldNotBeRemovedIsRemovedLater(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *scene) {
		d := s.leased()
		s.refuse(errBusy, "delete pods")
		d.discard(t.Context(), s.runningPod(d))
		time.Sleep(time.Minute)
		wantEqual(t, "pods while the cluster is busy", s.count().pods, 1)
		s.refuse(nil, "delete pods")
		time.Sleep(renewEvery + time.Second)
		wantEqual(t, "afterwards", s.count(), census{jobs: 1, made: 1})
	})
}
