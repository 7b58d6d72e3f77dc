package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"ralph/loop"
	"ralph/sandbox"
)

const (
	// retryPause is the time between two tries of a failed call, and between two looks at a pod that is slow to start.
	retryPause = time.Second
	// tellAfter is how long a pod's start may be delayed before the user is told why.
	tellAfter = 3 * time.Second
	// answerTime is how long a node may take to acknowledge a pod.
	answerTime = 10 * time.Second
	// pullPatience is how long ralph waits while the pull of an image keeps failing for a reason that could go away.
	pullPatience = time.Minute
	// maxMishaps is how many pods in a row may be lost while they start, before ralph gives up on starting a container.
	maxMishaps = 5
)

// setback is an error that says that a pod was lost as it started, for a reason that may not affect another pod. ralph
// then tries a new pod.
type setback struct{ error }

// starter starts the pod of one container.
type starter struct {
	*Driver
	spec     sandbox.Spec
	deadline time.Time
	// why is the latest reason for which the pod is delayed, and since is when the delay was first noticed.
	why     string
	since   time.Time
	hasTold bool
}

// start creates a pod, and returns it once it is ready for the container's programs. If a pod is lost as it starts,
// start tries another, up to maxMishaps pods in all.
func (d *Driver) start(ctx context.Context, spec sandbox.Spec) (*pod, error) {
	s := &starter{Driver: d, spec: spec}
	s.extend()
	for mishaps := 1; ; mishaps++ {
		p, err := s.try(ctx)
		if err == nil {
			return p, nil
		}
		d.discard(ctx, p)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if _, isSetback := errors.AsType[setback](err); !isSetback {
			return nil, loop.Block(err)
		}
		if mishaps == maxMishaps {
			return nil, loop.Block(loop.Problemf("%d pods in a row were lost as they started: %v", mishaps, err).
				Fix("check the cluster's nodes, and go on with %s", loop.TermResume))
		}
		d.project.Progress("Starting another pod: " + err.Error())
		d.lease.doubt()
	}
}

func (s *starter) extend() { s.deadline = time.Now().Add(s.project.Settings.Kubernetes.StartTimeout) }

// try makes one attempt to start a pod. If that fails after the pod was made, it returns the pod too.
func (s *starter) try(ctx context.Context) (*pod, error) {
	p, err := s.create(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.await(ctx, p); err != nil {
		return p, err
	}
	err = s.boot(ctx, p, s.snapshotFile(s.spec.Snapshot, workspaceFile))
	if _, isWorded := errors.AsType[*loop.Problem](err); err == nil || isWorded || ctx.Err() != nil {
		return p, err
	}
	if why := p.awaitEnding(); why != "" {
		return p, endedEarly(p)
	}
	s.suspects.add(p.node())
	return p, setback{fmt.Errorf("the pod %s on the node %s: %w", p.name, p.node(), err)}
}

// create makes a pod. It keeps trying while a quota is full or the cluster cannot be reached.
func (s *starter) create(ctx context.Context) (*pod, error) {
	for {
		p, err := s.post(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
			return p, err
		case isOverQuota(err):
			_, why, _ := strings.Cut(err.Error(), "is forbidden: ")
			s.awaitRoom(ctx, why)
		case mayPass(err):
			s.tell(err.Error())
			pause(ctx, retryPause)
		default:
			return nil, s.client.explain("make a pod", err)
		}
		if time.Now().After(s.deadline) {
			return nil, s.timeOut()
		}
	}
}

func (s *starter) post(ctx context.Context) (*pod, error) {
	owner, err := s.lease.owner(ctx)
	if err != nil {
		return nil, err
	}
	wanted, made := s.template.pod(s.spec.Name, s.suspects.list()), &corev1.Pod{}
	wanted.OwnerReferences = []metav1.OwnerReference{owner}
	if err := s.client.pods(http.MethodPost).Body(wanted).Do(ctx).Into(made); err != nil {
		if mayPass(err) {
			// The cluster may have created the pod, and only its answer may have been lost. So the pod is marked for
			// deletion.
			s.lease.removeLater(wanted.Name)
		}
		return nil, err
	}
	s.since = time.Time{}
	return follow(ctx, s.client, made), nil
}

// await waits until all of a pod's containers run. It returns an error if the pod ends or cannot start, if its node
// seems to have failed, or if the deadline passes.
func (s *starter) await(ctx context.Context, p *pod) error {
	made, placed := time.Now(), time.Now()
	for ctx.Err() == nil {
		now := p.status()
		stalled, lasts := stall(now)
		switch why, _ := p.ending(); {
		case why != "":
			return endedEarly(p)
		case isRunning(now):
			return nil
		case lasts, stalled != "" && s.tell(stalled) > pullPatience:
			return loop.Problemf("a pod cannot start: %s", stalled).
				Fix("check the image's name, and `pullPolicy` and `pullSecrets` under [sandbox.kubernetes]")
		case time.Now().After(s.deadline):
			return s.timeOut()
		case unschedulable(now) != "":
			s.awaitRoom(ctx, unschedulable(now))
			placed = time.Now()
			continue
		case now.Spec.NodeName == "":
			placed = time.Now()
		case now.Status.StartTime == nil && time.Since(placed) > answerTime:
			s.suspects.add(now.Spec.NodeName)
			return setback{fmt.Errorf("the node %s has not taken up the pod %s", now.Spec.NodeName, p.name)}
		case s.suspects.hasFailedAfter(now.Spec.NodeName, made) && time.Since(placed) > answerTime:
			return setback{fmt.Errorf("the node %s has failed other pods since it got %s", now.Spec.NodeName, p.name)}
		case stalled == "" && time.Since(placed) > answerTime:
			s.tellEvent(ctx, now)
		}
		select {
		case <-ctx.Done():
		case <-p.changed:
		case <-time.After(retryPause):
		}
	}
	return context.Cause(ctx)
}

func endedEarly(p *pod) error {
	why, isOwnFault := p.ending()
	if !isOwnFault {
		return setback{errors.New(why)}
	}
	return loop.Problemf("a pod cannot start: %s", why).Fix("each image needs /bin/sh and sleep, and must fit the node")
}

// awaitRoom waits briefly when the cluster has no room for a new pod. If the loop has other pods that will free up
// room, it also extends the deadline for starting this pod.
func (s *starter) awaitRoom(ctx context.Context, why string) {
	if s.spec.AwaitRoom == nil {
		pause(ctx, retryPause)
	} else if s.spec.AwaitRoom(ctx, why) {
		s.why, s.since = why, time.Time{}
		s.extend()
		return
	}
	s.tell(why)
}

// tell records why the pod is delayed. Once the delay has lasted longer than tellAfter, it tells the user, but only
// once. It returns how long the delay has lasted.
func (s *starter) tell(why string) time.Duration {
	s.why = why
	if s.since.IsZero() {
		s.since = time.Now()
	}
	if !s.hasTold && time.Since(s.since) > tellAfter {
		s.hasTold = true
		limit := loop.Duration(s.project.Settings.Kubernetes.StartTimeout)
		s.project.Note(fmt.Sprintf("Waiting up to %s for a pod: %s", limit, why))
	}
	return time.Since(s.since)
}

func (s *starter) timeOut() error {
	return loop.Problemf("no pod has started within %s: %s", loop.Duration(s.project.Settings.Kubernetes.StartTimeout),
		cmp.Or(s.why, "the cluster gives no reason")).
		Fix("fix that, or change `resources`, `nodeSelector` or `tolerations` under [sandbox.kubernetes]")
}

// tellEvent passes on the node's latest event about a pod, for example that it is pulling an image.
func (s *starter) tellEvent(ctx context.Context, p *corev1.Pod) {
	var events corev1.EventList
	request := s.client.request(s.client.core, http.MethodGet, "events")
	err := request.Param("fieldSelector", "involvedObject.uid="+string(p.UID)).Do(ctx).Into(&events)
	if err != nil || len(events.Items) == 0 {
		return
	}
	last := events.Items[len(events.Items)-1]
	why := worded(last.Reason, last.Message)
	if last.Type == corev1.EventTypeWarning {
		s.tell(why)
	} else if why != s.why {
		s.why = why
		s.project.Progress("Waiting for a pod: " + why)
	}
}

// suspectFor is how long new pods avoid a node on which a pod has failed without a reason. It is longer than a cluster
// takes to notice that a node has died.
const suspectFor = 2 * time.Minute

// suspects are the nodes on which a pod has recently failed without any reason from the cluster.
type suspects struct {
	mu    sync.Mutex
	since map[string]time.Time
}

func (s *suspects) add(node string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since == nil {
		s.since = map[string]time.Time{}
	}
	s.since[node] = time.Now()
}

func (s *suspects) hasFailedAfter(node string, t time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.since[node].After(t)
}

func (s *suspects) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.since, func(_ string, since time.Time) bool { return time.Since(since) > suspectFor })
	return slices.Sorted(maps.Keys(s.since))
}
