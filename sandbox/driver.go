package sandbox

import (
	"context"
	"io"

	"ralph/devcontainer"
	"ralph/sandbox/internal/link"
)

// Driver makes the containers of a project's loops. Its methods may be called at the same time for different containers.
type Driver interface {
	// Check finds what it can of the reasons why no container could be made. It builds nothing.
	Check(ctx context.Context) error
	// Prepare makes the project's images if need be. It is called before Up.
	Prepare(ctx context.Context) (Prepared, error)

	// Up starts a container, and makes it if there is none of that name. It ends whatever was still running in it.
	Up(ctx context.Context, spec Spec) (Instance, error)
	// Stop ends everything in a container and keeps its files. Down removes it. Both include its sidecars,
	// and neither minds if it is not there.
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

// Prepared is what the project's containers are made from.
type Prepared struct {
	// Key changes with anything in the images.
	Key string
	// Sidecars are the project's services, each with an Image that the driver can run.
	Sidecars []devcontainer.Service
	// AreDisposable says that the containers may go at any time, as pods do, and that Stop keeps no files. One that is
	// lost is replaced, where otherwise the loop is interrupted so that the work in it can be fetched.
	AreDisposable bool
}

// Spec describes a container of a loop. Its files are its own: it shares no folder that it can write with another.
type Spec struct {
	Name string
	// Snapshot is what it starts from, or "" for the project's image.
	Snapshot string
	// HasAgent says that it needs the logins which `ralph sandbox login` has stored.
	HasAgent bool
	// Sidecars run beside it and share its network, in which each of their names stands for the loopback address.
	// They have no other way out. SidecarSnapshot is what [Sidecars.Save] has saved for them to start from, or "".
	Sidecars        []devcontainer.Service
	SidecarSnapshot string
	// AwaitRoom is for a driver that has no room for the container, and is told why. It may remove an idle container.
	// It returns when the driver should look again, and reports whether the loop has others that will make room in time.
	AwaitRoom func(ctx context.Context, why string) (hasOthers bool)
}

// Instance is a running container.
type Instance struct {
	// Config says how its image is to be run, and Env is the environment that it was started with.
	Config devcontainer.Container
	Env    []string
	// User runs its commands. HasRoot says that Dial takes "0" too.
	User    string
	HasRoot bool
	// IsConfined says that it has its own files and its own loopback interface, and asks [NameServer] for names.
	// HasRoot implies that.
	IsConfined bool
	// Seed, if set, is a git folder that its image may have. The commits there are not sent again.
	Seed string
	// Binary is ralph's own program in it, and StateDir a folder for that program's files.
	Binary, StateDir string
	// Dial starts that program as a user, and links to it.
	Dial func(ctx context.Context, user string) (*link.Link, error)
	// Sidecars are those of Config.Services. None of them has been started.
	Sidecars Sidecars
	// WhyLost says why the links of a disposable container have broken.
	WhyLost func() string
	// Mishap, which may be nil, is called after a program has failed. It says if the container is to blame.
	Mishap func(ctx context.Context, l *link.Link) string
}

func (i Instance) isConfined() bool { return i.HasRoot || i.IsConfined }

// Sidecars run the services of one container. The caller decides their order, and when each is ready.
// The methods may be called at the same time for different services.
type Sidecars interface {
	// Start starts a service unless it runs, or has ended well and does not restart. It reports whether it did so.
	// A service whose copies have changed is made anew, and from a snapshot only if that had the same copies.
	Start(ctx context.Context, service string, copies Copies) (isNew bool, err error)
	State(ctx context.Context, service string) (SidecarState, error)
	// Call runs a program in a service's container, and returns its exit code and the start of its output.
	Call(ctx context.Context, service string, argv []string) (code int, output string, err error)
	// Save stops the services, and keeps their files and volumes until [Driver.Forget] is called for the snapshot.
	Save(ctx context.Context, snapshot string) error
}

// Copies are the project's files that a sidecar gets.
type Copies struct {
	// Key changes with them.
	Key string
	// Write writes them as a tar archive that is to be unpacked at /. It is nil if there are none.
	Write func(io.Writer) error
}

// SidecarState says whether a sidecar runs and, if not, how it ended.
type SidecarState struct {
	Running   bool
	ExitCode  int
	LastWords string
}
