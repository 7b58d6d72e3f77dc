package sandbox

import (
	"context"
	"io"

	"ralph/devcontainer"
	"ralph/sandbox/internal/link"
)

// Driver makes the containers of a project's loops. Its methods may be called concurrently for different containers.
type Driver interface {
	// Check looks for reasons why no container could be made, without building anything.
	Check(ctx context.Context) error
	// Prepare makes the project's images if they are missing. It is called before Up.
	Prepare(ctx context.Context) (Prepared, error)

	// Up starts a container, and first creates it if there is none of that name. If the container is already running,
	// Up ends all its processes.
	Up(ctx context.Context, spec Spec) (Instance, error)
	// Stop ends everything in a container but keeps its files. Down removes the container. Both include its sidecars,
	// and both succeed if it does not exist.
	Stop(ctx context.Context, name string) error
	Down(ctx context.Context, name string) error
	// List returns the names of the project's containers.
	List(ctx context.Context) ([]string, error)

	// Save stores a container's files as a snapshot, from which later containers can start.
	Save(ctx context.Context, name, snapshot string) error
	// Snapshots lists the snapshots. Forget removes one, unless a container needs it.
	Snapshots(ctx context.Context) ([]string, error)
	Forget(ctx context.Context, snapshot string)
}

// Prepared is what the project's containers are made from.
type Prepared struct {
	// Key is a text that changes whenever anything in the images does.
	Key string
	// Sidecars are the project's services, each with an Image that the driver can run.
	Sidecars []devcontainer.Service
	// AreDisposable says that a container may vanish at any time, as a pod does, and that Stop keeps no files. ralph
	// then replaces a lost container. If AreDisposable is false, a lost container interrupts the loop, so that the work
	// in the container can still be fetched.
	AreDisposable bool
}

// Spec describes a container of a loop. The container shares no writable folder with any other.
type Spec struct {
	Name string
	// Snapshot is what the container starts from, or "" for the project's image.
	Snapshot string
	// HasAgent says that the container needs the logins which `ralph sandbox login` has stored.
	HasAgent bool
	// Sidecars lists the services that run beside the container. They have no network but the container's, in which
	// each sidecar's name resolves to the loopback address. They start from the snapshot SidecarSnapshot (see
	// [Sidecars.Save]), unless that is "".
	Sidecars        []devcontainer.Service
	SidecarSnapshot string
	// AwaitRoom is called by a driver that cannot create the container yet, for example because of a quota. The
	// parameter `why` gives the reason. AwaitRoom may remove one of the loop's idle containers, and returns when the
	// driver should try again. It reports whether the loop has other containers, whose removal will make room.
	AwaitRoom func(ctx context.Context, why string) (hasOthers bool)
}

// Instance is a running container.
type Instance struct {
	// Config says how the image is to be run. Env is the environment that the container was started with.
	Config devcontainer.Container
	Env    []string
	// User is the user that runs commands. HasRoot says that Dial also accepts the user "0".
	User    string
	HasRoot bool
	// IsConfined says that the container is isolated from the host: it has its own file system and loopback interface,
	// and sends its DNS queries to [NameServer]. HasRoot implies IsConfined.
	IsConfined bool
	// Seed is the path of a git folder that the image may contain, or "". The host does not send commits that this
	// folder already has.
	Seed string
	// Binary is the path of ralph's own program in the container, and StateDir is a folder for that program's files.
	Binary, StateDir string
	// Dial starts ralph in the container as the given user, and opens a link to it.
	Dial func(ctx context.Context, user string) (*link.Link, error)
	// Sidecars runs the services in Config.Services. None of them has been started yet.
	Sidecars Sidecars
	// WhyLost returns the reason why the links to a disposable container, such as a pod, have broken. It may be nil.
	WhyLost func() string
	// Mishap is called after a program has failed. It describes the cause if that was the container, such as a lack of
	// memory. It may be nil.
	Mishap func(ctx context.Context, l *link.Link) string
}

func (i Instance) isConfined() bool { return i.HasRoot || i.IsConfined }

// Sidecars run the services of one container. The caller decides their order, and when each is ready.
// The methods may be called at the same time for different services.
type Sidecars interface {
	// Start starts a service, and reports whether it did so. It leaves alone a service that is running, or that has
	// exited with 0 and is not meant to restart.
	//
	// The parameter `copies` holds the project's files that the service gets. If they have changed, Start replaces the
	// service's container, and ignores any snapshot that has other files.
	Start(ctx context.Context, service string, copies Copies) (isNew bool, err error)
	State(ctx context.Context, service string) (SidecarState, error)
	// Call runs a program in a service's container, and returns its exit code and the start of its output.
	Call(ctx context.Context, service string, argv []string) (code int, output string, err error)
	// Save stops the services, and keeps their files and volumes until [Driver.Forget] is called for the snapshot.
	Save(ctx context.Context, snapshot string) error
}

// Copies are the project's files that a sidecar gets.
type Copies struct {
	// Key identifies the version of the copied files. It changes whenever any of them changes.
	Key string
	// Write writes the files as a tar archive that is to be unpacked at /. It is nil if there are no files.
	Write func(io.Writer) error
}

// SidecarState says whether a sidecar runs and, if not, how it ended.
type SidecarState struct {
	Running   bool
	ExitCode  int
	LastWords string
}
