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
	// Note and Progress are as in [Options], and are not nil.
	Note, Progress func(string)
	Images         Images
	// Binary returns the path of a ralph for Linux on an architecture.
	Binary func(arch string) (string, error)
}

// Images gets a project's images to where a cluster can pull them.
type Images interface {
	// Check is as in [Driver].
	Check(ctx context.Context) error
	Prepare(ctx context.Context) (Image, error)
}

// Image is the image of a project's pods, and how to run it.
type Image struct {
	Name string
	// Arch is the image's architecture. It is empty if the registry may have the image for several.
	Arch string
	// Key changes with the devcontainer, but not with what a tag points to.
	Key    string
	Config devcontainer.Container
}
