package kube

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// leaseTerm is how long the Job that owns the pods lasts after its latest renewal. renewEvery is the time between two
// renewals.
const leaseTerm, renewEvery = 45 * time.Second, 10 * time.Second

// lease owns the pods of one process. It is a Job that starts no pod, and whose deadline the process keeps extending.
// Once the process is gone, the cluster removes the Job and with it the pods, even those that have not started. Nothing
// in a pod can prevent that.
type lease struct {
	client   *client
	template *batchv1.Job

	mu sync.Mutex
	// job is the Kubernetes Job that owns the pods, or nil if there is none. The fields `made` and `renewed` say when
	// it was created and last renewed. They use the wall clock, because the monotonic clock stops while this machine
	// sleeps.
	job           *batchv1.Job
	made, renewed time.Time
	// leftovers lists the pods whose removal has failed, and is to be tried again.
	leftovers []string
	stop      context.CancelFunc
}

func wallClock() time.Time { return time.Now().Round(0) }

// owner returns the owner reference that makes a pod belong to the lease's Job. It first creates a Job if the lease has
// none, or if its Job has expired.
func (l *lease) owner(ctx context.Context) (metav1.OwnerReference, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.job != nil && wallClock().Sub(l.renewed) > 2*renewEvery {
		if err := l.renew(ctx); err != nil {
			return metav1.OwnerReference{}, err
		}
	}
	if l.job == nil {
		if err := l.begin(ctx); err != nil {
			return metav1.OwnerReference{}, err
		}
	}
	return metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: l.job.Name, UID: l.job.UID}, nil
}

func (l *lease) begin(ctx context.Context) error {
	wanted, made, now := l.template.DeepCopy(), &batchv1.Job{}, wallClock()
	wanted.Name = uniqueName(wanted.Name)
	if err := l.client.jobs(http.MethodPost).Body(wanted).Do(ctx).Into(made); err != nil {
		return err
	}
	l.job, l.made, l.renewed = made, now, now
	if l.stop == nil {
		ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
		go l.keep(ctx)
	}
	return nil
}

func (l *lease) keep(ctx context.Context) {
	for pause(ctx, renewEvery) {
		l.mu.Lock()
		if l.job != nil && l.renew(ctx) == nil {
			l.leftovers = slices.DeleteFunc(l.leftovers, func(name string) bool {
				return l.client.removePod(ctx, name) == nil
			})
		}
		l.mu.Unlock()
	}
}

// renew extends the Job's deadline. If the Job has already expired or been deleted, renew sets l.job to nil.
func (l *lease) renew(ctx context.Context) error {
	now, job := wallClock(), &batchv1.Job{}
	// The deadline is never shortened, even if the wall clock has been set back.
	seconds := max(int64((now.Sub(l.made) + leaseTerm).Seconds()), *l.job.Spec.ActiveDeadlineSeconds)
	patch := fmt.Sprintf(`{"spec":{"activeDeadlineSeconds":%d}}`, seconds)
	err := mergePatch(l.client.jobs(http.MethodPatch).Name(l.job.Name), patch).Timeout(renewEvery).Do(ctx).Into(job)
	switch {
	case apierrors.IsNotFound(err), err == nil && hasRunOut(job):
		l.job = nil
	case err != nil:
		return err
	default:
		l.job, l.renewed = job, now
	}
	return nil
}

func hasRunOut(job *batchv1.Job) bool {
	hasFailed := func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobFailed || c.Type == batchv1.JobFailureTarget)
	}
	return job.DeletionTimestamp != nil || slices.ContainsFunc(job.Status.Conditions, hasFailed)
}

// doubt makes the next call of [lease.owner] ask the cluster whether the lease's Job still exists.
func (l *lease) doubt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed = time.Time{}
}

func (l *lease) removeLater(pod string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leftovers = append(l.leftovers, pod)
}

// end deletes the lease's Job and stops renewing it. If the cluster cannot be reached, the Job expires by itself.
func (l *lease) end(ctx context.Context) {
	if l.stop != nil {
		l.stop()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.job != nil {
		_ = remove(ctx, l.client.jobs(http.MethodDelete).Name(l.job.Name))
	}
	l.job = nil
}
