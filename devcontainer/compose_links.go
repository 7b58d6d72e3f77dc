package devcontainer

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// link is a symbolic link in the workspace's image. It takes the place of a mount of the project's own files, which
// would give a loop the user's folder and not the one that is being judged.
type link struct{ Path, Destination string }

// placeProject puts the workspace where the first mount of the project's root says. Any further mount of the project
// becomes a link into the workspace if it can. placeProject returns the mounts that remain.
func (r *composeReader) placeProject(mounts []Mount) (kept []Mount) {
	if i := slices.IndexFunc(mounts, r.isOfRoot); i >= 0 {
		r.workspace = mounts[i].Target
	} else {
		r.makeRoomFor(mounts)
	}
	// A mount may lie below another that becomes a link.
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

// makeRoomFor moves the workspace away from a place at which only a part of the project is mounted.
func (r *composeReader) makeRoomFor(mounts []Mount) {
	isInTheWay := func(mount Mount) bool {
		_, isOfProject := r.inWorkspace(mount)
		_, holdsWorkspace := within(mount.Target, r.workspace)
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

// inWorkspace returns the place in the workspace of what a mount takes from the project, if it takes anything.
func (r *composeReader) inWorkspace(mount Mount) (string, bool) {
	source, isInside := within(r.options.Project, mount.Source)
	return path.Join(r.workspace, source), isInside && mount.Type == MountBind
}

func (r *composeReader) touchesWorkspace(mount Mount) bool {
	_, isInside := within(r.workspace, mount.Target)
	_, isAround := within(mount.Target, r.workspace)
	return isInside || isAround
}

// isInEveryCopy reports whether a file or folder of the project is one that a loop's workspace has too.
func (r *composeReader) isInEveryCopy(name string) bool {
	_, err := os.Stat(name)
	return err == nil && !r.isPrivate(name)
}

// followLinks returns the place that a path in the container leads to.
func (d *Definition) followLinks(name string) string {
	for _, l := range d.links {
		if below, isBelow := within(l.Path, name); isBelow {
			return path.Join(l.Destination, below)
		}
	}
	return name
}
