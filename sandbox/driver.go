package sandbox

import (
	"context"

	"ralph/devcontainer"
	"ralph/sandbox/internal/link"
)

// Driver makes the containers of a project's loops. Its methods may be called at the same time for different containers.
type Driver interface {
	// Check finds what it can of the reasons why no container could be made. It builds nothing.
	Check(ctx context.Context) error
	// Prepare makes the project's image if need be, and returns a key that changes with anything in it.
	// It is called before Up.
	Prepare(ctx context.Context) (key string, err error)

	// Up starts a container, and makes it if there is none of that name. It ends whatever was still running in it.
	Up(ctx context.Context, spec Spec) (Instance, error)
	// Stop ends everything in a container and keeps its files. Down removes it. Neither minds if it is not there.
	Stop(ctx context.Context, name string) error
	Down(ctx context.Context, name string) error
	// List returns the names of the project's containers.
	List(ctx context.Context) ([]string, error)

	// Save keeps the files of a container as a snapshot, which later ones can start from.
	Save(ctx context.Context, name, snapshot string) error
	// Snapshots lists them, and Forget removes one unless a container needs it.
	Snapshots(ctx context.Context) ([]string, error)
	Forget(ctx context.Context, snapshot string)
}

// Spec describes a container of a loop. Its files are its own: it shares no folder that it can write with another.
type Spec struct {
	Name string
	// Snapshot is what it starts from, or "" for the project's image.
	Snapshot string
	// HasAgent says that it needs the logins which `ralph sandbox login` has stored.
	HasAgent bool
}

// Instance is a running container.
type Instance struct {
	// Config says how its image is to be run, and Env is the environment that it was started with.
	Config devcontainer.Container
	Env    []string
	// User runs its commands. HasRoot says that Dial takes "0" too.
	User    string
	HasRoot bool
	// Binary is ralph's own program in it, and StateDir a folder for that program's files.
	Binary, StateDir string
	// Dial starts that program as a user, and links to it.
	Dial func(ctx context.Context, user string) (*link.Link, error)
}
