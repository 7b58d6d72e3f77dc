package kube

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/loop/config"
)

// checkSettings returns an error if a sandbox setting cannot work with pods, or if the settings do not give exactly one
// source for the image.
func checkSettings(s config.Sandbox) error {
	needsHost := func(what string) error {
		return loop.Problemf("%s needs this machine's files or engine, which a pod does not have", what).
			Fix("drop it, or use --engine docker")
	}
	switch k := s.Kubernetes; {
	case s.Bind:
		return needsHost("--bind")
	case len(s.Mounts) > 0:
		return needsHost("--mount")
	case slices.Contains(s.Share, "ssh"):
		return needsHost("--share ssh")
	case slices.Contains(s.Share, "docker"):
		return needsHost("--share docker")
	case k.Image == "" && k.Registry == "":
		return loop.Problemf("the cluster has no image for the pods").
			Fix("in your own config.toml, under [sandbox.kubernetes], name a ready `image`, " +
				"or a `registry` to push the project's to")
	case k.Image != "" && k.Registry != "":
		return loop.Problemf("`image` and `registry` under [sandbox.kubernetes] contradict each other").Fix("drop one")
	}
	return nil
}

// resourcesOf returns the resource requests and limits, such as CPU and memory, of a workspace's container.
func resourcesOf(s config.Sandbox) (r corev1.ResourceRequirements, err error) {
	if r.Requests, err = parseQuantities(s.Kubernetes.Requests); err != nil {
		return r, err
	}
	if r.Limits, err = parseQuantities(s.Kubernetes.Limits); err != nil {
		return r, err
	}
	for name, limit := range quantitiesOf(int64(s.CPUs*1e9), s.Memory) {
		if _, isSet := r.Limits[name]; !isSet {
			r.Limits[name] = limit
		}
	}
	for name, usual := range quantitiesOf(5e8, 1<<30) {
		_, isRequested := r.Requests[name]
		limit, isLimited := r.Limits[name]
		if !isRequested && isLimited {
			r.Requests[name] = limit
		} else if !isRequested {
			r.Requests[name] = usual
		}
	}
	return r, nil
}

func parseQuantities(texts map[string]string) (corev1.ResourceList, error) {
	list := corev1.ResourceList{}
	for name, text := range texts {
		quantity, err := resource.ParseQuantity(text)
		if err != nil {
			return nil, loop.Problemf("%s = %q under [sandbox.kubernetes.resources] is no quantity", name, text).
				Fix(`write it as 2, "500m" or "4Gi"`)
		}
		list[corev1.ResourceName(name)] = quantity
	}
	return list, nil
}

// quantitiesOf returns a list with the CPUs and the memory. It leaves out an amount that is zero.
func quantitiesOf(nanoCPUs, memory int64) corev1.ResourceList {
	list := corev1.ResourceList{}
	if nanoCPUs > 0 {
		list[corev1.ResourceCPU] = *resource.NewMilliQuantity(max(nanoCPUs/1e6, 1), resource.DecimalSI)
	}
	if memory > 0 {
		list[corev1.ResourceMemory] = *resource.NewQuantity(memory, resource.BinarySI)
	}
	return list
}

// sidecarResources returns the Kubernetes resource requests and limits of a sidecar. It requests only a little CPU and
// memory. Each limit comes from `run`, but is capped at the workspace container's limit. A request never exceeds the
// sidecar's limit or the workspace container's request.
func sidecarResources(workspace corev1.ResourceRequirements, run devcontainer.RunArgs) corev1.ResourceRequirements {
	var r corev1.ResourceRequirements
	r.Requests = quantitiesOf(1e8, 128<<20)
	r.Limits = quantitiesOf(run.NanoCPUs, run.Memory)
	lower := func(list, most corev1.ResourceList, name corev1.ResourceName) {
		own, isSet := list[name]
		if bound, isBound := most[name]; isBound && (!isSet || bound.Cmp(own) < 0) {
			list[name] = bound
		}
	}
	for _, name := range []corev1.ResourceName{"cpu", "memory", "ephemeral-storage"} {
		lower(r.Limits, workspace.Limits, name)
		lower(r.Requests, workspace.Requests, name)
		lower(r.Requests, r.Limits, name)
	}
	return r
}

// leftOut returns notes for the user about the privileges, capabilities, devices and bind mounts that the devcontainer
// asks for, because a pod cannot have them. There is at most one note for each container.
func leftOut(c devcontainer.Container) (notes []string) {
	tell := func(who string, run devcontainer.RunArgs, mounts []devcontainer.Mount) {
		var lacks []string
		if run.Privileged || len(run.CapAdd)+len(run.Devices) > 0 {
			lacks = append(lacks, "privileges, capabilities or devices")
		}
		for _, mount := range mounts {
			if mount.Type == devcontainer.MountBind {
				lacks = append(lacks, "the mount at "+strconv.Quote(mount.Target))
			}
		}
		if len(lacks) > 0 {
			notes = append(notes, fmt.Sprintf("In a pod, %s runs without %s.", who, loop.Abbreviate(lacks)))
		}
	}
	tell("the workspace", c.Run, c.Mounts)
	for _, service := range c.Services {
		tell("the service "+service.Name, service.Run, service.Mounts)
	}
	return notes
}
