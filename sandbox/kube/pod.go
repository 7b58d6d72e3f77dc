package kube

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"ralph/sandbox/internal/link"
)

// pod is a Kubernetes pod that this process has created. ralph watches the pod's status, because a broken exec
// connection alone does not show what has happened to the pod.
type pod struct {
	client *client
	name   string
	// alive is a context that ends when the pod can no longer be used. Cancelling it breaks every link to the pod.
	alive context.Context //nolint:containedctx // the pod's own lifetime
	cut   context.CancelFunc
	// unwatch ends the watch. changed is signalled whenever the watch brings a new status.
	unwatch context.CancelFunc
	changed chan struct{}

	// imageID, arch and env are known once the pod has booted.
	imageID, arch string
	env           []string

	mu     sync.Mutex
	latest *corev1.Pod
	// why is the first reason that the cluster has given for the pod's end. It is empty while the cluster has given
	// none.
	why        string
	isOwnFault bool
	// first is the connection to the workspace's container that was opened while the pod booted. It is nil once
	// dialWorkspace has handed it out.
	first    *link.Link
	oomKills int
}

// follow starts to watch a pod that has just been made.
func follow(ctx context.Context, c *client, made *corev1.Pod) *pod {
	p := &pod{client: c, name: made.Name, latest: made, changed: make(chan struct{}, 1)}
	ctx, p.unwatch = context.WithCancel(context.WithoutCancel(ctx))
	p.alive, p.cut = context.WithCancel(ctx)
	go func() {
		for p.watch(ctx); pause(ctx, time.Second); p.watch(ctx) {
			p.lookUp(ctx)
		}
	}()
	return p
}

// close ends ralph's connections to the pod, and stops watching its status. It does not delete the pod.
func (p *pod) close() { p.unwatch() }

// watch follows the cluster's events for the pod, and records each new status. It returns when the cluster or the
// network ends the stream of events.
func (p *pod) watch(ctx context.Context) {
	events, err := p.client.pods(http.MethodGet).Timeout(0).Param("watch", "true").
		Param("fieldSelector", "metadata.name="+p.name).Param("resourceVersion", p.status().ResourceVersion).Watch(ctx)
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		now, isPod := event.Object.(*corev1.Pod)
		if !isPod {
			return
		}
		p.see(now, event.Type == watch.Deleted)
	}
}

// lookUp fetches the pod's current status and records it. This catches up on the changes that a broken watch has
// missed.
func (p *pod) lookUp(ctx context.Context) {
	now := &corev1.Pod{}
	if err := p.client.pods(http.MethodGet).Name(p.name).Do(ctx).Into(now); err == nil {
		p.see(now, false)
	} else if apierrors.IsNotFound(err) {
		p.see(p.status().DeepCopy(), true)
	}
}

func (p *pod) see(now *corev1.Pod, isDeleted bool) {
	if isDeleted {
		now.DeletionTimestamp = &metav1.Time{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = now
	if p.why == "" {
		p.why, p.isOwnFault = ending(now)
	}
	if p.why != "" {
		p.cut()
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *pod) status() *corev1.Pod {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

func (p *pod) node() string { return p.status().Spec.NodeName }

// ending returns the first reason that the cluster gave for the pod's end, or "" if it has given none. The result
// isOwnFault says that a new pod would end in the same way.
func (p *pod) ending() (why string, isOwnFault bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.why, p.isOwnFault
}

// reportLag is how long after a container's end the cluster may take to report that.
const reportLag = 3 * time.Second

// awaitEnding waits a short time for the cluster to report why the pod has ended, and returns that reason. It returns
// "" if the cluster reports none.
func (p *pod) awaitEnding() string {
	for timeout := time.After(reportLag); ; {
		if why, _ := p.ending(); why != "" {
			return why
		}
		select {
		case <-p.changed:
		case <-timeout:
			return ""
		}
	}
}

// oomScript prints the kernel's counters of out-of-memory kills. It reads the files of both cgroup v2 and cgroup v1.
const oomScript = "cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control 2>/dev/null; true"

// mishap returns a message if the kernel has killed a process in the pod for lack of memory since the last call, and
// otherwise "". It reads the kernel's counter, because some nodes kill only the largest process and not the container,
// and the pod's status does not show that.
func (p *pod) mishap(ctx context.Context, l *link.Link) string {
	var counters strings.Builder
	// The error is ignored. If the link is broken, the next program that runs over it will fail and report that.
	_ = run(ctx, l, nil, &limited{&counters, maxAnswer}, "/bin/sh", "-c", oomScript)
	_, after, _ := strings.Cut(counters.String(), "oom_kill ")
	count, _, _ := strings.Cut(after, "\n")
	kills, _ := strconv.Atoi(count)
	p.mu.Lock()
	defer p.mu.Unlock()
	if kills <= p.oomKills {
		return ""
	}
	p.oomKills = kills
	return outOfMemory(p.latest, workspaceContainer)
}
