package kube

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"ralph/sandbox"
)

func TestAPodThatCannotStartBlocksTheLoopWithTheClustersReason(t *testing.T) {
	for name, c := range map[string]struct {
		node func(*corev1.Pod)
		want string
		// minutes is how long ralph waits, and pods is how many it tries.
		minutes, pods int
	}{
		"no node has room": {fitsNowhere, "Unschedulable: 0/2 nodes are available: 2 Insufficient cpu", 10, 1},
		"nothing happens":  {func(*corev1.Pod) {}, "the cluster gives no reason", 10, 1},
		"there is no such image": {
			waits("ErrImagePull", "work: not found"), "cannot start: ErrImagePull: work: not found", 0, 1,
		},
		"the registry stays down": {waits("ImagePullBackOff", "i/o timeout"), "ImagePullBackOff: i/o timeout", 1, 1},
		"it runs out of memory":   {ends("OOMKilled", 137), "out of memory (OOMKilled: its limit is 2Gi", 0, 1},
		"the image has no shell":  {ends("StartError", 128), "each image needs /bin/sh", 0, 1},
		"every pod is evicted":    {isEvicted, "5 pods in a row were lost", 0, 5},
		"the node is silent":      {isPlaced, "the node node-a has not taken up the pod", 0, 5},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, s *scene) {
				s.with(func() { s.node = c.node })
				began := time.Now()
				s.blocked(c.want)
				wantEqual(t, "minutes", int(time.Since(began).Minutes()), c.minutes)
				wantEqual(t, "pods made", s.count().made, c.pods)
			})
		})
	}
}

func TestTheUserIsToldOnceWhatASlowPodIsWaitingFor(t *testing.T) {
	for kind, want := range map[string]string{
		corev1.EventTypeNormal:  "Waiting for a pod: Pulling: the image is large",
		corev1.EventTypeWarning: "Waiting up to 10m for a pod: Pulling: the image is large",
	} {
		inFakeTime(t, func(t *testing.T, s *scene) {
			s.with(func() {
				s.node = waits("ContainerCreating", "")
				latest := corev1.Event{Type: kind, Reason: "Pulling", Message: "the image is large"}
				s.events = []corev1.Event{{Reason: "Scheduled"}, latest}
			})
			s.blocked("no pod has started within 10m: Pulling: the image is large")
			wantEqual(t, "notes", s.heard(), want)
		})
	}
}

func TestABusyClusterAndAFullQuotaAreWaitedForButARefusalIsNot(t *testing.T) {
	for _, c := range []struct {
		call    string
		refusal *apierrors.StatusError
		why     string
		minutes int
	}{
		{"create pods", forbidden("exceeded quota: small"), "exceeded quota: small", 10},
		{"create jobs", errBusy, "etcd has no leader", 10},
		{"create pods", errBusy, "etcd has no leader", 10},
		{"create pods", forbidden("violates PodSecurity"), "violates PodSecurity", 0},
	} {
		inFakeTime(t, func(t *testing.T, s *scene) {
			s.refuse(c.refusal, c.call)
			began := time.Now()
			s.blocked(c.why)
			wantEqual(t, c.why+": minutes", int(time.Since(began).Minutes()), c.minutes)
			wantEqual(t, c.why+": the wait is told", strings.Contains(s.heard(), c.why), c.minutes > 0)
		})
	}
}

func TestAStartDoesNotTimeOutWhileOtherPodsWillMakeRoom(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *scene) {
		s.with(func() { s.node = fitsNowhere })
		began := time.Now()
		_, err := s.leased().Up(t.Context(), sandbox.Spec{Name: "one", AwaitRoom: func(context.Context, string) bool {
			time.Sleep(time.Minute)
			return time.Since(began) <= 30*time.Minute
		}})
		wantError(t, err, "no pod has started", "Insufficient cpu")
		wantEqual(t, "minutes", int(time.Since(began).Minutes()), 41)
	})
}

func TestAStartThatIsCancelledRemovesItsPod(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *scene) {
		s.with(func() { s.node = fitsNowhere })
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Minute, cancel)
		if _, err := s.open().Prepare(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the cancellation", err)
		}
		wantEqual(t, "objects", s.count(), census{jobs: 1, made: 1})
	})
}

func TestAPodsEndIsNoticedWithoutAWatch(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *scene) {
		s.refuse(errBusy, "watch pods")
		d := s.leased()
		p := s.runningPod(d)
		must(t, d.client.removePod(t.Context(), p.name))
		wantEqual(t, "reason", d.whyLost(p), "the pod "+p.name+" was deleted")
	})
}

func TestANodeThatLostAConnectionIsAvoidedForAWhile(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *scene) {
		d := s.leased()
		wantText(t, d.whyLost(s.runningPod(d)), "on the node node-a broke")
		s.runningPod(d)
		wantText(t, asJSON(s.newest().Spec.Affinity), `"operator":"NotIn","values":["node-a"]`)
		time.Sleep(suspectFor + time.Second)
		s.runningPod(d)
		wantEqual(t, "later affinity", s.newest().Spec.Affinity, nil)
	})
}
