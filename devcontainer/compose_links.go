package devcontainer

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop/realpath"
)

// link is a symbolic link inside the container, from Path to Destination, which is in the workspace. ralph creates it
// in place of a Compose mount of the project's files. That mount would show the user's own folder, and not the copy
// that the loop works in.
type link struct{ Path, Destination string }

// placeProject chooses the workspace's path in the container. If the Compose file mounts the project's root, the first
// such mount gives that path. Other mounts of the project's files are replaced by symbolic links into the workspace
// where possible. placeProject returns the mounts that are still needed.
func (r *composeReader) placeProject(mounts []Mount) (kept []Mount) {
	if i := slices.IndexFunc(mounts, r.isOfRoot); i >= 0 {
		r.workspace = mounts[i].Target
	} else {
		r.makeRoomFor(mounts)
	}
	// The mounts nearest to the root are handled first, because a deeper mount may lie below one that becomes a link.
	depth := func(mount Mount) int { return strings.Count(mount.Target, "/") }
	slices.SortStableFunc(mounts, func(a, b Mount) int { return depth(a) - depth(b) })
	for _, mount := range mounts {
		mount.Target = r.followLinks(mount.Target)
		destination, isOfProject := r.inWorkspace(mount)
		switch {
		case isOfProject && mount.Target == destination && (!mount.ReadOnly || r.isOfRoot(mount)):
		case isOfProject && !r.touchesWorkspace(mount) && r.isInEveryCopy(mount.Source):
			r.links = append(r.links, link{mount.Target, destination})
		default:
			kept = append(kept, mount)
		}
	}
	return kept
}

// makeRoomFor moves the workspace to another path in the container if its path is taken. It is taken if one of the
// mounts puts some of the project's files at that path, or at a parent folder of it.
func (r *composeReader) makeRoomFor(mounts []Mount) {
	isInTheWay := func(mount Mount) bool {
		_, isOfProject := r.inWorkspace(mount)
		_, holdsWorkspace := realpath.Below(mount.Target, r.workspace)
		return isOfProject && holdsWorkspace
	}
	for _, parent := range []string{"/workspaces", "/var/ralph/workspaces"} {
		if slices.ContainsFunc(mounts, isInTheWay) {
			r.workspace = path.Join(parent, filepath.Base(r.options.Project))
		}
	}
}

func (r *composeReader) isOfRoot(mount Mount) bool {
	return mount.Type == MountBind && mount.Source == r.options.Project
}

// inWorkspace returns where a mount's source is in the workspace. It reports false if the source is not in the project.
func (r *composeReader) inWorkspace(mount Mount) (string, bool) {
	source, isInside := realpath.Below(r.options.Project, mount.Source)
	return path.Join(r.workspace, source), isInside && mount.Type == MountBind
}

func (r *composeReader) touchesWorkspace(mount Mount) bool {
	_, isInside := realpath.Below(r.workspace, mount.Target)
	_, isAround := realpath.Below(mount.Target, r.workspace)
	return isInside || isAround
}

// isInEveryCopy reports whether a file or folder of the project also exists in every copy of the project. That is so if
// it exists and git does not ignore it.
func (r *composeReader) isInEveryCopy(name string) bool {
	_, err := os.Stat(name)
	return err == nil && !r.isPrivate(name)
}

// followLinks resolves a path in the container through the symbolic links that ralph creates in place of mounts. A path
// that goes through none of those links is returned unchanged.
func (d *Definition) followLinks(name string) string {
	for _, l := range d.links {
		if below, isBelow := realpath.Below(l.Path, name); isBelow {
			return path.Join(l.Destination, below)
		}
	}
	return name
}
