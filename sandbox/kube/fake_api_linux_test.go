package kube

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// fakeCluster is an API server with one namespace, which is called team.
type fakeCluster struct {
	// dir holds the pods' files, and image is the first folder on their PATH.
	dir, image string
	// execs counts the execs that have not ended.
	execs sync.WaitGroup

	mu sync.Mutex
	behaviour
	pods     map[string]*corev1.Pod
	jobs     map[string]*batchv1.Job
	policies []networkingv1.NetworkPolicy
	// made lists every pod that there has been, as it was asked for.
	made []*corev1.Pod
	// history holds every change to a pod. A resource version is a length of it. changed is closed when it grows.
	history []podEvent
	changed chan struct{}
	// uploads counts how often a pod has been sent ralph's program.
	uploads int
}

// behaviour is what a test may change about a cluster.
type behaviour struct {
	// node gives a new pod its status.
	node func(*corev1.Pod)
	// refusals holds the errors with which the cluster answers calls such as "create pods".
	refusals map[string]*apierrors.StatusError
	// quota is the most pods that there can be, unless it is zero.
	quota  int
	events []corev1.Event
	// address is the API server's address as a pod sees it, or "". openProbes is how many more probes will reach it.
	address    string
	openProbes int
	// lostExecs is how many more execs will report success without running, as they do when their node dies.
	lostExecs int
}

type podEvent struct {
	Type   watch.EventType `json:"type"`
	Object *corev1.Pod     `json:"object"`
}

// with calls a function that reads or changes the cluster. The Jobs whose time is up are removed first.
func (c *fakeCluster) with(use func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, job := range c.jobs {
		if time.Since(job.CreationTimestamp.Time).Seconds() > float64(*job.Spec.ActiveDeadlineSeconds) {
			c.dropJob(name)
		}
	}
	use()
}

func (c *fakeCluster) handler() http.Handler {
	const core, jobs = "/api/v1/namespaces/team/", "/apis/batch/v1/namespaces/team/jobs"
	const policies = "/apis/networking.k8s.io/v1/namespaces/team/networkpolicies"
	mux := http.NewServeMux()
	handle := func(pattern, call string, answer http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.FormValue("watch") == "true":
				c.watchPod(w, r)
			case !c.refuses(w, call):
				c.with(func() { answer(w, r) })
			}
		})
	}
	handle("GET /version", "version", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, struct{ GitVersion string }{"v1.34.0"})
	})
	handle("GET /api", "addresses", c.tellAddress)
	handle("POST "+core+"pods", "create pods", c.createPod)
	handle("GET "+core+"pods", "list pods", c.listPods)
	handle("GET "+core+"pods/{name}", "get pods", c.withPod(func(*http.Request, *corev1.Pod) {}))
	handle("PATCH "+core+"pods/{name}", "patch pods", c.withPod(func(r *http.Request, p *corev1.Pod) {
		decode(r, p)
		c.record(watch.Modified, p)
	}))
	handle("DELETE "+core+"pods/{name}", "delete pods", c.withPod(func(_ *http.Request, p *corev1.Pod) {
		c.record(watch.Deleted, p)
	}))
	handle("GET "+core+"events", "list events", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, corev1.EventList{Items: c.events})
	})
	handle("POST "+jobs, "create jobs", c.createJob)
	handle("GET "+jobs, "list jobs", c.listJobs)
	handle("PATCH "+jobs+"/{name}", "patch jobs", c.changeJob)
	handle("DELETE "+jobs+"/{name}", "delete jobs", c.changeJob)
	handle("POST "+policies, "create networkpolicies", func(w http.ResponseWriter, r *http.Request) {
		policy := decode(r, &networkingv1.NetworkPolicy{})
		c.policies = append(c.policies, *policy)
		reply(w, policy)
	})
	handle("GET "+policies, "list networkpolicies", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, networkingv1.NetworkPolicyList{Items: c.policies})
	})
	handle("POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", "review", c.review)
	mux.HandleFunc(core+"pods/{name}/exec", c.exec)
	return mux
}

// decode reads a request's body over a value, which is also how a merge patch works.
func decode[T any](r *http.Request, value *T) *T {
	_ = json.NewDecoder(r.Body).Decode(value)
	return value
}

func reply[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}

func replyError(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.ErrStatus
	status.Kind, status.APIVersion = "Status", "v1"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	reply(w, status)
}

func forbidden(why string) *apierrors.StatusError {
	return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New(why))
}

// These are the answers of a cluster to a user who lacks a right, and of a cluster that is in trouble.
var (
	errNoRight = forbidden(`User "me" cannot do that`)
	errBusy    = apierrors.NewServiceUnavailable("etcd has no leader")
)

// refuse makes the cluster answer those calls with an error. With nil, it accepts them again.
func (c *fakeCluster) refuse(err *apierrors.StatusError, calls ...string) {
	c.with(func() {
		for _, call := range calls {
			c.refusals[call] = err
		}
	})
}

func (c *fakeCluster) refuses(w http.ResponseWriter, call string) bool {
	var err *apierrors.StatusError
	c.with(func() { err = c.refusals[call] })
	if err != nil {
		replyError(w, err)
	}
	return err != nil
}

func (c *fakeCluster) review(w http.ResponseWriter, r *http.Request) {
	review := decode(r, &authorizationv1.SelfSubjectAccessReview{})
	asked := review.Spec.ResourceAttributes
	call := strings.TrimSuffix(asked.Verb+" "+asked.Resource+"/"+asked.Subresource, "/")
	review.Status.Allowed = asked.Namespace == "team" && !errors.Is(c.refusals[call], errNoRight)
	reply(w, review)
}

func (c *fakeCluster) tellAddress(w http.ResponseWriter, _ *http.Request) {
	var versions metav1.APIVersions
	if c.address != "" {
		versions.ServerAddressByClientCIDRs = []metav1.ServerAddressByClientCIDR{{ServerAddress: c.address}}
	}
	reply(w, versions)
}

// record stores a new state of a pod, which must not be changed afterwards, and tells the watchers.
func (c *fakeCluster) record(kind watch.EventType, p *corev1.Pod) {
	p.ResourceVersion = strconv.Itoa(len(c.history) + 1)
	c.history = append(c.history, podEvent{kind, p})
	c.pods[p.Name] = p
	if kind == watch.Deleted {
		delete(c.pods, p.Name)
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *fakeCluster) createPod(w http.ResponseWriter, r *http.Request) {
	p := decode(r, &corev1.Pod{})
	if c.quota > 0 && len(c.pods) >= c.quota {
		replyError(w, forbidden("exceeded quota: small"))
		return
	}
	if r.FormValue("dryRun") == "" {
		p.CreationTimestamp, p.Status.Phase = metav1.Now(), corev1.PodPending
		c.made = append(c.made, p)
		c.record(watch.Added, p)
		placed := p.DeepCopy()
		c.node(placed)
		if c.jobs[p.OwnerReferences[0].Name] == nil {
			c.record(watch.Deleted, placed)
		} else {
			c.record(watch.Modified, placed)
		}
	}
	reply(w, p)
}

// withPod returns a handler that calls a function with a copy of the pod that the request names.
func (c *fakeCluster) withPod(use func(*http.Request, *corev1.Pod)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p := c.pods[r.PathValue("name")].DeepCopy()
		if p == nil {
			replyError(w, apierrors.NewNotFound(corev1.Resource("pods"), r.PathValue("name")))
			return
		}
		use(r, p)
		reply(w, p)
	}
}

func isSelected(r *http.Request, has labels.Set) bool {
	selector, err := labels.Parse(r.FormValue("labelSelector"))
	return err == nil && selector.Matches(has)
}

func (c *fakeCluster) listPods(w http.ResponseWriter, r *http.Request) {
	var list corev1.PodList
	for _, name := range slices.Sorted(maps.Keys(c.pods)) {
		if isSelected(r, c.pods[name].Labels) {
			list.Items = append(list.Items, *c.pods[name])
		}
	}
	reply(w, list)
}

func (c *fakeCluster) watchPod(w http.ResponseWriter, r *http.Request) {
	if c.refuses(w, "watch pods") {
		return
	}
	seen, _ := strconv.Atoi(r.FormValue("resourceVersion"))
	for r.Context().Err() == nil {
		var news []podEvent
		var changed chan struct{}
		c.with(func() { news, seen, changed = c.history[seen:], len(c.history), c.changed })
		w.Header().Set("Content-Type", "application/json")
		for _, event := range news {
			if r.FormValue("fieldSelector") == "metadata.name="+event.Object.Name {
				reply(w, event)
			}
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
	}
}

func (c *fakeCluster) createJob(w http.ResponseWriter, r *http.Request) {
	job := decode(r, &batchv1.Job{})
	job.UID, job.CreationTimestamp = types.UID("uid-"+job.Name), metav1.Now()
	c.jobs[job.Name] = job
	reply(w, job)
}

func (c *fakeCluster) listJobs(w http.ResponseWriter, r *http.Request) {
	var list batchv1.JobList
	for _, job := range c.jobs {
		if isSelected(r, job.Labels) {
			list.Items = append(list.Items, *job)
		}
	}
	reply(w, list)
}

func (c *fakeCluster) changeJob(w http.ResponseWriter, r *http.Request) {
	switch job := c.jobs[r.PathValue("name")]; {
	case job == nil:
		replyError(w, apierrors.NewNotFound(batchv1.Resource("jobs"), r.PathValue("name")))
	case r.Method == http.MethodPatch:
		reply(w, decode(r, job))
	default:
		c.dropJob(job.Name)
		reply(w, job)
	}
}

// dropJob removes a Job and the pods that it owns.
func (c *fakeCluster) dropJob(name string) {
	isOwner := func(owner metav1.OwnerReference) bool { return owner.UID == c.jobs[name].UID }
	for _, p := range c.pods {
		if slices.ContainsFunc(p.OwnerReferences, isOwner) {
			c.record(watch.Deleted, p.DeepCopy())
		}
	}
	delete(c.jobs, name)
}

// changePods changes the status of every pod.
func (c *fakeCluster) changePods(change func(*corev1.Pod)) {
	c.with(func() {
		for _, p := range c.pods {
			p = p.DeepCopy()
			change(p)
			c.record(watch.Modified, p)
		}
	})
}

// census counts the objects of a cluster. Made includes the pods that are gone.
type census struct{ pods, jobs, made int }

func (c *fakeCluster) count() (n census) {
	c.with(func() { n = census{len(c.pods), len(c.jobs), len(c.made)} })
	return n
}

// newest returns the pod that was made last, as it was asked for.
func (c *fakeCluster) newest() (p *corev1.Pod) {
	c.with(func() { p = c.made[len(c.made)-1] })
	return p
}
