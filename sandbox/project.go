package sandbox

import (
	"context"

	"ralph/devcontainer"
	"ralph/loop/config"
)

// Project is what a [Cluster] knows about the project that it works for.
type Project struct {
	// Name is the prefix of the name of everything that is made for the project. Root is the project's folder.
	Name, Root string
	// SnapshotDir is a folder on the host for the cluster's snapshots. It may not exist yet.
	SnapshotDir string
	Settings    config.Sandbox
	Getenv      func(string) string
	// Note shows the user something that they should know, and Progress shows one line of progress. Neither is nil.
	Note, Progress func(string)
	Images         Images
	// Binary returns the path of a ralph binary for Linux on the given architecture.
	Binary func(arch string) (string, error)
}

// Images makes a project's images available in a registry from which a cluster can pull them.
type Images interface {
	// Check looks for reasons why the images could not be prepared, without building anything.
	Check(ctx context.Context) error
	Prepare(ctx context.Context) (Image, error)
}

// Image is the image of a project's pods, and how to run it.
type Image struct {
	Name string
	// Arch is the image's CPU architecture. It is empty if that is unknown, as for a prebuilt image, which may support
	// several.
	Arch string
	// Key changes when the devcontainer does. It does not change when an image's tag is moved to another image.
	Key    string
	Config devcontainer.Container
}
