package sandbox

import (
	"context"

	"ralph/devcontainer"
	"ralph/sandbox/internal/link"
)

// Instance is a running container.
type Instance struct {
	// Config says how its image is to be run, and Env is the environment that it was started with.
	Config devcontainer.Container
	Env    []string
	// User runs its commands. HasRoot says that Dial takes "0" too.
	User    string
	HasRoot bool
	// Binary is ralph's own program in it.
	Binary string
	// Dial starts that program as a user, and links to it.
	Dial func(ctx context.Context, user string) (*link.Link, error)
}
