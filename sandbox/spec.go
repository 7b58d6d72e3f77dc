package sandbox

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/loop/folder"
	"ralph/sandbox/engine"
	"ralph/sandbox/internal/guard"
)

const (
	defaultPIDs = 8192
	hostname    = "ralph-sandbox"
	// cloneSuffix ends the name of a volume that holds a loop's clone of the project. Only older versions of ralph made
	// such volumes.
	cloneSuffix = "-clone"
	// insideSSH is where --share ssh mounts the host's ~/.ssh.
	insideSSH = "/var/ralph/ssh"
)

// key returns a key that changes with everything that is fixed when a container is created.
func (c *container) key(imageKey string) string {
	var present []bool
	if c.bind {
		for _, name := range append([]string{".git"}, c.sandbox.options.Settings.Files...) {
			_, err := os.Lstat(filepath.Join(c.sandbox.options.Project, name))
			present = append(present, err == nil)
		}
	}
	// A change of network mode changes the key, and so makes a new container. If shells with different modes shared a
	// container, a process in one could use the other's proxy to get more network access.
	settings := c.sandbox.settings
	return digest(imageKey, c.bind, present, settings.Network, settings.Mounts,
		settings.Memory, settings.CPUs, settings.PIDs,
		c.sandbox.settings.Shares(shareSSH), c.sandbox.settings.Shares(shareAgentHome))
}

// user returns the user that runs the container's commands. That is the devcontainer's remote user, or root if the
// mounted work tree belongs to root inside the container.
func (c *container) user() string {
	info := c.record.Image.Engine
	if c.bind && sharesOwners(c.sandbox.engine) && (os.Getuid() == 0 || info.Rootless && !info.Podman) {
		return "0"
	}
	return c.record.Image.Container.RemoteUser
}

// spec returns the description from which the engine creates the container. It has what the devcontainer asks for,
// within the limits of the user's settings.
func (c *container) spec(ctx context.Context) (engine.Spec, error) {
	img := c.record.Image
	config := img.Container
	spec := engine.Spec{
		Name: c.containerName, Image: c.sandbox.images().tag(img.Key),
		User: config.User, Entrypoint: config.Entrypoint, Cmd: config.Cmd,
		Env: envList(config.Env), RunArgs: config.Run, VolumeLabels: c.sandbox.labels(),
	}
	spec.Labels = map[string]string{}
	maps.Copy(spec.Labels, config.Run.Labels)
	maps.Copy(spec.Labels, c.sandbox.labels())
	spec.Labels[labelRole], spec.Labels[labelKey] = strings.Replace(c.role, roleShared, roleLoop, 1), c.key(img.Key)
	// The container can be read-only only if the work tree is mounted. Otherwise the workspace is in the container's
	// own file system, which must be writable.
	spec.Init, spec.ReadOnly = true, spec.ReadOnly && c.bind
	c.limit(&spec.RunArgs, img.Engine)
	if c.sandbox.network.mode != networkOpen {
		if config.Run.Network != "" && config.Run.Network != "none" {
			c.sandbox.user.note("the devcontainer's network %q is used only with --network open", config.Run.Network)
		}
		spec.Network, spec.DNS, spec.Hostname = "none", nil, cmp.Or(config.Run.Hostname, hostname)
		spec.ExtraHosts = []string{spec.Hostname + ":127.0.1.1"}
	}
	if len(config.Services) > 0 && spec.Network == "host" {
		c.sandbox.user.note("the host's network is not used, since the services of every workspace would meet in it")
		spec.Network = ""
	}
	for _, name := range config.HostNames() {
		spec.ExtraHosts = append(slices.Clip(spec.ExtraHosts), name+":127.0.0.1")
	}
	if c.bind && img.Engine.Podman {
		// SELinux labelling is turned off for the container, because SELinux would otherwise deny it access to the
		// mounted work tree.
		spec.SecurityOpt = append(slices.Clip(spec.SecurityOpt), "label=disable")
		if img.Engine.Rootless {
			spec.UserNS = "keep-id"
		}
	}
	var err error
	spec.Mounts, err = c.mounts(ctx)
	return spec, err
}

// labels returns the labels of everything that is made for the project.
func (s *Sandbox) labels() map[string]string {
	return map[string]string{labelOwner: s.name, labelProject: s.options.Project}
}

func envList(env map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// named returns the mount with the name that its volume has on the engine. A volume that belongs to one workspace gets
// the container's name as a prefix.
func (c *container) named(mount devcontainer.Mount) devcontainer.Mount {
	if mount.Own && mount.Source != "" {
		mount.Source = partOf(c.containerName, mount.Source)
	}
	return mount
}

// limit sets a container's limits on CPUs, memory and processes in `run`, as far as the engine supports such limits. By
// default the container gets three quarters of the memory of the engine's machine. It gets all CPUs but one, or all of
// them if there are at most two. The project may ask for less than the user's limits, but never for more.
func (c *container) limit(run *devcontainer.RunArgs, info engine.Info) {
	if !info.Limits {
		c.sandbox.user.note("this engine cannot limit a container's memory or processes")
		return
	}
	lower := func(asked *int64, most int64) {
		if *asked <= 0 || *asked > most {
			*asked = most
		}
	}
	cpus := cmp.Or(c.sandbox.settings.CPUs, float64(max(info.CPUs-1, 2)))
	lower(&run.NanoCPUs, int64(min(cpus, float64(info.CPUs))*1e9))
	if info.NoCPULimit {
		c.sandbox.user.note("this engine cannot limit a container's CPUs")
		run.NanoCPUs = 0
	}
	lower(&run.Memory, cmp.Or(c.sandbox.settings.Memory, info.Memory/4*3))
	if run.MemorySwap < run.Memory || run.MemorySwap > 2*run.Memory {
		// The requested swap limit is out of range, so it is reset to zero. Zero is the engine's default, which allows
		// as much swap as memory.
		run.MemorySwap = 0
	}
	lower(&run.PidsLimit, cmp.Or(c.sandbox.settings.PIDs, defaultPIDs))
}

func (c *container) mounts(ctx context.Context) ([]devcontainer.Mount, error) {
	config := c.record.Image.Container
	mounts := slices.Clone(config.Mounts)
	if !c.bind {
		mounts = unshared(config)
	}
	for i, mount := range mounts {
		mounts[i] = c.named(mount)
	}
	add := func(kind devcontainer.MountType, source, target string, readOnly bool) {
		mounts = slices.DeleteFunc(mounts, func(m devcontainer.Mount) bool { return m.Target == target })
		mounts = append(mounts, devcontainer.Mount{Type: kind, Source: source, Target: target, ReadOnly: readOnly})
	}
	share := func(source, target string, readOnly bool) {
		if _, err := os.Stat(source); err != nil || c.sandbox.engine.Remote() {
			c.sandbox.user.note("%s is not mounted: the engine's machine does not have it", source)
		} else {
			add(devcontainer.MountBind, source, target, readOnly)
		}
	}
	for _, text := range c.sandbox.settings.Mounts {
		paths, readOnly := strings.CutSuffix(text, ":ro")
		source, target, _ := strings.Cut(paths, ":")
		if !filepath.IsAbs(source) || !path.IsAbs(target) || strings.Contains(target, ":") {
			return nil, loop.Problemf("--mount %q is not a mount", text).
				Fix("write /SOURCE:/TARGET, or /SOURCE:/TARGET:ro")
		}
		if !c.bind && overlaps(target, config.Workspace) {
			return nil, loop.Problemf("--mount %q would share a part of the loop's own copy of the project", text).
				Fix("give a target outside %s, or use --bind", config.Workspace)
		}
		share(source, target, readOnly)
	}
	if c.sandbox.settings.Shares(shareSSH) {
		share(filepath.Join(c.sandbox.host().getenv("HOME"), ".ssh"), insideSSH, true)
	}
	for _, backend := range c.sandbox.agents.backends {
		if c.bind || c.hasAgent {
			add(devcontainer.MountVolume, c.sandbox.name+"-login-"+backend.Name, loginDir+"/"+backend.Name, false)
		}
	}
	if c.role == roleShell {
		add(devcontainer.MountVolume, c.sandbox.name+"-history", historyDir, false)
	}
	if !c.bind {
		return mounts, nil
	}

	project := c.sandbox.options.Project
	add(devcontainer.MountBind, project, config.Workspace, false)
	// The .git folder is mounted separately, because a mount point cannot be renamed. Otherwise the container could
	// swap in a new .git, and so get around the read-only mounts of git's config and hooks.
	if info, err := os.Lstat(filepath.Join(project, ".git")); err == nil && info.IsDir() {
		add(devcontainer.MountBind, filepath.Join(project, ".git"), path.Join(config.Workspace, ".git"), false)
	} else if common := guard.CommonDir(project); common != "" {
		add(devcontainer.MountBind, common, common, false)
	}
	readOnly := c.guard(ctx).ReadOnly()
	for _, source := range readOnly {
		target := source
		if below, ok := strings.CutPrefix(source, project+"/"); ok {
			target = path.Join(config.Workspace, below)
		}
		add(devcontainer.MountBind, source, target, true)
	}
	var ok bool
	if c.record.ReadOnly, ok = guard.Identify(readOnly); !ok {
		return nil, loop.Problemf("the files of %s changed while the container was being made", project).
			Fix("try again")
	}
	return mounts, nil
}

// unshared returns the devcontainer's mounts that a loop's container may have. It drops mounts that overlap the
// workspace. It also drops volumes, because through them an agent could change the files of the gates, another project
// or the user.
//
// There are two exceptions for volumes. One that is shared with a sidecar is kept. One under /var/lib is replaced by a
// new volume, because a daemon's data may need a real file system.
func unshared(c devcontainer.Container) []devcontainer.Mount {
	var kept []devcontainer.Mount
	for _, mount := range c.Mounts {
		isVolume := mount.Type == devcontainer.MountVolume && !isWithSidecar(mount, c.Services)
		if overlaps(mount.Target, c.Workspace) || isVolume && !strings.HasPrefix(mount.Target, "/var/lib/") {
			continue
		}
		if isVolume {
			mount.Source = ""
		}
		kept = append(kept, mount)
	}
	return kept
}

func isWithSidecar(volume devcontainer.Mount, sidecars []devcontainer.Service) bool {
	isSame := func(other devcontainer.Mount) bool { return other.Own && other.Source == volume.Source }
	return volume.Own && slices.ContainsFunc(sidecars, func(s devcontainer.Service) bool {
		return slices.ContainsFunc(s.Mounts, isSame)
	})
}

// overlaps reports whether two folders in a container are the same, or one of them is inside the other.
func overlaps(one, other string) bool {
	one, other = path.Clean(one), path.Clean(other)
	return folder.Within(one, other) || folder.Within(other, one)
}
