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
	// cloneSuffix ends the name of the volume that held the clone of a loop in format 1.
	cloneSuffix = "-clone"
	// insideSSH is where --share ssh mounts the host's ~/.ssh.
	insideSSH = "/var/ralph/ssh"
)

// key stands for all that is fixed when a container is created.
func (b *container) key(imageKey string) string {
	var present []bool
	if b.bind {
		for _, name := range append([]string{".git"}, b.options.Settings.Files...) {
			_, err := os.Lstat(filepath.Join(b.options.Project, name))
			present = append(present, err == nil)
		}
	}
	// The network is here so that no process can borrow the proxy of a laxer shell.
	c := b.settings
	return digest(imageKey, b.bind, present, c.Network, c.Mounts, c.Memory, c.CPUs, c.PIDs, b.shares(shareSSH), b.shares(shareAgentHome))
}

// user runs the container's commands. Only root can write a work tree whose owner is the container's root.
func (b *container) user() string {
	info := b.record.Image.Engine
	if b.bind && b.sharesOwners() && (os.Getuid() == 0 || info.Rootless && !info.Podman) {
		return "0"
	}
	return b.record.Image.Container.RemoteUser
}

// spec is the container that the image asks for, within the user's settings.
func (b *container) spec(ctx context.Context) (engine.Spec, error) {
	img := b.record.Image
	c := img.Container
	spec := engine.Spec{
		Name: b.containerName, Image: b.tag(img.Key), User: c.User, Entrypoint: c.Entrypoint, Cmd: c.Cmd,
		Env: envList(c.Env), RunArgs: c.Run, VolumeLabels: b.labels(),
	}
	spec.Labels = map[string]string{}
	maps.Copy(spec.Labels, c.Run.Labels)
	maps.Copy(spec.Labels, b.labels())
	spec.Labels[labelRole], spec.Labels[labelKey] = strings.Replace(b.role, roleShared, roleLoop, 1), b.key(img.Key)
	// A loop's workspace is among the container's own files.
	spec.Init, spec.ReadOnly = true, spec.ReadOnly && b.bind
	b.limit(&spec.RunArgs, img.Engine)
	if b.settings.Network != networkOpen {
		if c.Run.Network != "" && c.Run.Network != "none" {
			b.note("the devcontainer's network %q is used only with --network open", c.Run.Network)
		}
		spec.Network, spec.DNS, spec.Hostname = "none", nil, cmp.Or(c.Run.Hostname, hostname)
		spec.ExtraHosts = []string{spec.Hostname + ":127.0.1.1"}
	}
	if len(c.Services) > 0 && spec.Network == "host" {
		b.note("the host's network is not used, since the services of every workspace would meet in it")
		spec.Network = ""
	}
	for _, name := range c.HostNames() {
		spec.ExtraHosts = append(slices.Clip(spec.ExtraHosts), name+":127.0.0.1")
	}
	if b.bind && img.Engine.Podman {
		spec.SecurityOpt = append(slices.Clip(spec.SecurityOpt), "label=disable") // or SELinux hides the work tree
		if img.Engine.Rootless {
			spec.UserNS = "keep-id"
		}
	}
	var err error
	spec.Mounts, err = b.mounts(ctx)
	return spec, err
}

// labels mark what is made for the project.
func (s *Sandbox) labels() map[string]string {
	return map[string]string{labelOwner: s.name, labelProject: s.options.Project}
}

func envList(env map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// named gives a volume that each workspace has to itself its name on the engine.
func (b *container) named(mount devcontainer.Mount) devcontainer.Mount {
	if mount.Own && mount.Source != "" {
		mount.Source = partOf(b.containerName, mount.Source)
	}
	return mount
}

// limit leaves the engine's machine a quarter of its memory and, of more than two CPUs, one.
// The project may ask for less than the user's limits, never for more.
func (b *container) limit(run *devcontainer.RunArgs, info engine.Info) {
	if !info.Limits {
		b.note("this engine cannot limit a container's memory or processes")
		return
	}
	lower := func(asked *int64, most int64) {
		if *asked <= 0 || *asked > most {
			*asked = most
		}
	}
	cpus := cmp.Or(b.settings.CPUs, float64(max(info.CPUs-1, 2)))
	lower(&run.NanoCPUs, int64(min(cpus, float64(info.CPUs))*1e9))
	if info.NoCPULimit {
		b.note("this engine cannot limit a container's CPUs")
		run.NanoCPUs = 0
	}
	lower(&run.Memory, cmp.Or(b.settings.Memory, info.Memory/4*3))
	if run.MemorySwap < run.Memory || run.MemorySwap > 2*run.Memory {
		run.MemorySwap = 0 // the engine's default, as much again
	}
	lower(&run.PidsLimit, cmp.Or(b.settings.PIDs, defaultPIDs))
}

func (b *container) mounts(ctx context.Context) ([]devcontainer.Mount, error) {
	c := b.record.Image.Container
	mounts := slices.Clone(c.Mounts)
	if !b.bind {
		mounts = unshared(c)
	}
	for i, mount := range mounts {
		mounts[i] = b.named(mount)
	}
	add := func(kind devcontainer.MountType, source, target string, readOnly bool) {
		mounts = slices.DeleteFunc(mounts, func(m devcontainer.Mount) bool { return m.Target == target })
		mounts = append(mounts, devcontainer.Mount{Type: kind, Source: source, Target: target, ReadOnly: readOnly})
	}
	share := func(source, target string, readOnly bool) {
		if _, err := os.Stat(source); err != nil || b.engine.Remote() {
			b.note("%s is not mounted: the engine's machine does not have it", source)
		} else {
			add(devcontainer.MountBind, source, target, readOnly)
		}
	}
	for _, text := range b.settings.Mounts {
		paths, readOnly := strings.CutSuffix(text, ":ro")
		source, target, _ := strings.Cut(paths, ":")
		if !filepath.IsAbs(source) || !path.IsAbs(target) || strings.Contains(target, ":") {
			return nil, loop.Problemf("--mount %q is not a mount", text).
				Fix("write /SOURCE:/TARGET, or /SOURCE:/TARGET:ro")
		}
		if !b.bind && overlaps(target, c.Workspace) {
			return nil, loop.Problemf("--mount %q would share a part of the loop's own copy of the project", text).
				Fix("give a target outside %s, or use --bind", c.Workspace)
		}
		share(source, target, readOnly)
	}
	if b.shares(shareSSH) {
		share(filepath.Join(b.getenv("HOME"), ".ssh"), insideSSH, true)
	}
	for _, backend := range b.backends {
		if b.bind || b.hasAgent {
			add(devcontainer.MountVolume, b.name+"-login-"+backend.Name, loginDir+"/"+backend.Name, false)
		}
	}
	if b.role == roleShell {
		add(devcontainer.MountVolume, b.name+"-history", historyDir, false)
	}
	if !b.bind {
		return mounts, nil
	}

	project := b.options.Project
	add(devcontainer.MountBind, project, c.Workspace, false)
	// A mount point cannot be renamed, which would take what is read-only below it out of the way.
	if info, err := os.Lstat(filepath.Join(project, ".git")); err == nil && info.IsDir() {
		add(devcontainer.MountBind, filepath.Join(project, ".git"), path.Join(c.Workspace, ".git"), false)
	} else if common := guard.CommonDir(project); common != "" {
		add(devcontainer.MountBind, common, common, false)
	}
	readOnly := b.guard(ctx).ReadOnly()
	for _, source := range readOnly {
		target := source
		if below, ok := strings.CutPrefix(source, project+"/"); ok {
			target = path.Join(c.Workspace, below)
		}
		add(devcontainer.MountBind, source, target, true)
	}
	var ok bool
	if b.record.ReadOnly, ok = guard.Identify(readOnly); !ok {
		return nil, loop.Problemf("the files of %s changed while the container was being made", project).
			Fix("try again")
	}
	return mounts, nil
}

// unshared returns the devcontainer's mounts without its volumes, and without any in or around the workspace. Through
// one, an agent could change what the gates, another project or the user has. The data of a daemon, which may need a
// real file system, gets a volume of the container's own. A volume that it has in common with a sidecar stays.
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

// overlaps reports whether one folder of a container is another, or either holds the other.
func overlaps(one, other string) bool {
	one, other = path.Clean(one), path.Clean(other)
	return folder.Within(one, other) || folder.Within(other, one)
}
