package kube

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file has the things that the nodes of a [fakeCluster] may do with a pod.

// isPlaced gives the pod to a node, which does not acknowledge it.
func isPlaced(p *corev1.Pod) { p.Spec.NodeName = "node-a" }

func setState(p *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) {
	isPlaced(p)
	p.Status = corev1.PodStatus{Phase: phase, StartTime: new(metav1.Now())}
	for _, c := range p.Spec.Containers {
		status := corev1.ContainerStatus{Name: c.Name, ImageID: c.Image + "@sha256:aaaa", State: state}
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, status)
	}
}

func runs(p *corev1.Pod) {
	setState(p, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
}

func runsNewerImage(p *corev1.Pod) {
	runs(p)
	p.Status.ContainerStatuses[0].ImageID = "work@sha256:bbbb"
}

func waits(reason, message string) func(*corev1.Pod) {
	waiting := &corev1.ContainerStateWaiting{Reason: reason, Message: message}
	return func(p *corev1.Pod) { setState(p, corev1.PodPending, corev1.ContainerState{Waiting: waiting}) }
}

func ends(reason string, code int32) func(*corev1.Pod) {
	end := &corev1.ContainerStateTerminated{Reason: reason, ExitCode: code}
	return func(p *corev1.Pod) { setState(p, corev1.PodFailed, corev1.ContainerState{Terminated: end}) }
}

func isEvicted(p *corev1.Pod) {
	p.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: "The node was low on disk."}
}

func fitsNowhere(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable",
		Message: "0/2 nodes are available: 2 Insufficient cpu. preemption: not helpful",
	}}
}
