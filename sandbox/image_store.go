package sandbox

import (
	"context"
	"slices"
	"strings"

	"ralph/sandbox/engine"
)

// projectImages are the images that ralph has built for a project, on the Docker engine.
type projectImages struct {
	engine *engine.Engine
	// project is the repository name that all the project's images share. Their tags tell them apart.
	project string
}

func (s *Sandbox) images() projectImages { return projectImages{s.engine, s.name} }

func (all projectImages) tag(key string) string { return all.project + ":" + key }

func (all projectImages) isOwn(name string) bool { return strings.HasPrefix(name, all.tag("")) }

// has reports whether the engine still has the image `img` and the images of all its services.
func (all projectImages) has(ctx context.Context, img image) bool {
	names := []string{all.tag(img.Key)}
	for _, service := range img.Container.Services {
		names = append(names, service.Image)
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		// An error is treated as a missing image. If the engine is failing, the build that follows reports that.
		found, _ := all.engine.Image(ctx, name)
		return found.ID == ""
	})
}

// removeOutdated removes the images with the key `earlier`, unless that key is empty or equal to `current`.
func (all projectImages) removeOutdated(ctx context.Context, earlier, current string) {
	if earlier != "" && earlier != current {
		all.remove(ctx, earlier)
	}
}

// remove removes the project's image that is tagged with `key`, and the images of its services. An image that a
// container uses stays.
func (all projectImages) remove(ctx context.Context, key string) {
	tags, _ := all.engine.Tags(ctx, all.project)
	for _, tag := range tags {
		if wholeOf(tag[strings.LastIndex(tag, ":")+1:]) == key {
			_ = all.engine.RemoveImage(ctx, tag)
		}
	}
}
