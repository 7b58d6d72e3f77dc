package kube

import (
	"context"
	"net/http"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"ralph/sandbox"
)

// selector returns the label selector for the project's objects. If `all` is true, it selects the objects of every
// project.
func (d *Driver) selector(all bool) string {
	if all {
		return labelOwner
	}
	return labelOwner + "=" + d.project.Name
}

func (d *Driver) listPods(ctx context.Context, all bool) ([]corev1.Pod, error) {
	var found corev1.PodList
	err := d.client.pods(http.MethodGet).Param("labelSelector", d.selector(all)).Do(ctx).Into(&found)
	return found.Items, d.client.explain("list the pods", err)
}

// Containers lists the project's pods in the namespace, or those of every project if `all` is true. Each has the name
// that kubectl shows.
func (d *Driver) Containers(ctx context.Context, all bool) (list []sandbox.Container, _ error) {
	found, err := d.listPods(ctx, all)
	for _, p := range found {
		list = append(list, sandbox.Container{
			Name: p.Name, Project: p.Annotations[annotationProject], Role: "pod",
			Running: isRunning(&p), Created: p.CreationTimestamp.Time,
		})
	}
	return list, err
}

// Clean deletes the project's pods and the Jobs that own them.
func (d *Driver) Clean(ctx context.Context) (removed []string, _ error) {
	pods, err := d.listPods(ctx, false)
	if err != nil {
		return nil, err
	}
	for _, p := range pods {
		if err := d.client.removePod(ctx, p.Name); err != nil {
			return removed, d.client.explain("remove a pod", err)
		}
		removed = append(removed, "pod "+p.Name)
	}
	var leases batchv1.JobList
	request := d.client.jobs(http.MethodGet).Param("labelSelector", d.selector(false))
	if err := request.Do(ctx).Into(&leases); err != nil {
		return removed, d.client.explain("list the Jobs", err)
	}
	for _, job := range leases.Items {
		if err := remove(ctx, d.client.jobs(http.MethodDelete).Name(job.Name)); err != nil {
			return removed, d.client.explain("remove a Job", err)
		}
		removed = append(removed, "job "+job.Name)
	}
	return removed, nil
}
