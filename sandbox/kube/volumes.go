package kube

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"ralph/devcontainer"
)

// dataVolume is the name of a single Kubernetes volume in the pod. It holds all the devcontainer's volumes, and the
// project's files that are copied to sidecars. The init container mounts it at dataDir.
const dataVolume, dataDir = "data", "/ralph/data"

// layout assigns a folder or a file in the pod's data volume to each of the devcontainer's volumes, and to each copy of
// the project's files. An init container creates these entries, so that they belong to the pod's user. That matters
// because a database refuses a folder that belongs to another user.
type layout struct {
	// mounts holds each container's mounts, by the container's name.
	mounts         map[string][]corev1.VolumeMount
	folders, files []string
	// named maps the name of each volume that the pod's containers may share to its folder in the data volume. These
	// are the volumes for which [devcontainer.Mount.Own] is set.
	named map[string]string
}

func layOut(root string, c devcontainer.Container) layout {
	l := layout{mounts: map[string][]corev1.VolumeMount{}, named: map[string]string{}}
	l.addVolumes(workspaceContainer, c.Mounts)
	for i, service := range c.Services {
		l.addVolumes(sidecarContainer(i), service.Mounts)
		for _, each := range service.Copies {
			info, err := os.Stat(filepath.Join(root, each.Source))
			l.mount(sidecarContainer(i), each.Target, l.newEntry(err == nil && !info.IsDir()))
		}
	}
	return l
}

func (l *layout) addVolumes(container string, mounts []devcontainer.Mount) {
	for _, mount := range mounts {
		switch {
		case mount.Type == devcontainer.MountBind:
		case mount.Own && mount.Source != "":
			if l.named[mount.Source] == "" {
				l.named[mount.Source] = l.newEntry(false)
			}
			l.mount(container, mount.Target, l.named[mount.Source])
		default:
			l.mount(container, mount.Target, l.newEntry(false))
		}
	}
}

func (l *layout) newEntry(isFile bool) string {
	name := strconv.Itoa(len(l.folders) + len(l.files) + 1)
	if isFile {
		l.files = append(l.files, name)
	} else {
		l.folders = append(l.folders, name)
	}
	return name
}

// mount mounts the file or folder `entry` of the pod's data volume at the path `target` in a container. It replaces any
// earlier mount at that path.
func (l *layout) mount(container, target, entry string) {
	others := slices.DeleteFunc(l.mounts[container], func(m corev1.VolumeMount) bool { return m.MountPath == target })
	l.mounts[container] = append(others, corev1.VolumeMount{Name: dataVolume, MountPath: target, SubPath: entry})
}

// script returns the init container's shell script, which creates the layout's folders and files in the data volume.
func (l *layout) script() string {
	return "set -e; cd " + dataDir + "; for name in " + strings.Join(l.folders, " ") + "; do mkdir -p $name; done; " +
		"for name in " + strings.Join(l.files, " ") + "; do : >$name; done"
}

// ownFolders returns the paths of the folders that are mounted in the given container and in no other.
func (l *layout) ownFolders(container string) (targets []string) {
	users := map[string]int{}
	for _, mounts := range l.mounts {
		for _, mount := range mounts {
			users[mount.SubPath]++
		}
	}
	for _, mount := range l.mounts[container] {
		if users[mount.SubPath] == 1 && slices.Contains(l.folders, mount.SubPath) {
			targets = append(targets, mount.MountPath)
		}
	}
	return targets
}
