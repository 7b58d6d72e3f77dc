package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The functions in this file work out from a pod's status why the pod has ended or does not start. Their messages quote
// the cluster's own reasons.

// worded joins a reason and its message, either of which may be empty.
func worded(reason, message string) string {
	return strings.Trim(reason+": "+strings.Join(strings.Fields(message), " "), ":. ")
}

func condition(p *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range p.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func containers(p *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

func isRunning(p *corev1.Pod) bool {
	isDown := func(c corev1.ContainerStatus) bool { return c.State.Running == nil }
	return p.Status.Phase == corev1.PodRunning && !slices.ContainsFunc(p.Status.ContainerStatuses, isDown)
}

// ending returns the reason why a pod can no longer be used, or "" if it still can. The result isOwnFault is true if
// one of the pod's own containers has exited, in which case a new pod would fail in the same way.
func ending(p *corev1.Pod) (why string, isOwnFault bool) {
	name := "the pod " + p.Name
	// The condition DisruptionTarget alone does not show an eviction. The cluster sets it beforehand, and the eviction
	// may still be called off.
	isOver := p.DeletionTimestamp != nil || p.Status.Phase == corev1.PodFailed
	if c := condition(p, corev1.DisruptionTarget); c.Status == corev1.ConditionTrue && isOver {
		return fmt.Sprintf("%s was evicted (%s)", name, worded(c.Reason, c.Message)), false
	}
	if p.Status.Reason != "" && p.Status.Phase == corev1.PodFailed {
		return fmt.Sprintf("%s was ended (%s)", name, worded(p.Status.Reason, p.Status.Message)), false
	}
	if p.DeletionTimestamp != nil {
		return name + " was deleted", false
	}
	for i, c := range containers(p) {
		end, isInit := c.State.Terminated, i < len(p.Status.InitContainerStatuses)
		switch {
		case end == nil, isInit && end.ExitCode == 0:
		case end.Reason == "OOMKilled":
			return outOfMemory(p, c.Name), true
		default:
			return fmt.Sprintf("the container %s of %s ended with exit code %d (%s)",
				c.Name, name, end.ExitCode, worded(end.Reason, end.Message)), true
		}
	}
	// If a pod is not ready although its containers are, the cluster has lost contact with its node.
	isReady := func(kind corev1.PodConditionType) bool { return condition(p, kind).Status == corev1.ConditionTrue }
	if isRunning(p) && isReady(corev1.ContainersReady) && !isReady(corev1.PodReady) && len(p.Spec.ReadinessGates) == 0 {
		return fmt.Sprintf("the node %s of %s does not answer", p.Spec.NodeName, name), false
	}
	return "", false
}

func outOfMemory(p *corev1.Pod, container string) string {
	limit := "the node had none left"
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		if most, isSet := c.Resources.Limits[corev1.ResourceMemory]; isSet && c.Name == container {
			limit = "its limit is " + most.String()
		}
	}
	return fmt.Sprintf("the container %s ran out of memory (OOMKilled: %s; see `resources` under [sandbox.kubernetes])",
		container, limit)
}

// unschedulable returns the cluster's reason why no node can take the pod. It returns "" unless the cluster has tried
// and failed to schedule the pod.
func unschedulable(p *corev1.Pod) string {
	c := condition(p, corev1.PodScheduled)
	if c.Status != corev1.ConditionFalse {
		return ""
	}
	message, _, _ := strings.Cut(c.Message, " preemption: ")
	return cmp.Or(worded(c.Reason, message), "Unschedulable")
}

// stall says why a pod's containers do not start, or returns "". The result `lasts` says that waiting will not help.
func stall(p *corev1.Pod) (why string, lasts bool) {
	for _, c := range containers(p) {
		waiting := c.State.Waiting
		if waiting == nil || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing" {
			continue
		}
		has := func(words string) bool { return strings.Contains(strings.ToLower(waiting.Message), words) }
		mayPass := waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff"
		refusals := []string{"not found", "denied", "unauthorized", "forbidden", "no match for platform"}
		return worded(waiting.Reason, waiting.Message), !mayPass || slices.ContainsFunc(refusals, has)
	}
	return "", false
}

// imageDigest returns the digest of the image that the workspace's container runs.
func imageDigest(p *corev1.Pod) string {
	for _, c := range p.Status.ContainerStatuses {
		if c.Name == workspaceContainer {
			return c.ImageID[strings.LastIndex(c.ImageID, ":")+1:]
		}
	}
	return ""
}
