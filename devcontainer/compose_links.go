package devcontainer

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop/realpath"
)

// link is a symbolic link in the workspace's image, which leads from Path to a place in the workspace. It replaces a
// mount of the project's own files, because through that mount a loop would see the user's folder instead of the copy
// that the loop works in.
type link struct{ Path, Destination string }

// placeProject decides where the workspace is in the container. If the Compose file mounts the project's root, the
// workspace is at the target of the first such mount. Any further mount of the project becomes a symbolic link into the
// workspace, if that is possible. placeProject returns the mounts that remain.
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

// makeRoomFor chooses another path for the workspace in the container if a mount is in its way. A mount is in the way
// if it puts a part of the project at the workspace's path, or at a folder above that path.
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

// followLinks returns the real place of a path in the container. If the path is at or below a link that ralph has put
// in place of a mount, the result is in the workspace.
func (d *Definition) followLinks(name string) string {
	for _, l := range d.links {
		if below, isBelow := realpath.Below(l.Path, name); isBelow {
			return path.Join(l.Destination, below)
		}
	}
	return name
}
