package devcontainer

import (
	"archive/tar"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/realpath"
)

// Service is a container that runs beside the workspace's. The two share one network, as the containers of a pod do,
// so each of a service's names stands for the loopback address.
type Service struct {
	Name string
	// Aliases are the service's other host names.
	Aliases []string
	// Image names the image to pull, and Build says how to build one. Only one of them is set.
	Image string
	Build *Build `json:"-"`
	// BuiltFrom holds patterns for the project's files that are built into the service's image. They exclude any file
	// that is also listed in Copies. The patterns have the syntax of .dockerignore, and are relative to the project's
	// root.
	BuiltFrom []string

	// Entrypoint, Cmd, User and Dir default to those of the image.
	Entrypoint, Cmd []string
	User, Dir       string
	Env             map[string]string
	Terminal        bool
	Run             RunArgs
	Mounts          []Mount
	// Copies are the project's files and folders that are copied into the service's container. ralph copies them
	// instead of mounting them, because a mount would let the service read secrets and write to the host.
	Copies []Copy

	// After names the services that must be ready before this one starts.
	After []string
	// RunsOnce says that the service is a one-off job, which is ready once it has exited with 0. Any other service is
	// ready when its Check passes and one of its Ports is open. That port test is skipped if the service has no ports,
	// or if its command does nothing but wait.
	RunsOnce bool
	// Check defaults to the image's health check. Timeout limits the wait for the service to be ready.
	Check   *Check
	Ports   []int
	Timeout time.Duration
	// Restarts says that the service is started again even if it has exited with 0.
	Restarts bool
	// Optional says that the workspace can be used without the service.
	Optional bool
	// Joins names another service whose network this service joins with network_mode. That other service declares the
	// ports of both.
	Joins string
}

// Check is a health check. One without Argv always passes.
type Check struct {
	Argv    []string
	Timeout time.Duration
}

// NewCheck reads a health check as Compose files and images give it. It returns nil if test is empty.
func NewCheck(test []string, timeout time.Duration) *Check {
	switch {
	case len(test) == 0:
		return nil
	case test[0] == "CMD":
		return &Check{Argv: test[1:], Timeout: timeout}
	case test[0] == "CMD-SHELL":
		return &Check{Argv: append([]string{"/bin/sh", "-c"}, test[1:]...), Timeout: timeout}
	}
	return &Check{}
}

// Copy is a file or folder of the project that is copied into a service's container. Source is a slash-separated path
// from the project's root.
type Copy struct{ Source, Target string }

// WriteCopies writes the service's copies as a tar archive that is to be unpacked at /. It takes them from `dir`, which
// is the project or a copy of it. It leaves out .git, and each file for which `withhold` returns true. Equal files give
// an equal archive.
func (s Service) WriteCopies(w io.Writer, dir string, withhold func(name string) bool) error {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	archive := tar.NewWriter(w)
	for _, c := range s.Copies {
		// Symbolic links in the path to copy are resolved first. An agent may have removed the file, or replaced it
		// with a link to a file that the service must not get.
		resolved, err := filepath.EvalSymlinks(filepath.Join(dir, c.Source))
		source, isInside := realpath.Below(dir, resolved)
		if err != nil || !isInside {
			continue
		}
		if err := writeCopy(archive, root, Copy{source, c.Target}, withhold); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeCopy(archive *tar.Writer, root *os.Root, c Copy, withhold func(name string) bool) error {
	return fs.WalkDir(root.FS(), c.Source, func(name string, item fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isLeftOut := name != "." && (isOfGit(name) || withhold(name))
		if isLeftOut && item.IsDir() {
			return fs.SkipDir
		} else if isLeftOut {
			return nil
		}
		info, err := item.Info()
		if err != nil {
			return err
		}
		below, _ := realpath.Below(c.Source, name)
		target := path.Join(c.Target, below)[1:]
		return writeEntry(archive, root, name, file{Name: target, Mode: info.Mode()}, info.Size())
	})
}

func isOfGit(name string) bool { return slices.Contains(strings.Split(name, "/"), ".git") }

// HostNames returns the names by which the services, and the workspace among them, reach each other.
func (c *Container) HostNames() []string {
	names := slices.Clone(c.Aliases)
	for _, service := range c.Services {
		names = append(append(names, service.Name), service.Aliases...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// argv returns the command that the service runs. If it has its own entrypoint, the image's command is not used.
func (s Service) argv(image Image) []string {
	if s.Entrypoint != nil {
		return slices.Concat(s.Entrypoint, s.Cmd)
	}
	if s.Cmd != nil {
		return slices.Concat(image.Entrypoint, s.Cmd)
	}
	return slices.Concat(image.Entrypoint, image.Cmd)
}

// addServices adds the services from the user's settings.
func (d *Definition) addServices() error {
	for _, service := range d.options.Services {
		for _, other := range append([]Service{d.own}, d.Services...) {
			isTaken := func(port int) bool { return slices.Contains(other.Ports, port) }
			if slices.ContainsFunc(service.Ports, isTaken) || other.Name == service.Name {
				return loop.Problemf("[services.%s] has the name or the port of the service %s",
					service.Name, other.Name).
					Fix("remove one of the two")
			}
		}
		d.Services = append(d.Services, service)
	}
	return nil
}

// requests lists what the service asks of the host.
func (s Service) requests(origin, id string) Requests {
	access := hostAccess{Privileged: s.Run.Privileged, CapAdd: s.Run.CapAdd, SecurityOpt: s.Run.SecurityOpt}
	for _, mount := range s.Mounts {
		access.Mounts = append(access.Mounts, mountSpec{mount})
	}
	return append(access.requests(origin, id), s.Run.requests(origin)...)
}
